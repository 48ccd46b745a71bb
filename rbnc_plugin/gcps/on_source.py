"""Putting control points in the frame of the raster or vector layer that they were picked on."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, propagate
from ..base.bounds import bounds_of
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import defined_crs, shown_view
from ..model.points import ControlPoints

PIXELS = SourceFrame("pixel")
_AS_ROWS = "The source y values are positive, so they are read as rows."
_MARGIN = 0.05  # of the image's size: the corners of a trimmed sheet lie just outside it


def layer_frame(crs: str | None) -> SourceFrame:
    """The frame of a vector layer whose CRS is the given WKT."""
    crs = defined_crs(crs)
    return SourceFrame("map", crs) if crs else SourceFrame()


def on_source(
    points: ControlPoints, frame: SourceFrame, feedback: Feedback = DEFAULT_FEEDBACK
) -> ControlPoints:
    """The points in `frame`. Raises if that is a raster's and they miss it."""
    if frame.size is None:
        # Vectors traced on a scan are in its pixels, whatever CRS they are labelled with.
        if points.frame.kind == "pixel" or frame.kind == "unknown":
            return points
        if frame.kind == "pixel" and (points.source[:, 1] > 0).sum() > len(points) / 2:
            feedback.info(_AS_ROWS)
            points = negate_y(points)
        return replace(points, frame=frame)
    _compare_sizes(points.frame, frame, feedback)
    voters = points.enabled if points.enabled.any() else ~points.enabled
    tied, note = min(
        _readings(points, frame), key=lambda pair: _outside(frame, pair[0].source[voters], 0).sum()
    )
    if not (lie_on_image(frame, tied.source[voters]) or _are_embedded(tied, frame)):
        raise RbncError(_describe_miss(points.take(voters), frame))
    if note:
        feedback.info(note)
    if len(astray := np.flatnonzero(_outside(frame, tied.source) & tied.enabled)):
        names = ", ".join(tied.label(index) for index in astray[:10])
        feedback.warn(f"Control points that lie well outside the image: {names}.")
    # A disabled point may lie where a warped view has no pixel.
    positions = np.where(np.isfinite(tied.source), tied.source, points.source)
    return replace(tied, source=positions, frame=frame.inheriting_mask(points.frame))


def lie_on_image(frame: SourceFrame, source: Array) -> bool:
    """Whether the positions belong to the raster. One stray in five, or a lone one, is allowed."""
    misses = int(_outside(frame, source).sum())
    return misses <= max(len(source) // 5, int(len(source) > 2))


def _are_embedded(points: ControlPoints, frame: SourceFrame) -> bool:
    """A raster's own GCPs belong to it wherever they lie: a crop keeps those of the whole scene."""
    own = frame.view_gcps
    return own is not None and np.array_equal(frame.from_pixels(own[:, :2]), points.source)


def negate_y(points: ControlPoints) -> ControlPoints:
    """(column, row) to (column, -row)."""
    return _mapped(points, SourceFrame())


def _mapped(points: ControlPoints, frame: SourceFrame) -> ControlPoints:
    """Sources given as GDAL's (pixel, line), in the coordinates of `frame`."""
    covariance = points.source_covariance
    if covariance is not None:
        origin, *axes = frame.from_pixels(np.array([[0, 0], [1, 0], [0, 1]]))
        covariance = propagate((np.array(axes) - origin).T, covariance)
    return replace(points, source=frame.from_pixels(points.source), source_covariance=covariance)


def _readings(points: ControlPoints, frame: SourceFrame) -> list[tuple[ControlPoints, str]]:
    """What the source coordinates may mean, the likeliest first, each with its line for the log."""
    if points.frame.kind == "pixel":
        return [(_mapped(negate_y(points), frame), "")]
    if frame.kind == "map":
        return [(points, "")]
    readings = [
        (points, ""),
        (negate_y(points), _AS_ROWS),
    ]
    if frame.shown_warped:
        in_pixels = replace(points, source=shown_view(frame).to_source(points.source))
        note = (
            "The points were picked on the raster as QGIS shows it, warped by its embedded "
            "control points or RPCs. They are taken back to its pixels."
        )
        readings.insert(0, (in_pixels, note))
    return readings


def _outside(frame: SourceFrame, source: Array, margin: float = _MARGIN) -> Array:
    from_centre = np.abs(frame.to_pixels(source) / frame.size - 0.5)
    return np.logical_not(from_centre.max(axis=1) <= 0.5 + margin + 1e-9)  # true for NaN


def _compare_sizes(stated: SourceFrame, frame: SourceFrame, feedback: Feedback) -> None:
    if stated.kind != "pixel" or not stated.size or not frame.size or stated.size == frame.size:
        return
    message = "The points were picked on an image of {} × {} pixels, but this one has {} × {}."
    message = message.format(*stated.size, *frame.size)
    across, down = np.divide(frame.size, stated.size)
    if frame.kind == "map" or abs(across / down - 1) < 0.01:
        raise RbncError(f"{message} Use the original image, at its full size.")
    feedback.warn(f"{message} The result is right only if the two share their top-left corner.")


def _describe_miss(points: ControlPoints, frame: SourceFrame) -> str:
    span = "x {0:,.10g} to {2:,.10g} and y {1:,.10g} to {3:,.10g}"
    advice = (
        "Were they picked on another image, or on a copy of another size? For a table that is "
        "measured on the sheet, give the 'Pixels per source unit' (pixels_per_unit=)."
    )
    raw = SourceFrame("pixel", size=frame.size)
    if points.frame.kind == "pixel":
        frame = raw
    elif frame.kind == "map" and lie_on_image(raw, points.source):
        advice = (
            "They look like pixel positions, but this raster is already georeferenced. Use the "
            "image that they were picked on, without a world file."
        )
    given, image = (np.round(box or (), 4) + 0 for box in (bounds_of(points.source), frame.bounds))
    return (
        f"The control points miss the image: their source positions span {span.format(*given)}, "
        f"outside the image's {span.format(*image)}. {advice}"
    )
