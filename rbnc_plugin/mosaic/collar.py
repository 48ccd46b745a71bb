"""Keeping a sheet's collar out of the pixels along its mask.

A kernel at the mask's edge reaches beyond it, and would draw a trace of the neatline along every
seam. So the source pixels just outside take the values of those just inside.
"""

from __future__ import annotations

import math

import numpy as np
from osgeo import gdal

from ..coordinates.mask import Mask
from ..engine.arrays import Array, lengths
from ..raster.bands import Bands
from ..raster.patches import Window
from ..raster.resample import Reader

_ROW = 1 << 30  # a pixel is one number: its row times this, plus half of this, plus its column
_NEIGHBOURS = np.array([-1, 1, -_ROW, _ROW, -_ROW - 1, -_ROW + 1, _ROW - 1, _ROW + 1])
_MOST_PIXELS = 1_000_000


class CollarlessReader(Reader):
    """Reads a sheet as if its picture went on for `reach` pixels beyond the `mask`, in pixels."""

    def __init__(self, dataset: gdal.Dataset, bands: Bands, mask: Mask, reach: float) -> None:
        super().__init__(dataset, bands)
        self._outer, self._inner = _rim(mask, math.ceil(reach) + 1)  # one more for corners

    def read(self, window: Window) -> Array:
        planes = np.require(super().read(window), requirements="W")
        here = slice(*np.searchsorted(self._outer[1], (window.row, window.row + window.rows)))
        corner, size = np.array(window).reshape(2, 2, 1)
        outer, inner = self._outer[:, here] - corner, self._inner[:, here] - corner
        read = ((outer >= 0) & (outer < size) & (inner >= 0) & (inner < size)).all(axis=0)
        planes[:, outer[1, read], outer[0, read]] = planes[:, inner[1, read], inner[0, read]]
        return planes


def _rim(mask: Mask, rings: int) -> tuple[Array, Array]:
    """The (2, n) columns and rows of the pixels outside, row by row, and of one inside for each."""
    length = sum(lengths(ring - np.roll(ring, 1, axis=0)).sum() for ring in mask.rings)
    columns, rows = np.floor(mask.densified(max(length / _MOST_PIXELS, 1)).vertices).T
    on_edge = (rows.astype(np.int64) * _ROW + columns.astype(np.int64)) + _ROW // 2
    seen = _spread(on_edge, np.append(0, _NEIGHBOURS))[0]
    front = donors = seen = seen[mask.contains(_centres(seen))]
    outer, inner = [], []
    for _ring in range(min(rings, max(int(_MOST_PIXELS / length), 1))):
        reached, origins = _spread(front, _NEIGHBOURS)
        new = np.flatnonzero(~np.isin(reached, seen, assume_unique=True))
        new = new[~mask.contains(_centres(reached[new]))]
        seen, front, donors = np.append(front, reached[new]), reached[new], donors[origins[new]]
        outer.append(front)
        inner.append(donors)
    order = np.argsort(np.concatenate(outer), kind="stable")
    first, second = (np.floor(_centres(np.concatenate(each)[order])) for each in (outer, inner))
    return first.T.astype(int), second.T.astype(int)


def _spread(pixels: Array, steps: Array) -> tuple[Array, Array]:
    """The pixels that the `steps` lead to, each once, and the index of the one that got there."""
    reached, first = np.unique(steps[:, None] + pixels, return_index=True)
    return reached, first % max(len(pixels), 1)


def _centres(pixels: Array) -> Array:
    rows, columns = np.divmod(pixels, _ROW)
    return np.column_stack([columns - _ROW // 2, rows]) + 0.5
