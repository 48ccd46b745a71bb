"""A scan as brightness, read once and held in bounded memory."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.feedback import Feedback
from ..base.sampling import bilinear
from ..coordinates.frame import SourceFrame
from ..coordinates.raster_source import raster_frame
from ..raster.patches import Window
from ..raster.picture_reader import PictureReader
from ..runtime.raster_file import name_of, open_raster

_MOST_PIXELS = 24_000_000  # a printed line is still a pixel wide, on a sheet of a square metre


@dataclass(frozen=True, eq=False)
class Scan:
    """Its values are the mean of the colours."""

    name: str
    frame: SourceFrame
    values: Array  # (rows, columns); paper is about 1, and black is 0
    step: int  # the image's pixels along one of these

    @classmethod
    def read(cls, image: Any, feedback: Feedback) -> Scan:
        dataset = open_raster(image)
        # Nodata on a scan is mostly its own black ink or white paper, so it is read as such.
        reader = PictureReader(dataset, nodata=False, once=True)
        size = np.array([dataset.RasterXSize, dataset.RasterYSize])
        step = math.ceil(math.sqrt(size.prod(dtype=float) / _MOST_PIXELS))

        def strip(window: Window) -> Array:
            whole = Window(*(step * each for each in window))
            return _averaged(reader.grey(whole, _sum_of), step)

        values = reader.in_strips(strip, size // step, step, feedback)
        some = values[::11, ::11][np.isfinite(values[::11, ::11])]
        values /= (np.quantile(np.abs(some), 0.99) if some.size else 0) or 1
        values[~np.isfinite(values)] = 1
        return cls(name_of(dataset), raster_frame(dataset), values, step)

    @property
    def size(self) -> Array:
        """Its width and height, in the image's pixels."""
        return np.array(self.values.shape[::-1]) * self.step

    def reduced(self, longest: float) -> Scan:
        """A copy with at most `longest` values along a side."""
        times = math.ceil(max(self.values.shape) / longest)
        return Scan(self.name, self.frame, _averaged(self.values, times), self.step * times)

    def at(self, x: Array, y: Array) -> Array:
        """The brightness at GDAL's (pixel, line); NaN off the image."""
        return bilinear(self.values, x / self.step - 0.5, y / self.step - 0.5)


def _averaged(values: Array, step: int) -> Array:
    if step <= 1:
        return values
    rows, columns = (size // step * step for size in values.shape)
    across = reduce(np.add, (values[first:rows:step, :columns] for first in range(step)))
    return reduce(np.add, (across[:, first::step] for first in range(step))) / step**2


def _sum_of(colours: Array) -> Array:
    return colours.sum(axis=0, dtype=np.uint16 if colours.dtype == np.uint8 else np.float32)
