"""The part of the ground that an image may show."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, Bounds, bounds_of, grid_over, lengths
from .sensor import Sensor


def footprint(sensor: Sensor, image: Bounds, heights: tuple[float, float], reach: float) -> Bounds:
    """The box around the rays of a part of the image, while they are between two heights.

    Towards a horizon it ends `reach` metres east, west, north or south of the origin.
    """
    viewpoints, directions = sensor.rays(grid_over(image, 17, 17))
    ends: list[Array] = [np.zeros((1, 2))]
    with np.errstate(all="ignore"):
        farthest = (lengths(viewpoints) + 2 * reach) / lengths(directions)
        for height in heights:
            distances = np.clip((height - viewpoints[:, 2]) / directions[:, 2], 0, farthest)
            ends.append((viewpoints + distances[:, None] * directions)[:, :2])
    found = np.concatenate(ends)
    return bounds_of(np.clip(found[np.isfinite(found).all(axis=1)], -reach, reach))
