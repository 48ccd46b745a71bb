"""Opening a raster, and telling what its source coordinates mean."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from osgeo import gdal

from ..engine.errors import RbncError
from ..runtime.gdal_errors import gdal_errors
from ..runtime.gdal_options import gdal_options
from ..runtime.output import PathLike
from .crs import crs_name, same_crs, to_wkt
from .frame import SourceFrame

_READ_FROM_THE_TOP = ("JPEG", "PNG", "GIF", "BIGGIF", "WEBP")


@contextmanager
def reading(what: str) -> Iterator[None]:
    """A block that opens or reads rasters, in which a file that ends early is an error."""
    # GDAL's shortcut for whole PNGs, and older releases' JPEG reader, make up the missing rows.
    with (
        gdal_errors(f"Cannot read {what}") as warnings,
        gdal_options(GDAL_PNG_WHOLE_IMAGE_OPTIM="NO"),
    ):
        yield
    if any("premature end" in warning.lower() for warning in warnings):
        raise RbncError(f"Cannot read {what}: the file ends before the image does.")


class CacheLimit:
    """Bounds what reading a raster leaves in GDAL's block cache, which can grow to gigabytes."""

    def __init__(self, dataset: gdal.Dataset, megabytes: int) -> None:
        self._dataset, self._room, self._floor = dataset, megabytes << 20, gdal.GetCacheUsed()

    def enforce(self) -> None:
        if self._dataset.GetDriver().ShortName in _READ_FROM_THE_TOP:
            return  # a block that is dropped would cost a pass through the file
        if gdal.GetCacheUsed() > self._floor + self._room:
            self._dataset.FlushCache()
            self._floor = gdal.GetCacheUsed()


def open_raster(path: PathLike) -> gdal.Dataset:
    """Open a file, or any other name that GDAL takes, for reading."""
    name = os.fspath(path)
    with reading(f"{name} as a raster"):
        dataset = gdal.OpenEx(name, gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR)
        if dataset.RasterCount:
            return dataset
        parts = [part for part, _description in dataset.GetSubDatasets()]
    if not parts:
        raise RbncError(f"{name} holds no image.")
    raise RbncError(f"{name} holds {len(parts)} rasters. Choose one, such as {parts[0]}")


def raster_frame(dataset: gdal.Dataset) -> SourceFrame:
    """The frame in which QGIS shows the raster: a map frame if it has a geotransform."""
    size = dataset.RasterXSize, dataset.RasterYSize
    with gdal_errors(f"Cannot read the georeferencing of {dataset.GetDescription()}"):
        geotransform = dataset.GetGeoTransform(can_return_null=True)
        # Some cameras and scanners write a pixel size of zero, which places nothing.
        if (
            geotransform
            and abs(geotransform[1] * geotransform[5] - geotransform[2] * geotransform[4]) > 0
        ):
            return SourceFrame("map", to_wkt(dataset.GetSpatialRef()), size, tuple(geotransform))
        gcps = [(gcp.GCPPixel, gcp.GCPLine, gcp.GCPX, gcp.GCPY) for gcp in dataset.GetGCPs()]
        if not gcps:
            return SourceFrame("pixel", size=size)
        view_crs = to_wkt(dataset.GetGCPSpatialRef())
    return SourceFrame("pixel", size=size, view_gcps=np.array(gcps), view_crs=view_crs)


def raster_files(dataset: gdal.Dataset) -> list[str]:
    """The files on disk that hold the raster: sidecars, a mosaic's parts, or the archive."""
    files = []
    for name in dataset.GetFileList() or []:
        inner = Path(re.sub(r"^(/vsi\w+/\{?)+|\}", "", name) if name.startswith("/vsi") else name)
        files += [str(path) for path in (inner, *inner.parents) if os.path.isfile(path)]
    return files


def refuse_other_raster(fitted: SourceFrame, raster: SourceFrame) -> None:
    """Raise if the raster contradicts the frame in which a model was fitted."""
    width, height = raster.size or (1, 1)
    corners = np.array([[0, 0], [width, 0], [0, height]])
    moved = np.abs(fitted.to_pixels(raster.from_pixels(corners)) - corners).max() > 0.01
    relabelled = fitted.crs and raster.crs and not same_crs(fitted.crs, raster.crs)
    if fitted.size not in (None, raster.size) or (
        (fitted.kind == "pixel" and moved) or (fitted.geotransform and (moved or relabelled))
    ):
        raise RbncError(
            f"The model was fitted on {_described(fitted)}, but this is {_described(raster)}. Use "
            "the image that the control points were picked on, not a resized copy or a result."
        )


def _described(frame: SourceFrame) -> str:
    image = "an image of {} × {} pixels".format(*frame.size) if frame.size else "an image"
    if frame.geotransform is None:
        return f"{image} without georeferencing"
    crs = f" in {crs_name(frame.crs)}" if frame.crs else ""
    x, y = frame.geotransform[::3]
    return f"{image} with its corner at {x:.10g}, {y:.10g}{crs}"
