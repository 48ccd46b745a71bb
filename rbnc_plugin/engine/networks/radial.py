"""Radial-basis networks: bumps on centres, plus a polynomial trend."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.arrays import Array, blockwise, lifted, to_squares
from ..geometric.polynomial import monomials
from ..scaling import Scaling


@dataclass(frozen=True)
class Kernel:
    """A radial function. Each has a continuous slope, so models have no cusps."""

    shape: str
    width: float = 1.0
    rounding: float = 0.0  # the radius that blunts the exponential's tip

    def __call__(self, squares: Array) -> Array:
        """The kernel at squared distances."""
        # In place, since a fresh array for each step would cost as much as the step.
        if self.shape == "multiquadric":
            values = squares + self.width**2
            return np.negative(np.sqrt(values, out=values), out=values)
        if self.shape == "exponential":
            values = squares + self.rounding**2
            np.sqrt(values, out=values)
            values *= -1 / self.width
            return np.exp(values, out=values)
        if self.shape == "Matérn":
            reach = np.sqrt(squares)
            reach *= -1 / self.width
            values = np.exp(reach)
            values *= np.subtract(1, reach, out=reach)
            return values
        if self.shape == "Gaussian":
            values = squares * (-0.5 / self.width**2)
            return np.exp(values, out=values)
        return squares * np.log(squares + 1e-300)  # the thin-plate spline's


@dataclass(frozen=True, eq=False)
class RadialNetwork:
    """f(p) = Σₖ Σⱼ weights[k, j] kernels[k](|p - centres[j]|²) + trend(p), in scaled positions."""

    scaling: Scaling
    centres: Array  # (m, 2)
    kernels: tuple[Kernel, ...]
    weights: Array  # (kernels, m, 2)
    trend: Array  # (6, 2): a quadratic

    def __call__(self, source: Array) -> Array:
        unit = self.scaling.apply(source)
        trend = monomials(unit, 2) @ self.trend
        return trend + blockwise(self._bumps, lifted(unit), len(self.centres))

    @cached_property
    def _to_squares(self) -> Array:
        return to_squares(self.centres)

    def _bumps(self, positions: Array) -> Array:
        squares, total = positions @ self._to_squares, np.zeros((len(positions), 2))
        np.abs(squares, out=squares)
        for kernel, weights in zip(self.kernels, self.weights):
            total += kernel(squares) @ weights
        return total
