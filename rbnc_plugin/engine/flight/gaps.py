"""The equations of marks: the gap on the ground between a tie's two rays, or to a target.

A height moves a gap along one line only. So what stands above the ground, such as a tree, has a
large gap along that line, and still tells the cameras by its gap across it.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array
from ..terrain.camera import LENS_COUNT, POSE_COUNT
from .flight import Flight
from .observations import Marks

_STEP = 1e-6
_NO_PARALLAX = 0.03  # metres of gap for each metre of height, below which its line is held fixed


@dataclass(frozen=True, eq=False)
class Gaps:
    """They are (m, 2), along that line and across it, in units of the image."""

    marks: Marks
    level: Array  # (m,): its height at each mark
    nodes: Array  # (m, k): the ground's around each
    shares: Array

    @classmethod
    def of(cls, marks: Marks, flight: Flight) -> Gaps:
        """The marks stay over these nodes, however the cameras move."""
        places = np.nan_to_num(flight.places(marks))
        return cls(marks, flight.ground.level(places), *flight.ground.nodes_around(places))

    def columns(self, flight: Flight) -> Array:
        """(m, k): the unknowns that each depends on."""
        number, photos = flight.numbered(), self.marks.photos.T
        cameras = np.hstack([number.poses, number.lenses[flight.lens]])
        return np.hstack([*cameras[photos], number.ground.heights[self.nodes]])

    def __call__(self, flight: Flight) -> Array:
        """NaN where a ray misses the ground."""
        return self._between(*self._crossings(flight, self._rays(flight)))

    def scales(self, flight: Flight) -> tuple[Array, Array]:
        """(m,) each: the metres in a gap's unit, and the gap along for each metre of height."""
        first, second = self._crossings(flight, self._rays(flight))
        size, slopes = np.sqrt((first[4] + second[4]) / 2), self._parting(first, second)[2:]
        return size, np.hypot(*slopes) / size

    def design(self, flight: Flight) -> Array:
        """(m, 2, k): their change with each of the `columns`."""
        return self._slopes(flight, self._between)

    def design_in_metres(self, flight: Flight) -> Array:
        """The same for the gaps east and north."""
        return self._slopes(flight, lambda first, second: self._parting(first, second)[:2].T)

    def _slopes(self, flight: Flight, gaps: Callable[[Array, Array], Array]) -> Array:
        rays = self._rays(flight)
        first, second = self._crossings(flight, rays)
        moved = [
            self._crossings(replace(flight, poses=flight.poses + step), rays)
            for step in _STEP * np.eye(POSE_COUNT)
        ] + [
            self._crossings(flight, self._rays(replace(flight, lenses=flight.lenses + step), rays))
            for step in _STEP * np.eye(LENS_COUNT)
        ]
        there = [gaps(one, second) for one, _ in moved]
        there += [gaps(first, other) for _, other in moved]
        there.append(gaps(*self._crossings(flight, rays, _STEP)))
        slopes = (np.dstack(there) - gaps(first, second)[..., None]) / _STEP
        return np.dstack([slopes[..., :-1], slopes[..., -1:] * self.shares[:, None]])

    def _rays(self, flight: Flight, near: Array | None = None) -> Array:
        image = np.concatenate(self.marks.image.swapaxes(0, 1))
        return flight.inner_rays(self._photos, image, near)

    @property
    def _photos(self) -> Array:
        return self.marks.photos.T.ravel()

    def _crossings(self, flight: Flight, rays: Array, lift: float = 0) -> list[Array]:
        heights = self.level + (flight.ground.heights[self.nodes] * self.shares).sum(axis=1) + lift
        return np.hsplit(flight.crossings(self._photos, rays, np.tile(heights, 2)), 2)

    def _parting(self, first: Array, second: Array) -> Array:
        """(4, m): the gap in metres, and its change with height. A target is a vertical ray."""
        vertical = np.vstack([self.marks.target.T, np.zeros((2, len(self.marks)))])
        return first[:4] - np.where(self.marks.is_tie, second[:4], vertical)

    def _between(self, first: Array, second: Array) -> Array:
        """The gap along is positive for what lies below the ground."""
        x, y, east, north = self._parting(first, second)
        parallax = np.sqrt(east * east + north * north)
        east, north = np.where(
            parallax > _NO_PARALLAX, [east, north] / (parallax + 1e-30), [[1], [0]]
        )
        with np.errstate(invalid="ignore"):
            size = np.sqrt((first[4] + second[4]) / 2)
        return np.column_stack([(x * east + y * north) / size, (y * east - x * north) / size])
