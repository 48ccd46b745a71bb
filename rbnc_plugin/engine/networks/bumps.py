"""Bumps that reach only so far, and leave everything beyond them exactly as it is."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array

_PAIRS = 16_384  # of positions and discs, worked out at a time


@dataclass(frozen=True, eq=False)
class Bumps:
    """f(p) = Σ shifts[j] φ(|p - centres[j]| / radii[j]), with Wendland's φ."""

    centres: Array  # (m, 2)
    radii: Array  # (m,)
    shifts: Array  # (m, k)

    def __call__(self, xy: Array) -> Array:
        return sum_over_discs(xy, self.centres, self.radii, wendland, self.shifts)


def wendland(distances: Array) -> Array:
    """(1 - r)⁴ (1 + 4r): twice differentiable, and steepest at r = 1/4, with a slope of 2.11."""
    return np.square(np.square(1 - distances)) * (1 + 4 * distances)


def sum_over_discs(
    xy: Array, centres: Array, radii: Array, profile: Callable[[Array], Array], values: Array
) -> Array:
    """(n, k): the discs' (m, k) `values` times `profile` of the distance in radii, which is 0 at 1.

    The positions are halved again and again, and each half keeps the discs that reach it.
    """
    total = np.zeros((len(xy), values.shape[1]))
    pending = [(np.flatnonzero(np.isfinite(xy[:, 0] + xy[:, 1])), np.arange(len(radii)))]
    while pending:
        rows, discs = pending.pop()
        if not len(rows):
            continue
        x, y = xy[rows, 0], xy[rows, 1]
        low, high = np.array([[x.min(), y.min()], [x.max(), y.max()]])
        outside = centres[discs] - np.clip(centres[discs], low, high)
        discs = discs[np.hypot(*outside.T) < radii[discs]]
        if len(rows) * len(discs) > _PAIRS and len(rows) > 1:
            order = np.argpartition(x if np.argmax(high - low) == 0 else y, len(rows) // 2)
            pending += [(half, discs) for half in np.array_split(rows[order], 2)]
        elif len(discs):
            squares = (x - centres[discs, :1]) ** 2 + (y - centres[discs, 1:]) ** 2
            distances = np.minimum(np.sqrt(squares) / radii[discs, None], 1)
            total[rows] = profile(distances).T @ values[discs]
    return total
