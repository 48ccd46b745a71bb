"""Which ground is hidden behind nearer ground."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, lengths
from ...base.sampling import within_cells
from .surface import Surface

_SAMPLES_AT_ONCE = 60_000


@dataclass(frozen=True, eq=False)
class Shadows:
    """How far the ground lies below the skyline in front of it, on a fan of lines from a viewpoint.

    Along each line, the skyline is the running maximum of the slope of the line of sight.
    """

    viewpoint: Array  # (2,)
    bearing: float  # the direction from which angles count
    first: Array  # the angle and distance of the first sample
    steps: Array  # and those between samples
    depths: Array  # (lines, samples), in metres; below 0 where the ground is seen

    @classmethod
    def around(cls, surface: Surface, viewpoint: Array, ground: Array, spacing: float) -> Shadows:
        """Over the area of the (n, 3) places `ground`, with a sample every `spacing` metres."""
        offsets = ground - viewpoint
        bearing = float(np.arctan2(*offsets[:, 1::-1].mean(axis=0)))
        angles, distances = _polar(offsets, bearing)
        if np.ptp(angles) > np.pi:  # the viewpoint is above them
            angles, closest = np.array([-np.pi, np.pi]), 0.0
        else:
            closest = distances.min()

        # No ground can reach a line of sight before that has come down to the highest ground.
        above = surface.ceiling.high - viewpoint[2]
        lowest = min(np.fmin.reduce(offsets[:, 2]), above) - surface.cell
        lead = int(closest * (1 - min(above, 0) / min(lowest, -spacing)) / spacing) + 2
        radii = np.arange(-lead, (distances.max() - closest) / spacing + 2) * spacing + closest
        turn = spacing / radii[-1]
        lines = np.arange(np.ptp(angles) / turn + 2) * turn + angles.min() + bearing

        depths = np.empty((len(lines), len(radii) - lead), np.float32)
        batch = max(_SAMPLES_AT_ONCE // len(radii), 1)
        # A DEM is too coarse to say what stands right beside a camera on the ground.
        per_metre = 1 / np.where(radii > 2 * surface.cell, radii, np.nan)
        for start in range(0, len(lines), batch):
            some = lines[start : start + batch, None]
            xy = np.array([radii * np.cos(some), radii * np.sin(some)]).reshape(2, -1).T
            heights = surface(xy + viewpoint[:2]).reshape(len(some), -1) - viewpoint[2]
            skyline = np.fmax.accumulate(heights * per_metre, axis=1)[:, lead - 1 : -1]
            depths[start : start + batch] = skyline * radii[lead:] - heights[:, lead:]
        first, steps = np.array([[angles.min(), closest], [turn, spacing]])
        return cls(viewpoint[:2], bearing, first, steps, np.fmax(depths, np.float32(-spacing)))

    @property
    def hide_anything(self) -> bool:
        return bool((self.depths >= 0).any())

    def __call__(self, ground: Array) -> Array:
        """(n,) depths at (n, 2) or (n, 3) places within the area."""
        polar, width = _polar(ground[:, :2] - self.viewpoint, self.bearing), self.depths.shape[1]
        down, across = (
            np.clip((values - first) / step, 0, count - 1.001)
            for values, first, step, count in zip(polar, self.first, self.steps, self.depths.shape)
        )
        row, column = down.astype(np.intp), across.astype(np.intp)
        return within_cells(self.depths, row * width + column, across - column, down - row)


def _polar(offsets: Array, bearing: float) -> tuple[Array, Array]:
    """The angles from a bearing, and the distances."""
    east, north, cos, sin = offsets[:, 0], offsets[:, 1], np.cos(bearing), np.sin(bearing)
    return np.arctan2(north * cos - east * sin, east * cos + north * sin), lengths(offsets)
