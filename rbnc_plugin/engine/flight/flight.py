"""The unknowns of a flight, and where its photos' rays meet the ground."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, lengths
from ..terrain.camera import LENS_COUNT, POSE_COUNT, rays_of_lens, rotation
from .ground import Ground
from .observations import Marks

BIAS_COUNT = 6
FLATTEST = 4.0  # metres along for each metre down: a flatter ray shows nothing that can be placed


@dataclass(frozen=True, eq=False)
class Flight:
    poses: Array  # (n, POSE_COUNT), as `Camera.posed` takes them
    lenses: Array  # (lenses, LENS_COUNT)
    biases: Array  # what all tags err by: as in `Noise.tags`
    ground: Ground
    lens: Array  # (n,): each photo's number among the lenses

    @property
    def unknowns(self) -> Array:
        parts = self.poses, self.lenses, self.biases, self.ground.heights
        return np.concatenate([part.ravel() for part in parts])

    def with_unknowns(self, unknowns: Array) -> Flight:
        ends = np.cumsum([self.poses.size, self.lenses.size, BIAS_COUNT])
        poses, lenses, biases, heights = np.split(unknowns, ends)
        ground = replace(self.ground, heights=heights)
        return Flight(
            poses.reshape(-1, POSE_COUNT), lenses.reshape(-1, LENS_COUNT), biases, ground, self.lens
        )

    def of_photos(self, photos: list[int]) -> Flight:
        return replace(self, poses=self.poses[photos], lens=self.lens[photos])

    def numbered(self) -> Flight:
        """The same, but each unknown holds its own place among them all."""
        return self.with_unknowns(np.arange(len(self.unknowns)))

    @property
    def heights(self) -> Array:
        """(n,): of the cameras above the ground."""
        return self.poses[:, 5] - self.ground(self.poses[:, 3:5])

    def inner_rays(self, photos: Array, image: Array, near: Array | None = None) -> Array:
        """(4, m): the rays of (m, 2) image positions within their cameras, and their spreads.

        `near` may be those under lenses that differ by a hair.
        """
        rays = np.empty((4, len(photos)))
        for number, lens in enumerate(self.lenses):
            rows = np.flatnonzero(self.lens[photos] == number)
            start = None if near is None else near[:2, rows].T
            rays[:3, rows] = rays_of_lens(lens, image[rows], start).T
            rays[3, rows] = 2 * np.exp(lens[0]) + rays[2, rows]  # f (1 - k₁r²)
        return rays

    def crossings(self, photos: Array, rays: Array, heights: Array) -> Array:
        """(5, m): where inner rays cross heights, their slopes, and a pixel's area there.

        The slopes are metres east and north for each metre up. The pixel is one unit wide.
        """
        turns, (x, y, z) = np.array(rotation(self.poses.T))[..., photos], self.poses[photos, 3:].T
        east, north, up = turns[0] * rays[0] + turns[1] * rays[1] + turns[2] * rays[2]
        up = np.where((up < 0) & (heights < z), up, np.nan)
        east, north, rise = east / up, north / up, heights - z
        area = rise * rise * rays[3] / (up * up * -up)
        return np.array([x + rise * east, y + rise * north, east, north, area])

    def landed(self, photos: Array, image: Array) -> Array:
        """(m, 3) places on the ground; NaN for too flat a ray. It is exact for gentle slopes."""
        own, photos = np.unique(photos, return_inverse=True)
        some = self.of_photos(own.tolist())
        rays, heights = some.inner_rays(photos, image), self.ground(some.poses[:, 3:5])[photos]
        for _ in range(4):
            crossings = some.crossings(photos, rays, heights)
            heights = self.ground(np.nan_to_num(crossings[:2].T))
        steep = lengths(crossings[2:4].T) < FLATTEST
        return np.where(steep[:, None], np.column_stack([*crossings[:2], heights]), np.nan)

    def places(self, marks: Marks) -> Array:
        """(m, 2): a control point's target, and where a tie's two rays land on average."""
        first, second = (self.landed(marks.photos[:, k], marks.image[:, k]) for k in range(2))
        return np.where(marks.is_tie[:, None], (first + second)[:, :2] / 2, marks.target)
