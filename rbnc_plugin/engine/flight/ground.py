"""The ground under a flight: a level or a DEM, and on it the heights that the ties give."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, Mapping
from ...base.bounds import Bounds

_MOST_CELLS = 2000  # along a side
CORNERS = np.array([[0, 0], [1, 0], [0, 1], [1, 1]])


@dataclass(frozen=True, eq=False)
class Ground:
    """Bilinear between square nodes, of which only those under the photos are unknowns."""

    level: Mapping
    origin: Array  # of the first node
    cell: float
    numbers: Array  # (columns, rows): each node's place in `heights`, or -1
    heights: Array  # above the level
    owners: Array  # for each of those, a photo that it lies under

    @classmethod
    def of(cls, level: Mapping) -> Ground:
        """With no unknowns."""
        return cls(level, np.zeros(2), 1.0, np.full((2, 2), -1), np.zeros(0), np.zeros(0, int))

    def under(self, boxes: Array, cell: float) -> Ground:
        """The same ground, with nodes under the photos' (n, 2, 2) lowest and highest corners."""
        origin = boxes.min(axis=(0, 1))
        cell = max(cell, (boxes.max(axis=(0, 1)) - origin).max() / _MOST_CELLS)
        first, last = np.floor((boxes - origin) / cell).astype(int).swapaxes(0, 1)
        owners = np.full(last.max(axis=0) + 2, -1)
        for photo, (start, end) in enumerate(zip(first, last + 2)):
            owners[start[0] : end[0], start[1] : end[1]] = photo
        unknown = owners >= 0
        numbers = np.where(unknown, unknown.cumsum().reshape(unknown.shape) - 1, -1)
        heights = self.above_level(origin + cell * np.argwhere(unknown))
        return Ground(self.level, origin, cell, numbers, heights, owners[unknown])

    def __call__(self, xy: Array) -> Array:
        """(n,) heights."""
        return self.level(xy) + self.above_level(xy)

    def above_level(self, xy: Array) -> Array:
        nodes, shares = self.nodes_around(xy)
        return (self.heights[nodes] * shares).sum(axis=1)

    def nodes_around(self, xy: Array) -> tuple[Array, Array]:
        """The (n, 4) places in `heights`, and each one's share; (n, 0) without unknowns."""
        if not len(self.heights):
            return np.zeros((len(xy), 0), int), np.zeros((len(xy), 0))
        last = np.array(self.numbers.shape) - 1
        at = np.clip(np.nan_to_num(xy - self.origin) / self.cell, 0, last)
        first = np.minimum(at.astype(int), last - 1)[:, None]
        nodes = self.numbers_at(first + CORNERS)
        shares = (1 - np.abs(at[:, None] - first - CORNERS)).prod(axis=2) * (nodes >= 0)
        shares /= np.maximum(shares.sum(axis=1, keepdims=True), 1e-9)
        return np.maximum(nodes, nodes.max(axis=1, keepdims=True) * (nodes < 0)).clip(0), shares

    def patch(self, bounds: Bounds) -> tuple[Bounds, Array]:
        """The outer edges of cells around the nodes that cover `bounds`, and their heights.

        Those are (rows, columns) from the south-west. Beyond the photos, the ground runs on level.
        """
        if not len(self.heights):
            return bounds, np.zeros((2, 2))
        first, last = np.floor((bounds.corners - self.origin) / self.cell).astype(int)
        places = np.dstack(np.meshgrid(*map(np.arange, first, last + 2)))
        heights = np.append(self.heights, np.nan)[self.numbers_at(places)]
        for _ in range(sum(heights.shape) if np.isnan(heights).any() else 0):
            wider = np.pad(heights, 1, constant_values=np.nan)
            beside = np.array(
                [wider[:-2, 1:-1], wider[2:, 1:-1], wider[1:-1, :-2], wider[1:-1, 2:]]
            )
            with np.errstate(invalid="ignore"):
                mean = np.nansum(beside, axis=0) / np.isfinite(beside).sum(axis=0)
            heights = np.where(np.isnan(heights), mean, heights)
        edges = self.origin + self.cell * np.array([first - 0.5, last + 1.5])
        return Bounds.between(*edges), np.nan_to_num(heights)

    def numbers_at(self, places: Array) -> Array:
        """-1 beyond the grid."""
        inside = ((places >= 0) & (places < self.numbers.shape)).all(axis=-1)
        columns, rows = np.moveaxis(places, -1, 0) * inside
        return np.where(inside, self.numbers[columns, rows], -1)
