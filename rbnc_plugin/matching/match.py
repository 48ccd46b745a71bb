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

if TYPE_CHECKING:
    from .raster import Sheet
    from .windows import Matches

_LEAST_SHARE = 0.25  # of the windows with detail; two sheets of one series share frame and legend
_GOOD_SHARE = 0.5


@single_threaded_blas()
def match_points(
    image: PathLike,
    reference: PathLike,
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
    from .raster import Sheet
    from .rounds import Rounds
    from .starts import Starts

    if not isinstance(count, Integral) or not MIN_COUNT <= int(count) <= MAX_COUNT:
        raise RbncError(
            f"The number of points must be from {MIN_COUNT} to {MAX_COUNT:,}, not {count!r}."
        )
    if not isinstance(points, (ControlPoints, type(None))):
        raise RbncError("Give the rough points as rbnc.read_gcps or ControlPoints.of returns them.")
    ours, theirs = Sheet.open(image, image_band), Sheet.open(reference, reference_band)
    if points is not None:
        points = tie_to_source(points, ours.frame, feedback)
    starts = Starts(ours, theirs, points, feedback.part(0, 0.3))
    for start in starts:
        rounds = Rounds(start.image, start.reference, start.guide)
        matches = rounds.run(count, feedback.part(0.3, 1))
        if matches and matches.share >= _LEAST_SHARE:
            _log(matches, start.origin, feedback)
            return _control_points(matches, ours, theirs, points.crs if points else None)
    raise RbncError(starts.complaint())


def _log(matches: Matches, origin: str, feedback: Feedback) -> None:
    feedback.info(
        f"Starting from {origin}, {len(matches)} of {matches.tried} windows matched, typically to "
        f"{rounded(np.median(matches.deviation))} pixels of the reference."
    )
    if matches.share < _GOOD_SHARE:
        feedback.warn(
            f"Only {matches.share:.0%} of the overlap matches: the rest has changed, or shows "
            "something else. Check where the points lie; a model is right only among them."
        )
    feedback.step(1)


def _control_points(matches: Matches, ours: Sheet, theirs: Sheet, crs: str | None) -> ControlPoints:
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
