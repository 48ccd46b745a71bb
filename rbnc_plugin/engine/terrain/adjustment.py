"""Fitting a sensor under many hypotheses at once, and the evidence for each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array
from ..geometric.base import whitening
from ..solver import Step, descend
from .sensor import Hypothesis, Sensor

NOISE_SPREAD = 1.0  # of the noise's logarithm, before the points are seen
_LOG_NOISES = np.arange(-9, 7, 0.1)
_LOG_PRIOR = -((_LOG_NOISES / NOISE_SPREAD) ** 2) / 2
_STEP = 1e-6
_LOST = 1e4  # deviations by which a point misses if the sensor cannot see it


@dataclass(frozen=True, eq=False)
class Sightings:
    """Control points as a sensor takes them."""

    source: Array  # (n, 2)
    ground: Array  # (n, 3)
    covariance: Array  # (n, 2, 2) in the image, as expected; the fit finds a common factor

    def __len__(self) -> int:
        return len(self.source)

    def take(self, which: Array) -> Sightings:
        """The points picked by an array of indices or a mask."""
        return Sightings(self.source[which], self.ground[which], self.covariance[which])


@dataclass(frozen=True, eq=False)
class Adjusted:
    """A sensor fitted under one hypothesis."""

    sensor: Sensor
    hypothesis: Hypothesis
    evidence: float  # the logarithm of the points' probability, times the hypothesis's chance
    noise: float  # the points' variance, against the expected one
    spare: float  # the degrees of freedom with which that is known
    covariance: Array  # (p, p): of the coefficients


class _Linear(NamedTuple):
    """Sets of whitened equations, in coefficients that count prior deviations from the mean."""

    residuals: Array  # (sets, 2n)
    design: Array  # (sets, 2n, p)


def adjust(
    sensor: Sensor,
    starts: Array,
    hypotheses: Sequence[Hypothesis],
    sightings: Sightings,
    subsets: Array | None = None,
    steps: int = 30,
) -> list[Adjusted]:
    """The most probable coefficients under each hypothesis, by damped Gauss-Newton steps.

    `starts` is (p,) or (hypotheses, p), and `subsets` gives each hypothesis its own mask of the
    points. The noise is unknown: each step takes the level that best explains the last residuals.
    """
    mean = np.array([hypothesis.mean for hypothesis in hypotheses])
    deviation = np.array([hypothesis.deviation for hypothesis in hypotheses])
    used = np.ones((len(mean), len(sightings))) if subsets is None else subsets.astype(float)
    whiten, identity = whitening(sightings.covariance), np.eye(mean.shape[1])

    def misses(sets: Array, rows: Array) -> Array:
        """(sets, k, 2n) for (sets, k, p) coefficients."""
        offsets = sightings.source - sensor.project_sets(sets, sightings.ground)
        white = offsets[..., :1] * whiten[..., 0] + offsets[..., 1:] * whiten[..., 1]
        return (np.nan_to_num(white, nan=_LOST) * used[rows, None, :, None]).reshape(
            *sets.shape[:2], 2 * len(sightings)
        )

    def linearise(scores: Array, rows: Array) -> _Linear:
        nudges = np.vstack([np.zeros(len(identity)), _STEP * identity])
        found = misses((mean[rows] + deviation[rows] * scores)[:, None] + nudges, rows)
        slopes = (found[:, :1] - found[:, 1:]) * (deviation[rows, :, None] / _STEP)
        return _Linear(found[:, 0], slopes.swapaxes(1, 2))

    def propose(scores: Array, rows: Array) -> Step:
        here = linearise(scores, rows)
        sizes, axes, noise, _ = _weigh(here, scores, counts[rows])
        squares = (here.residuals**2).sum(axis=1)
        # Far from the answer, the residuals say more about the linearisation than the noise does.
        noise = np.maximum(noise, 0.1 * squares / np.maximum(counts[rows], 1))
        downhill = _along(axes, _along(here.design, here.residuals) / noise[:, None] - scores)
        change = downhill / (sizes / noise[:, None] + 1)

        def cost(trial: Array) -> Array:
            left = misses((mean[rows] + deviation[rows] * trial)[:, None], rows)[:, 0]
            return (left**2).sum(axis=1) / noise + (trial**2).sum(axis=1)

        present, promised = (
            squares / noise + (scores**2).sum(axis=1),
            (downhill * change).sum(axis=1),
        )
        return Step(_along(axes.swapaxes(1, 2), change), cost, present, promised < 1e-3)

    counts, everyone = 2 * used.sum(axis=1), np.arange(len(mean))
    scores = descend((starts - mean) / np.where(deviation > 0, deviation, np.inf), propose, steps)
    final = linearise(scores, everyone)
    sizes, axes, noise, evidence = _weigh(final, scores, counts, converged=True)
    evidence += used @ np.log(np.abs(np.linalg.det(whiten)))
    left = 1 / (1 + sizes / noise[:, None])  # the share of each axis's prior variance
    roots = deviation[:, :, None] * axes * np.sqrt(left)[:, None]
    spare = counts - (1 - left).sum(axis=1) + 0.5 / NOISE_SPREAD**2
    return [
        Adjusted(
            replace(sensor, coefficients=mean[k] + deviation[k] * scores[k]),
            hypothesis,
            float(evidence[k] + np.log(hypothesis.chance)),
            float(noise[k]),
            float(spare[k]),
            roots[k] @ roots[k].T,
        )
        for k, hypothesis in enumerate(hypotheses)
    ]


def _along(matrices: Array, vectors: Array) -> Array:
    """Mᵀ v for each pair."""
    return (vectors[:, None] @ matrices)[:, 0]


def _weigh(
    linear: _Linear, scores: Array, counts: Array, converged: bool = False
) -> tuple[Array, Array, Array, Array]:
    """The eigenvalues λ and axes of AᵀA, the noise's variance, and the log evidence.

    With m equations, -2 log p(points | σ) = m log 2πσ² + Σ log(1 + λ / σ²) + r·r / σ² + z·z at the
    best coefficients z for that σ. It is summed over a log-normal prior of σ. Once `converged`,
    the sum takes the coefficients as they are, so that a fit which is stuck gets no credit.
    """
    sizes, axes = np.linalg.eigh(linear.design.swapaxes(1, 2) @ linear.design)
    sizes, variances = np.maximum(sizes, 0), np.exp(2 * _LOG_NOISES)[:, None]
    costs = (linear.residuals**2).sum(axis=1) / variances + (scores**2).sum(axis=1)
    curvature = 1 + sizes / variances[..., None]
    downhill = _along(axes, _along(linear.design, linear.residuals)) / variances[..., None]
    gains = ((downhill - _along(axes, scores)) ** 2 / curvature).sum(axis=2)
    logs = counts * np.log(2 * np.pi * variances) + np.log(curvature).sum(axis=2) + costs
    logs = _LOG_PRIOR[:, None] - (logs - np.minimum(gains, 2 if converged else costs)) / 2
    peak = logs.max(axis=0)
    weights = np.exp(logs - peak)
    noise = np.exp(2 * _LOG_NOISES @ weights / weights.sum(axis=0))
    evidence = peak + np.log(weights.sum(axis=0) / np.exp(_LOG_PRIOR).sum())
    return sizes, axes, noise, evidence
