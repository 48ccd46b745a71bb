"""Which ground is hidden behind nearer ground."""

from __future__ import annotations

import numpy as np

from ..arrays import Array, lengths
from .surface import Surface

_SAMPLES_AT_ONCE = 60_000


def shadow_depths(surface: Surface, viewpoint: Array, ground: Array, spacing: float) -> Array:
    """(n,): the metres by which each place lies below the skyline in front of it; < 0 if seen.

    The surface is sampled every `spacing` metres on a fan of lines from the viewpoint. Along each,
    the skyline is the running maximum of the slope of the line of sight. The work follows the area
    that `ground` covers, so give places that lie together.
    """
    offsets = ground - viewpoint
    distances, middle = lengths(offsets), np.arctan2(*offsets[:, 1::-1].mean(axis=0))
    east, north = offsets[:, 0], offsets[:, 1]
    cos, sin = np.cos(middle), np.sin(middle)
    angles = np.arctan2(north * cos - east * sin, east * cos + north * sin)

    # No ground can reach a line of sight before that has come down to the highest ground.
    above = surface.ceiling.high - viewpoint[2]
    nearest = (distances * above / np.minimum(offsets[:, 2], above)).min() if above < 0 else 0
    steps = int((distances.min() - nearest) / spacing) + 1
    radii = np.arange(-steps, np.ptp(distances) / spacing + 2) * spacing + distances.min()
    turn = spacing / radii[-1]
    lines = np.arange(np.ptp(angles) / turn + 2) * turn + angles.min() + middle

    depths = np.empty((len(lines), len(radii) - steps), np.float32)
    batch = max(_SAMPLES_AT_ONCE // len(radii), 1)
    for first in range(0, len(lines), batch):
        some = lines[first : first + batch, None]
        x, y = viewpoint[0] + radii * np.cos(some), viewpoint[1] + radii * np.sin(some)
        heights = surface(np.column_stack([x.ravel(), y.ravel()])).reshape(x.shape) - viewpoint[2]
        # A DEM is too coarse to say what stands right beside a camera on the ground.
        slopes = np.where(radii > 2 * surface.cell, heights, np.nan) / np.maximum(radii, spacing)
        skyline = np.fmax.accumulate(slopes, axis=1)[:, steps - 1 : -1]
        depths[first : first + batch] = skyline * radii[steps:] - heights[:, steps:]
    depths = np.maximum(np.nan_to_num(depths, nan=-spacing), -spacing)
    return _bilinear(depths, (angles - angles.min()) / turn, (distances - radii[steps]) / spacing)


def _bilinear(values: Array, down: Array, across: Array) -> Array:
    row, column = down.astype(np.intp), across.astype(np.intp)
    corner, flat, across = row * values.shape[1] + column, values.ravel(), across - column
    upper, lower = (
        flat.take(left) * (1 - across) + flat.take(left + 1) * across
        for left in (corner, corner + values.shape[1])
    )
    return upper + (down - row) * (lower - upper)
