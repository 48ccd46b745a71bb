"""Writing control points. The file's ending picks the format."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..gcps.formats import arcgis, delimited, gdal_gcps, iiif, qgis
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.output import PathLike, staged
from ..runtime.raster_file import open_raster
from ..runtime.raster_names import raster_name
from ..runtime.vrt import image_named_like
from .reading import placed_on
from .sheet import Sheet

_ENDINGS = ".points", ".csv", ".json", ".txt", ".vrt"


def write_gcps(
    points: ControlPoints | Model,
    path: PathLike,
    *,
    source: Any = None,
    image_url: str | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write control points for another program.

    points: Control points, or a model, whose blunders are then disabled.
    path: Its ending picks the format: .points for the QGIS Georeferencer, .csv, .json for a IIIF
        Georeference Annotation, .txt for an ArcGIS link table, or .vrt for GDAL's GCPs. The last
        three cannot mark a point, so they leave out the disabled and the check points. For an
        annotation, control points are fitted first.
    source: The image, as a path or a QGIS layer. A VRT needs it, and by default takes the one that
        is named like `path`. An annotation takes its size and its saved mask from it.
    image_url: The address of the image's IIIF service, for an annotation.
    feedback: Takes the log.
    """
    path, model = Path(path), None
    ending = path.suffix.lower()
    if ending not in _ENDINGS:
        raise RbncError(f"The name {path} must end in one of {', '.join(_ENDINGS)}.")
    if not isinstance(points, ControlPoints):
        model, points = points, _without_blunders(points)
    if ending == ".vrt" and source is None:
        source = image_named_like(path)
    name = None if source is None else raster_name(source)
    image, inputs = None, [name or ""]
    if name and ending in (".json", ".vrt"):
        sheet = Sheet.of(source, image := open_raster(name))
        points, inputs = _on_image(points, sheet, feedback), sheet.inputs
    if ending == ".points":
        text = qgis.write(points)
    elif ending == ".csv":
        # Excel shows ids beyond ASCII correctly only after a byte order mark.
        text = ("" if "".join(points.ids).isascii() else "\ufeff") + delimited.write(points)
    elif ending == ".txt":
        text = arcgis.write(_to_fit(points, feedback))
    elif ending == ".vrt":
        text = gdal_gcps.write(_to_fit(points, feedback), image, path)
    else:
        address = image_url or quote(Path(name).name if name else path.stem)
        if model is None:
            iiif.check(_to_fit(points, feedback.muted()))
            model = fit(points, feedback=replace(feedback.muted(), warn=feedback.warn))
            points = _without_blunders(model)
        text = iiif.write(_to_fit(points, feedback), model, address, feedback)
        if not image_url:
            feedback.warn(
                f"The annotation names its image '{address}'. A viewer needs the address of the "
                "image's IIIF service: give it as 'IIIF image address' (image_url=)."
            )
    with staged(path, inputs, "raster" if ending == ".vrt" else "file") as draft:
        draft.write_bytes(text.encode("utf-8", "replace"))


def _without_blunders(model: Model) -> ControlPoints:
    return replace(model.points, enabled=np.isin(model.status, ("used", "check")))


def _on_image(points: ControlPoints, sheet: Sheet, feedback: Feedback) -> ControlPoints:
    """Points that know their pixels keep them, though the image has since gained a world file."""
    if points.frame.size != sheet.frame.size:
        return placed_on(points, sheet, feedback)
    mask = sheet.mask_for(points)
    mask = mask and points.frame.take_mask(mask, sheet.frame)
    return replace(points, frame=replace(points.frame, mask=mask))


def _to_fit(points: ControlPoints, feedback: Feedback) -> ControlPoints:
    fitted = points.to_fit
    if not fitted.any():
        raise RbncError(
            "All the points are disabled or check points, which this format leaves out."
        )
    if not fitted.all():
        feedback.info(f"Disabled and check points are left out: {(~fitted).sum()}.")
    return points.take(fitted)
