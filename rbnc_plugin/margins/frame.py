"""`find_mask`: the neatline of a scanned map, or the picture on a frame of film."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, determinants
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.threads import in_threads
from ..coordinates.mask import Mask
from .film import picture_on_film, round_the_marks
from .frame_choice import Unsure, choose_frame
from .lines import THICKEST, lines_along
from .measuring import corner, measured
from .scan import Scan

_SMALLEST, _LONGEST = 128, 2000  # values along the reduced scan, on which lines are traced
_BLACK = 0.25  # ink; a fainter line is a thin one, which the reduced scan has blurred
_STRAIGHT = 0.4  # pixels; a vertex this near to the line between its neighbours is left out


@dataclass(frozen=True, eq=False)
class Frame:
    """Its sides as GDAL's (pixel, line): clockwise from the top, each from corner to corner."""

    sides: tuple[Array, ...]

    @property
    def area(self) -> float:
        return float(determinants(self.corners[2:] - self.corners[:2])) / 2

    @property
    def corners(self) -> Array:
        """(4, 2), clockwise from the top left."""
        return np.array([side[0] for side in self.sides])

    def mask(self, scan: Scan) -> Mask:
        ring = np.concatenate(
            [_simplified(side, _STRAIGHT * scan.step)[:-1] for side in self.sides]
        )
        return Mask.of([[scan.frame.from_pixels(ring)]])


def find_mask(image: Any, *, feedback: Feedback = DEFAULT_FEEDBACK) -> Mask | None:
    """The part of a scan within its neatline, in source coordinates. `save_mask` keeps it.

    The frame needs four sides, which may be bowed, and turned by up to 15°. The mask's `corners`
    are the frame's. On film it is the picture, without the border and its marks. If no frame can
    be trusted, a warning gives the reason and the result is None.

    image: A path, or a QGIS raster layer.
    feedback: Takes the progress and the log, and can cancel.
    """
    return mask_on(Scan.read(image, feedback.part(0, 0.6)), feedback.part(0.6, 1))


def mask_on(scan: Scan, feedback: Feedback) -> Mask | None:
    """`find_mask` for a scan that has been read."""
    try:
        frame = find_frame(scan, feedback)
    except Unsure as reason:
        feedback.warn(
            f"Not sure where the neatline of {scan.name} is: {reason}. Nothing is cut off. "
            "Draw the mask by hand if you need one."
        )
        return None
    corners = ", ".join(f"({column:.1f}, {row:.1f})" for column, row in frame.corners)
    feedback.info(f"The frame's corners, as column and row from the top left: {corners}.")
    feedback.step(1)
    return frame.mask(scan)


def find_frame(scan: Scan, feedback: Feedback) -> Frame:
    """Raises `Unsure` if there is none to trust."""
    reduced = scan.reduced(_LONGEST)
    if min(reduced.values.shape) < _SMALLEST:
        raise Unsure("the image is too small or too narrow")
    corners = picture_on_film(reduced)
    picture = None if corners is None else Frame(round_the_marks(corners))
    try:
        neatline = _neatline(scan, reduced, feedback)
    except Unsure:
        if picture is None:
            raise
        return picture
    # Paper on a dark bed can look like film, and film on a white bed like a frame.
    return picture if picture and picture.area < neatline.area else neatline


def _neatline(scan: Scan, reduced: Scan, feedback: Feedback) -> Frame:
    lines = in_threads(lambda side, _: lines_along(side, reduced.values), range(4), feedback)
    chosen, stations, step = choose_frame(lines), [], reduced.step
    for side, each in enumerate(lines):
        along = np.arange(*chosen.ends[side])
        traced = np.column_stack([along, each.across[chosen.lines[side], along]])
        thickest = THICKEST * scan.size.max() if chosen.ink[side] > _BLACK else 0
        stations.append(measured(scan, side, (traced + 0.5) * step, step, thickest))
    top, bottom, left, right = stations
    pairs = (top, left), (top, right), (bottom, right), (bottom, left)
    corners = [corner(*pair) for pair in pairs]
    sides = top, right, bottom[::-1], left[::-1]
    return Frame(
        tuple(np.vstack([corners[n], s, corners[(n + 1) % 4]]) for n, s in enumerate(sides))
    )


def _simplified(path: Array, tolerance: float) -> Array:
    """Douglas and Peucker's method, so that a straight side is two corners that a user can drag."""
    (across, down), offsets = path[-1] - path[0], path - path[0]
    distances = np.abs(offsets @ (down, -across)) / np.hypot(across, down)
    if distances.max() <= tolerance:
        return path[[0, -1]]
    split = int(distances.argmax())
    first, second = (_simplified(part, tolerance) for part in (path[: split + 1], path[split:]))
    return np.concatenate([first[:-1], second])
