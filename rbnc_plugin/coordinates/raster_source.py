"""What a raster's source coordinates mean."""

from __future__ import annotations

import numpy as np
from osgeo import gdal

from ..base.errors import RbncError
from ..runtime.gdal_state import gdal_errors
from ..runtime.raster_file import name_of
from .crs import crs_name, same_crs, to_wkt
from .frame import SourceFrame
from .photo_tags import PhotoTags, focal_length
from .rpcs import rpcs_of


def raster_frame(dataset: gdal.Dataset) -> SourceFrame:
    """The frame in which QGIS shows the raster: a map frame if it has a geotransform."""
    size = dataset.RasterXSize, dataset.RasterYSize
    with gdal_errors(f"Cannot read the georeferencing of {name_of(dataset)}"):
        geotransform = dataset.GetGeoTransform(can_return_null=True)
        rpcs = rpcs_of(dataset.GetMetadata("RPC"))
        # Some cameras and scanners write a pixel size of zero, which places nothing.
        if (
            geotransform
            and abs(geotransform[1] * geotransform[5] - geotransform[2] * geotransform[4]) > 0
        ):
            crs = to_wkt(dataset.GetSpatialRef())
            return SourceFrame("map", crs, size, tuple(geotransform), rpcs=rpcs)
        gcps = [(gcp.GCPPixel, gcp.GCPLine, gcp.GCPX, gcp.GCPY) for gcp in dataset.GetGCPs()]
        if gcps:
            crs = to_wkt(dataset.GetGCPSpatialRef())
            return SourceFrame(
                "pixel", size=size, view_gcps=np.array(gcps), view_crs=crs, rpcs=rpcs
            )
        if rpcs is not None:
            crs = to_wkt(dataset.GetSpatialRef() or "EPSG:4326")
            return SourceFrame("pixel", size=size, view_crs=crs, rpcs=rpcs)
        return SourceFrame(
            "pixel", size=size, focal_length=focal_length(dataset), tags=PhotoTags.of(dataset)
        )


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
