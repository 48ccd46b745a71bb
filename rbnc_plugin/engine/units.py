"""Lengths as a reader wants them: in kilometres from a thousand metres on."""

from __future__ import annotations

import math
from dataclasses import dataclass

from .accuracy import rounded


@dataclass(frozen=True)
class Unit:
    """The one unit of a table or a plot."""

    name: str
    size: float = 1.0  # in the unit of the errors

    @classmethod
    def suiting(cls, error: float, unit: str) -> Unit:
        """For errors that are typically `error`, given in `unit`."""
        return cls("km", 1000.0) if unit == "m" and abs(error) >= 999.5 else cls(unit)


def distance(value: float, unit: str) -> str:
    """A rounded length in a message."""
    shown = Unit.suiting(value, unit) if math.isfinite(value) else Unit(unit)
    return f"{rounded(value / shown.size)} {shown.name}"


def with_unit(value: float, unit: str, *, exactly: bool = False) -> str:
    """A length in a page's sentence. Less than a micrometre is a rounding error."""
    if not math.isfinite(value):
        return rounded(value)
    shown = Unit.suiting(value, unit)
    value = 0 if unit == "m" and abs(value) < 1e-6 else value / shown.size
    figure = f"{value:.10g}" if exactly else rounded(value)
    return f"{figure}\N{NO-BREAK SPACE}{shown.name}"
