"""The prior of a distortion, and how well it is known once points have been seen."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...base.arrays import Array, squared_distances
from ..geometric.base import whitening
from ..geometric.polynomial import monomials
from ..scaling import Scaling
from .radial import Kernel

# Scaled so, the products of two points' quadratic terms sum to (p · q)², at any rotation.
CURVE_SCALES = np.sqrt([1, 2, 1])


def curves(unit: Array) -> Array:
    """(n, 3): the quadratic terms."""
    return monomials(unit, 2)[:, 3:] * CURVE_SCALES


@dataclass(frozen=True, eq=False)
class RandomField:
    """Each axis has the covariance Σ variances kernels(|p - q|²) + shear p · q + bend (p · q)²."""

    kernels: tuple[Kernel, ...]
    variances: Array
    shear: float = 0.0
    bend: float = 0.0
    reach: float | None = None  # in the last two terms, p stands for p / ⁴√(1 + |p|² / reach²)

    def between(self, first: Array, second: Array) -> Array:
        """(n, m)."""
        products = self._eased(first) @ self._eased(second).T
        return self._covariance(squared_distances(first, second), products)

    def at(self, unit: Array) -> Array:
        """(n,) variances."""
        return self._covariance(np.zeros(len(unit)), (self._eased(unit) ** 2).sum(axis=1))

    def times(self, factor: float) -> RandomField:
        """The same, with all variances so many times larger."""
        shear, bend = factor * self.shear, factor * self.bend
        return replace(self, variances=factor * self.variances, shear=shear, bend=bend)

    def _covariance(self, squares: Array, products: Array) -> Array:
        total = products * (self.shear + self.bend * products)
        for kernel, variance in zip(self.kernels, self.variances):
            total += variance * kernel(squares)
        return total

    def _eased(self, unit: Array) -> Array:
        if self.reach is None:
            return unit
        return unit / (1 + (unit**2).sum(axis=1, keepdims=True) / self.reach**2) ** 0.25


@dataclass(frozen=True, eq=False)
class Kriging:
    """The prediction of a trend plus a random field from noisy values at `centres`, and its error.

    The values have k axes. Here the trend is affine and free, so both axes are alike, and k is 1.
    """

    scaling: Scaling
    centres: Array  # (n, 2), scaled
    field: RandomField
    noises: Array  # (n, k, k): at the centres
    noise: Array  # (k, k): of a fresh point

    def predict(self, source: Array, values: Array) -> tuple[Array, Array]:
        """(m, k, c) predictions from (n k, c) `values`, and the (m, k, k) errors without noise."""
        design, half, explained = self._parts(source)
        fit, whiten = self._factors[:2]
        own = self.field.at(self.scaling.apply(source))[:, None, None] * np.eye(len(self.noise))
        cross = np.einsum("map,mbp->mab", design, half)
        errors = own - cross - cross.swapaxes(1, 2) - np.einsum("map,mbp->mab", *[explained] * 2)
        rest = np.linalg.multi_dot([_rows(explained), whiten.T, values])
        return design @ (fit.T @ values) + rest.reshape(*design.shape[:2], values.shape[1]), errors

    def joint_errors(self, source: Array) -> Array:
        """(m k, m k): the covariance of the predictions' errors."""
        unit = self.scaling.apply(source)
        design, half, explained = (_rows(part) for part in self._parts(source))
        prior = np.kron(self.field.between(unit, unit), np.eye(len(self.noise)))
        cross = design @ half.T
        return prior - cross - cross.T - explained @ explained.T

    def _design(self, source: Array) -> Array:
        """(m, k, p): the trend's change with each of its coefficients."""
        return monomials(self.scaling.apply(source), 1)[:, None]

    def _priors(self) -> Array:
        """Further equations, of unit noise, that hold the coefficients near zero."""
        return np.empty((0, 3))

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array, Array]:
        """A, W, Aᵀ C A and Aᵀ C W, where C is the covariance of the values.

        Aᵀ fits the trend. W spans what the trend leaves, with Wᵀ C W = I. C itself is never
        inverted, since some kernels are a covariance only for what an affine trend leaves.
        """
        white, priors = whitening(self.noises), self._priors()
        design = _rows(white @ self._design(self.scaling.undo(self.centres)))
        stacked, size = np.vstack([design, priors]), len(design)
        covariance, rows = np.eye(len(stacked)), _rows(white)
        field = np.kron(self.field.between(self.centres, self.centres), np.ones(self.noise.shape))
        covariance[:size, :size] += field * (rows @ rows.T)
        fit = np.linalg.pinv(stacked).T
        rest = np.linalg.qr(stacked, mode="complete")[0][:, design.shape[1] :]
        sizes, axes = np.linalg.eigh(rest.T @ covariance @ rest)
        whiten, through = rest @ axes / np.sqrt(np.maximum(sizes, 1)), fit.T @ covariance

        def for_values(matrix: Array) -> Array:
            blocks = matrix[:size].reshape(*white.shape[:2], matrix.shape[1])
            return _rows(white.swapaxes(1, 2) @ blocks)

        return for_values(fit), for_values(whiten), through @ fit, through @ whiten

    def _parts(self, source: Array) -> tuple[Array, Array, Array]:
        """D, H and E, for which the errors' covariance is the field's, less D Hᵀ + H Dᵀ + E Eᵀ."""
        fit, whiten, of_trend, mixed = self._factors
        design, shape = self._design(source), self.noises.shape[:2]
        towards = self.field.between(self.scaling.apply(source), self.centres)
        half, explained = (
            np.tensordot(towards, one.reshape(*shape, one.shape[1]), 1) for one in (fit, whiten)
        )
        return design, half - design @ of_trend / 2, explained - np.tensordot(design, mixed, 1)


def _rows(blocks: Array) -> Array:
    """(n, k, c) as (n k, c)."""
    return blocks.reshape(len(blocks) * blocks.shape[1], blocks.shape[2])
