"""Where a ray first meets the ground."""

from __future__ import annotations

import numpy as np

from ...base.arrays import Array, lengths
from ...base.bounds import Bounds, bounds_of, grid_over
from .sensor import Sensor
from .surface import Surface

_SAMPLES_A_CELL = 3
_SAMPLES_AT_ONCE = 200_000
_PRECISION = 1e-9  # metres of height


def first_hits(surface: Surface, viewpoints: Array, directions: Array) -> Array:
    """(n, 3) places on the surface. NaN for the sky, and for ground that the DEM lacks.

    Each ray strides over the ceiling's blocks, and looks closely only where it dips below them.
    """
    hits = np.full(directions.shape, np.nan)
    near, far = _inside(surface.box, viewpoints, directions)
    rows = np.flatnonzero(near < far)
    entries = viewpoints[rows] + near[rows, None] * directions[rows]
    # One that enters the box below the ground has hit something outside it.
    buried = (near[rows] > 0) & (entries[:, 2] < surface.top(entries[:, :2]))
    buried[buried] = entries[buried, 2] < surface(entries[buried, :2])
    rows = rows[~buried]
    middles = viewpoints[rows] + (near + far)[rows, None] / 2 * directions[rows]
    count = _SAMPLES_A_CELL * surface.ceiling.side
    for batch in surface.grid.batches(surface.to_cells(middles[:, :2]), _SAMPLES_AT_ONCE // count):
        some = rows[batch]
        starts, along = viewpoints[some] + near[some, None] * directions[some], directions[some]
        brackets = _crossings(surface, starts, along, (far - near)[some], count)
        found = np.isfinite(brackets[0])
        hits[some[found]] = _refined(surface, starts[found], along[found], *brackets[:, found])
    return hits


def _inside(box: Array, viewpoints: Array, directions: Array) -> tuple[Array, Array]:
    """The distances along each ray at which it enters and leaves the box."""
    with np.errstate(all="ignore"):
        first, second = ((corner - viewpoints) / directions for corner in box)
    near, far = np.minimum(first, second).max(axis=1), np.maximum(first, second).min(axis=1)
    return np.maximum(near, 0), far


def _crossings(surface: Surface, starts: Array, along: Array, ends: Array, count: int) -> Array:
    """(4, n): the last distance above ground and the first below, then the clearance at each."""
    brackets = np.full((4, len(starts)), np.nan)
    block = 0.9 * surface.cell * (surface.ceiling.side - 0.5)
    strides = np.minimum(block / np.maximum(lengths(along), 1e-12), ends)
    rows, travelled = np.arange(len(starts)), np.zeros(len(starts))
    while len(rows):
        here = starts[rows] + travelled[rows, None] * along[rows]
        lowest = here[:, 2] + np.minimum(strides[rows] * along[rows, 2], 0)
        close = rows[lowest <= surface.top(here[:, :2])]
        if len(close):
            distances = travelled[close, None] + strides[close, None] * np.linspace(0, 1, count + 1)
            x, y, z = (starts[close, k, None] + distances * along[close, k, None] for k in range(3))
            clearance = z - surface(np.column_stack([x.ravel(), y.ravel()])).reshape(z.shape)
            # A ray that comes out of a hole below the ground has hit something unknown.
            sinks = (clearance[:, 1:] <= 0) & ~(clearance[:, :-1] <= 0)
            ended = np.flatnonzero(sinks.any(axis=1))
            pair = ended, sinks[ended].argmax(axis=1) + np.array([[0], [1]])
            found = np.vstack([distances[pair], clearance[pair]])
            brackets[:, close[ended]] = np.where(np.isnan(found[2]), np.nan, found)
            travelled[close[ended]] = np.inf
        travelled[rows] += strides[rows]
        rows = rows[travelled[rows] < ends[rows]]
    return brackets


def _refined(
    surface: Surface, starts: Array, along: Array, old: Array, new: Array, was: Array, now: Array
) -> Array:
    """False position with the Illinois rule, between two distances and their clearances."""
    distances, rows = new.copy(), np.arange(len(starts))
    for _ in range(40):
        between = distances[rows] = new - now * (new - old) / (now - was)
        places = starts[rows] + between[:, None] * along[rows]
        clearance = places[:, 2] - surface(places[:, :2])
        going, crossed = np.abs(clearance) > _PRECISION, (clearance > 0) != (now > 0)
        old, was = np.where(crossed, new, old)[going], np.where(crossed, now, was / 2)[going]
        rows, new, now = rows[going], between[going], clearance[going]
        if not len(rows):
            break
    return starts + distances[:, None] * along


def footprint(sensor: Sensor, image: Bounds, heights: tuple[float, float], reach: float) -> Bounds:
    """The box around the rays of a part of the image, while they are between two heights.

    Towards a horizon it ends `reach` metres east, west, north or south of the sensor's origin.
    """
    viewpoints, directions = sensor.rays(grid_over(image, 17, 17))
    middle = np.append(sensor.units.origin[:2], 0)
    viewpoints, ends = viewpoints - middle, [np.zeros((1, 2))]
    with np.errstate(all="ignore"):
        farthest = (lengths(viewpoints) + 2 * reach) / lengths(directions)
        for height in heights:
            distances = np.clip((height - viewpoints[:, 2]) / directions[:, 2], 0, farthest)
            ends.append((viewpoints + distances[:, None] * directions)[:, :2])
    found = np.concatenate(ends)
    return bounds_of(middle[:2] + np.clip(found[np.isfinite(found).all(axis=1)], -reach, reach))
