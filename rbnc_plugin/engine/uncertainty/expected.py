"""The covariance of positions where points are too few to measure it by validation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...base.arrays import (
    Array,
    blockwise,
    jacobians,
    lengths,
    propagate,
    solve_pairs,
    squared_distances,
)
from ..evidence.distortion import KERNELS, texture_table
from ..evidence.explanation import Explanation
from ..evidence.hypotheses import covariance_of
from ..evidence.priors import LEVELS, SCAN
from ..geometric import Affine, Geometry, Similarity
from ..geometric.choice import UNTESTABLE, fitted
from ..networks.radial import Kernel
from ..sample import Sample
from ..scaling import Scaling

# The variances' plain mean would follow the wildest hypotheses, and the deviations' mean would miss
# them. With this power between the two, and widened so, ellipses held their share on real maps.
POWER = 0.75
WIDEN_COUNTS, WIDEN_FACTORS = (14, 30), (1.65, 1.35)  # more points leave less to surprise
BEND_REACH = 2.5  # in the image's radii. Beyond it a bend's error grows only in proportion.
UNSEEN_LEVEL = 0.002  # between points that agree by construction, such as an image's own corners
SHEET_LEVEL = 6e-4  # between the printed corners of a sheet that is true to shape


@dataclass(frozen=True, eq=False)
class ExpectedError:
    """The error of predicting a random field from its values at `centres`.

    In the source, and in the units of `scaling`, the field is the geometric model's change with its
    coefficients, plus on each axis Σ variances · (each kernel, and the bend (p̃ · q̃)²), where
    p̃ = p / ⁴√(1 + |p|² / reach²).
    """

    geometry: Geometry
    scaling: Scaling
    centres: Array
    root: Array  # (p, p): times its transpose, the coefficients' covariance beforehand
    kernels: tuple[Kernel, ...]
    variances: Array
    reach: float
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
        squares = (self._eased(unit) ** 2).sum(axis=1)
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

    def times(self, factor: float) -> ExpectedError:
        """The same, with all deviations so many times larger."""
        return replace(
            self,
            root=factor * self.root,
            variances=factor**2 * self.variances,
            noises=factor**2 * self.noises,
            noise=factor**2 * self.noise,
        )

    def _field(self, squares: Array, products: Array) -> Array:
        parts = [*(kernel(squares) for kernel in self.kernels), products**2]
        return np.tensordot(self.variances, parts, 1)

    def _between(self, first: Array, second: Array) -> Array:
        return self._field(
            squared_distances(first, second), self._eased(first) @ self._eased(second).T
        )

    def _eased(self, unit: Array) -> Array:
        return unit / (1 + (unit**2).sum(axis=1, keepdims=True) / self.reach**2) ** 0.25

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
    chances, noises, factors = texture_table()
    shares = np.column_stack([factors, noises])
    totals = sum(
        share * one.weights.sum(axis=1) @ LEVELS ** (2 * POWER) @ shares**POWER
        for share, one in zip(explanation.shares, explanation.kinds)
    )
    widen = np.interp(len(sample), WIDEN_COUNTS, WIDEN_FACTORS)
    variances = np.array(totals) ** (1 / POWER) * widen**2  # of each field, then of the noise
    scene = sample.scene
    if len(sample) <= UNTESTABLE and not sample.weighted and not sample.drawn_to_scale:
        if scene.corner_tolerance and scene.typed:
            variances = _level_between_corners(sample) ** 2 * chances @ shares
        elif scene.corner_tolerance or best.level < 10 * LEVELS[0]:
            variances += UNSEEN_LEVEL**2 * chances @ shares
    deviations = best.weights.sum(axis=(0, 2)) @ best.problem.deviations ** (2 * POWER)
    shapes = best.problem.noise(sample)[0]
    return ExpectedError(
        best.geometry,
        sample.image_scaling,
        sample.image_scaling.apply(sample.source),
        best.problem.basis * deviations ** (0.5 / POWER) * widen,
        KERNELS,
        variances[:-1],
        BEND_REACH,
        variances[-1] * shapes,
        variances[-1] * shapes[np.argsort(np.trace(shapes, axis1=1, axis2=2))[len(shapes) // 2]],
    )


def _level_between_corners(sample: Sample) -> float:
    """A model that meets typed corners leaves nothing there, but their shape still tells.

    The further they are from a similarity, the more the sheet is distorted between them too. A
    stretch counts only up to that of paper: a greater one is the projection's, and harmless.
    """
    unlike, bent = (
        lengths(fit(sample.source) - sample.target).mean() / fit.target_scaling.scale[0]
        for fit in (fitted(sample, Similarity, Affine) * 2)[:2]
    )
    level = float(np.linalg.norm([SHEET_LEVEL, min(unlike, 0.02) / 6, bent / 6]))
    return min(level, SCAN.usual_level)
