"""Rubber sheeting: points that map to themselves hold their surroundings still."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, blockwise, lengths, squared_distances
from ...base.feedback import Feedback
from ..geometric.choice import GeometricFit
from ..geometric.planes import Plane
from ..networks.bumps import sum_over_discs
from ..settings import Settings
from .method import Learned, Method
from .structure import StructureTest

FEWEST_STILL, LEAST_SHARE = 3, 0.02  # fewer may map to themselves by chance
_PLATEAU = 0.3  # of a disc's radius


@dataclass(frozen=True, eq=False)
class Hold:
    """A last stage, which lets positions move only within discs in the source.

    A disc lies around each point that moves, and reaches to the nearest one that does not. Its say
    is whole up to `plateau` of its radius, and then fades smoothly.
    """

    plane: Plane
    centres: Array
    radii: Array
    plateau: float = _PLATEAU

    def apply(self, positions: Array, source: Array) -> Array:
        still, ones = self.plane.from_target(source), np.ones((len(self.radii), 1))
        held = np.exp(sum_over_discs(source, self.centres, self.radii, self._log_held, ones))
        return np.where(held < 1, positions + held * (still - positions), still)

    def _log_held(self, distances: Array) -> Array:
        out = np.maximum(distances - self.plateau, 0) / (1 - self.plateau)
        return np.log(np.maximum(out**2 * (3 - 2 * out), 1e-300))


def is_rubber_sheet(source: Array, target: Array) -> bool:
    """Whether some points were pinned in place, and not just left there by a shear or a stretch."""
    still = (source == target).all(axis=1).sum()
    if not max(FEWEST_STILL, LEAST_SHARE * len(source)) <= still < len(source):
        return False
    terms, shifts = np.column_stack([source - source[0], np.ones(len(source))]), target - source
    left = shifts - terms @ np.linalg.lstsq(terms, shifts, rcond=None)[0]
    return bool(np.abs(left).max() > 1e-6 * np.abs(shifts).max())


def holding_still(method: Method, plane: Plane) -> Method:
    """`method`, with a `Hold` after its correction."""

    def correct(
        geometric: GeometricFit, structure: StructureTest, settings: Settings, feedback: Feedback
    ) -> Learned:
        learned = method.correct(geometric, structure, settings, feedback)
        sample = learned.plain.fit.sample
        still = lengths(plane.from_target(sample.source) - sample.target) <= sample.precision
        if not still.any():
            return learned
        moved, pinned = sample.source[~still], sample.source[still]

        def radii(block: Array) -> Array:
            closest = squared_distances(block - pinned[0], pinned - pinned[0]).argmin(axis=1)
            return lengths(block - pinned[closest])

        hold = Hold(plane, moved, blockwise(radii, moved, len(pinned)))
        note = f"{len(pinned)} points map to themselves, and hold their surroundings still."
        transform = learned.transform.followed_by(hold)
        return replace(learned, transform=transform, notes=(*learned.notes, note))

    return replace(method, correct=correct)
