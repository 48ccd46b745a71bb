"""Finding mistakes, by the evidence for and against each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations
from math import comb

import numpy as np

from ...base.arrays import Array, as_complex, determinants, lengths, solve_pairs
from ...base.feedback import Feedback
from ..evidence.explanation import Explanation, explain, say_of_evidence
from ..evidence.priors import SWAP_CHANCE, TOO_FEW_NEIGHBOURS, mistake_density
from ..geometric import Undetermined
from ..geometric.choice import UNTESTABLE
from ..geometric.polynomial import monomials
from ..geometric.similarity import on_a_line
from ..sample import Sample
from ..scaling import Scaling
from .blunders import find_blunders
from .outliers import Verdict, consensus, find_outliers, jury, worst

SURE = 0.95  # the probability at which a point is set aside. Below it, it only has less say.
CLEAR = 6.0  # times the error of the other points: a smaller miss may be distortion
ASTRAY = 100.0  # times as far from the others in the source as on the map
AGREE = 0.7  # of the level of all the points: a consensus that is no closer shows nothing
GAP = 2.0  # times the next miss: a group of mistakes may end there
ANY_MISTAKE = 0.2  # its probability, below which errors at points left out suggest no group
STANDS_OUT = 4.0  # times the median miss, for a point to be tried as one of several mistakes
_SURE_ODDS = np.log(SURE / (1 - SURE))


def find_mistakes(sample: Sample, feedback: Feedback) -> Array:
    """A mask of the points to set aside: at most a third, or two that are swapped."""
    if len(sample) < 4:
        return np.zeros(len(sample), bool)
    if (aside := astray(sample)).any():
        aside[~aside] = find_mistakes(sample.take(~aside), feedback)
        return aside
    if not say_of_evidence(len(sample)):
        return find_blunders(sample, feedback)
    if len(sample) > TOO_FEW_NEIGHBOURS and sample.trusted.any():
        # A wrong point that is kept must be found all the same, or its neighbours take the blame.
        sample = replace(sample, kept=None)

    def test(aside: Array, told: Feedback) -> Verdict:
        rest, outliers = sample.without(aside), aside.copy()
        room = len(sample) // 3 - aside.sum()
        if room > 0:
            outliers[~aside] = _likeliest_mistakes(rest, room, told)
        return Verdict(outliers)

    return find_outliers(aside, test, feedback, len(sample))


def astray(sample: Sample) -> Array:
    """A mask of the sources that lie far from all others, as if in another unit.

    Beside such a point the others shrink to a dot, and all seem to lie on one line.
    """
    source, target = (lengths(xy - np.median(xy, axis=0)) for xy in (sample.source, sample.target))
    expected = np.median(source) * np.maximum(target / (np.median(target) or 1), 1)
    return (source > ASTRAY * expected) & (expected > 0) & ~sample.trusted


def _likeliest_mistakes(sample: Sample, most: int, feedback: Feedback) -> Array:
    """A mask of the points that are surely mistakes together, or else of one that is by itself."""
    aside, whole = np.zeros(len(sample), bool), None
    with suppress(Undetermined):
        whole = explain(sample)
    needed = whole.evidence + _SURE_ODDS if whole else -np.inf
    for marked, evidence in _suggestions(sample, whole, most):
        feedback.step(0.5)
        if evidence > needed:
            aside, needed = marked, evidence
    if aside.any() or not whole or whole.mistakes.max() < SURE:
        return aside
    marked = worst(whole.mistakes, 1)
    return marked & np.isfinite(_evidence_without(sample, marked))


def _suggestions(
    sample: Sample, whole: Explanation | None, most: int
) -> Iterator[tuple[Array, float]]:
    """Masks of points without which the others agree far better, each with its evidence."""
    count = len(sample)
    for pair, log_chance in _swaps(sample):
        order = np.arange(count)
        order[pair] = pair[::-1]
        with suppress(Undetermined):
            mended = explain(replace(sample, target=sample.target[order]))
            yield order != np.arange(count), mended.evidence + log_chance
    groups = {marked.tobytes(): marked for marked in _dissenters(sample, whole, most)}
    for marked in (one for one in groups.values() if not sample.trusted[one].any()):
        with suppress(Undetermined):
            yield marked, _evidence_without(sample, marked) - (marked.sum() - 1) * _SURE_ODDS


def _evidence_without(sample: Sample, marked: Array) -> float:
    """The log density of all points if the `marked` are mistakes; -∞ unless that is `CLEAR`."""
    rest, points = explain(sample.without(marked)), sample.take(marked)
    transform, radius = rest.mean, rest.sample.image_scaling.scale[0]
    middle = rest.sample.source.mean(axis=0, keepdims=True)
    slope = transform.geometry.slopes(middle) * radius
    placed = transform(points.source)
    placed = np.where(np.isnan(placed), transform(middle), placed)
    misses = lengths(solve_pairs(slope, points.target - placed))
    if np.median(misses) < CLEAR * min(rest.best.level, lengths(rest.best.misses).mean()):
        return -np.inf
    densities = mistake_density(misses**2, np.zeros(1), rest.best.level) / abs(determinants(slope))
    # The prior of the shift is flat in the image's radii, which differ without a frame.
    radii = radius / sample.image_scaling.scale[0]
    return rest.evidence + float(np.log(densities).sum() + 2 * np.log(radii))


def _swaps(sample: Sample) -> Iterator[tuple[Array, float]]:
    """Pairs whose swap an affine or a similarity fit would much prefer, with their log chances."""
    pairs = np.array(list(combinations(np.flatnonzero(~sample.trusted), 2)), int).reshape(-1, 2)
    unit, goal = (Scaling.round(xy).apply(xy) for xy in (sample.source, sample.target))
    goals = np.tile(as_complex(goal), (len(pairs) + 1, 1))  # after each swap, and then as given
    goals[np.arange(len(pairs))[:, None], pairs] = goals[-1, pairs[:, ::-1]]
    plain, mirrored = (goals @ (unit @ [[1, 1], [-1j, 1j]])).T / len(unit)  # similarities' factors
    basis = np.linalg.qr(monomials(unit, 1))[0]
    misfits = (np.abs(goals - goals @ basis @ basis.T) ** 2).mean(axis=1) / 2
    if len(sample) == 4:  # an affine fit has little to spare, so prefer the one with less shear
        misfits += 0.1 * (1 - np.maximum(abs(plain), abs(mirrored)) ** 2)
    log_chance = np.log(SWAP_CHANCE / comb(len(sample), 2))
    for best in np.argsort(misfits[:-1])[:2]:
        if misfits[best] < misfits[-1] / 3:
            yield pairs[best], log_chance
    # Among symmetric points, such as corners and the centre, the evidence cannot tell a swap from
    # a mirrored image. If the swap also leaves north up, it is by far the likelier.
    mends = 1 - abs(plain[:-1]) ** 2 < min(4 * (1 - abs(mirrored[-1]) ** 2) + 1e-9, 0.01)
    if mends.any() and abs(mirrored[-1]) >= abs(plain[-1]) and not on_a_line(unit, 0.2):
        best = np.where(mends, plain[:-1].real, -1).argmax()
        yield pairs[best], 2 * _SURE_ODDS if abs(np.angle(plain[best])) < np.pi / 4 else log_chance


def _dissenters(sample: Sample, whole: Explanation | None, most: int) -> Iterator[Array]:
    """Groups that may hide each other from the `whole` explanation, which allows for one mistake.

    They stand out from a consensus on a similarity or an affine fit, in which the others agree far
    better than in the `whole`; or among the errors at points left out.
    """
    source, target = (xy - np.median(xy, axis=0) for xy in (sample.source, sample.target))
    scale = np.median(lengths(target)) / np.median(lengths(source))
    level = whole.best.level * sample.image_scaling.scale[0] * scale if whole else np.inf
    affine, rows = monomials(source, 1), jury(source)
    models = [affine @ [[1, 0], [0, 1], [0, hand]] for hand in (1j, -1j)]
    for terms in [*models, affine] if len(sample) > UNTESTABLE else models:
        misses, median = consensus(terms, as_complex(target), rows)
        if median < AGREE * level:
            yield from _standing_out(misses, max(CLEAR * median, level if whole else 0), most)
    if whole and whole.mistakes.sum() > ANY_MISTAKE:
        misses = lengths(whole.best.misses)
        if misses.max() > CLEAR * (median := float(np.median(misses))):
            groups = _standing_out(misses, STANDS_OUT * median, most)
            yield from (group for group in groups if group.sum() > 1)


def _standing_out(misses: Array, limit: float, most: int) -> Iterator[Array]:
    """The points that miss by more than `limit`; and the worst of them, down to each wide gap."""
    ordered = np.sort(misses)[::-1][: most + 1]
    count = (ordered[:-1] > limit).sum()
    for size in range(1, count + 1):
        if size == count or ordered[size - 1] > GAP * ordered[size]:
            yield worst(misses, size)
