"""Figures as a reader wants them: rounded, and in kilometres from a thousand metres on."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Array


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


def rounded(value: float) -> str:
    """A figure as people write it: three significant digits, and "unknown" for NaN."""
    if not math.isfinite(value):
        return "unknown"
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"


def round_below(value: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that does not exceed `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return max((step * power for step in (2, 5) if step * power <= value), default=power)


def class_limits(values: Array) -> Array:
    """Round lower limits for positive values, in equal ratios so that small ones show detail."""
    low, high = values.min(), max(np.quantile(values, 0.995), 1.05 * values.min())
    limits = np.geomspace(low, high, 8)
    steps = 10.0 ** (np.floor(np.log10(limits)) - (1 if high > 1.6 * low else 2))
    return np.unique(np.floor(limits / steps) * steps)
