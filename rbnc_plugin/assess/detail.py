"""Where a picture shows anything that a control point could be set on."""

from __future__ import annotations

import numpy as np

from ..coordinates.frame import SourceFrame
from ..engine.arrays import Array, Mapping

_CELL = 6  # pixels
_FAINT = 0.15  # of the contrast in the picture's busy cells


def detail_test(grey: Array, frame: SourceFrame) -> Mapping:
    """A function that tells which of (n, 2) positions lie off blank paper, margins and open sea.

    grey: (rows, columns) of a small picture, which `frame` places.
    """
    rows, columns = np.maximum(np.array(grey.shape) // _CELL, 1)
    size = rows * _CELL, columns * _CELL
    padded = np.pad(grey, ((0, _CELL), (0, _CELL)), "edge")[: size[0], : size[1]]
    contrast = padded.reshape(rows, _CELL, columns, _CELL).std(axis=(1, 3))
    busy = contrast >= max(_FAINT * np.quantile(contrast, 0.95), 1e-3 * contrast.max())

    def test(xy: Array) -> Array:
        cells = np.nan_to_num(frame.to_pixels(xy) // _CELL, nan=-1)
        inside = ((cells >= 0) & (cells < (columns, rows))).all(axis=1)
        across, down = np.where(inside[:, None], cells, 0).astype(int).T
        return inside & busy[down, across]

    return test
