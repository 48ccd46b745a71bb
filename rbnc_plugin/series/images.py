"""`adjust_images`: from the images of a series and their points to models that meet."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.errors import RbncError, about_sheet
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import to_wkt
from ..coordinates.mask_file import with_saved_mask
from ..coordinates.raster_source import raster_frame
from ..gcps.read import read_gcps
from ..gcps.sidecars import sidecar_of
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.raster_file import open_raster
from ..runtime.raster_names import raster_name
from .adjust import adjust
from .tie_search import TieSearch
from .ties import on_these_images, read_ties


def adjust_images(
    images: Iterable[Any] | Mapping[str, Any],
    *,
    points: Mapping[str, ControlPoints] | None = None,
    ties: Any = None,
    overlaps: bool = True,
    corners: bool = True,
    crs: Any = None,
    dem: Any = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> dict[str, Model]:
    """Find ties between images, adjust them together, and return each one's model by its name.

    An image that nothing holds is left out, with a warning.

    images: Paths or raster layers, which are then named by their files without the ending; or a
        dictionary of them by name.
    points: Control points by name. An image that is not in it has those saved beside it, if any.
    ties: Your own, as `adjust` takes them, or a CSV file with the columns tie, sheet, x and y.
    overlaps: Whether to find ties by matching where images overlap. This needs SciPy.
    corners: Whether to take ties from the corners and edges that the images' masks share.
    crs: The control points', where their files name none.
    dem: A raster of heights, for aerial, drone or satellite frames.
    feedback: Receives the progress and the log, and can cancel.
    """
    named = dict(images) if isinstance(images, Mapping) else names_of(images)
    sheets: dict[str, ControlPoints] = {}
    for name, image in named.items():
        feedback.step(0.05 * len(sheets) / len(named))
        with about_sheet(name):
            sheets[name] = _points_of(image, (points or {}).get(name), to_wkt(crs), feedback)
    given = read_ties(ties) if isinstance(ties, (str, os.PathLike)) else ties or {}
    given = on_these_images(given, {name: sheet.frame for name, sheet in sheets.items()})
    if overlaps or corners:
        search = TieSearch(named, sheets, given, dem, feedback.part(0.05, 0.7))
        given = {**search.find(overlaps, corners), **given}
    return adjust(sheets, given, dem=dem, skip_loose=True, feedback=feedback.part(0.7, 1))


def names_of(images: Iterable[Any]) -> dict[str, Any]:
    """Each image by its file's name, without the ending unless two would then be alike."""
    images = list(images)
    for shorten in (lambda path: path.stem, lambda path: path.name):
        names = [shorten(Path(raster_name(image))) for image in images]
        if len({name.casefold() for name in names}) == len(images):
            return dict(zip(names, images))
    twice = next(name for name in names if [n.casefold() for n in names].count(name.casefold()) > 1)
    raise RbncError(f"Two of the images are named {twice}, so their ties and models would mix.")


def _points_of(
    image: Any, given: ControlPoints | None, crs: str | None, feedback: Feedback
) -> ControlPoints:
    """An image's points, perhaps none, with its frame and its mask."""
    dataset = open_raster(image)
    frame = with_saved_mask(raster_frame(dataset), image)
    if given is None and (sidecar_of(raster_name(image)) or dataset.GetGCPCount()):
        given = read_gcps(image, crs=crs, feedback=replace(feedback.muted(), warn=feedback.warn))
    if given is None:
        return ControlPoints.of([], [], frame=frame)
    return replace(given, frame=replace(frame, mask=given.frame.mask or frame.mask))
