"""A scan as brightness: a reduced copy of the whole, and windows at full size."""

from __future__ import annotations

import numpy as np
from osgeo import gdal

from ...base.arrays import Array
from ...base.feedback import Feedback
from ...runtime.raster_file import CacheLimit, name_of, reading
from ..bands import Bands
from ..patches import Window

LONGEST = 2400  # pixels along the reduced copy
_STRIP_PIXELS = 8_000_000


class Scan:
    """Brightness is that of the darkest colour band, so that a pale tint differs from paper."""

    def __init__(self, dataset: gdal.Dataset, feedback: Feedback) -> None:
        self._dataset, self._cache = dataset, CacheLimit(dataset, megabytes=128)
        self.size = np.array([dataset.RasterXSize, dataset.RasterYSize])
        self.reduction = int(-(-self.size.max() // LONGEST))
        with reading(name_of(dataset)):
            self._numbers = list(Bands.of(dataset).numbers[:3])
            self._palette = _brightnesses(dataset.GetRasterBand(1).GetColorTable())
        reduced = self._reduced(feedback)
        known = reduced[::5, ::5][np.isfinite(reduced[::5, ::5])]
        self._white = (float(np.quantile(np.abs(known), 0.99)) if known.size else 0) or 1.0
        self.reduced = self._scaled(reduced)  # paper is about 1, and black is 0

    def window(self, window: Window) -> Array:
        """(rows, columns) at full size, on the scale of `reduced`."""
        return self._scaled(self._read(window))

    def _scaled(self, values: Array) -> Array:
        return np.where(np.isfinite(values), values / np.float32(self._white), np.float32(1))

    def _reduced(self, feedback: Feedback) -> Array:
        step = self.reduction
        columns, rows = (self.size // step).tolist()
        reduced = np.zeros((rows, columns), np.float32)
        strip = max(_STRIP_PIXELS // max(columns * step**2, 1), 1)
        for top in range(0, rows if columns else 0, strip):
            feedback.step(top / rows)
            count = min(strip, rows - top)
            values = self._read(Window(0, top * step, columns * step, count * step))
            values = values.reshape(count, step, -1).sum(axis=1)
            reduced[top : top + count] = sum(values[:, at::step] for at in range(step)) / step**2
        return reduced

    def _read(self, window: Window) -> Array:
        """NaN where the scan is transparent."""
        with reading(name_of(self._dataset)):
            planes = self._dataset.ReadAsArray(*window, band_list=self._numbers).real
            values = planes.min(axis=0) if planes.ndim == 3 else planes
            if self._palette is not None:
                values = self._palette.take(values.astype(np.intp), mode="clip")
            values, band = values.astype(np.float32), self._dataset.GetRasterBand(1)
            # Nodata on a scan is mostly its own black ink or white paper, so it is read as such.
            if band.GetMaskFlags() & gdal.GMF_PER_DATASET:
                values[band.GetMaskBand().ReadAsArray(*window) == 0] = np.nan
            self._cache.enforce()
        values[np.abs(values) > 1e30] = np.nan
        return values


def _brightnesses(palette: gdal.ColorTable | None) -> Array | None:
    if palette is None:
        return None
    return np.array([min(palette.GetColorEntry(index)[:3]) for index in range(palette.GetCount())])
