"""The grid of web maps: Web Mercator, with 2^zoom tiles each way."""

from __future__ import annotations

import math
from dataclasses import replace

import numpy as np

from ..engine.errors import RbncError
from .grid import Grid

TILE = 256  # pixels
_HALF_WORLD = math.pi * 6_378_137
_DEEPEST_ZOOM = 22  # the last at which GDAL's 32 bits count the world's pixels


def zoom_of(grid: Grid) -> float:
    return math.log2(2 * _HALF_WORLD / TILE / min(grid.pixel_width, grid.pixel_height))


def on_zoom_level(grid: Grid) -> Grid:
    """The same area in the pixels of the first zoom level that keeps its detail."""
    zoom = min(max(math.ceil(zoom_of(grid) - 0.1), 0), _DEEPEST_ZOOM)  # 7 % is not worth a level
    across, pixel = TILE * 2**zoom, 2 * _HALF_WORLD / (TILE * 2**zoom)
    corners = grid.to_map(np.array([[0, 0], [grid.columns, grid.rows]]))
    first, last = (corners * (1, -1) + _HALF_WORLD) / pixel
    (left, top), (right, bottom) = np.clip([np.floor(first), np.ceil(last)], 0, across)
    if left == right or top == bottom:
        raise RbncError("The image lies beyond the edge of web maps, which end at 85° of latitude.")
    extent = np.array([left, across - bottom, right, across - top]) * pixel - _HALF_WORLD
    return Grid.over(tuple(extent.tolist()), np.array([pixel, pixel]))


def in_whole_tiles(grid: Grid) -> Grid:
    """A grid on a zoom level, grown to the edges of the tiles that it touches."""
    corner = np.array([grid.left + _HALF_WORLD, _HALF_WORLD - grid.top]) / grid.pixel_width
    left, top = (np.rint(corner).astype(int) % TILE).tolist()
    x, y = grid.to_map(np.array([-left, -top])).tolist()
    columns, rows = (-(-count // TILE) * TILE for count in (grid.columns + left, grid.rows + top))
    return replace(grid, left=x, top=y, columns=columns, rows=rows)


def degrees_around(grid: Grid) -> list[float]:
    """West, south, east and north."""
    corners = grid.to_map(np.array([[0, grid.rows], [grid.columns, 0]])) * math.pi / _HALF_WORLD
    corners[:, 1] = np.arctan(np.sinh(corners[:, 1]))
    return list(np.degrees(corners).ravel().round(9).tolist())
