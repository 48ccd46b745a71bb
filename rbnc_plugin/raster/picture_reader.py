"""A raster as it looks, in grey or in colour, at any size and in bounded memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.feedback import Feedback
from ..runtime.raster_file import CacheLimit, name_of, reading
from .colours import Contents
from .patches import Window

_STRIP_VALUES = 16_000_000  # of all bands, read between two looks at the cancel button


class PictureReader:
    """Looks up palettes and minds transparency. To reduce, GDAL takes overviews if there are any.

    numbers: The bands to read; by default the first three that are not transparency.
    nodata: Whether a nodata value hides a pixel, as an alpha band or a mask does.
    least_opacity: From 1 to 255; a pixel with less is hidden.
    once: Whether it is read just once, from the top down, so that little need be cached.
    """

    def __init__(
        self,
        dataset: gdal.Dataset,
        numbers: Sequence[int] | None = None,
        *,
        nodata: bool = True,
        least_opacity: int = 1,
        once: bool = False,
    ) -> None:
        self._dataset, self._cache = dataset, CacheLimit(dataset, megabytes=128, once=once)
        self._least_opacity = least_opacity
        with reading(name_of(dataset)):
            contents = Contents.of(dataset)
            self._bands, self._numbers = contents.bands, list(numbers or contents.bands.numbers[:3])
            self._palette = contents.table if contents.palette and self._numbers[0] == 1 else None
            bands = [dataset.GetRasterBand(number) for number in self._numbers]
            if bands[0].GetMaskFlags() & gdal.GMF_PER_DATASET:
                self._masks = [bands[0].GetMaskBand()]
            else:
                holed = (band for band in bands if not band.GetMaskFlags() & gdal.GMF_ALL_VALID)
                self._masks = [band.GetMaskBand() for band in holed] if nodata else []

    def grey(
        self,
        window: Window,
        mix: Callable[[Array], Array],
        size: Sequence[int] | None = None,
        *,
        averaged: bool = True,
    ) -> Array:
        """A window as 32-bit floats, reduced to `size` columns and rows. What is hidden is NaN.

        mix: Makes one value of each pixel's colours, which lie along the first axis.
        averaged: If not, the nearest pixel is taken.
        """
        planes, shown = self._read(window, size, averaged, self._masks)
        with np.errstate(all="ignore"):
            if self._palette is None:
                values = mix(planes).astype(np.float32)
            else:
                greys = mix(self._palette[:3]).astype(np.float32)
                values = greys.take(planes[0].astype(np.intp), mode="clip")
        for each in shown:
            values[~each] = np.nan
        if planes.dtype.kind == "f":
            values[np.abs(values) > 1e30] = np.nan  # an undeclared nodata value, such as -3.4e38
        return values

    def thumbnail(self, longest: int) -> Array:
        """(rows, columns, 4) bytes of red, green, blue and alpha, with no side above `longest`."""
        whole = Window(0, 0, self._dataset.RasterXSize, self._dataset.RasterYSize)
        size = np.ceil(np.multiply(whole[2:], min(longest / max(whole), 1))).astype(int).tolist()
        alpha = self._bands.source_alpha  # GDAL takes it for a mask in some layouts only
        masks = [self._dataset.GetRasterBand(alpha)] if alpha else self._masks
        planes, shown = self._read(whole, size, self._palette is None, masks)
        planes = planes if len(planes) == 3 else planes[:1]
        picture = np.full((4, *planes.shape[1:]), 255, np.uint8)
        seen = np.any(shown, axis=0) if shown else picture[3] > 0
        if self._palette is not None:
            picture[:] = self._palette.take(planes[0].astype(np.intp), axis=1, mode="clip")
        elif self._bands.dtype == np.uint8:
            picture[:3] = planes * (255 / self._bands.opaque)
        else:
            picture[:3] = _stretched(planes, seen)
        picture[3] = 255 * (seen & (picture[3] > 0))
        return np.moveaxis(picture, 0, -1)

    def values(self, side: int) -> Array:
        """(bands, side, side) floats of all of it, in a palette's colours. Hidden is NaN."""
        whole = Window(0, 0, self._dataset.RasterXSize, self._dataset.RasterYSize)
        planes, shown = self._read(whole, (side, side), self._palette is None, self._masks)
        if self._palette is not None:
            planes = self._palette[:3].take(planes[0].astype(np.intp), axis=1, mode="clip")
        return np.where(np.all(shown, axis=0), planes.astype(float), np.nan)

    def in_strips(
        self, read: Callable[[Window], Array], size: Array, reduction: int, feedback: Feedback
    ) -> Array:
        """A reduced copy of `size` columns and rows, of which `read` gives any window."""
        columns, rows = size.tolist()
        values = np.empty((rows, columns), np.float32)
        per_row = max(columns, 1) * reduction**2 * self._dataset.RasterCount
        strip = max(_STRIP_VALUES // per_row, 1)
        for top in range(0, rows if columns else 0, strip):
            feedback.step(top / rows)
            values[top : top + strip] = read(Window(0, top, columns, min(strip, rows - top)))
        return values

    def _read(
        self, window: Window, size: Sequence[int] | None, averaged: bool, masks: list[gdal.Band]
    ) -> tuple[Array, list[Array]]:
        """The (bands, rows, columns) values, and the pixels that each of `masks` shows."""
        columns, rows = size or window[2:]
        method = gdal.GRIORA_Average if averaged else gdal.GRIORA_NearestNeighbour
        request: dict[str, Any] = {"buf_xsize": columns, "buf_ysize": rows, "resample_alg": method}
        with reading(name_of(self._dataset)):
            planes = self._dataset.ReadAsArray(*window, band_list=self._numbers, **request)
            shown = [mask.ReadAsArray(*window, **request) >= self._least_opacity for mask in masks]
            self._cache.enforce()
        planes = planes.reshape(-1, rows, columns)
        return np.abs(planes) if np.iscomplexobj(planes) else planes, shown


def _stretched(planes: Array, shown: Array) -> Array:
    """From 0 to 255 between the 2nd and the 98th percentile, as QGIS shows such values."""
    values = planes[:, shown].astype(float)
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [2, 98]) if len(values) else (0, 1)
    with np.errstate(all="ignore"):
        return 255 * np.nan_to_num((planes - low) / (high - low), nan=0.5).clip(0, 1)
