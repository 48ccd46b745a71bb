"""The ground that the image may show: a DEM, in the fit's own metres."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ...base.bounds import Bounds, grid_over
from ...base.feedback import Feedback
from .chart import Chart
from .height_grid import TILE, HeightGrid

_MOST_BLOCKS = 1024  # along a side
_READ_AT_ONCE = 8 * TILE  # columns


def curvature_drop(xy: Array, earth_radius: float) -> Array:
    """How far sea level lies below the plane that touches it at the origin."""
    return (xy[:, 0] ** 2 + xy[:, 1] ** 2) / (2 * earth_radius)


@dataclass(frozen=True, eq=False)
class Ceiling:
    """The highest ground around each square block of cells, above which a ray need not look."""

    first: Array  # the first block's column and row, in cells
    side: int  # cells
    tops: Array  # (rows, columns), of a block and its eight neighbours; -inf if all are holes
    low: float  # the lowest and highest ground of all; NaN if there is none
    high: float

    @classmethod
    def over(cls, grid: HeightGrid, cells: Array, feedback: Feedback) -> Ceiling:
        """Read the part of `grid` around the (n, 2) positions `cells` once through."""
        size = grid.columns, grid.rows
        first = np.clip(np.floor(cells.min(axis=0)) - 1, 0, size).astype(int)
        span = np.clip(np.ceil(cells.max(axis=0)) + 1, 0, size).astype(int) - first
        side = int(2 ** np.clip(np.ceil(np.log2(span.max() / _MOST_BLOCKS + 1e-9)), 2, 8))
        tops, low = np.full(-(-span[::-1] // side), np.nan, np.float32), np.nan
        for row in range(0, span[1], TILE):
            for column in range(0, span[0], _READ_AT_ONCE):
                feedback.step(row / span[1])
                counts = np.minimum((_READ_AT_ONCE, TILE), span - (column, row))
                heights = grid.read(*np.add(first, (column, row)).tolist(), *counts.tolist())
                low = np.fmin(low, np.fmin.reduce(heights, axis=None))
                heights = _block_tops(_block_tops(heights, side).T, side).T
                tops[row // side :, column // side :][: len(heights), : heights.shape[1]] = heights
        high = np.fmax.reduce(tops, axis=None, initial=np.nan)
        # Two rings of blocks without ground: the inner one takes its neighbours' tops.
        tops = np.pad(np.nan_to_num(tops, nan=-np.inf), 3, constant_values=-np.inf)
        for _axis in range(2):
            tops = np.maximum.reduce([tops[:-2], tops[1:-1], tops[2:]]).T
        return cls(first - 2 * side, side, tops, float(low), float(high))

    def __call__(self, cells: Array) -> Array:
        last = np.array(self.tops.shape[::-1]) - 1
        columns, rows = np.clip((cells - self.first) / self.side, 0, last).astype(np.intp).T
        return self.tops[rows, columns]


def _block_tops(heights: Array, side: int) -> Array:
    """The highest of each `side` rows."""
    tops = heights[::side].copy()
    for offset in range(1, side):
        rows = heights[offset::side]
        np.fmax(tops[: len(rows)], rows, out=tops[: len(rows)])
    return tops


@dataclass(frozen=True, eq=False)
class Surface:
    """Heights above the fit's plane. Rays are followed within `bounds` only."""

    grid: HeightGrid
    to_cells: Chart
    ceiling: Ceiling
    bounds: Bounds
    earth_radius: float

    @classmethod
    def of(
        cls,
        grid: HeightGrid,
        to_cells: Chart,
        bounds: Bounds,
        earth_radius: float,
        feedback: Feedback,
    ) -> Surface:
        """`to_cells` takes metres east and north to the positions of `grid`."""
        ceiling = Ceiling.over(grid, to_cells(grid_over(bounds, 9, 9)), feedback)
        return cls(grid, to_cells, ceiling, bounds, earth_radius)

    @property
    def cell(self) -> float:
        """The shorter side of a cell, in metres."""
        return float(1 / np.linalg.norm(self.to_cells.slopes, 2))

    @property
    def box(self) -> Array:
        """(2, 3): the lowest and the highest corner of a box that holds all the ground."""
        drop = curvature_drop(grid_over(self.bounds, 2, 2), self.earth_radius).max()
        heights = self.ceiling.low - drop - self.cell, self.ceiling.high + self.cell
        return np.column_stack([self.bounds.corners, heights])

    def __call__(self, xy: Array) -> Array:
        """(n,) heights; NaN outside the DEM and in its holes."""
        return self.grid(self.to_cells(xy)) - curvature_drop(xy, self.earth_radius)

    def drape(self, xy: Array) -> Array:
        """(n, 3) positions on the surface."""
        return np.column_stack([xy, self(xy)])

    def top(self, xy: Array) -> Array:
        """(n,) heights that the ground does not reach within a block of the ceiling."""
        return self.ceiling(self.to_cells(xy)) - 0.9 * curvature_drop(xy, self.earth_radius)
