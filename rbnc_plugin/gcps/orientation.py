"""Source coordinates from files that do not say which way y runs, or that count in inches."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, determinants
from ..base.errors import RbncError
from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import shown_view
from ..model.points import ControlPoints
from .columns import ASK_FOR_COLUMNS
from .file import GcpFile
from .on_source import PIXELS, lie_on_image, negate_y

ASK_FOR_SCALE = (
    "Give the image as the source, and its dots per inch as 'Pixels per source unit' "
    "(pixels_per_unit=)."
)
_LARGEST_IMAGE = 100_000  # pixels a side
_TRIANGLES = 500


def as_pixels(points: ControlPoints, size: tuple[int, int] | None = None) -> ControlPoints:
    """Points whose source y is a row, written with either sign, in a pixel frame."""
    upright = negate_y(points) if np.median(points.source[:, 1]) >= 0 else points
    return replace(upright, frame=replace(PIXELS, size=size))


def from_sheet_units(points: ControlPoints, file: GcpFile, scale: float | None) -> ControlPoints:
    """Sources measured up from the scan's lower-left corner, `scale` pixels to the unit."""
    if not scale or not file.frame or not file.frame.size:
        raise RbncError(f"Its source positions are measured on the sheet. {ASK_FOR_SCALE}")
    covariance = points.source_covariance
    return replace(
        points,
        source=points.source * scale - (0, file.frame.size[1]),
        source_covariance=None if covariance is None else covariance * scale**2,
        frame=PIXELS,
    )


def settle_y(points: ControlPoints, file: GcpFile) -> ControlPoints:
    """Tell rows from a y that runs up: by the image, or else by which one mirrors the map."""
    frame, pixels = file.frame, as_pixels(points)
    if (
        frame
        and frame.shown_warped
        and lie_on_image(frame, shown_view(frame).to_source(points.source))
    ):
        return points
    if frame and frame.size:
        if not lie_on_image(SourceFrame("pixel", size=frame.size), pixels.source):
            return points
        if (np.abs(pixels.source) < 0.02 * np.array(frame.size)).all():
            raise RbncError(
                "All its source positions lie in one corner of the image, so they are probably "
                f"inches or metres on the sheet. {ASK_FOR_SCALE}"
            )
        return pixels if frame.kind == "map" and not lie_on_image(frame, points.source) else points
    if (frame and frame.kind != "unknown") or np.median(points.source[:, 1]) < 0:
        return points
    agreement = _handedness(points.source, points.target)
    if abs(agreement) < 0.5:
        raise RbncError(
            "It does not tell whether source y counts rows down or runs up. Give the image as "
            "the source, or head the source columns 'column, row' or 'source_x, source_y'."
        )
    if agreement > 0:
        return points
    file.feedback.info("The source y values are read as rows: otherwise the map is mirrored.")
    return pixels


def as_map_warper(points: ControlPoints, file: GcpFile) -> ControlPoints:
    """Map Warper counts rows down, also where a few careless points make the map seem mirrored."""
    placed = file.frame and (file.frame.size or file.frame.kind == "map")
    if placed or np.abs(points.source).max() > _LARGEST_IMAGE:
        return settle_y(points, file)
    file.feedback.info(
        "The y values are read as rows, as Map Warper writes them. If they run up, head the "
        "columns source_x and source_y."
    )
    return as_pixels(points)


def refuse_swapped(points: ControlPoints) -> None:
    """Raise if a table without headings seems to have its targets first."""
    if _could_be_pixels(points.target) and not _could_be_pixels(points.source):
        raise RbncError(
            "It has no headings, and the first two coordinates look less like pixel positions "
            f"than the last two. {ASK_FOR_COLUMNS}"
        )


def _could_be_pixels(xy: Array) -> bool:
    beyond_degrees = (np.abs(xy) > (180, 90)).any()
    return bool(beyond_degrees and np.median(xy[:, 0]) > 0 and np.abs(xy).max() < _LARGEST_IMAGE)


def _handedness(source: Array, target: Array) -> float:
    """From 1, if all triangles of points turn the same way on both sides, to -1; 0 if unknown."""
    east, north = target.T
    if east.min() < -90 and 90 < east.max() <= 180 and np.abs(north).max() <= 90:
        return 0.0  # perhaps across the antimeridian, which turns triangles over
    corners = np.random.default_rng(0).integers(len(source), size=(_TRIANGLES, 3))
    before, after = (
        determinants(xy[corners[:, 1:]] - xy[corners[:, :1]]) for xy in (source, target)
    )
    total = np.abs(before).sum()
    return float(before @ np.sign(after) / total) if total else 0.0
