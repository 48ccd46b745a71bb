"""Positions along a closed outline, and its corners."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, lengths

SHARPEST = np.cos(np.radians(45))  # a corner turns by more
ARM = 0.02  # of the ring's length: the stretch on either side over which a turn is measured


@dataclass(frozen=True, eq=False)
class Ring:
    """A closed outline, with each vertex's distance along it."""

    vertices: Array  # closed
    distances: Array

    @classmethod
    def of(cls, vertices: Array) -> Ring:
        closed = np.vstack([vertices, vertices[:1]])
        return cls(closed, np.append(0, np.cumsum(lengths(np.diff(closed, axis=0)))))

    @property
    def length(self) -> float:
        return float(self.distances[-1])

    def at(self, distances: Array) -> Array:
        wrapped = distances % self.length
        return np.column_stack([np.interp(wrapped, self.distances, xs) for xs in self.vertices.T])

    def corners(self) -> Array:
        """Their distances along the ring. Of a rounded or ragged one, the sharpest vertex."""
        along, arm = self.distances[:-1], ARM * self.length
        before = self.vertices[:-1] - self.at(along - arm)
        after = self.at(along + arm) - self.vertices[:-1]
        cosines = (before * after).sum(axis=1) / (lengths(before) * lengths(after) + 1e-300)
        found: list[float] = []
        for index in np.argsort(cosines)[: (cosines < SHARPEST).sum()]:
            apart = np.abs(np.subtract(found, along[index]))
            if (np.minimum(apart, self.length - apart) > arm).all():
                found.append(along[index])
        return np.sort(found)


def clockwise(corners: Array) -> Array:
    """Those of a ring, from the one that lies most towards the top left, where y runs up."""
    if not len(corners):
        return corners
    x, y = (corners - corners.mean(axis=0)).T
    corners = corners[:: -1 if x @ np.roll(y, -1) > y @ np.roll(x, -1) else 1]
    return np.roll(corners, -int((corners / np.ptp(corners, axis=0) @ [-1, 1]).argmax()), axis=0)
