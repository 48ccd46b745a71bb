"""Finding blunders. A blunder disagrees with its neighbours; distortion does not."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback
from ..accuracy import f_quantile
from ..geometric import Undetermined
from ..geometric.polynomial import monomials
from ..neighbours import nearest
from ..networks.field import FEWEST
from ..sample import Sample, shuffled
from .quick_fit import Screening, screen

# Against the median score. Gaussian noise passes k medians with probability 2^(-k²).
SUSPECT = 3.0
OUTLYING = 5.0
GROSS = 12.0
LARGE = 6.0  # against the mean error: a smaller fault may be the noise's own long tail
FALSE_ALARMS = 0.01  # a fit, when the points are too few to know their own noise
WILD = 8.0  # times the median error of a robust affine fit
TRIPLES = 150
NEIGHBOURS = 8
ROUNDS = 5  # of the search for suspects


def find_blunders(sample: Sample, feedback: Feedback) -> Array:
    """A mask of the blunders.

    One blunder hides another and casts doubt on its neighbours. So first every point that stands
    out is suspended; then each is tried against a fit to the rest, and cleared unless it is
    still an outlier.
    """
    count = len(sample)
    aside, searching = _wild(sample), True
    neighbours = nearest(sample.source, min(NEIGHBOURS, count - 1))
    try:
        trial = screen(sample, ~aside, feedback.part(0, 0.2))
    except Undetermined:
        return np.zeros(count, bool)
    # Many points know their own noise, so a blunder among them must stand out at once.
    limit = OUTLYING if count > 100 else SUSPECT + 0.5
    if not aside.any() and trial.scores.max() < limit * np.median(trial.scores):
        return aside

    with suppress(Undetermined):
        for turn in range(2 * ROUNDS):
            outliers = _outliers(trial, aside, neighbours)
            if turn and not outliers.any():
                break
            searching = turn < ROUNDS and searching
            proposed = _suspects(trial, aside, neighbours) | outliers if searching else outliers
            # A last few suspects among thousands of points are not worth another fit.
            if searching and (proposed & ~aside).sum() <= turn * count // 1000:
                searching, proposed = False, outliers
            if (proposed == aside).all():
                break
            part = feedback.part(1 - 0.8 ** (turn + 1), 1 - 0.8 ** (turn + 2))
            trial, aside = screen(sample, ~proposed, part), proposed
    return _outliers(trial, aside, neighbours)


def _wild(sample: Sample) -> Array:
    """The first suspects: typing errors and swapped axes, which would wreck any least squares.

    They lie far from the affine fit through three points that has the least median error.
    """
    rng = np.random.default_rng(0)
    terms = monomials(sample.source - np.median(sample.source, axis=0), 1)
    target = sample.target - np.median(sample.target, axis=0)
    some = shuffled(sample.source, rng).argsort()[:TRIPLES]
    triples = some[rng.random((TRIPLES, len(some))).argsort(axis=1)[:, :3]]
    fits = np.linalg.pinv(terms[triples]) @ target[triples]
    usual = np.sort(lengths(terms[some] @ fits - target[some]), axis=1)[:, len(some) // 2 + 1]
    misses = lengths(terms @ fits[usual.argmin()] - target)
    return _worst(misses > WILD * usual.min() + np.median(lengths(target)) / 20, misses)


def _worst(marked: Array, scores: Array) -> Array:
    """The worst of the marked points, so many that the others are enough to test them with."""
    count = len(marked)
    marked[np.argsort(-scores * marked, kind="stable")[min(count // 3, count - FEWEST) :]] = False
    return marked


def _suspects(trial: Screening, aside: Array, neighbours: Array) -> Array:
    """Those that stand out; of neighbours that do, only the worst joins in one round."""
    scores = trial.scores
    fresh = np.where(aside, 0, scores)
    suspects = scores > SUSPECT * np.median(trial.scores[~aside])
    suspects &= aside | (fresh >= fresh[neighbours].max(axis=1))
    return _worst(suspects, scores)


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
