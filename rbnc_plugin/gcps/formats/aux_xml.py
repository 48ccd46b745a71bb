"""A raster's .aux.xml: GDAL's list of GCPs, or the links that ArcGIS saves.

GDAL would hand over ArcGIS's inches as pixels for most images, and version 3.12 skips some files.
"""

from __future__ import annotations

import html
import os
import re
from dataclasses import replace

import numpy as np
from osgeo import gdal

from ...coordinates.raster_source import open_raster, raster_frame
from ...engine.errors import RbncError
from ...model.points import ControlPoints
from ..columns import COORDINATES
from ..file import GcpFile, check_count
from ..orientation import as_pixels, from_sheet_units
from ..table import read_fields
from ..tie import lie_on_image

_ENDING = ".aux.xml"
_ATTRIBUTES = "Id", "Pixel", "Line", "X", "Y"


def recognises(file: GcpFile) -> bool:
    if not file.name.lower().endswith(_ENDING) or not file.start:
        return False
    return "<GCPList" in file.text or "<SourceGCPs" in file.text


def read(file: GcpFile) -> ControlPoints:
    if "<SourceGCPs" not in file.text:
        return read_gcp_list(file)
    points, scale = _arcgis_links(file), file.pixels_per_unit
    if os.path.exists(image := file.source or file.name[: -len(_ENDING)]):
        dataset = open_raster(image)
        file, scale = replace(file, frame=raster_frame(dataset)), scale or _dpi(dataset)
    # Sources are the raster's own map coordinates, pixels below zero, or inches above it.
    if file.frame and file.frame.geotransform and lie_on_image(file.frame, points.source):
        return points
    if np.median(points.source[:, 1]) < 0:
        return as_pixels(points)
    return from_sheet_units(points, file, scale)


def read_gcp_list(file: GcpFile) -> ControlPoints:
    """GDAL's own list, which a VRT has too. GDAL would take a spoilt number for zero."""
    check_count(file.text.count("<GCP "))
    rows = [
        [_attribute(tag, name) for name in _ATTRIBUTES]
        for tag in re.findall(r"<GCP\s[^<]*", _element(file.text, "GCPList"))
    ]
    points = read_fields(_ATTRIBUTES, list(enumerate(rows, 1)))
    opening = file.text.partition("<GCPList")[2].partition("<")[0]
    return replace(points, crs=file.stated_crs(_attribute(opening, "Projection")))


def _arcgis_links(file: GcpFile) -> ControlPoints:
    check_count(file.text.count("<Double>") // 4)
    source, target = (
        re.findall("<Double>([^<]*)<", _element(file.text, name))
        for name in ("SourceGCPs", "TargetGCPs")
    )
    if len(source) != len(target) or len(source) % 2:
        raise RbncError(f"It has {len(source)} source coordinates but {len(target)} of targets.")
    rows = zip(source[::2], source[1::2], target[::2], target[1::2])
    points = read_fields(COORDINATES, list(enumerate(rows, 1)))
    wkt = _element(_element(file.text, "SpatialReference"), "WKT")
    return replace(points, crs=file.stated_crs(html.unescape(wkt)))


def _element(text: str, name: str) -> str:
    """The content of the first such element; nothing unless it is closed."""
    content, closed, _ = text.partition(f"<{name}")[2].partition(">")[2].partition(f"</{name}>")
    return content if closed else ""


def _attribute(tag: str, name: str) -> str:
    found = re.search(rf"\s{name}\s*=\s*(\"[^\"]*\"|'[^']*')", tag, re.IGNORECASE)
    return html.unescape(found[1][1:-1]) if found else ""


def _dpi(dataset: gdal.Dataset) -> float | None:
    across, down, unit = (
        dataset.GetMetadataItem(f"TIFFTAG_{tag}") or ""
        for tag in ("XRESOLUTION", "YRESOLUTION", "RESOLUTIONUNIT")
    )
    return float(across) if across and across == down and "inch" in unit else None
