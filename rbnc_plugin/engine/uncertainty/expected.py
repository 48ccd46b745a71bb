"""The covariance of positions where points are too few to measure it by validation."""

from __future__ import annotations

import numpy as np

from ...base.arrays import (
    lengths,
)
from ..evidence.distortion import KERNELS, texture_table
from ..evidence.explanation import Explanation
from ..evidence.priors import LEVELS, SCAN
from ..geometric import Affine, Similarity
from ..geometric.choice import UNTESTABLE, fitted
from ..networks.kriging import RandomField
from ..sample import Sample
from .covariance import median_covariance
from .posterior import Posterior

# The variances' plain mean would follow the wildest hypotheses, and the deviations' mean would miss
# them. With this power between the two, and widened so, ellipses held their share on real maps.
POWER = 0.75
WIDEN_COUNTS, WIDEN_FACTORS = (14, 30), (1.65, 1.35)  # more points leave less to surprise
BEND_REACH = 2.5  # in the image's radii. Beyond it a bend's error grows only in proportion.
UNSEEN_LEVEL = 0.002  # between points that agree by construction, such as an image's own corners
HIDDEN_STRETCH = 0.004  # of paper, which an edge that is typed as an odd value may have cancelled
SHEET_LEVEL = 6e-4  # between the printed corners of a sheet that is true to shape


def expected_error(explanation: Explanation) -> Posterior:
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
    return Posterior(
        sample.image_scaling,
        sample.image_scaling.apply(sample.source),
        RandomField(KERNELS, variances[:2], bend=variances[2], reach=BEND_REACH),
        variances[-1] * shapes,
        variances[-1] * median_covariance(shapes),
        best.geometry,
        best.problem.basis * deviations ** (0.5 / POWER) * widen,
        ties=np.zeros((0, 0)),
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
    unlike += 0 if sample.scene.round_corners else HIDDEN_STRETCH
    level = float(np.linalg.norm([SHEET_LEVEL, min(unlike, 0.02) / 6, bent / 6]))
    return min(level, SCAN.usual_level)
