"""The GCPs that GDAL finds in a raster: a GeoTIFF, a VRT and many more."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace

import numpy as np
from osgeo import gdal

from ...coordinates.crs import to_wkt
from ...coordinates.frame import SourceFrame
from ...coordinates.raster_source import open_raster
from ...engine.errors import RbncError
from ...model.points import ControlPoints
from ...runtime.gdal_errors import gdal_errors
from ..file import GcpFile, check_count
from .aux_xml import read_gcp_list


def recognises(file: GcpFile) -> bool:
    if not os.path.exists(file.name):  # it may be a raster inside an archive or a GeoPackage
        return file.name.startswith("/vsi") or ":" in file.name[2:]
    if file.path.suffix.lower() in (".points", ".csv", ".tsv", ".txt"):
        return False  # a header file beside it would make anything a raster
    with suppress(RbncError), gdal_errors("No raster"):
        driver = gdal.IdentifyDriverEx(file.name, gdal.OF_RASTER)
        return driver is not None and driver.ShortName != "XYZ"  # which takes tables for grids
    return False


def holds_image(file: GcpFile) -> bool:
    """Whether the file opens as a raster: a GeoPackage may hold only vectors."""
    with suppress(RbncError):
        return open_raster(file.name) is not None
    return False


def read(file: GcpFile) -> ControlPoints:
    dataset = open_raster(file.name)
    if not dataset.GetGCPCount():
        raise RbncError(
            "It has no control points: none are embedded, and no .points file lies beside it. "
            "Give a control-point file or layer."
        )
    frame = SourceFrame("pixel", size=(dataset.RasterXSize, dataset.RasterYSize))
    if "<vrtdataset" in file.start:
        return replace(read_gcp_list(file), frame=frame)
    check_count(dataset.GetGCPCount())
    gcps = dataset.GetGCPs()
    values = np.array([(gcp.GCPPixel, -gcp.GCPLine, gcp.GCPX, gcp.GCPY) for gcp in gcps])
    return ControlPoints.of(
        values[:, :2],
        values[:, 2:],
        to_wkt(dataset.GetGCPSpatialRef()),
        ids=[gcp.Id or number for number, gcp in enumerate(gcps, 1)],
        frame=frame,
    )
