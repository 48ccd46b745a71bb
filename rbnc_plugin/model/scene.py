"""What control points tell of their image, beyond their positions."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array, lengths
from ..engine.sample import Scene
from .points import ControlPoints

MIRROR_CHANCE = 0.02  # where it is known which way the rows count
# How near a plain fit must come to corners, in their radius. Corners that are typed on the map
# must join those of the next sheet; an image's corners get their places by clicks, which err.
MAP_CORNERS, IMAGE_CORNERS = 1e-4, 4e-3


def scene_of(points: ControlPoints) -> Scene:
    frame = points.frame
    return Scene(
        bounds=frame.bounds,
        camera=frame.focal_length is not None,
        corner_tolerance=_corner_tolerance(points),
        mirror_chance=Scene.mirror_chance if frame.kind == "unknown" else MIRROR_CHANCE,
    )


def _corner_tolerance(points: ControlPoints) -> float | None:
    if len(points) not in (3, 4):
        return None
    if _corners(points.target):
        return MAP_CORNERS
    return IMAGE_CORNERS if _corners(points.source) else None


def _corners(positions: Array) -> bool:
    """Whether these are corners, as no clicks would be: of a parallelogram, or three of a box."""
    tiny = 1e-7 * lengths(np.ptp(positions, axis=0))
    if len(positions) == 3:
        return bool((np.diff(np.sort(positions, axis=0), axis=0).min(axis=0) <= tiny).all())
    halves = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
    return bool(lengths(halves @ positions).min() <= tiny)
