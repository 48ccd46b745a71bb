"""A scan as brightness: a reduced copy of the whole, and windows at full size."""

from __future__ import annotations

import numpy as np
from osgeo import gdal

from ...base.arrays import Array
from ...base.feedback import Feedback
from ..patches import Window
from ..picture_reader import PictureReader

LONGEST = 2400  # pixels along the reduced copy


class Scan:
    """Brightness is that of the darkest colour band, so that a pale tint differs from paper."""

    def __init__(self, dataset: gdal.Dataset, feedback: Feedback) -> None:
        # Nodata on a scan is mostly its own black ink or white paper, so it is read as such.
        self._reader = reader = PictureReader(dataset, nodata=False)
        self.size = np.array([dataset.RasterXSize, dataset.RasterYSize])
        self.reduction = step = int(-(-self.size.max() // LONGEST))
        reduced = reader.in_strips(self._averaged, self.size // step, step, feedback)
        known = reduced[::5, ::5][np.isfinite(reduced[::5, ::5])]
        self._white = (float(np.quantile(np.abs(known), 0.99)) if known.size else 0) or 1.0
        self.reduced = self._scaled(reduced)  # paper is about 1, and black is 0

    def window(self, window: Window) -> Array:
        """(rows, columns) at full size, on the scale of `reduced`."""
        return self._scaled(self._read(window))

    def _scaled(self, values: Array) -> Array:
        return np.where(np.isfinite(values), values / np.float32(self._white), np.float32(1))

    def _averaged(self, window: Window) -> Array:
        """A window of the reduced copy. The darkest band is chosen first, so GDAL cannot do it."""
        step = self.reduction
        values = self._read(Window(*(step * each for each in window)))
        values = values.reshape(window.rows, step, -1).sum(axis=1)
        return np.asarray(sum(values[:, at::step] for at in range(step)) / step**2)

    def _read(self, window: Window) -> Array:
        return self._reader.grey(window, lambda colours: colours.min(axis=0))
