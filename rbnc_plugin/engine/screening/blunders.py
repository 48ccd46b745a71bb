"""Finding blunders. A blunder disagrees with its neighbours; distortion does not."""

from __future__ import annotations

import numpy as np

from ...base.arrays import Array, as_complex, lengths
from ...base.feedback import Feedback
from ..accuracy import f_quantile
from ..geometric.polynomial import monomials
from ..neighbours import nearest
from ..sample import Sample
from .outliers import Verdict, consensus, find_outliers, jury, worst
from .quick_fit import Screening, screen

# Against the median score. Gaussian noise passes k medians with probability 2^(-k²).
SUSPECT = 3.0
OUTLYING = 5.0
GROSS = 12.0
LARGE = 6.0  # against the mean error: a smaller fault may be the noise's own long tail
FALSE_ALARMS = 0.01  # a fit, when the points are too few to know their own noise
WILD = 8.0  # times the median error of a robust affine fit
NEIGHBOURS = 8


def find_blunders(sample: Sample, feedback: Feedback) -> Array:
    """A mask of the blunders among many points, which are tested against their neighbours."""
    count = len(sample)
    neighbours, most = nearest(sample.source, NEIGHBOURS), count // 3

    def test(aside: Array, told: Feedback) -> Verdict:
        trial = screen(sample, ~aside, told)
        scores, fresh = trial.scores, np.where(aside, 0, trial.scores)
        usual = np.median(scores[~aside])
        # Many points know their own noise, so a blunder among them must stand out at once.
        if not aside.any() and scores.max() < (OUTLYING if count > 100 else SUSPECT + 0.5) * usual:
            return Verdict(aside)
        # Of neighbours that stand out, only the worst joins the suspects in one round.
        suspects = (scores > SUSPECT * usual) & (aside | (fresh >= fresh[neighbours].max(axis=1)))
        return Verdict(_outliers(trial, aside, neighbours), worst(scores * suspects, most))

    # The first suspects are typing errors and swapped axes, which would wreck any least squares.
    terms = monomials(sample.source - np.median(sample.source, axis=0), 1)
    target = as_complex(sample.target - np.median(sample.target, axis=0))
    misses, median = consensus(terms, target, jury(sample.source))
    wild = worst(misses - WILD * median - np.median(np.abs(target)) / 20, most)
    return find_outliers(wild, test, feedback)


def _outliers(trial: Screening, aside: Array, neighbours: Array) -> Array:
    """Of those set aside, the ones that are far out, by local standards too, and alone in it."""
    usual = np.median(trial.scores[~aside])
    local = np.maximum(usual, np.median(trial.scores[neighbours], axis=1))
    # The F(2, ν) quantile, as a score against the median of χ with two degrees.
    spare = max(trial.spare - 1, 1)
    chance = np.sqrt(f_quantile(FALSE_ALARMS / len(aside), spare) / np.log(4))
    large = trial.sizes > LARGE * trial.sizes[~aside].mean()
    far = trial.scores > local * np.maximum(chance, np.where(large, OUTLYING, GROSS))

    own, others = trial.shifts[:, None], trial.shifts[neighbours]
    along, size = (own * others).sum(axis=2), lengths(own)
    alike = (along > 0.3 * size**2) & (along > 0.8 * size * lengths(others))
    alike &= along < 3 * size**2
    return aside & (trial.absurd | far & (alike.sum(axis=1) < 2))
