"""Reading control points from any file that holds them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ..base.errors import RbncError
from ..coordinates.crs import crs_name, same_crs
from ..model.points import ControlPoints
from .file import GcpFile
from .formats import (
    aux_xml,
    delimited,
    envi,
    geojson,
    global_mapper,
    grass,
    iiif,
    layer,
    mapinfo,
    odm,
    ozi,
    qgis,
    raster,
    spreadsheet,
)

# The first that recognises a file reads it.
FORMATS: tuple[Any, ...] = (
    aux_xml,
    envi,
    geojson,
    global_mapper,
    grass,
    iiif,
    mapinfo,
    odm,
    ozi,
    qgis,
    spreadsheet,
    layer,
    raster,
    delimited,
)


def read_file(file: GcpFile) -> ControlPoints:
    """The points as the file gives them, and not yet in the frame of their source."""
    try:
        points = _format_of(file).read(file)
    except RbncError as error:
        raise RbncError(f"Cannot read control points from {file.path.name}. {error}") from error
    if points.crs and file.crs and not same_crs(points.crs, file.crs):
        file.feedback.warn(
            f"{file.path.name} names its own CRS, {crs_name(points.crs)}, which is used in place "
            f"of {crs_name(file.crs)}."
        )
    return replace(points, crs=points.crs or file.crs)


def is_raster(file: GcpFile) -> bool:
    """Whether the file is a raster, as far as its first bytes tell."""
    return _format_of(file) is raster


def _format_of(file: GcpFile) -> Any:
    return next(form for form in FORMATS if form.recognises(file))
