"""The GCPs that GDAL finds in a raster: a GeoTIFF, a VRT and many more."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from dataclasses import replace

import numpy as np
from osgeo import gdal

from ...base.errors import RbncError
from ...coordinates.axes import easting_first
from ...coordinates.crs import reprojection, spatial_reference, to_wkt
from ...coordinates.frame import SourceFrame
from ...coordinates.raster_source import raster_frame
from ...model.points import ControlPoints
from ...runtime.gdal_state import gdal_errors
from ...runtime.raster_file import driver_of, open_raster
from ..file import GcpFile, check_count
from . import aux_xml

_LONGEST_HEADER = 2**20  # bytes


def recognises(file: GcpFile) -> bool:
    if not os.path.exists(file.name):  # it may be a raster inside an archive or a GeoPackage
        return file.name.startswith("/vsi") or ":" in file.name[2:]
    ending = file.path.suffix.lower()
    if ending not in (".points", ".csv", ".tsv", ".txt"):  # a header beside it makes any a raster
        with suppress(RbncError), gdal_errors("No raster"):
            driver = gdal.IdentifyDriverEx(file.name, gdal.OF_RASTER)
            if driver is None or driver.ShortName != "XYZ":  # which takes tables for grids
                return driver is not None
    # Text is a grid only where control points were picked on it.
    starts = [file.name, *([file.path.with_suffix("")] if ending == ".xyz" else [])]
    picked_on = file.source == file.name or any(os.path.isfile(f"{s}.points") for s in starts)
    return picked_on and holds_image(file)


def holds_image(file: GcpFile) -> bool:
    """Whether the file opens as a raster: a GeoPackage may hold only vectors."""
    with suppress(RbncError):
        return open_raster(file.name) is not None
    return False


def read(file: GcpFile) -> ControlPoints:
    dataset = open_raster(file.name)
    if not dataset.GetGCPCount():
        frame = raster_frame(dataset)
        missing = frame.tags.missing(True) if frame.tags else []
        if dataset.GetMetadata("RPC") or (frame.tags and not missing):
            return ControlPoints.of([], [], frame=frame)  # these may place it without any
        by_tags = f" Its GPS tags do not tell its {' or its '.join(missing)}." if missing else ""
        raise RbncError(
            "It has no control points: none are embedded, and no .points file lies beside it. "
            f"Give a control-point file or layer.{by_tags}"
        )
    frame = SourceFrame("pixel", size=(dataset.RasterXSize, dataset.RasterYSize))
    if "<vrtdataset" in file.start:
        for gcp_list in aux_xml.parse(file).all("VRTDataset", "GCPList"):
            return replace(aux_xml.read_gcp_list(gcp_list, file), frame=frame)
    check_count(dataset.GetGCPCount())
    gcps = dataset.GetGCPs()
    values = np.array([(gcp.GCPPixel, -gcp.GCPLine, gcp.GCPX, gcp.GCPY) for gcp in gcps])
    reference, heights = dataset.GetGCPSpatialRef(), [gcp.GCPZ for gcp in gcps]
    crs, axes = to_wkt(reference), reference.GetDataAxisToSRSAxisMapping() if reference else ()
    points = ControlPoints.of(
        values[:, :2],
        easting_first(values[:, 2:], crs, axes),
        crs,
        heights=heights if any(heights) else None,  # GDAL has 0 for unknown
        ids=[gcp.Id or number for number, gcp in enumerate(gcps, 1)],
        frame=frame,
    )
    return _with_datum_shift(points, file) if driver_of(dataset) == "BSB" else points


def _with_datum_shift(points: ControlPoints, file: GcpFile) -> ControlPoints:
    """A KAP chart's DTM line gives the seconds north and east from its datum to WGS 84."""
    with open(file.name, "rb") as chart:
        header = chart.read(_LONGEST_HEADER).partition(b"\x1a")[0]
    stated = re.search(rb"^DTM/ *([-+]?\d*\.?\d+) *, *([-+]?\d*\.?\d+)", header, re.MULTILINE)
    if not (stated and points.crs and (shift := np.array(stated.groups()[::-1], float)).any()):
        return points
    file.feedback.info("The chart's datum shift takes its points to WGS 84.")
    globe = str(to_wkt(spatial_reference(points.crs).CloneGeogCS()))
    target = reprojection(points.crs, globe)(points.target) + shift / 3600
    return replace(points, target=target, crs=to_wkt(4326), map_crs=points.crs)
