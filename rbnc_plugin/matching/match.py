"""`match_points`: control points for an image or a vector layer, from a reference."""

from __future__ import annotations

import os
from dataclasses import replace
from numbers import Integral
from typing import Any

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..model.points import ControlPoints, MatchedTo
from ..runtime.blas import single_threaded_blas
from ..runtime.optional import require
from ..vector.sources import sheet_unless_vector
from . import DEFAULT_COUNT, MAX_COUNT, MIN_COUNT


@single_threaded_blas()
def match_points(
    image: Any,
    reference: Any,
    points: ControlPoints | None = None,
    *,
    dem: Any = None,
    count: int = DEFAULT_COUNT,
    image_band: int | None = None,
    reference_band: int | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> ControlPoints:
    """Find control points for an image or a vector layer, with targets in the reference's CRS.

    Raises if the two do not match, or match no better than chance.

    image: A raster's path or layer. Only what lies inside its mask is matched. Or a vector layer:
        a layer of QGIS, a file with all its layers, or "file|layername=one".
    reference: The same; or `rbnc.as_reference(layer)` for a web map or a vector layer. For a
        vector layer, the reference may also be a vector file or layer as it is.
    points: A few rough control points. Without them the start is the image's .points file, its own
        georeferencing, its GPS tags, or a search of the whole reference. Those that say more than
        the matches stay in the result, with ids such as "given 3".
    dem: A raster of heights, for a photo of hilly ground. Give `fit` the same one.
    count: About how many points to look for. A layer of points gets a link for each that matches.
    image_band: The band to match, from 1. By default, the colours together.
    reference_band: The same for a reference that is a raster file.
    feedback: Receives the progress and the log, and can cancel.
    """
    require("scipy", "Matching images")
    from .layers import match_layer
    from .matcher import Matcher

    if not isinstance(count, Integral) or not MIN_COUNT <= int(count) <= MAX_COUNT:
        raise RbncError(
            f"The number of points must be from {MIN_COUNT} to {MAX_COUNT:,}, not {count!r}."
        )
    if not isinstance(points, (ControlPoints, type(None))):
        raise RbncError("Give the rough points as rbnc.read_gcps or ControlPoints.of returns them.")
    sheet = sheet_unless_vector(image)
    drawn = hasattr(reference, "providerType") and reference.providerType() != "gdal"
    if drawn and (sheet is not None or not hasattr(reference, "getFeatures")):
        raise RbncError("Give a layer that is not a raster file as rbnc.as_reference(layer).")
    if sheet is not None:
        matcher = Matcher.of(sheet, image_band, points, dem, int(count), feedback.part(0, 0))
        matched = matcher.match(reference, reference_band, feedback)
    elif dem is None and image_band is None:
        matched = match_layer(image, reference, reference_band, points, int(count), feedback)
    else:
        raise RbncError("A vector layer is matched without a DEM, and has no bands.")
    feedback.step(1)
    corner = matched.matched_to and matched.matched_to.corner
    return replace(matched, matched_to=MatchedTo(_name(reference), corner))


def _name(reference: Any) -> str:
    """Without its folder, which is private, and without an address, which may hold a key."""
    if isinstance(reference, (str, os.PathLike)):
        return os.path.basename(os.fspath(reference).partition("?")[0])
    name = getattr(reference, "name", "")
    return str(name() if callable(name) else name)
