"""Control points for a flight, from matching some of its photos to a reference."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

import numpy as np

from ...base.errors import Cancelled, RbncError
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...base.threads import on_executor
from ...coordinates.crs import in_crs
from ...engine.neighbours import spread_out
from ...matching.match import match_points
from ...model.flight_models import FlightModels
from ...model.photos import Photos
from ...model.points import ControlPoints, MatchedTo, joined
from ...sheet.sheet import Sheet

_PHOTOS = 16  # spread over the flight; the ties carry their control to the rest
_WINDOWS, _KEPT = 150, 30  # on each


def with_matches(
    models: FlightModels,
    sheets: Sequence[Sheet],
    reference: Any,
    executor: Executor | None,
    feedback: Feedback,
) -> Photos:
    """The photos, with the matches after their own points."""
    photos, tasks = models.photos, []
    chosen = spread_out(models.bundle.flight.poses[:, 3:5], _PHOTOS).tolist()
    for photo in chosen:
        model = models.model(photo, feedback.part(0, 0))
        rough = ControlPoints.of(
            model.anchors,
            model.forward(model.anchors),
            model.crs,
            target_sigma=model.image_error,
            frame=model.frame,
        )
        tasks.append((sheets[photo], reference, rough))
    found, points = on_executor(_matches, tasks, executor, feedback, 1), list(photos.points)
    for photo, matches in zip(chosen, found):
        if isinstance(matches, ControlPoints):
            points[photo] = joined(points[photo], matches)
    if count := sum(isinstance(each, ControlPoints) for each in found):
        feedback.info(f"Of {len(chosen)} photos that were tried, {count} match the reference.")
    else:
        feedback.warn(f"The flight is placed without the reference. {found[0]}")
    return replace(photos, points=points)


def _matches(task: tuple[Sheet, Any, ControlPoints]) -> ControlPoints | str:
    """In the CRS of the rough points; or else the reason."""
    sheet, reference, rough = task
    try:
        points = match_points(
            sheet, reference, rough, count=_WINDOWS, feedback=DEFAULT_FEEDBACK.muted()
        )
    except Cancelled:
        raise
    except RbncError as error:
        return str(error)
    points = points.take(np.asarray(points.quality) > 0)  # the others are the rough ones
    points = points.take(spread_out(points.source, _KEPT))
    matched_to = points.matched_to and MatchedTo(points.matched_to.name)  # its CRS may be another
    ids = tuple(f"match {name}" for name in points.ids)
    return replace(
        points, target=in_crs(points.target, points.crs, rough.crs), ids=ids, matched_to=matched_to
    )
