"""The projective transformation: a plane seen in perspective."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ..sample import Sample
from ..scaling import Scaling
from .base import Geometry, Undetermined, about_centroid

_TRIANGLES = np.array([[0, 1, 2], [0, 1, 3], [0, 2, 3], [1, 2, 3]])


def triangle_areas(four: Array) -> Array:
    """The signed areas of the triangles among four points, against their squared radius."""
    return np.linalg.det(Projective.lift(Scaling.round(four).apply(four))[_TRIANGLES]) / 2


def dlt_rows(rays: Array, target: Array) -> Array:
    """(n, 2, 9): the equations of the DLT, whose product with the flattened matrix is zero."""
    rows = np.zeros((len(rays), 2, 9))
    rows[:, 0, :3] = rows[:, 1, 3:6] = rays
    rows[:, :, 6:] = -target[:, :, None] * rays[:, None]
    return rows


@dataclass(frozen=True, eq=False)
class Projective(Geometry):
    """X = (ax + by + c) / w and Y = (dx + ey + f) / w, where w = gx + hy + 1."""

    label = "projective"
    minimum = 4
    linear = False

    @classmethod
    def start(cls, sample: Sample) -> Projective:
        """The normalised DLT; or the affine fit, if the DLT's horizon runs between the points."""
        scalings = Scaling.round(sample.source), Scaling.round(sample.target)
        unit, goal = scalings[0].apply(sample.source), scalings[1].apply(sample.target)
        rows = dlt_rows(cls.lift(unit), goal).reshape(-1, 9)
        null = np.linalg.eigh(rows.T @ rows)[1][:, 0]
        if abs(null[8]) > 1e-6:
            model = cls(*scalings, null[:8] / null[8])
            if np.isfinite(model.evaluate(unit)).all():
                return model
        affine = np.linalg.lstsq(rows[:, :6], goal.ravel(), rcond=None)[0]
        return cls(*scalings, np.append(affine, [0, 0]))

    @classmethod
    def _require(cls, sample: Sample) -> None:
        """Four points fit exactly, but wildly if three lie in line or their order crosses."""
        super()._require(sample)
        if len(sample) == 4:
            source, target = triangle_areas(sample.source), triangle_areas(sample.target)
            if np.abs(source).min() < 0.01 * np.abs(source).max() or np.ptp(
                np.sign(source * target)
            ):
                raise Undetermined(
                    "These four points do not fix the projective fit: three lie on one line, or "
                    "their order on the map differs from that in the source."
                )

    @staticmethod
    def lift(xy: Array) -> Array:
        """The rays (x, y, 1)."""
        return np.column_stack([xy, np.ones(len(xy))])

    @staticmethod
    def project(matrix: Array, rays: Array) -> Array:
        """Apply a 3 x 3 matrix to rays. Beyond the horizon, where w ≤ 0, there is no answer."""
        x, y, w = matrix @ rays.T
        w = np.where(w > 1e-9, w, np.nan)
        return np.column_stack([x / w, y / w])

    @property
    def matrix(self) -> Array:
        return np.append(self.coefficients[:8], 1).reshape(3, 3)

    def evaluate(self, unit: Array) -> Array:
        return self.project(self.matrix, self.lift(unit))

    def derivatives(self, unit: Array) -> Array:
        rays, matrix = self.lift(unit), self.matrix
        rows = dlt_rows(rays, self.project(matrix, rays))
        return rows[:, :, :8] / (rays @ matrix[2])[:, None, None]

    def rough_inverse(self, target: Array) -> Array:
        rays = self.lift(self.target_scaling.apply(target))
        return self.source_scaling.undo(self.project(np.linalg.pinv(self.matrix), rays))

    def describe(self) -> tuple[str, dict[str, float]]:
        source, target = self.source_scaling.scale[0], self.target_scaling.scale[0]
        values = self.matrix * np.outer([target, target, 1], [1 / source, 1 / source, 1])
        x, y = self.target_scaling.origin
        formula = (
            f"X = {x:.12g} + (a u + b v + c) / w, Y = {y:.12g} + (d u + e v + f) / w, "
            f"w = g u + h v + 1, {about_centroid(self)}"
        )
        return formula, dict(zip("abcdefgh", values.ravel()))
