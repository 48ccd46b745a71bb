"""`match_points`: control points for an image, from a reference raster of the same ground."""

from __future__ import annotations

from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING

import numpy as np

from ..coordinates.ground import ground_jacobian
from ..engine.accuracy import rounded
from ..engine.arrays import jacobians, propagate
from ..engine.errors import RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..gcps.tie import tie_to_source
from ..model.points import ControlPoints
from ..runtime.blas import single_threaded_blas
from ..runtime.optional import require
from ..runtime.output import PathLike
from . import DEFAULT_COUNT, MAX_COUNT, MIN_COUNT
from .clicks import with_clicks, within_reach
from .drawn import Drawable, drawing_for
from .raster import Raster
from .rough import Rough, rough_place

if TYPE_CHECKING:
    from .attempt import Match
    from .starts import Starts
    from .windows import Matches

_GOOD_SHARE = 0.5


@single_threaded_blas()
def match_points(
    image: PathLike,
    reference: PathLike | Drawable,
    points: ControlPoints | None = None,
    *,
    count: int = DEFAULT_COUNT,
    image_band: int | None = None,
    reference_band: int | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> ControlPoints:
    """Find up to about `count` control points for `image`, with targets in the reference's CRS.

    points: a few rough control points. Without them the start is the image's .points file, its own
    georeferencing, or features that both rasters show. Raises if the rasters do not match.
    """
    require("scipy", "Matching images")
    from .starts import Starts

    if not isinstance(count, Integral) or not MIN_COUNT <= int(count) <= MAX_COUNT:
        raise RbncError(
            f"The number of points must be from {MIN_COUNT} to {MAX_COUNT:,}, not {count!r}."
        )
    if not isinstance(points, (ControlPoints, type(None))):
        raise RbncError("Give the rough points as rbnc.read_gcps or ControlPoints.of returns them.")
    ours = Raster.open(image, image_band)
    if points is not None:
        points = tie_to_source(points, ours.frame, feedback)
        if points.frame.mask is not None:
            ours = replace(ours, frame=replace(ours.frame, mask=points.frame.mask))
    rough = rough_place(ours, points, feedback.part(0, 0))
    if not isinstance(reference, Drawable):
        theirs = Raster.open(reference, reference_band)
        if rough and not rough.clicks and not theirs.georeferenced:
            rough = None
        return _matched(Starts(ours, theirs, rough, feedback.part(0, 0.3)), count, feedback)
    if rough is None:
        first, feedback = feedback.part(0, 0.5), feedback.part(0.5, 1)
        whole = drawing_for(reference, ours, None, first.part(0, 0))
        found = _matched(Starts(ours, whole, None, first.part(0, 0.3)), count, first)
        rough = replace(Rough.of_points("that match", found, first.part(1, 1)), clicks=None)
    drawing = drawing_for(reference, ours, rough, feedback.part(0, 0.1))
    starts = Starts(ours, drawing, rough, feedback.part(0.1, 0.3), framed=False)
    return _matched(starts, count, feedback)


def _matched(starts: Starts, count: int, feedback: Feedback) -> ControlPoints:
    from .attempt import attempt

    for start in starts:
        match = attempt(start, count, feedback.part(0.3, 1))
        if match is None:
            continue
        if match.ambiguous and not start.rough:
            raise RbncError(
                "The image fits the reference equally well in more than one place, as a repeating "
                "pattern does. Give three or more rough control points, each nearer to its true "
                "place than half the pattern's period."
            )
        clicks = starts.rough.clicks if starts.rough else None
        crs = clicks.crs if clicks else None
        points = _control_points(match.matches, starts.image, starts.reference, crs)
        if clicks and match.matches.share < _GOOD_SHARE:
            believed = within_reach(clicks, points)
            if believed.mean() < _GOOD_SHARE or believed.sum() < 12:
                continue
            points = points.take(believed)
        _log(match, start.origin, feedback)
        if clicks and start.rough:
            pixels = match.alignment.guide(clicks.frame.to_pixels(clicks.points.source))
            return with_clicks(clicks, points, starts.reference.to_map(pixels))
        return points
    raise RbncError(starts.complaint())


def _log(match: Match, origin: str, feedback: Feedback) -> None:
    matches = match.matches
    feedback.info(
        f"Starting from {origin}, {len(matches)} of {matches.tried} windows matched, typically to "
        f"{rounded(np.median(matches.deviation))} pixels of the reference."
    )
    if match.by_edges:
        feedback.info(f"{match.by_edges} of them matched only by the direction of their edges.")
    if matches.share < _GOOD_SHARE:
        feedback.warn(
            f"Only {matches.share:.0%} of the overlap matches: the rest has changed, or shows "
            "something else. Check where the points lie; a model is right only among them."
        )
    if match.ambiguous:
        feedback.warn(
            "The pattern repeats, and the next period fits as well, so the match may be a whole "
            f"period off. Check it against {origin}."
        )
    feedback.step(1)


def _control_points(
    matches: Matches, ours: Raster, theirs: Raster, crs: str | None
) -> ControlPoints:
    crs = theirs.view.crs or (crs if theirs.georeferenced else None)
    target = theirs.to_map(matches.target)
    to_ground = ground_jacobian(crs, target) @ jacobians(theirs.to_map, matches.target, 1e5, target)
    points = ControlPoints.of(
        ours.frame.from_pixels(matches.source),
        target,
        crs,
        target_sigma=propagate(to_ground, matches.covariance),
        frame=ours.frame,
    )
    return replace(points, quality=matches.quality.astype(float))
