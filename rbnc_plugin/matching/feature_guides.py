"""A first guide from image features alone, at any rotation."""

from __future__ import annotations

from collections.abc import Iterator
from functools import reduce

import numpy as np

from ..base.arrays import Array, Mapping, blockwise, lengths
from ..base.feedback import Feedback
from .features import Blobs, features_of
from .guide import fit_geometry
from .picture import Picture

BUDGETS = 200_000, 800_000, 3_200_000  # pixels of the overviews: the small ones are quick
_SMALLEST = 4_000  # pixels of a level that is worth a look
_CANDIDATES = 1500
_ROUNDING = 1e-5  # of a likeness, in 32-bit numbers
_FEWEST = 7  # pairs that must agree
_LEAD = 2  # times the support of the best other placement, which a repeating pattern offers


class FeatureGuides:
    """Likely guides from the features of two pictures. Only matching can confirm one."""

    def __init__(self, image: Picture, reference: Picture, feedback: Feedback) -> None:
        self._image, self._reference, self._feedback = image, reference, feedback
        self._known: dict[tuple[Picture, int], Blobs] = {}

    def within(self, budget: int) -> Iterator[Mapping]:
        """From overviews of up to `budget` pixels; nothing if a smaller budget took the same."""
        before = len(self._known)
        ours = self._gather(self._image, min(budget, BUDGETS[1]))
        theirs = self._gather(self._reference, budget)
        if len(self._known) == before or min(len(ours.place), len(theirs.place)) < _FEWEST:
            return
        for sign, side in (1, ours), (-1, ours.mirrored()):
            for variant in side, side.negative():
                source, target = _consensus(*look_alikes(variant, theirs, self._feedback))
                if len(source):
                    yield fit_geometry(
                        _xy(source) / [1, sign * self._image.aspect],
                        _xy(target) / [1, self._reference.aspect],
                    )

    def _gather(self, picture: Picture, budget: int) -> Blobs:
        levels = range(picture.level_within(budget), picture.level_within(_SMALLEST) + 1)
        for level in levels:
            if (picture, level) not in self._known:
                self._known[picture, level] = features_of(picture, level, self._feedback)
        return reduce(Blobs.joined, (self._known[picture, level] for level in levels))


def _xy(places: Array) -> Array:
    return np.column_stack([places.real, places.imag])


def look_alikes(ours: Blobs, theirs: Blobs, feedback: Feedback) -> tuple[Array, Array, Array]:
    """The most distinctive look-alikes: both places, and the turn and scale between them."""
    first, second = (side.look.reshape(len(side.place), -1) for side in (ours, theirs))
    # What all blobs share, such as the rows of a field, tells none apart: whiten it away.
    mean = second.mean(axis=0)
    power, axes = np.linalg.eigh(np.cov(second, rowvar=False))
    whiten = (axes / np.sqrt(power + 0.3 * power.mean() + 1e-12)).astype(np.float32)
    first, second = ((looks - mean) @ whiten for looks in (first, second))
    first, second = (
        v / (np.linalg.norm(v, axis=1, keepdims=True) + 1e-12) for v in (first, second)
    )

    def closest(block: Array) -> Array:
        feedback.step(0)
        likeness, each = block @ second.T, np.arange(len(block))
        best = likeness.argmax(axis=1)
        gap = 1 - likeness[each, best]
        likeness[each, best] = -1
        other = likeness.argmax(axis=1)
        return np.column_stack([best, other, gap, 1 - likeness[each, other]])

    best, other, gap, next_gap = blockwise(closest, first, len(second) // 16 + 1).T
    rows = np.argsort(gap / (next_gap + 1e-6))[:_CANDIDATES]
    # A blob counts for both of two exact copies, or rounding would choose between them.
    tied = 1 + (next_gap[rows] - gap[rows] < _ROUNDING)
    match = np.column_stack([best, other])[rows][np.arange(2) < tied[:, None]].astype(int)
    once = np.sort(np.unique(match, return_index=True)[1])
    rows, match = rows.repeat(tied)[once], match[once]
    return ours.place[rows], theirs.place[match], theirs.frame[match] / ours.frame[rows]


def _consensus(source: Array, target: Array, turn: Array) -> tuple[Array, Array]:
    """The pairs that one placement explains; none, if another explains nearly as many."""
    first = one_placement(source, target, turn)
    second = one_placement(source[~first], target[~first], turn[~first])
    if first.sum() < max(_FEWEST, _LEAD * second.sum()):
        first[:] = False
    return source[first], target[first]


def one_placement(source: Array, target: Array, turn: Array) -> Array:
    """RANSAC. Any two pairs give a similarity, which both pairs' own turns must bear out."""
    top = slice(300)
    with np.errstate(all="ignore"):
        between = (target[top, None] - target[top]) / (source[top, None] - source[top])
        fitting = np.abs(between / turn[top] - 1) < 0.4
    one, other = np.nonzero(np.triu(fitting & fitting.T))
    if not len(one):
        return np.zeros(len(source), bool)
    picks = np.random.default_rng(0).permutation(len(one))[:300]
    one, similarity = one[picks, None], between[one, other][picks, None]
    miss = np.abs(target[one] + similarity * (source - source[one]) - target)
    allowed = 0.04 * np.abs(similarity) * source.std()
    turning = np.abs(turn / similarity - 1) < 0.5
    inliers = (miss < allowed) & turning
    best = inliers.sum(axis=1).argmax()
    inliers = inliers[best]
    for _ in range(4):  # perspective bends the similarity, so let the placement grow
        if inliers.sum() < _FEWEST:
            break
        geometry = fit_geometry(_xy(source[inliers]), _xy(target[inliers]))
        inliers = (lengths(geometry(_xy(source)) - _xy(target)) < allowed[best]) & turning[best]
    return inliers
