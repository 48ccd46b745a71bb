"""A mapping as quadrilaterals on a screen, each of which a painter can fill with one affine copy.

Only the way forward is used: it is cheap, and needs no start far from the image.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, Mapping, determinants, lengths
from ..base.bounds import Bounds, bounds_of, grid_over

TOLERANCE = 0.5  # screen pixels
_SEARCH_CELLS, _SEARCH_ROUNDS = 16, 10
_CELLS = 32, 64  # along a side: the second is tried where the first is too coarse


@dataclass(frozen=True)
class VisiblePart:
    bounds: Bounds  # in the source
    pixel: float  # the size of a screen pixel there, in source units


@dataclass(frozen=True, eq=False)
class Quads:
    corners: Array  # (k, 4, 2) on the screen, in turn; neighbours share theirs
    matrices: Array  # (k, 3, 2): [x, y, 1] in the source times this is the place on the screen


def visible_part(to_screen: Mapping, bounds: Bounds, size: tuple[int, int]) -> VisiblePart | None:
    """The part of the source's `bounds` that lands on a screen of `size`, or None if none does."""
    for _ in range(_SEARCH_ROUNDS):
        source, screen = map(_cells, _mesh(to_screen, bounds, _SEARCH_CELLS))
        seen = _on_screen(screen, size)
        if not seen.any():
            return None
        bounds = bounds_of(source[seen].reshape(-1, 2))
        if seen.mean() > 0.25:
            break
    with np.errstate(all="ignore"):
        pixels = np.sqrt(_areas(source[seen]) / _areas(screen[seen]))
    pixel = float(np.quantile(np.nan_to_num(pixels, nan=np.inf), 0.25))
    return VisiblePart(bounds, pixel) if 0 < pixel < np.inf else None


def quads(to_screen: Mapping, bounds: Bounds, size: tuple[int, int]) -> Quads:
    """The fewest quads over `bounds` that follow the mapping within `TOLERANCE`."""
    for cells in _CELLS:
        source, screen = _mesh(to_screen, bounds, cells)
        stride, stray = 1, _stray(screen, 2) / 4  # half the step strays a quarter as far
        if stray < TOLERANCE:
            break
    while stride < cells and _stray(screen, 2 * stride) < TOLERANCE:
        stride *= 2
    source, screen = (_cells(nodes[::stride, ::stride]) for nodes in (source, screen))
    seen = _on_screen(screen, size)
    source, screen = source[seen], screen[seen]
    slopes = _mean_sides(screen) / np.diagonal(_mean_sides(source), 0, 1, 2)[..., None]
    shifts = screen.mean(axis=1, keepdims=True) - source.mean(axis=1, keepdims=True) @ slopes
    return Quads(screen[:, [0, 1, 3, 2]], np.hstack([slopes, shifts]))


def _mesh(to_screen: Mapping, bounds: Bounds, cells: int) -> tuple[Array, Array]:
    """(cells + 1, cells + 1, 2) nodes in the source, and the same on the screen."""
    source, shape = grid_over(bounds, cells + 1, cells + 1), (cells + 1, cells + 1, 2)
    return source.reshape(shape), to_screen(source).reshape(shape)


def _cells(nodes: Array) -> Array:
    """(k, 4, 2): each cell's corners, row by row."""
    corners = nodes[:-1, :-1], nodes[:-1, 1:], nodes[1:, :-1], nodes[1:, 1:]
    return np.stack(corners, axis=2).reshape(-1, 4, 2)


def _areas(cells: Array) -> Array:
    return np.abs(determinants(cells[:, 1:3] - cells[:, :1]))


def _on_screen(shapes: Array, size: tuple[int, int]) -> Array:
    """Whose box meets the screen. A shape with a corner beyond a horizon does not."""
    with np.errstate(invalid="ignore"):
        return ((shapes.max(axis=1) >= 0) & (shapes.min(axis=1) <= size)).all(axis=1)


def _mean_sides(cells: Array) -> Array:
    """(k, 2, 2): the step across each cell, and the step down it."""
    return np.array([[-1, 1, -1, 1], [-1, -1, 1, 1]]) / 2 @ cells


def _stray(screen: Array, stride: int) -> float:
    """How far the nodes lie from the quads between every `stride`-th; NaN if any has no place."""
    count, nodes = (len(screen) - 1) // stride, np.arange(len(screen))
    cells = _cells(screen[::stride, ::stride])
    index = np.minimum(nodes // stride, count - 1)
    cell, share = index[:, None] * count + index, nodes / stride - index - 0.5
    sides = _mean_sides(cells)[cell]
    flat = cells.mean(axis=1)[cell] + share[:, None] * sides[:, :, 0]
    flat += share[:, None, None] * sides[:, :, 1]
    return float(lengths((flat - screen).reshape(-1, 2)).max())
