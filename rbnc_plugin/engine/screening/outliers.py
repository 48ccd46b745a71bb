"""The search for outliers, which a flat image, a sensor and a block share. Each brings its test."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from itertools import combinations
from math import comb
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from ..geometric import Undetermined
from ..sample import shuffled

SEARCHES = 5  # rounds in which suspects are suspended
TRIED = 150  # subsets in a search for a consensus, and points that judge each


class Verdict(NamedTuple):
    """Masks of all the points, by a fit to those that were not set aside."""

    outliers: Array
    suspects: Array | None = None  # not proven, but to be tried against a fit without them


def find_outliers(
    aside: Array,
    test: Callable[[Array, Feedback], Verdict],
    feedback: Feedback,
    rounds: int = 2 * SEARCHES,
) -> Array:
    """A mask of the outliers, starting with the mask `aside` suspended.

    One outlier hides another and casts doubt on its neighbours. So first every suspect is
    suspended; then each is tried against a fit to the rest, and cleared unless it is an outlier.
    """
    outliers, searching = np.zeros(len(aside), bool), True
    with suppress(Undetermined):  # too few are left to test with, so the last verdict stands
        for turn in range(rounds):
            outliers, suspects = test(aside, feedback.part(1 - 0.8**turn, 1 - 0.8 ** (turn + 1)))
            suspects = outliers if suspects is None else suspects | outliers
            # A last few suspects among thousands of points are not worth another fit.
            searching &= turn < SEARCHES and (suspects & ~aside).sum() > turn * len(aside) // 1000
            proposed = suspects if searching else outliers
            if (proposed == aside).all() or (turn and not outliers.any()):
                break
            aside = proposed
    return outliers


def worst(scores: Array, most: int) -> Array:
    """A mask of the highest positive scores."""
    marked = np.zeros(len(scores), bool)
    marked[np.argsort(-scores, kind="stable")[:most]] = True
    return marked & (scores > 0)


def subsets(count: int, size: int, most: int = TRIED) -> Array:
    """(k, size) indices below `count`: every choice, or `most` random ones."""
    if comb(count, size) <= most:
        return np.array(list(combinations(range(count), size)))
    return np.random.default_rng(0).random((most, count)).argsort(axis=1)[:, :size]


def jury(source: Array, most: int = TRIED) -> Array:
    """The indices of up to `most` random points, whatever their order was."""
    return shuffled(source, np.random.default_rng(0)).argsort()[:most]


def consensus(terms: Array, target: Array, rows: Array) -> tuple[Array, float]:
    """Each point's miss by the least-median fit of `target` = `terms` · coefficients; that median.

    Positions are complex numbers. The fits are those through as few of the points at `rows` as
    fix one. Among few points the median is taken so that a third may still be wrong.
    """
    picked = rows[subsets(len(rows), terms.shape[1])]
    fits = (np.linalg.pinv(terms[picked]) @ target[picked, None])[..., 0]
    rank = min(len(rows) // 2 + 1, len(rows) - 1 - len(rows) // 3)
    medians = np.sort(np.abs(fits @ terms[rows].T - target[rows]), axis=1)[:, rank]
    return np.abs(terms @ fits[medians.argmin()] - target), float(medians.min())
