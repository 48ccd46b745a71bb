"""The rigid transformation: a shift and a turn, with lengths kept."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ..sample import Sample
from ..scaling import Scaling
from .base import Geometry
from .similarity import Similarity


@dataclass(frozen=True, eq=False)
class Rigid(Geometry):
    """X + iY = exp(iθ)(x + iy) + (c + id). Both scalings have one scale, so lengths are kept."""

    label = "rigid"
    minimum = 2
    linear = False

    @classmethod
    def start(cls, sample: Sample) -> Rigid:
        similarity = Similarity.fit(sample)
        source, (a, b, _, _) = similarity.source_scaling, similarity.coefficients
        target = Scaling(similarity.target_scaling.origin, np.abs(source.scale))
        return cls(source, target, np.array([np.arctan2(b, a), 0, 0]))

    def _similarity(self) -> Similarity:
        angle, *shift = self.coefficients
        coefficients = np.array([np.cos(angle), np.sin(angle), *shift])
        return Similarity(self.source_scaling, self.target_scaling, coefficients)

    def evaluate(self, unit: Array) -> Array:
        return self._similarity().evaluate(unit)

    def derivatives(self, unit: Array) -> Array:
        similarity = self._similarity()
        cos, sin = similarity.coefficients[:2]
        chain = np.array([[-sin, 0, 0], [cos, 0, 0], [0, 1, 0], [0, 0, 1]])
        return similarity.derivatives(unit) @ chain

    def describe(self) -> tuple[str, dict[str, float]]:
        formula, values = self._similarity().describe()
        del values["s"]
        return formula.replace("+ s (", "+ ("), values
