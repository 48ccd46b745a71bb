"""The covariance of positions where points are too few to measure it by validation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..arrays import Array, blockwise, jacobians, propagate, solve_pairs, squared_distances
from ..evidence.distortion import KERNELS, texture_table
from ..evidence.explanation import Explanation
from ..evidence.hypotheses import covariance_of
from ..evidence.priors import LEVELS
from ..geometric import Geometry
from ..networks.radial import Kernel
from ..scaling import Scaling

POWER = 1.0
WIDEN = 1.3


@dataclass(frozen=True, eq=False)
class ExpectedError:
    """The error of predicting a random field from its values at `centres`.

    In the source, and in the units of `scaling`, the field is the geometric model's change with its
    coefficients, plus on each axis Σ variances · (each kernel, p · q, (p · q)²).
    """

    geometry: Geometry
    scaling: Scaling
    centres: Array
    root: Array  # (p, p): times its transpose, the coefficients' covariance beforehand
    kernels: tuple[Kernel, ...]
    variances: Array
    noises: Array  # (n, 2, 2): at the centres
    noise: Array  # (2, 2): of a fresh point

    def at(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2)."""

        def block(xy: Array) -> Array:
            return propagate(self._slopes(xy), self.in_source(xy, noise))

        return blockwise(block, source, 4 * len(self.centres))

    def in_source(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2), in source units."""
        unit = self.scaling.apply(source)
        explained, unknown = self._parts(source)
        squares = (unit**2).sum(axis=1)
        own = self._field(np.zeros(len(unit)), squares)[:, None, None] * np.eye(2)
        total = own - explained @ explained.swapaxes(1, 2) + unknown @ unknown.swapaxes(1, 2)
        return (total + noise * self.noise) * self.scaling.scale[0] ** 2

    def joint(self, source: Array) -> Array:
        """(n, 2, n, 2), without noise."""
        count, unit = len(source), self.scaling.apply(source)
        slopes = self._slopes(source) * self.scaling.scale[0]
        explained, unknown, slopes = (
            part.reshape(2 * count, -1)
            for part in (*(slopes @ part for part in self._parts(source)), slopes)
        )
        field = np.kron(self._between(unit, unit), np.ones((2, 2))) * (slopes @ slopes.T)
        total = field - explained @ explained.T + unknown @ unknown.T
        return total.reshape(count, 2, count, 2)

    def _field(self, squares: Array, products: Array) -> Array:
        parts = [*(kernel(squares) for kernel in self.kernels), products, products**2]
        return np.tensordot(self.variances, parts, 1)

    def _between(self, first: Array, second: Array) -> Array:
        return self._field(squared_distances(first, second), first @ second.T)

    def _slopes(self, source: Array) -> Array:
        return jacobians(self.geometry, source, self.scaling.scale[0])

    def _design(self, source: Array) -> Array:
        """(n, 2, p): the shift in the source that each column of `root` makes."""
        design = (self.geometry.design(source) @ self.root).swapaxes(1, 2)
        shifts = solve_pairs(self._slopes(source)[:, None], design)
        return shifts.swapaxes(1, 2) / self.scaling.scale[0]

    @cached_property
    def _factors(self) -> tuple[Array, Array, Array]:
        """W, which whitens field and noise at the centres; W D; and a root of (I + DᵀWᵀWD)⁻¹."""
        field = self._between(self.centres, self.centres)[None]
        covariance = covariance_of(field, np.eye(2)[None], np.ones(1), self.noises)[0]
        whiten = np.linalg.inv(np.linalg.cholesky(covariance))
        design = whiten @ self._design(self.scaling.undo(self.centres)).reshape(len(whiten), -1)
        stacked = np.vstack([design, np.eye(design.shape[1])])
        return whiten, design, np.linalg.inv(np.linalg.qr(stacked, mode="r"))

    def _parts(self, source: Array) -> tuple[Array, Array]:
        """E and U, for which the errors' covariance is the field's, less E Eᵀ, plus U Uᵀ."""
        whiten, design, root = self._factors
        towards = self._between(self.scaling.apply(source), self.centres)
        explained = np.stack([towards @ whiten[:, axis::2].T for axis in range(2)], axis=1)
        return explained, (self._design(source) - explained @ design) @ root


def expected_error(explanation: Explanation) -> ExpectedError:
    """One field that stands for all the hypotheses, with the mean of their variances."""
    sample, best = explanation.sample, explanation.best
    _, noises, factors = texture_table()
    shares = np.column_stack([factors, noises])
    totals = np.zeros(6)  # rough, smooth, bend, noise, shear, perspective
    for share, one in zip(explanation.shares, explanation.kinds):
        totals[:4] += share * (one.weights.sum(axis=1) @ LEVELS ** (2 * POWER)) @ shares**POWER
        if one is not best and one.kind.departures:
            sizes = np.array([(d.stretch, d.perspective) for d in one.kind.departures])
            totals[4:] += share * OTHER * one.weights.sum(axis=(0, 2)) @ sizes ** (2 * POWER)
    rough, smooth, bend, noise, shear, perspective = totals ** (1 / POWER) * WIDEN**2
    deviations = best.weights.sum(axis=(0, 2)) @ best.problem.deviations ** (2 * POWER)
    shapes = best.problem.noise(sample)[0]
    return ExpectedError(
        best.geometry,
        sample.image_scaling,
        sample.image_scaling.apply(sample.source),
        best.problem.basis * deviations ** (0.5 / POWER) * WIDEN,
        KERNELS,
        np.array([rough, smooth, shear, bend + perspective / 2]),
        noise * shapes,
        noise * shapes[np.argsort(np.trace(shapes, axis1=1, axis2=2))[len(shapes) // 2]],
    )


OTHER = 0.1
