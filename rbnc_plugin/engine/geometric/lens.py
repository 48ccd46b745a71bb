"""A projective transformation seen through a lens with radial distortion."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ..sample import Sample
from .projective import Projective, dlt_rows


@dataclass(frozen=True, eq=False)
class Lens(Projective):
    """The division model: the ray of point p is (p - c + d c, d), d = 1 + k₁r² + k₂r⁴, r = |p - c|.

    The coefficients are the projective's eight, then c, k₁ and k₂.
    """

    label = "lens"
    minimum = 10
    # A lens that hardly distorts has no centre to find, so a loose prior holds c near the centroid.
    priors = (0,) * 8 + (1, 1, 3, 100)

    @classmethod
    def start(cls, sample: Sample) -> Lens:
        plain = Projective.fit(sample)
        coefficients = np.append(plain.coefficients, np.zeros(4))
        return cls(plain.source_scaling, plain.target_scaling, coefficients)

    def _rays(self, unit: Array) -> tuple[Array, Array, Array]:
        centre, (k1, k2) = self.coefficients[8:10], self.coefficients[10:]
        offsets = unit - centre
        squares = offsets[:, :1] ** 2 + offsets[:, 1:] ** 2
        depth = 1 + squares * (k1 + k2 * squares)
        return np.hstack([offsets + depth * centre, depth]), offsets, squares

    def evaluate(self, unit: Array) -> Array:
        return self.project(self.matrix, self._rays(unit)[0])

    def derivatives(self, unit: Array) -> Array:
        centre, (k1, k2) = self.coefficients[8:10], self.coefficients[10:]
        rays, offsets, squares = self._rays(unit)
        target, w = self.project(self.matrix, rays), rays @ self.matrix[2]
        by_ray = self.matrix[:2] - target[:, :, None] * self.matrix[2]
        depth_slopes = np.hstack([-2 * (k1 + 2 * k2 * squares) * offsets, squares, squares**2])
        by_lens = (by_ray @ np.append(centre, 1))[:, :, None] * depth_slopes[:, None]
        by_lens[:, :, :2] += by_ray[:, :, :2] * (rays[:, 2] - 1)[:, None, None]
        return np.dstack([dlt_rows(rays, target)[:, :, :8], by_lens]) / w[:, None, None]

    def rough_inverse(self, target: Array) -> Array:
        """The exact inverse where k₂ = 0: the root of k₁ρ r² - r + ρ = 0, ρ the ideal radius."""
        centre, k1 = self.coefficients[8:10], self.coefficients[10]
        rays = self.lift(self.target_scaling.apply(target)) @ np.linalg.pinv(self.matrix).T
        depth, offsets = rays[:, 2:], rays[:, :2] - rays[:, 2:] * centre
        with np.errstate(all="ignore"):
            root = np.sqrt(np.maximum(depth**2 - 4 * k1 * (offsets**2).sum(axis=1)[:, None], 0))
            return self.source_scaling.undo(centre + 2 * offsets / (depth + root))
