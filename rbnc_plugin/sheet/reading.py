"""`read_gcps`, `read_mask` and `save_mask`: the way to a sheet's files for scripts."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import to_wkt
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..coordinates.mask_input import as_mask
from ..gcps.file import GcpFile
from ..gcps.on_source import layer_frame, on_source
from ..gcps.read import is_raster, read_file
from ..model.points import ControlPoints
from ..runtime.gdal_state import gdal_errors
from ..runtime.output import PathLike
from ..runtime.raster_names import raster_name
from ..runtime.vector_file import open_vector
from .backups import replace_file
from .mask_file import mask_text
from .sheet import Sheet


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
    pick: which of several maps on a scan, or maps, images, sheets or layers in a file: by name, or
        by number from 1.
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
    picked_on = None if source is None else sheet_or_frame(source)
    file = with_source(file, picked_on)
    if is_raster(file):
        sheet = Sheet.of(path)
        if len(sheet.maps()) > 1:
            sheet, file = sheet.picked(file.pick), replace(file, pick=None)
        if picked_on is None or (isinstance(picked_on, Sheet) and picked_on.image == sheet.image):
            if sheet.points_source:
                return sheet.masked(sheet.saved_points(file))
            picked_on = sheet
        file = with_source(replace(file, name=str(sheet.sidecar or "") or file.name), picked_on)
    elif isinstance(picked_on, Sheet):
        for sheet in picked_on.maps():
            if sheet.points_file and sheet.points_file.resolve() == file.path.resolve():
                return sheet.masked(sheet.own_points_in(file))
    return placed_on(read_file(file), picked_on, feedback)


def sheet_or_frame(source: Any) -> Sheet | SourceFrame:
    """What points were picked on: a raster's first map, or else a vector layer's frame."""
    if isinstance(source, SourceFrame):
        return source
    try:
        return Sheet.of(source)
    except RbncError:
        with suppress(RbncError), gdal_errors("No vector layer"):
            dataset = open_vector(raster_name(source))
            if dataset.GetLayerCount():
                return layer_frame(to_wkt(dataset.GetLayer(0).GetSpatialRef()))
        raise


def placed_on(
    points: ControlPoints, source: Sheet | SourceFrame | None, feedback: Feedback = DEFAULT_FEEDBACK
) -> ControlPoints:
    """The points in the frame of `source`, with the mask that is saved for them there."""
    if isinstance(source, Sheet):
        return source.masked(on_source(points, source.frame, feedback))
    return points if source is None else on_source(points, source, feedback)


def with_source(file: GcpFile, source: Sheet | SourceFrame | None) -> GcpFile:
    if isinstance(source, Sheet):
        return replace(file, source=source.image, frame=source.frame)
    return replace(file, frame=source)


def read_mask(image: Any, *, pick: int | str | None = None) -> Mask | None:
    """The mask that is kept beside a raster, or None if it has none.

    image: a path or a QGIS raster layer.
    pick: a further map on the scan, by name or by number; the first map is 1.
    """
    sheet = Sheet.of(image)
    return (sheet if pick is None else sheet.picked(pick)).read_mask()


def save_mask(image: Any, mask: Any, *, pick: int | str | None = None) -> Path:
    """Keep a mask beside a raster, where the warp and the other tools find it. Gives its path.

    A mask that was there is kept as a backup.

    image: a path or a QGIS raster layer.
    mask: in any form that `warp_raster` takes. None removes the saved mask.
    pick: a further map on the scan, by number or by name. A new name adds a map.
    """
    sheet = Sheet.of(image)
    if pick is not None:
        sheet = sheet.titled(pick) if isinstance(pick, str) else sheet.picked(pick)
    if (path := sheet.mask_file) is None:
        raise RbncError(f"{sheet.image} has no folder in which to keep a mask.")
    mask = None if mask is None else as_mask(mask, sheet.frame)
    replace_file(path, mask and mask_text(mask, sheet.frame))
    return path
