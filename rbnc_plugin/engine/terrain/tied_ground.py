"""The ground that a flight's ties gave. A model keeps it, and so needs no DEM."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ...base.bounds import Bounds
from ...base.feedback import DEFAULT_FEEDBACK
from .chart import Chart
from .height_grid import HeightGrid
from .surface import Surface


@dataclass(frozen=True, eq=False)
class TiedGround:
    bounds: Bounds  # the outer edges of its cells, in metres
    heights: Array  # (rows, columns), from the south-west
    earth_radius: float

    def surface(self) -> Surface:
        size = self.heights.shape[::-1]

        def read(column: int, row: int, columns: int, rows: int) -> Array:
            return self.heights[row : row + rows, column : column + columns].astype(np.float32)

        def to_cells(xy: Array) -> Array:
            return (xy - self.bounds.low) / self.bounds.size * np.array(size)

        grid, chart = HeightGrid(read, size[0], size[1]), Chart.of(to_cells, self.bounds)
        return Surface.of(grid, chart, self.bounds, self.earth_radius, DEFAULT_FEEDBACK)
