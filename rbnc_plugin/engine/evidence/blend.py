"""The model that an explanation gives: its mean, or a plain fit that does as well."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ...base.arrays import Array, determinants, jacobians, solve_pairs
from ..geometric import Affine, Geometry, Projective, Similarity, Undetermined
from ..networks.restraint import Ensemble, Hull
from ..transform import Correction, Transform
from ..uncertainty.posterior import Posterior
from .distortion import LABELS, texture_table
from .explanation import Explanation
from .linearised import shifted
from .priors import PLACED

# The share that a plain fit may add to the expected squared error: where the points speak for
# distortion, and where they do not.
AS_GOOD, AS_GOOD_FOR_NOISE = 0.01, 0.06
TRUSTED_RADIUS = 1.5  # in the image's radii. Within as much again, the correction levels off.


def blend(explanation: Explanation) -> Transform:
    """The mean over the hypotheses of the likeliest kind of image."""
    best, sample = explanation.best, explanation.sample
    scaling = sample.image_scaling
    disc = Hull.disc(scaling.origin, TRUSTED_RADIUS * scaling.scale[0])
    correction = Correction(Ensemble((best.network,), np.ones(1), disc, 1.0))
    return Transform.over(sample.source, best.geometry).preceded_by(correction)


def members(explanation: Explanation) -> tuple[tuple[str, float], ...]:
    """The parts of the correction, each with the weight of the hypotheses that it leads."""
    factors = texture_table()[2]
    leads = (factors > 0) & (np.cumsum(factors[:, ::-1] > 0, axis=1)[:, ::-1] == 1)
    shares = explanation.best.weights.sum(axis=(1, 2)) @ leads + 1e-300
    shares[shares < 0.01 * shares.sum()] = 0
    return tuple((label, float(one / shares.sum())) for label, one in zip(LABELS, shares) if one)


def plain_fits(explanation: Explanation) -> list[Geometry]:
    """The least-squares fits that are no richer than the likeliest kind, simplest first."""
    sample, geometry = explanation.sample, explanation.best.problem.geometry
    mirrored = bool(determinants(explanation.best.problem.slopes[0]) < 0)
    fits = [shifted(sample)] if explanation.best.kind is PLACED else []
    with suppress(Undetermined):
        fits.append(Similarity.handed(sample, mirrored).refit(sample))
        fits.append(Affine.fit(sample))
        if isinstance(geometry, Projective):
            fits.append(Projective.fit(sample))
    return fits


def tolerated_excess(explanation: Explanation) -> float:
    noise_alone = explanation.best.weights[0].sum()
    return AS_GOOD_FOR_NOISE if noise_alone >= texture_table()[0][0] else AS_GOOD


def excesses(fits: list[Geometry], mean: Transform, expected: Posterior, probes: Array) -> Array:
    """The squared error that each of the `fits` adds to that of the `mean`, as a share of it."""
    placed = mean(probes)
    probes, placed = (xy[np.isfinite(placed[:, 0])] for xy in (probes, placed))
    slopes = jacobians(mean.geometry, probes, mean.scale)
    gaps = solve_pairs(slopes, np.array([fit(probes) for fit in fits]) - placed)
    total = np.einsum("nii->", expected.in_source(probes, noise=True))
    return np.nan_to_num((gaps**2).sum(axis=(1, 2)) / total, nan=np.inf)
