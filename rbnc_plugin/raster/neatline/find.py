"""`find_mask`: the neatline of a scanned map, as a mask."""

from __future__ import annotations

from typing import Any

from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...base.threads import in_threads
from ...coordinates.mask import Mask
from ...coordinates.raster_source import raster_frame
from ...runtime.raster_file import name_of, open_raster
from .frame_choice import Unsure, choose_frame
from .lines import SIDES, lines_along
from .outline import outline
from .scan import Scan

_SMALLEST = 128  # pixels along a side of the reduced scan


def find_mask(image: Any, *, feedback: Feedback = DEFAULT_FEEDBACK) -> Mask | None:
    """The part of a scan within its neatline, in source coordinates. `save_mask` keeps it.

    The frame needs four sides, which may be bowed, and turned by up to 15°. Of several frames it
    is the innermost. If none can be trusted, a warning gives the reason and the result is None.

    image: A path, or a QGIS raster layer.
    feedback: Takes the progress and the log, and can cancel.
    """
    dataset = open_raster(image)
    scan = Scan(dataset, feedback.part(0, 0.5))
    try:
        if min(scan.reduced.shape) < _SMALLEST:
            raise Unsure("the image is too small or too narrow")
        lines = in_threads(
            lambda side, _: lines_along(side, scan.reduced), SIDES, feedback.part(0.5, 0.9)
        )
        ring = outline(scan, choose_frame(dict(zip(SIDES, lines))))
    except Unsure as reason:
        feedback.warn(
            f"Not sure where the neatline of {name_of(dataset)} is: {reason}. Nothing is cut off. "
            "Draw the mask by hand if you need one."
        )
        return None
    corners = ring.min(axis=0), ring.max(axis=0)
    feedback.info(
        "The neatline spans columns {0[0]:.0f} to {1[0]:.0f} and rows {0[1]:.0f} to "
        "{1[1]:.0f}.".format(*corners)
    )
    feedback.step(1)
    return Mask.of([[raster_frame(dataset).from_pixels(ring)]])
