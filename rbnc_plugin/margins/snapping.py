"""The printed crossing that a click means."""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array, lengths
from .arms import Ruler
from .scan import Scan

_ARM = 0.006  # of the scan's longer side
_TURNS = np.radians(np.arange(-12, 13, 3))
_CLEAR = 0.5  # ink, which the strokes of letters do not keep up along four arms


def crossing_near(scan: Scan, pixel: Array, reach: float) -> Array | None:
    """Where two straight lines cross within `reach` of a (pixel, line), nearly upright."""
    size = float(scan.size.max())
    ruler = Ruler.of(scan, size, np.inf, max(_ARM * size, 12 * scan.step))
    cos, sin = np.cos(_TURNS), np.sin(_TURNS)
    slopes = np.array([[cos, -sin], [sin, cos]]).transpose(2, 0, 1)
    found = ruler.crossings(np.tile(pixel, (len(slopes), 1)), slopes, _CLEAR / 2)
    # A line at the end of the ruler's reach is seen in part only. So look again from there.
    found = ruler.crossings(np.where(np.isnan(found), pixel, found), slopes, _CLEAR / 2)
    if not (sound := lengths(found - pixel) < reach).any():
        return None
    inks = ruler.arms(found[sound], slopes[sound])[1].min(axis=(1, 2))
    return found[sound][inks.argmax()] if inks.max() > _CLEAR else None
