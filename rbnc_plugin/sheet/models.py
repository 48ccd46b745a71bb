"""Whether a saved model is a sheet's own and up to date, and a model for a sheet without one."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from ..base.arrays import lengths
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import in_crs
from ..coordinates.frame import SourceFrame
from ..coordinates.raster_source import refuse_other_raster
from ..engine.accuracy import Accuracy
from ..engine.settings import Settings
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints
from .sheet import Sheet

_NEAR = 0.03  # of the image's diagonal: rough clicks lie within it, another sheet's points beyond


@dataclass(frozen=True)
class FoundModel:
    name: str
    model: Model
    file: Path | None  # None for one that was given by name in Python
    in_its_place: bool  # more speaks for it than the image's bare name: its folder, or the user


def accepts(sheet: Sheet, points: ControlPoints, found: FoundModel, feedback: Feedback) -> bool:
    """Whether a model that was found by its name serves the sheet with these saved `points`.

    It warns wherever the model and the points differ, whichever of them serves.
    """
    model, file, sidecar = found.model, found.file, sheet.sidecar
    try:
        refuse_other_raster(model.frame, sheet.frame)
    except RbncError:
        if len(points):
            feedback.warn(f"The model {found.name} was fitted on another image, and is not used.")
        elif not (sheet.frame.geotransform or sheet.frame.rpcs is not None):
            raise
        return False
    older = bool(file and sidecar and os.path.getmtime(file) < os.path.getmtime(sidecar))
    if model.tie_count and not older:  # the panel saves its ties among the points
        points = points.take(~np.isin(points.ids, model.points.take(model.ties).ids))
    if not len(points):
        return True
    own = model.points.take(~model.ties)
    if _same_places(own, points):
        if not older or ((own.to_fit == points.to_fit) & (own.keep == points.keep)).all():
            return True
    elif own.quality is not None and not older and agrees(model, points):
        return True  # matches need not hold the clicks that started them
    if older or not found.in_its_place:
        feedback.warn(f"The model {found.name} is not of the saved control points, which serve.")
        return False
    feedback.warn(f"The model {found.name} serves, though it is not of the saved control points.")
    return True


def agrees(model: Model, points: ControlPoints) -> bool:
    """Whether the model puts most of the points about where they belong."""
    points = points.take(points.enabled)
    target = in_crs(points.target, points.crs, model.crs)
    misses = lengths(model.inverse(target) - points.source)
    return bool(2 * (misses < _NEAR * lengths(model.bounds.size)).sum() >= len(points))


def left_in_place(frame: SourceFrame, feedback: Feedback) -> Model:
    """For a raster that is georeferenced already. It has no control points, and no known error."""
    corners = frame.from_pixels(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * frame.size)
    points = ControlPoints.of(corners, corners, frame.crs, frame=frame)
    plain = Settings(method="geometric", geometry="affine", validate=False)
    model = fit(points, settings=plain, feedback=feedback.muted())
    unused = replace(points, enabled=np.zeros(4, bool))
    return replace(model, points=unused, accuracy=Accuracy(), uncertainty=None)


def _same_places(fitted: ControlPoints, saved: ControlPoints) -> bool:
    if len(fitted) != len(saved):
        return False
    target = in_crs(saved.target, saved.crs, fitted.crs)
    pairs = (fitted.source, saved.source), (fitted.target, target)
    return all(np.abs(old - new).max() <= 1e-6 * np.ptp(old, axis=0).max() for old, new in pairs)
