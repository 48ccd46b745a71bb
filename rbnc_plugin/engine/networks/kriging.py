"""How well a radial-basis network knows the field that it has learned."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.arrays import Array, squared_distances
from ..geometric.polynomial import monomials
from ..scaling import Scaling
from .radial import Kernel

# Scaled so, the products of two points' quadratic terms sum to (p · q)², at any rotation.
CURVE_SCALES = np.sqrt([1, 2, 1])


def curves(unit: Array) -> Array:
    """(n, 3): the quadratic terms."""
    return monomials(unit, 2)[:, 3:] * CURVE_SCALES


@dataclass(frozen=True, eq=False)
class Kriging:
    """A random field seen at `centres`: a free affine part, a curved trend, bumps and noise.

    Each axis has the covariance variance (kernel(|p - q|²) + bend (p · q)²).
    """

    scaling: Scaling
    centres: Array
    kernel: Kernel
    bend: float
    noise: float  # of a usual point, in units of `variance`
    noises: Array  # each centre's, against the usual one
    variance: float

    def _prior(self, first: Array, second: Array) -> Array:
        return self.kernel(squared_distances(first, second)) + self.bend * (first @ second.T) ** 2

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array]:
        """The affine fit A, its product with the data's covariance C, and W with WᵀCW = I."""
        covariance = self._prior(self.centres, self.centres) + np.diag(self.noise * self.noises)
        root = self.noises[:, None] ** -0.5
        terms = monomials(self.centres, 1) * root
        affine = np.linalg.pinv(terms) * root.T
        rest = np.linalg.qr(terms, mode="complete")[0][:, 3:] * root
        sizes, axes = np.linalg.eigh(rest.T @ covariance @ rest)
        return affine, affine @ covariance, rest @ axes / np.sqrt(np.maximum(sizes, self.noise))

    def _parts(self, unit: Array) -> tuple[Array, Array, Array]:
        """P, H and B, for which the errors' covariance is prior - P Hᵀ - H Pᵀ - B Bᵀ."""
        affine, through, whiten = self._factors
        terms, towards = monomials(unit, 1), self._prior(unit, self.centres)
        half = towards @ affine.T - terms @ (through @ affine.T) / 2
        return terms, half, (towards - terms @ through) @ whiten

    def predict(self, source: Array, values: Array) -> tuple[Array, Array]:
        """The prediction from (m, k) `values` at the centres, and its error's variance."""
        unit, (affine, _, whiten) = self.scaling.apply(source), self._factors
        terms, half, explained = self._parts(unit)
        own = self.kernel(np.zeros(1)) + self.bend * (unit**2).sum(axis=1) ** 2
        variances = own - 2 * (terms * half).sum(axis=1) - (explained**2).sum(axis=1)
        predicted = terms @ (affine @ values) + explained @ (whiten.T @ values)
        return predicted, self.variance * np.maximum(variances, 0)

    def joint(self, source: Array) -> Array:
        """(n, n): the covariance of the prediction's errors."""
        unit = self.scaling.apply(source)
        terms, half, explained = self._parts(unit)
        cross = terms @ half.T
        return self.variance * (self._prior(unit, unit) - cross - cross.T - explained @ explained.T)
