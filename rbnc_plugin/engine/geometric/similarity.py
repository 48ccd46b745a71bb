"""The similarity (Helmert) transformation: shift, rotation and one scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ..sample import Sample
from ..scaling import Scaling
from .base import Geometry, about_centroid
from .posterior import SimilarityPosterior


def on_a_line(points: Array, flat: float = 1e-3) -> bool:
    """Whether the points spread across a line less than the share `flat` of its length."""
    sizes = np.linalg.svd(points - points.mean(axis=0), compute_uv=False)
    return bool(sizes[-1] <= flat * sizes[0])


@dataclass(frozen=True, eq=False)
class Similarity(Geometry):
    """X + iY = (a + ib)(x + iy) + (c + id). A mirrored source has its y scale negated."""

    label = "similarity"
    minimum = 2

    @classmethod
    def start(cls, sample: Sample) -> Similarity:
        source, target = (xy - xy.mean(axis=0) for xy in (sample.source, sample.target))
        return cls.handed(sample, not on_a_line(source) and np.linalg.det(source.T @ target) < 0)

    @classmethod
    def handed(cls, sample: Sample, mirrored: bool) -> Similarity:
        """A start for least squares, which keeps it `mirrored` or not."""
        scaling = Scaling.round(sample.source)
        scaling = Scaling(scaling.origin, scaling.scale * [1, -1 if mirrored else 1])
        return cls(scaling, Scaling.round(sample.target), np.zeros(4))

    def evaluate(self, unit: Array) -> Array:
        a, b, c, d = self.coefficients
        return unit @ np.array([[a, b], [-b, a]]) + (c, d)

    def derivatives(self, unit: Array) -> Array:
        x, y = unit.T
        one, zero = np.ones_like(x), np.zeros_like(x)
        return np.array([[x, -y, one, zero], [y, x, zero, one]]).transpose(2, 0, 1)

    def posterior_covariance(self, sample: Sample) -> Array:
        """Soukup's exact one, given round errors in both systems."""
        sides = (
            (sample.source_covariance, self.source_scaling),
            (sample.target_covariance, self.target_scaling),
        )
        sigmas = []
        for given, scaling in sides:
            if given is None or not np.allclose(given / given[:, :1, :1], np.eye(2), atol=0.02):
                return super().posterior_covariance(sample)
            sigmas.append(np.sqrt(given[:, 0, 0]) / scaling.scale[0])
        unit, goal = (
            self.source_scaling.apply(sample.source),
            self.target_scaling.apply(sample.target),
        )
        return SimilarityPosterior.of(unit, goal, *sigmas).parameters()[1]

    def describe(self) -> tuple[str, dict[str, float]]:
        a, b = self.coefficients[:2] * self.target_scaling.scale / self.source_scaling.scale[0]
        x, y = self.target_scaling.undo(self.coefficients[2:])
        minus, plus = "-+" if self.source_scaling.scale[1] > 0 else "+-"
        formula = (
            f"X = X₀ + s (u cos θ {minus} v sin θ), Y = Y₀ + s (u sin θ {plus} v cos θ), "
            f"θ in degrees, {about_centroid(self)}"
        )
        return formula, {"X₀": x, "Y₀": y, "s": np.hypot(a, b), "θ": np.degrees(np.arctan2(b, a))}
