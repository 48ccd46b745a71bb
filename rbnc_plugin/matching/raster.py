"""One of the two rasters of a match, and the way between its pixels and the map."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from osgeo import gdal

from ..base.arrays import Array, Mapping, jacobians, lengths
from ..base.bounds import Bounds
from ..base.errors import RbncError
from ..coordinates.crs import reprojection, same_crs
from ..coordinates.frame import SourceFrame
from ..coordinates.ground import ground_jacobian
from ..coordinates.raster_source import raster_frame
from ..coordinates.source_view import SourceView, shown_view
from ..raster.bands import Bands
from ..runtime.output import PathLike
from ..runtime.raster_file import name_of, open_raster, reading
from ..runtime.raster_names import raster_name
from ..sheet.sheet import Sheet

_SMALLEST = 64  # pixels along a side


@dataclass(frozen=True, eq=False)
class Raster:
    name: str  # opens it again, unless it is a drawing
    dataset: gdal.Dataset
    bands: list[int]  # the numbers of those whose sum is matched
    frame: SourceFrame
    view: SourceView  # the map, as QGIS shows the raster
    mix: Array | None = None  # weights for `bands`, in place of equal ones

    @classmethod
    def open(cls, path: PathLike, band: int | None) -> Raster:
        dataset = open_raster(path)
        if min(dataset.RasterXSize, dataset.RasterYSize) < _SMALLEST:
            raise RbncError(
                f"{name_of(dataset)} is too small to match: it needs {_SMALLEST} pixels a side."
            )
        raster = cls.of(dataset, raster_name(path), band)
        return replace(
            raster, frame=replace(raster.frame, mask=Sheet.of(path, dataset).read_mask())
        )

    @classmethod
    def of(cls, dataset: gdal.Dataset, name: str, band: int | None = None) -> Raster:
        frame = raster_frame(dataset)
        with reading(name):
            bands = _bands(dataset, band)
        return cls(name, dataset, bands, frame, shown_view(frame))

    @property
    def size(self) -> Array:
        return np.array(self.frame.size)

    @property
    def bounds(self) -> Bounds:
        """In pixels."""
        return Bounds(0, 0, self.dataset.RasterXSize, self.dataset.RasterYSize)

    @property
    def georeferenced(self) -> bool:
        return self.frame.kind == "map" or self.frame.shown_warped

    @property
    def corner(self) -> tuple[float, float] | None:
        """The top left, if its pixels are a grid along the map's axes."""
        transform = self.frame.geotransform
        return (
            (transform[0], transform[3])
            if transform and transform[2] == transform[4] == 0
            else None
        )

    @property
    def aspect(self) -> float:
        """A pixel's height over its width, on the ground: 2 for a grid of degrees at 60° N."""
        middle = self.size[None] / 2
        slope = jacobians(self.to_map, middle, 1e5)
        width, height = lengths((ground_jacobian(self.view.crs, self.to_map(middle)) @ slope)[0].T)
        return round(height / width, 1) if 0.1 * width < height < 10 * width else 1.0

    def to_map(self, pixels: Array) -> Array:
        return self.view.from_source(self.frame.from_pixels(pixels))

    def from_map(self, crs: str | None) -> Mapping:
        """From positions in `crs` to pixels. If either has no CRS, they are taken to share one."""
        own = self.view.crs
        onward = reprojection(crs, own) if crs and own and not same_crs(crs, own) else np.asarray
        return lambda xy: self.frame.to_pixels(self.view.to_source(onward(xy)))


def _bands(dataset: gdal.Dataset, number: int | None) -> list[int]:
    """The chosen band, or else the first three that are not transparency."""
    count = dataset.RasterCount
    if number is not None:
        if number not in range(1, count + 1):
            raise RbncError(f"{name_of(dataset)} has bands 1 to {count}, not {number!r}.")
        return [int(number)]
    return list(Bands.of(dataset).numbers[:3])
