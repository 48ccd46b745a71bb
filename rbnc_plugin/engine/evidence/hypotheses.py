"""All hypotheses for one kind of image, weighed by their marginal likelihood.

A hypothesis is a texture of distortion, a prior for the departures from a similarity, a level, and
at most one point that is a mistake. Under it the residuals r are Gaussian, with the covariance
K = D P Dᵀ + level² S: D is the design, P the prior, and S the texture's noise and fields. With
W S Wᵀ = I and the singular vectors U of W D √P, the inverse is Q = V G Vᵀ + R Rᵀ / level², where
V = Wᵀ U, G = diag(1 / (λ + level²)), and R = Wᵀ (I - U Uᵀ) is the same for every P. So all levels
cost one decomposition, and a point left out misses by Qᵢᵢ⁻¹ (Q r)ᵢ.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, determinants
from ..geometric import Geometry
from ..geometric.base import whitening
from ..networks.kriging import CURVE_SCALES, curves
from ..networks.radial import RadialNetwork
from ..sample import Sample
from .distortion import KERNELS, TEXTURES, conformal_bend, directions, fields, texture_table
from .linearised import Linearised
from .priors import (
    GIVEN_SPREAD,
    LEVEL_SPREAD,
    LEVELS,
    TOO_FEW_NEIGHBOURS,
    TYPED_LEVEL,
    ImageKind,
    level_chances,
    mistake_density,
)


@dataclass(frozen=True, eq=False)
class Weighed:
    """Means are over the hypotheses, by their weights. Lengths are as in `Linearised`."""

    kind: ImageKind
    problem: Linearised
    evidence: float  # the logarithm of the targets' probability density
    weights: Array  # (textures, priors, levels)
    departures: Array  # (p,): their mean
    network: RadialNetwork  # the mean distortion, as a shift in source units
    misses: Array  # (n, 2): each point's error, by hypotheses and weights that did not see it
    mistakes: Array  # (n,): the probability that each point is one

    @property
    def geometry(self) -> Geometry:
        return self.problem.geometry_with(self.departures)

    @property
    def level(self) -> float:
        """The geometric mean."""
        return float(np.exp(self.weights.sum(axis=(0, 1)) @ np.log(LEVELS)))

    @property
    def roughness(self) -> float:
        """The part of the `level` that neighbouring points do not foretell."""
        shares = np.array([1 - one.smooth - one.bend for one in TEXTURES])
        return self.level * float(self.weights.sum(axis=(1, 2)) @ np.sqrt(shares))

    def mean(self, source: Array) -> Array:
        """Where the mean of the hypotheses puts `source`."""
        return self.geometry(source + self.network(source))


def log_sum(logs: Array) -> float:
    """log Σ exp, without overflow."""
    peak = logs.max()
    return float(peak + np.log(np.exp(logs - peak).sum()))


def weigh_hypotheses(kind: ImageKind, problem: Linearised, sample: Sample) -> Weighed:
    """Arrays run over textures, priors and levels, then over points or their coordinates."""
    count, residuals = len(sample), problem.residuals
    chances, noises, factors = texture_table()
    if not kind.bends:
        chances = chances * np.where(factors[:, 1:].any(axis=1), 1e-30, 1)
        chances /= chances.sum()
    noise, given = problem.noise(sample)
    unit = sample.image_scaling.apply(sample.source)
    explained = problem.design @ np.linalg.lstsq(problem.design, residuals, rcond=None)[0]
    ways = directions((residuals - explained).reshape(-1, 2))
    conformal, bends = factors[:, 2] * [one.conformal for one in TEXTURES], conformal_bend(unit)
    factors = factors - np.outer(conformal, (0, 0, 1))
    shapes = _covariance_of(np.tensordot(factors, fields(unit, unit), 1), ways, noises, noise)
    shapes += np.multiply.outer(conformal, bends @ bends.T)
    whiten = whitening(shapes)
    precision = _Precision(whiten, problem)
    misfits = precision.misfits(LEVELS)

    level = min(kind.usual_level, TYPED_LEVEL) if sample.scene.typed else kind.usual_level
    usual = np.full(len(noises), level) if given is None else given / np.sqrt(noises)
    levels = level_chances(usual, LEVEL_SPREAD if given is None else GIVEN_SPREAD)
    priors = np.array([one.chance for one in kind.departures] or [1.0])
    logs = np.log(chances[:, None, None] * priors[:, None] * levels[:, None])
    logs += (precision.log_determinants(LEVELS) - misfits) / 2
    logs += np.log(np.einsum("tii->ti", whiten)).sum(axis=1)[:, None, None]
    logs -= np.log(2 * np.pi * np.abs(determinants(problem.slopes))).sum()

    tried = _plausible_levels(logs, count)
    logs, levels = logs[..., tried], LEVELS[tried]
    misses, variances, densities = precision.left_out(levels, misfits[..., tried])
    without = logs[..., None] - densities
    mistaken = without + np.log(
        mistake_density((misses**2).sum(axis=-1), variances, levels[:, None])
    )
    mistaken[..., sample.trusted | (count < 3)] = -np.inf
    evidence = log_sum(np.append(logs, mistaken))
    sound, mistakes = np.exp(logs - evidence), np.exp(mistaken - evidence)
    doubts = mistakes.sum(axis=(0, 1, 2))
    # An unlikely mistake may be a huge one, and would drag the mean. Squared odds mute it.
    sound, mistakes = sound * sound.sum(), mistakes * doubts
    total = sound.sum() + mistakes.sum()
    weights, mistakes = (sound + mistakes.sum(axis=-1)) / total, mistakes / total

    # Leaving a point out is the same as moving it to where the others put it.
    moved = (mistakes[..., None] * misses).reshape(*weights.shape, -1)
    departures, solved = precision.solve(weights[..., None] * residuals - moved, levels)
    by_texture = levels**2 @ solved.sum(axis=1) * sample.image_scaling.scale[0]
    coefficients = np.tensordot(factors.T, by_texture.reshape(-1, count, 2) @ ways, 1)
    a, b = conformal @ by_texture @ bends
    trend = np.zeros((6, 2))
    trend[3:] = (curves(unit) * CURVE_SCALES).T @ coefficients[2]
    trend[3:] += [[a, b], [-2 * b, 2 * a], [-a, -b]]  # (a + ib) z², by x², xy and y²
    unseen = np.exp(without - without.max(axis=(0, 1, 2)))[..., None]
    return Weighed(
        kind,
        problem,
        evidence,
        np.pad(weights, ((0, 0), (0, 0), (tried.start, len(LEVELS) - tried.stop))),
        departures,
        RadialNetwork(sample.image_scaling, unit, KERNELS, coefficients[:2], trend),
        (unseen * misses).sum(axis=(0, 1, 2)) / unseen.sum(axis=(0, 1, 2)),
        doubts,
    )


def _plausible_levels(logs: Array, count: int) -> slice:
    """Those that may have weight, also without a point that is a mistake.

    Among few points that may be any lower one. Among more, gross blunders are gone by now.
    """
    likely = np.flatnonzero(logs.max(axis=(0, 1)) > logs.max() - 20)
    if count <= TOO_FEW_NEIGHBOURS or not len(likely):
        return slice(0, len(LEVELS))
    return slice(max(likely[0] - 3, 0), likely[-1] + 1)


def _covariance_of(fields: Array, ways: Array, variances: Array, noise: Array) -> Array:
    """(k, 2n, 2n): (k, n, n) `fields` times (k, 2, 2) `ways`, plus k `variances` of the `noise`."""
    count = len(noise)
    total = fields[:, :, None, :, None] * ways[:, None, :, None]
    total[:, np.arange(count), :, np.arange(count)] += noise[:, None] * variances[:, None, None]
    return total.reshape(-1, 2 * count, 2 * count)


class _Precision:
    """Q, at any levels. Results run over textures, priors and levels."""

    def __init__(self, whiten: Array, problem: Linearised) -> None:
        span = np.linalg.svd(whiten @ problem.design, full_matrices=False)[0]
        within = span.swapaxes(1, 2) @ whiten
        scaled = (within @ problem.design)[:, None] * problem.deviations[:, None]
        axes, sizes, turns = np.linalg.svd(scaled, full_matrices=False)
        self._squares, self._vectors = sizes**2, axes.swapaxes(2, 3) @ within[:, None]  # λ and Vᵀ
        self._rest = (whiten - span @ within)[:, None]  # Rᵀ
        self._to_departures = sizes[..., None] * turns * problem.deviations[:, None]
        self._residuals = problem.residuals

    def _gains(self, levels: Array) -> Array:
        return 1 / (self._squares[:, :, None] + levels[:, None] ** 2)

    def _products(self, first: list[Array], second: list[Array], levels: Array) -> Array:
        """aᵀ Q b, for a and b that are given as (..., k) columns of `_parts`."""
        of_rest = np.einsum("tpik,tpik->tpk", first[1], second[1])[:, :, None]
        return self._gains(levels) @ (first[0] * second[0]) + of_rest / levels[:, None] ** 2

    def log_determinants(self, levels: Array) -> Array:
        spare = len(self._residuals) - self._squares.shape[-1]
        return np.log(self._gains(levels)).sum(axis=-1) - 2 * spare * np.log(levels)

    def misfits(self, levels: Array) -> Array:
        """rᵀ Q r."""
        residuals = self._parts(self._residuals[:, None])
        return self._products(residuals, residuals, levels)[..., 0]

    def solve(self, values: Array, levels: Array) -> tuple[Array, Array]:
        """For each hypothesis's own (2n,) `values` v: the sum of all P Dᵀ Q v, and each Q v."""
        modes = values @ self._vectors.swapaxes(2, 3) * self._gains(levels)
        rest = values @ self._rest.swapaxes(2, 3) @ self._rest / levels[:, None] ** 2
        return (modes @ self._to_departures).sum(axis=(0, 1, 2)), modes @ self._vectors + rest

    def _parts(self, columns: Array) -> list[Array]:
        return [self._vectors @ columns, self._rest @ columns]

    def left_out(self, levels: Array, misfits: Array) -> tuple[Array, Array, Array]:
        """Each point's miss when it is left out, its variance on an axis, and its log density."""
        x, y = ([self._vectors[..., axis::2], self._rest[..., axis::2]] for axis in range(2))
        residuals = self._parts(self._residuals[:, None])
        pairs = (x, x), (x, y), (y, y), (x, residuals), (y, residuals)
        xx, xy, yy, xr, yr = (self._products(a, b, levels) for a, b in pairs)
        determinant = np.maximum(xx * yy - xy * xy, 1e-14 * xx * yy)
        miss_x, miss_y = (yy * xr - xy * yr) / determinant, (xx * yr - xy * xr) / determinant
        # The point's own misfit is rounded down, or the rest might seem to fit perfectly.
        own = (miss_x * xr + miss_y * yr) * (1 - 4e-15 * (xx + yy) ** 2 / determinant)
        own = np.clip(own, 0, misfits[..., None])
        densities = (np.log(determinant) - own) / 2 - np.log(2 * np.pi)
        return np.stack([miss_x, miss_y], axis=-1), (xx + yy) / (2 * determinant), densities
