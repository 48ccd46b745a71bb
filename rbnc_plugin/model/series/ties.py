"""Tie points: one place on the ground, marked in the source coordinates of several sheets."""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...engine.arrays import Array, as_points
from ...engine.errors import RbncError

TIE_PREFIX = "tie "  # of a tie's id, among the points of an adjusted model
MAX_TIES_A_SHEET = 1000  # a sheet's equations take time with the cube of its points

Ties = Mapping[Any, Mapping[Any, Any]]  # {id: {sheet's name: (x, y)}}


@dataclass(frozen=True, eq=False)
class SheetTies:
    """The ties that one sheet shares with others."""

    numbers: Array  # (k,): each one's place among all ties
    source: Array  # (k, 2)

    @classmethod
    def none(cls) -> SheetTies:
        return cls(np.zeros(0, int), np.zeros((0, 2)))

    def among(self, wanted: Array) -> SheetTies:
        """Those that the mask over all ties marks."""
        return SheetTies(self.numbers[wanted[self.numbers]], self.source[wanted[self.numbers]])


def ties_by_sheet(ties: Ties) -> dict[Hashable, SheetTies]:
    """Check the ties, and sort them by sheet."""
    marked: dict[Hashable, dict[int, Array]] = {}
    for number, (tie, sightings) in enumerate(ties.items()):
        if not isinstance(sightings, Mapping):
            raise RbncError(f"Tie {tie} must give a position for each sheet: {{name: (x, y)}}.")
        for name, position in sightings.items():
            xy = as_points(position, f"The coordinates of tie {tie} on sheet {name}")
            if len(xy) != 1 or not np.isfinite(xy).all():
                raise RbncError(f"Tie {tie} needs one position (x, y) on sheet {name}.")
            marked.setdefault(name, {})[number] = xy[0]
    for name, own in marked.items():
        if len(own) > MAX_TIES_A_SHEET:
            raise RbncError(
                f"Sheet {name} has {len(own):,} ties; the limit is {MAX_TIES_A_SHEET:,}. Some "
                "twenty along each seam are plenty."
            )
    return {
        name: SheetTies(np.array(list(own)), np.array(list(own.values())))
        for name, own in marked.items()
    }
