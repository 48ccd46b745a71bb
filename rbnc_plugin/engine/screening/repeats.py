"""Points that mark the same place in the source."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback
from ..geometric import Affine, Projective, Similarity, Undetermined
from ..geometric.choice import fitted
from ..neighbours import nearest
from ..sample import Sample
from ..scaling import Scaling
from .blunders import screen

HAIR = 1e-4  # of the points' radius, or a hundredth of their spacing if that is less
CONTRADICTION = 4.0  # times the usual error


@dataclass(frozen=True, eq=False)
class Repeats:
    merged: Sample  # one point for each place
    places: Array  # (n,): each given point's row in `merged`
    conflicts: tuple[tuple[int, int], ...]  # a point that is left out, and the one that stays


def merge_repeats(sample: Sample, keep: Array, feedback: Feedback) -> Repeats:
    """Average the points of each place, but for those that the other points contradict."""
    places = places_of(sample)
    firsts = np.unique(places, return_index=True)[1]
    if len(firsts) == len(sample):
        return Repeats(sample, places, ())
    conflicts = _conflicts(sample, places, keep, feedback)

    shares = np.ones(len(sample))
    if sample.target_covariance is not None:
        shares /= np.trace(sample.target_covariance, axis1=1, axis2=2)
    shares[[row for row, _ in conflicts]] = 0
    order = np.lexsort((-shares, places))
    best = sample.take(order[np.searchsorted(places[order], np.arange(len(firsts)))])
    shares /= np.bincount(places, shares)[places]

    def mean(positions: Array, near: Array) -> Array:
        offsets = (positions - near[places]) * shares[:, None]
        return near + np.column_stack([np.bincount(places, axis) for axis in offsets.T])

    source, target = mean(sample.source, best.source), mean(sample.target, best.target)
    return Repeats(replace(best, source=source, target=target), places, conflicts)


def places_of(sample: Sample) -> Array:
    """Number the places. Points share one if their sources are equal, or both ends nearly are."""
    _, firsts, places = np.unique(sample.source, axis=0, return_index=True, return_inverse=True)
    if len(firsts) > 4:
        source, target = (
            Scaling.round(points).apply(points[firsts]) for points in (sample.source, sample.target)
        )
        neighbours = nearest(source, 3)
        gaps, target_gaps = (lengths(unit[neighbours] - unit[:, None]) for unit in (source, target))
        hair = min(HAIR, np.median(gaps) / 100)
        twins = (gaps < hair) & (target_gaps < 3 * hair)
        for _ in range(3):
            firsts = np.minimum(
                firsts, np.where(twins, firsts[neighbours], len(sample)).min(axis=1)
            )
    return np.unique(firsts[places.ravel()], return_inverse=True)[1]


def _conflicts(
    sample: Sample, places: Array, keep: Array, feedback: Feedback
) -> tuple[tuple[int, int], ...]:
    """Of equal sources with far-apart targets, the one nearest the others' fit stays."""
    _, firsts, spots = np.unique(sample.source, axis=0, return_index=True, return_inverse=True)
    spots = spots.ravel()
    disputed = np.unique(
        spots[lengths(sample.target - sample.target[firsts][spots]) > sample.precision]
    )
    if not len(disputed):
        return ()
    trusted = np.isin(np.arange(len(sample)), np.unique(places, return_index=True)[1])
    misses, usual = _misses(sample, trusted & ~np.isin(spots, disputed), feedback)
    conflicts = []
    for spot in disputed:
        rows = np.flatnonzero(spots == spot)
        best = rows[np.lexsort((misses[rows], ~keep[rows]))[0]]
        far = lengths(sample.target[rows] - sample.target[best]) > CONTRADICTION * usual
        conflicts += [(int(row), int(best)) for row in rows[far & ~keep[rows]]]
    return tuple(conflicts)


def _misses(sample: Sample, trusted: Array, feedback: Feedback) -> tuple[Array, float]:
    """Each point's distance from where the trusted ones put it, and the usual distance."""
    plain = Sample(sample.source, sample.target)
    try:
        sizes = screen(plain, trusted, feedback).sizes
        return sizes, float(sizes[trusted].mean())
    except Undetermined:
        fits = fitted(plain.take(trusted), Similarity, Affine, Projective) or [
            Similarity.fit(plain)
        ]
        misses = lengths(sample.target - fits[-1](sample.source))
        return misses, float(Scaling.round(sample.target).scale[0]) / 400
