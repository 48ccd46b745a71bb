"""Reading control points from any file that holds them."""

from __future__ import annotations

import math
import os
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import crs_name, same_crs, to_wkt
from ..coordinates.frame import SourceFrame
from ..model.points import ControlPoints
from ..runtime.output import PathLike
from ..runtime.raster_names import raster_name
from .file import GcpFile
from .formats import (
    aux_xml,
    delimited,
    envi,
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
from .on_source import on_source, source_frame
from .sidecars import sidecar_of

# The first that recognises a file reads it.
FORMATS: tuple[Any, ...] = (
    aux_xml,
    envi,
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


def read_gcps(
    path: PathLike,
    source: PathLike | SourceFrame | None = None,
    *,
    crs: Any = None,
    pick: int | str | None = None,
    columns: str | Sequence[str] | None = None,
    decimal: str | None = None,
    pixels_per_unit: float | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> ControlPoints:
    """Read a control-point file or layer, or a raster's sidecar or embedded GCPs.

    source: the raster or vector layer that the points were picked on. A raster, here or as
        `path`, may be a QGIS layer.
    crs: the targets' CRS, for a file that names none.
    pick: which map, image, sheet or layer of several, by name or by number from 1.
    columns: what each column of a table holds, such as "id, column, row, -, target_x, target_y".
    decimal: "." or ",", for a table in which 1,234 could be either.
    pixels_per_unit: for sources measured up from a scan's lower-left corner; with inches, its dpi.
    feedback: receives the log.
    """
    if decimal not in (None, ".", ","):
        raise RbncError(f"The decimal mark must be '.' or ',', not {decimal!r}.")
    if pixels_per_unit is not None and not 0 < pixels_per_unit < math.inf:
        raise RbncError(f"The pixels per source unit must be above zero, not {pixels_per_unit}.")
    file = GcpFile(
        raster_name(path),
        crs=to_wkt(crs),
        pick=None if pick == "" else pick,
        columns=columns,
        decimal=decimal,
        pixels_per_unit=pixels_per_unit,
        feedback=feedback,
    )
    if source is not None:
        name = None if isinstance(source, SourceFrame) else raster_name(source)
        file = replace(file, source=name, frame=source_frame(name or source))
    if _format_of(file) is raster:
        file = _with_raster(file)
    try:
        points = _format_of(file).read(file)
    except RbncError as error:
        raise RbncError(f"Cannot read control points from {file.path.name}. {error}") from error
    if points.crs and file.crs and not same_crs(points.crs, file.crs):
        feedback.warn(
            f"{file.path.name} names its own CRS, {crs_name(points.crs)}, which is used in place "
            f"of {crs_name(file.crs)}."
        )
    points = replace(points, crs=points.crs or file.crs)
    return on_source(points, file.frame, feedback) if file.frame else points


def is_raster(path: PathLike) -> bool:
    """Whether the file is a raster, as far as its first bytes tell."""
    return _format_of(GcpFile(os.fspath(path))) is raster


def _format_of(file: GcpFile) -> Any:
    return next(form for form in FORMATS if form.recognises(file))


def _with_raster(file: GcpFile) -> GcpFile:
    """A raster is its own source, and its sidecar goes before what GDAL finds."""
    if file.frame is None:
        file = replace(file, source=file.name, frame=source_frame(file.name))
    if sidecar := sidecar_of(file.name):
        file.feedback.info(f"Reading the control points in {sidecar.name}.")
        return replace(file, name=str(sidecar))
    return file
