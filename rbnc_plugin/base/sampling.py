"""Linear interpolation in a grid of values. Positions count the nodes, from 0."""

from __future__ import annotations

import numpy as np

from .arrays import Array


def bilinear(values: Array, x: Array, y: Array) -> Array:
    """(rows, columns) floats at positions of any shape; NaN beyond the outer nodes.

    Three times as fast as SciPy's `map_coordinates`.
    """
    rows, columns = values.shape
    if min(rows, columns) < 2:
        return np.full(x.shape, np.nan, values.dtype)
    left, top = np.floor(x).clip(0, columns - 2), np.floor(y).clip(0, rows - 2)
    across, down = (x - left).astype(values.dtype), (y - top).astype(values.dtype)
    with np.errstate(invalid="ignore"):  # a position of NaN takes any cell, and gives NaN
        cells = (top * columns + left).astype(np.intp)
    sampled = within_cells(values, cells, across, down)
    sampled[np.maximum(np.abs(across - 0.5), np.abs(down - 0.5)) > 0.5] = np.nan
    return sampled


def within_cells(values: Array, cells: Array, across: Array, down: Array) -> Array:
    """The same for (..., rows, columns) values, where the caller has found the cells.

    cells: The place of each one's first node in the flattened values.
    across, down: The fractions within them.
    """
    flat, width = values.ravel(), values.shape[-1]
    left, right, lower_left, lower_right = (
        flat[offset:].take(cells, mode="clip") for offset in (0, 1, width, width + 1)
    )
    upper = left + across * (right - left)
    return upper + down * (lower_left + across * (lower_right - lower_left) - upper)


def between_rows(values: Array, rows: Array) -> Array:
    """Whole rows at fractional positions; NaN over half a row beyond the first or the last."""
    inside = rows.clip(0, len(values) - 1)
    above, share = inside.astype(int), (inside % 1).astype(values.dtype)[:, None]
    between = values[above] * (1 - share) + values[np.ceil(inside).astype(int)] * share
    between[np.abs(rows - inside) > 0.5] = np.nan
    return between
