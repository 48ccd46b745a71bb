"""Finding mistakes, by the evidence for and against each."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import combinations

import numpy as np

from ...base.arrays import Array, determinants, jacobians, lengths, solve_pairs
from ...base.feedback import Feedback
from ..evidence.blend import blend
from ..evidence.explanation import Explanation, explain, say_of_evidence
from ..evidence.priors import SWAP_CHANCE, TOO_FEW_NEIGHBOURS, mistake_density
from ..geometric import Undetermined
from ..geometric.polynomial import monomials
from ..geometric.similarity import on_a_line
from ..sample import Sample
from ..scaling import Scaling
from .blunders import find_blunders

SURE = 0.95  # the probability at which a point is set aside. Below it, it only has less say.
CLEAR = 6.0  # times the level of the other points: a smaller miss may be distortion
ASTRAY = 100.0  # times as far from the others in the source as on the map
_SURE_ODDS = np.log(SURE / (1 - SURE))
_CONSENSUS_LEVELS = np.array([0.002, 0.01, 0.05])[:, None, None]


def find_mistakes(sample: Sample, feedback: Feedback) -> Array:
    """A mask of the points to set aside: at most a third, or two that are swapped."""
    if len(sample) < 4:
        return np.zeros(len(sample), bool)
    if (aside := astray(sample)).any():
        aside[~aside] = find_mistakes(sample.take(~aside), feedback)
        return aside
    # Several mistakes hide each other, and a wild one bends the fit that should expose it.
    rest = None
    if len(sample) <= TOO_FEW_NEIGHBOURS:
        aside, rest = _likeliest_group(sample, feedback)
    else:
        aside = find_blunders(sample, feedback)
        if say_of_evidence(len(sample)):
            with suppress(Undetermined):
                rest = explain(sample.take(~aside))
    while rest and len(rest.sample) + aside.sum() == len(sample) and aside.sum() < len(sample) // 3:
        worst = int(rest.mistakes.argmax())
        if (
            rest.mistakes[worst] < SURE
            or lengths(rest.best.misses[worst]) < CLEAR * rest.best.level
        ):
            break
        aside[np.flatnonzero(~aside)[worst]] = True
        rest = explain(sample.take(~aside))
    return aside


def astray(sample: Sample) -> Array:
    """A mask of the sources that lie far from all others, as if in another unit.

    Beside such a point the others shrink to a dot, and all seem to lie on one line.
    """
    source, target = (lengths(xy - np.median(xy, axis=0)) for xy in (sample.source, sample.target))
    expected = np.median(source) * np.maximum(target / (np.median(target) or 1), 1)
    return (source > ASTRAY * expected) & (expected > 0) & ~sample.trusted


def _likeliest_group(sample: Sample, feedback: Feedback) -> tuple[Array, Explanation | None]:
    """A mask of the points that are surely mistakes together, and what explains the others."""
    aside, rest = np.zeros(len(sample), bool), None
    with suppress(Undetermined):
        rest = explain(sample)
    needed = rest.evidence + _SURE_ODDS if rest else -np.inf
    for marked, evidence, explanation in _suggestions(sample, rest.best.level if rest else np.inf):
        feedback.step(0.5)
        if evidence > needed:
            aside, needed, rest = marked, evidence, explanation
    return aside, rest


def _suggestions(sample: Sample, level: float) -> Iterator[tuple[Array, float, Explanation]]:
    """Masks of points without which the others agree far better, each with its evidence."""
    count = len(sample)
    chance = SWAP_CHANCE / (count * (count - 1) / 2)
    swaps = [(pair, np.log(chance)) for pair in _swaps(sample)] + _unmirroring_swaps(sample)
    for pair, log_chance in swaps:
        order = np.arange(count)
        order[pair] = pair[::-1]
        with suppress(Undetermined):
            mended = explain(replace(sample, target=sample.target[order]))
            yield order != np.arange(count), mended.evidence + log_chance, mended
    for marked in _dissenters(sample, level):
        with suppress(Undetermined):
            rest = explain(sample.take(~marked))
            evidence = rest.evidence + _as_mistakes(sample.take(marked), rest)
            # The prior of the shift is flat in the image's radii, which differ without a frame.
            radii = rest.sample.image_scaling.scale[0] / sample.image_scaling.scale[0]
            yield marked, evidence + 2 * np.log(radii) - (marked.sum() - 1) * _SURE_ODDS, rest


def _as_mistakes(points: Sample, rest: Explanation) -> float:
    """The log density of the `points`, as mistakes against what the `rest` say."""
    transform, radius = blend(rest), rest.sample.image_scaling.scale[0]
    middle = rest.sample.source.mean(axis=0, keepdims=True)
    slope = jacobians(transform.geometry, middle, radius) * radius
    placed = transform(points.source)
    placed = np.where(np.isnan(placed), transform(middle), placed)
    squares = (solve_pairs(slope, points.target - placed) ** 2).sum(axis=1)
    density = mistake_density(squares, np.zeros(1), rest.best.level)
    return float(np.log(density / np.abs(determinants(slope))).sum())


def _swapped(sample: Sample) -> tuple[Array, Array, Array]:
    """All (k, 2) pairs, the scaled sources, and the targets after each swap and then as given."""
    pairs = np.array(list(combinations(np.flatnonzero(~sample.trusted), 2)), int).reshape(-1, 2)
    unit, goal = (Scaling.round(xy).apply(xy) for xy in (sample.source, sample.target))
    goals = np.tile(goal, (len(pairs) + 1, 1, 1))
    goals[np.arange(len(pairs))[:, None], pairs] = goal[pairs[:, ::-1]]
    return pairs, unit, goals


def _unmirroring_swaps(sample: Sample) -> list[tuple[Array, float]]:
    """A pair whose swap alone makes the points look mirrored, with the log of its odds.

    Among symmetric points, such as corners and the centre, the evidence cannot tell that from a
    mirrored image. If the swap also leaves north up, it is by far the likelier.
    """
    pairs, unit, goals = _swapped(sample)
    plain, mirrored = (goals @ [1, 1j] @ (unit @ [[1, 1], [-1j, 1j]])).T / len(unit)
    misfits = 1 - np.abs(plain[:-1]) ** 2
    mends = misfits < min(4 * (1 - abs(mirrored[-1]) ** 2) + 1e-9, 0.01)
    if not mends.any() or abs(mirrored[-1]) < abs(plain[-1]) or on_a_line(unit, 0.2):
        return []
    best = np.where(mends, plain[:-1].real, -1).argmax()
    upright = abs(np.angle(plain[best])) < np.pi / 4
    return [(pairs[best], 2 * _SURE_ODDS if upright else np.log(SWAP_CHANCE / len(pairs)))]


def _swaps(sample: Sample) -> Array:
    """(k, 2): up to two pairs that an affine or a similarity fit would much rather see swapped."""
    pairs, unit, goals = _swapped(sample)
    basis = np.linalg.qr(monomials(unit, 1))[0]
    misfits = ((goals - basis @ (basis.T @ goals)) ** 2).mean(axis=(1, 2))
    if len(sample) == 4:  # an affine fit has little to spare, so prefer the one with less shear
        turns = np.abs(goals @ [1, 1j] @ (unit @ [[1, 1], [1j, -1j]])) / len(unit)
        misfits += 0.1 * (1 - turns.max(axis=1) ** 2)
    best = np.argsort(misfits[:-1])[:2]
    return pairs[best[misfits[best] < misfits[-1] / 3]]


def _dissenters(sample: Sample, level: float) -> Iterator[Array]:
    """The points that disagree with the best similarity through two, or affine through three.

    The worst of them are also suggested alone, if they miss by three times as much as the next.
    Nothing is suggested unless the others then agree to half the `level` of all together.
    """
    count = len(sample)
    spread = np.median(lengths(sample.source - np.median(sample.source, axis=0)))
    unit = (sample.source - np.median(sample.source, axis=0)) / spread
    target = sample.target - np.median(sample.target, axis=0)
    seen = []
    for size, misses, areas in _through_few(unit, target):
        squares = np.fmin(misses, 1e30) ** 2
        good = np.exp(-squares / (2 * _CONSENSUS_LEVELS**2)) / (2 * np.pi * _CONSENSUS_LEVELS**2)
        bad = mistake_density(squares, np.zeros(1), _CONSENSUS_LEVELS) * ~sample.trusted
        scores = np.log(good + bad + 1e-300).sum(axis=2) + 2 * size * np.log(
            _CONSENSUS_LEVELS[..., 0]
        )
        scores -= (count - 2) * np.log(np.where(areas > 0, areas, np.inf))
        best = np.unravel_index(scores.argmax(), scores.shape)
        marked = bad[best] > good[best]
        own = squares[best[1]]
        agreement = np.sqrt(own[~marked].mean() / 2) * spread if not marked.all() else np.inf
        for limit in np.sort(own[marked])[::-1][: count // 3]:
            group = marked & (own >= limit)
            apart = limit > 9 * own[~group].max(initial=0) or group.sum() == marked.sum()
            promising = agreement < level * sample.image_scaling.scale[0] / 2
            if apart and promising and group.sum() <= count // 3 and group.tolist() not in seen:
                seen.append(group.tolist())
                yield group


def _through_few(unit: Array, target: Array) -> list[tuple[int, Array, Array]]:
    """For fits through 2 and 3 points: each point's miss in the source, and the scale of areas."""
    source, goal = unit @ [1, 1j], target @ [1, 1j]
    first, second = np.triu_indices(len(unit), 1)
    triples = np.array(list(combinations(range(len(unit)), 3)))
    a, b, c = triples[:: len(triples) // 200 + 1].T
    with np.errstate(all="ignore"):
        misses, factors = [], []
        for hand in source, source.conj():
            factors.append((goal[second] - goal[first]) / (hand[second] - hand[first]))
            back = (goal - goal[first, None]) / factors[-1][:, None] + hand[first, None]
            misses.append(np.abs(back - hand))
        sides = np.stack([target[b] - target[a], target[c] - target[a]], axis=-1)
        steps = np.stack([unit[b] - unit[a], unit[c] - unit[a]], axis=-1)
        along = solve_pairs(sides[:, None], target - target[a, None])
        affine = lengths(along @ steps.swapaxes(1, 2) + unit[a, None] - unit)
        return [
            (2, np.vstack(misses), np.abs(np.concatenate(factors)) ** 2),
            (3, affine, np.abs(determinants(sides) / determinants(steps))),
        ]
