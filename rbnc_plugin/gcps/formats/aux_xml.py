"""A raster's .aux.xml: GDAL's list of GCPs, or the links that ArcGIS saves.

GDAL would hand over ArcGIS's inches as pixels for most images, and version 3.12 skips some files.
"""

from __future__ import annotations

import os
import re
from dataclasses import replace

import numpy as np
from osgeo import gdal

from ...base.errors import RbncError
from ...coordinates.axes import easting_first
from ...coordinates.raster_source import raster_frame
from ...model.points import ControlPoints
from ...runtime.raster_file import open_raster
from ..columns import COORDINATES
from ..file import GcpFile, check_count
from ..on_source import lie_on_image
from ..orientation import as_pixels, from_sheet_units
from ..table import read_fields
from ..xml_tree import Element

_ENDING = ".aux.xml"
_ATTRIBUTES = "Id", "Pixel", "Line", "X", "Y"


def recognises(file: GcpFile) -> bool:
    if not file.name.lower().endswith(_ENDING) or not file.start or "gcp" not in file.text.lower():
        return False
    try:
        document = parse(file)
    except RbncError:
        return True  # reading it names the damage
    return bool(_arcgis_transform(document) or document.all("PAMDataset", "GCPList", "GCP"))


def parse(file: GcpFile) -> Element:
    check_count(max(file.text.count("<GCP "), file.text.count("<Double>") // 4))
    return Element.parse(file.text)


def read(file: GcpFile) -> ControlPoints:
    document = parse(file)
    if (transform := _arcgis_transform(document)) is None:
        return read_gcp_list(document.all("PAMDataset", "GCPList")[0], file)
    points, scale = _arcgis_links(transform, file), file.pixels_per_unit
    if os.path.exists(image := file.source or file.name[: -len(_ENDING)]):
        dataset = open_raster(image)
        file, scale = replace(file, frame=raster_frame(dataset)), scale or _dpi(dataset)
    # Sources are the raster's own map coordinates, pixels below zero, or inches above it.
    if file.frame and file.frame.geotransform and lie_on_image(file.frame, points.source):
        return points
    if np.median(points.source[:, 1]) < 0:
        return as_pixels(points)
    return from_sheet_units(points, file, scale)


def read_gcp_list(gcp_list: Element, file: GcpFile) -> ControlPoints:
    """GDAL's own list, which a VRT has too. GDAL would take a spoilt number for zero."""
    rows = [
        [*map(gcp.text, _ATTRIBUTES), gcp.text("Z") or gcp.text("GCPZ")]
        for gcp in gcp_list.all("GCP")
    ]
    points = read_fields((*_ATTRIBUTES, "Z"), list(enumerate(rows, 1)))
    crs = file.stated_crs(gcp_list.text("Projection"))
    axes = re.findall("-?[0-9]{1,9}", gcp_list.text("dataAxisToSRSAxisMapping"))
    return replace(points, target=easting_first(points.target, crs, [*map(int, axes)]), crs=crs)


def _arcgis_transform(document: Element) -> Element | None:
    """ArcGIS 9 writes it as the whole file, and later versions as metadata in GDAL's."""
    found = document.all("GeodataXform") + document.all("PAMDataset", "Metadata", "GeodataXform")
    return next((transform for transform in found if transform.all("SourceGCPs")), None)


def _arcgis_links(transform: Element, file: GcpFile) -> ControlPoints:
    source, target = (
        [number.text() for number in transform.all(name, "Double")]
        for name in ("SourceGCPs", "TargetGCPs")
    )
    if len(source) != len(target) or len(source) % 2:
        raise RbncError(f"It has {len(source)} source coordinates but {len(target)} of targets.")
    rows = zip(source[::2], source[1::2], target[::2], target[1::2])
    points = read_fields(COORDINATES, list(enumerate(rows, 1)))
    return replace(points, crs=file.stated_crs(transform.text("SpatialReference", "WKT")))


def _dpi(dataset: gdal.Dataset) -> float | None:
    across, down, unit = (
        dataset.GetMetadataItem(f"TIFFTAG_{tag}") or ""
        for tag in ("XRESOLUTION", "YRESOLUTION", "RESOLUTIONUNIT")
    )
    return float(across) if across and across == down and "inch" in unit else None
