"""The direct linear transformation, with the 3-D affine model as its case without perspective."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from .sensor import FAR, Hypothesis, Sensor, Units, normalised

_SHEAR = 0.1
_LEAN = 0.4  # the tangent of a usual angle off the vertical
_PERSPECTIVE = 0.2


@dataclass(frozen=True, eq=False)
class Dlt(Sensor):
    """(x, y) = (A·(E, N, U) + t) / (1 + g·(E, N, U)), after Abdel-Aziz and Karara (1971).

    The coefficients are t, a similarity's two, a mirrored similarity's two, the two for U, and g.
    """

    @classmethod
    def start(cls, units: Units) -> Dlt:
        """All zero: without perspective the model is linear, so one step finds it."""
        return cls(units, np.zeros(11))

    @staticmethod
    def hypotheses() -> list[Hypothesis]:
        """A map, in which heights displace nothing; a parallel projection; and the full model."""
        found = []
        for plan, odds in ([1, 1, _SHEAR, _SHEAR], 0.98), ([_SHEAR, _SHEAR, 1, 1], 0.02):
            for name, lean, perspective, chance in (
                ("map", 0, 0, 0.05),
                ("affine3d", _LEAN, 0, 0.2),
                ("dlt", _LEAN, 0.1 * _PERSPECTIVE, 0.05),
                ("dlt", _LEAN, _PERSPECTIVE, 0.05),
            ):
                deviation = np.array([1, 1, *plan, lean, lean, *[perspective] * 3])
                found.append(Hypothesis(name, np.zeros(11), deviation, chance * odds))
        return found

    @staticmethod
    def _rows(coefficients: Array) -> list[list[Array]]:
        tx, ty, a, b, c, d, ux, uy, ge, gn, gu = coefficients
        return [[a + c, d - b, ux, tx], [b + d, a - c, uy, ty], [ge, gn, gu, 1 + 0 * gu]]

    def evaluate(self, coefficients: Array, unit: Array) -> tuple[Array, Array]:
        east, north, up = unit.T
        x, y, w = (e * east + n * north + u * up + t for e, n, u, t in self._rows(coefficients))
        w = np.where(w > 1e-6, w, np.nan)
        return x / w, y / w

    def rays(self, source: Array) -> tuple[Array, Array]:
        """Each ray is where two planes meet, one for the position's x and one for its y."""
        matrix = np.array(self._rows(self.coefficients))
        planes = matrix[:2] - self.units.image.apply(source)[:, :, None] * matrix[2]
        (first, second), offsets = planes[..., :3].swapaxes(0, 1), planes[..., 3:]
        along = np.cross(first, second)
        passing = np.cross(offsets[:, 1] * first - offsets[:, 0] * second, along)
        passing /= (along**2).sum(axis=1, keepdims=True)

        # Seen from the front, the ground shrinks with distance. Failing that, one looks down.
        axis = np.cross(matrix[0, :3], matrix[1, :3])
        recession = axis @ matrix[2, :3] / np.linalg.norm(axis)
        directions = normalised(along) * np.sign(recession if abs(recession) > 0.1 else -axis[2])
        # The viewpoint is where w = 0, if that is behind.
        w, growth = passing @ matrix[2, :3] + 1, directions @ matrix[2, :3]
        back = w / np.maximum(growth, w * self.units.size / FAR)
        viewpoints = passing - back[:, None] * directions
        return viewpoints * self.units.size + self.units.origin, directions

    def describe(self) -> tuple[str, dict[str, float]]:
        scale, size = self.units.image.scale[0], self.units.size
        matrix = np.array(self._rows(self.coefficients)) / [size, size, size, 1]
        matrix[:2] = matrix[:2] * scale + self.units.image.origin[:, None] * matrix[2]
        formula = "x = L1 E + L2 N + L3 U + L4, y = L5 E + L6 N + L7 U + L8"
        count = 11 if self.coefficients[8:].any() else 8
        if count == 11:
            formula += ", both over L9 E + L10 N + L11 U + 1"
        formula += ", with E, N and U in metres east, north and up from the points' centroid"
        return formula, {f"L{n}": value for n, value in enumerate(matrix.ravel()[:count], 1)}
