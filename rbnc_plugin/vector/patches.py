"""The variance of a weighted sum of the model's errors over each feature's vertices.

For weights g that is gᵀ C g, with C the joint covariance of the vertices. Where C would be too
costly, neighbouring features share a patch: the error over it is written as a Chebyshev series,
whose coefficients' covariance comes from a few nodes. If a feature leans on the last terms of the
series, the nodes were too far apart, and the patch is divided until C itself is cheaper.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import starmap

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from ..base.arrays import Array, Mapping
from ..base.feedback import Feedback
from ..base.threads import in_threads
from ..model.plane_errors import PlaneErrors

_NODES, _MOST_NODES = 10, 24  # along a side of a patch; of one for a single large feature
_LAST_DEGREES = 3
# The share of a variance that those degrees may give, for the deviation to be within 8 %. A kink
# in C shows in a few features only, and weakly. Roughness shows in all, and strongly.
_LAST_SHARE, _LAST_SHARE_OF_ALL = 0.045, 0.13
_NEGLIGIBLE = 1e-6  # of the variance from other terms
_TRIAL = 48  # features on which a patch is tried first
_DIRECT = 160  # vertices, up to which C itself is as cheap as a patch
_BLOCK = 8192  # vertices at a time


@dataclass(frozen=True, eq=False)
class Features:
    """Features of one or more vertices each, end to end."""

    source: Array  # (n, 2)
    weights: Array  # (n, q, 2)
    counts: Array
    known: Array  # (features, q): their variances from other terms, beside which a miss is judged

    @cached_property
    def starts(self) -> Array:
        return np.cumsum(self.counts) - self.counts

    @cached_property
    def boxes(self) -> Array:
        """(2, features, 2): the lowest and the highest corners."""
        return np.array(
            [end.reduceat(self.source, self.starts) for end in (np.minimum, np.maximum)]
        )

    def take(self, members: Array) -> Features:
        counts = self.counts[members]
        rows = _ranges(self.starts[members], counts)
        return Features(
            self.source.take(rows, 0), self.weights.take(rows, 0), counts, self.known[members]
        )


def sum_variances(
    errors: PlaneErrors,
    source: Array,
    weights: Array,
    counts: Array,
    side: float,
    feedback: Feedback,
) -> Array:
    """(features, q), for `Features` of these arrays. Patches are first tried `side` wide."""
    owners, total = (
        np.repeat(np.arange(len(counts)), counts),
        np.zeros((len(counts), weights.shape[1])),
    )
    for term in errors.terms(source):
        own = np.bincount(owners[term.rows], minlength=len(counts))
        scaled, some = weights.take(term.rows, 0) * term.factors[:, None, None], own > 0
        features = Features(source.take(term.rows, 0), scaled, own[some], total[some])
        total[some] += _of_term(term.joint, features, side, feedback)
    return total


def _of_term(joint: Mapping, features: Features, side: float, feedback: Feedback) -> Array:
    variances = np.empty((len(features.counts), features.weights.shape[1]))
    low, high = features.boxes
    centres = (low + high) / 2

    def solve(members: Array, told: Feedback) -> None:
        told.step(0)
        some, box = features.take(members), np.array([low[members].min(0), high[members].max(0)])
        box += 1e-4 * side * np.array([[-1], [1]])
        if len(some.source) <= _DIRECT:
            variances[members] = _directly(joint, some)
        elif len(members) == 1:
            variances[members] = _alone(joint, some, box)
        else:
            if len(some.source) > 2 * _DIRECT:
                patch, step = _Expansion(joint, box, _NODES), len(members) // _TRIAL + 1
                found, trusted = patch.variances(some.take(np.arange(0, len(members), step)))
                if (found <= _NEGLIGIBLE * some.known[::step]).all():
                    variances[members] = 0
                    return
                if trusted.all():
                    variances[members], trusted = (
                        patch.variances(some) if step > 1 else (found, trusted)
                    )
                    members = members[~trusted]
            for part in _divided(members, centres, 2 if len(some.source) > 2 * _DIRECT else 1):
                solve(part, told)

    # Larger features start in larger patches.
    levels = np.ceil(np.log2(np.maximum((high - low).max(axis=1) / (side / 2), 1)))
    cells = np.floor(centres / (side * 2 ** levels[:, None]))
    in_threads(solve, _groups(np.column_stack([cells, levels]), features.counts), feedback)
    return variances


def _directly(joint: Mapping, features: Features) -> Array:
    count, owners = (
        len(features.source),
        np.repeat(np.arange(len(features.counts)), features.counts),
    )
    own = joint(features.source).reshape(2 * count, -1)
    own = np.where(np.equal.outer(*[np.repeat(owners, 2)] * 2), own, 0)
    weights = features.weights.swapaxes(1, 2).reshape(2 * count, -1)
    return np.maximum(np.add.reduceat((own @ weights) * weights, 2 * features.starts), 0)


def _alone(joint: Mapping, feature: Features, box: Array) -> Array:
    """A feature of many vertices, with as many nodes as it needs and can be afforded."""
    for nodes in (_NODES, 16, _MOST_NODES):
        if len(feature.source) <= nodes**2:
            return _directly(joint, feature)
        variances, trusted = _Expansion(joint, box, nodes).variances(feature)
        if trusted[0]:
            break
    return variances if np.isfinite(variances).all() else _thinned(joint, feature)


def _thinned(joint: Mapping, feature: Features) -> Array:
    """Where a box crosses a horizon: each stretch of vertices puts its weight on its middle one."""
    firsts = np.linspace(0, len(feature.source), _MOST_NODES**2 + 1).astype(int)
    middles, weights = (
        (firsts[:-1] + firsts[1:]) // 2,
        np.add.reduceat(feature.weights, firsts[:-1]),
    )
    return _directly(
        joint, Features(feature.source[middles], weights, np.array([len(middles)]), feature.known)
    )


class _Expansion:
    """The series over a (2, 2) box. Coefficients go by east or north, x degree, y degree."""

    def __init__(self, joint: Mapping, box: Array, nodes: int) -> None:
        self._box, self._nodes = box, nodes
        unit, fit, self._last = _layout(nodes)
        at_nodes = joint(box[0] + (unit + 1) / 2 * (box[1] - box[0])).transpose(1, 3, 0, 2)
        by_axes = fit @ np.ascontiguousarray(at_nodes) @ fit.T
        self._covariance = by_axes.swapaxes(1, 2).reshape(2 * len(unit), -1)

    def variances(self, features: Features) -> tuple[Array, Array]:
        """(features, q) variances, and which features can trust theirs."""
        totals, last = np.empty((2, *features.known.shape))
        for some, sums in self._sums(features):
            terms = sums @ self._covariance
            terms *= sums
            totals[some] = terms.sum(axis=1).reshape(len(some), -1)
            last[some] = np.abs(terms @ self._last).sum(axis=1).reshape(len(some), -1)
        shares = (last / (np.abs(totals) + features.known + 1e-300)).max(axis=1)
        usual = np.quantile(shares, 0.25) if len(shares) >= 8 else 0
        trusted = shares <= (_LAST_SHARE_OF_ALL if usual > _LAST_SHARE else _LAST_SHARE)
        return np.maximum(totals, 0), trusted

    def _sums(self, features: Features) -> Iterator[tuple[Array, Array]]:
        """Blocks of f features, with the (f q, coefficients) weights that they put on those."""
        (low, high), degree = self._box[..., None], self._nodes - 1
        unit = 2 * (np.ascontiguousarray(features.source.T) - low) / (high - low) - 1
        weights = np.ascontiguousarray(features.weights.reshape(len(features.source), -1).T)

        def summed(rows: Array, real: Array) -> Array:
            in_x, in_y = np.moveaxis(chebvander(unit.take(rows, axis=1), degree), 3, 1)
            weighted = (weights.take(rows, axis=1) * real)[:, None] * in_x
            return weighted.reshape(-1, *rows.shape).swapaxes(0, 1) @ in_y.transpose(1, 2, 0)

        for some in _like_sized(features.counts):
            sums = reduce(np.add, starmap(summed, _padded(features, some)))
            yield some, sums.reshape(-1, len(self._covariance))


@cache
def _layout(nodes: int) -> tuple[Array, Array, Array]:
    """The nodes from -1 to 1, the matrix that fits a series to them, and its last degrees."""
    axis = chebpts1(nodes)
    unit = np.stack(np.meshgrid(axis, axis, indexing="ij"), axis=-1).reshape(-1, 2)
    fit = np.linalg.inv(chebvander(axis, nodes - 1))
    degrees = np.tile(np.maximum(*np.indices((nodes, nodes))).ravel(), 2)
    return unit, np.kron(fit, fit), 1.0 * (degrees[:, None] == nodes - 1 - np.arange(_LAST_DEGREES))


def _divided(members: Array, places: Array, times: int) -> list[Array]:
    """The members, halved so many times across their longer extent."""
    parts = [members]
    for _ in range(times):
        ordered = (
            part[places[part, np.ptp(places[part], axis=0).argmax()].argsort()]
            for part in parts
            if len(part)
        )
        parts = [half for part in ordered for half in np.array_split(part, 2)]
    return [part for part in parts if len(part)]


def _groups(keys: Array, counts: Array) -> list[Array]:
    """The positions that share a row of keys. Groups of few vertices are joined, to save calls."""
    rows = np.lexsort(keys.T)
    groups: list[Array] = []
    for group in np.split(rows, np.flatnonzero(np.diff(keys[rows], axis=0).any(axis=1)) + 1):
        if groups and counts[groups[-1]].sum() + counts[group].sum() <= _DIRECT:
            groups[-1] = np.append(groups[-1], group)
        else:
            groups.append(group)
    return groups


def _like_sized(counts: Array) -> Iterator[Array]:
    """Blocks of features whose numbers of vertices differ by less than a factor of two."""
    sizes = np.ceil(np.log2(counts))
    for size in np.unique(sizes):
        alike = np.flatnonzero(sizes == size)
        yield from np.array_split(alike, min(len(alike), int(len(alike) * 2**size) // _BLOCK + 1))


def _padded(features: Features, some: Array) -> Iterator[tuple[Array, Array]]:
    """Blocks of (f, k) vertices of `some` features, and which are no padding."""
    own, first = features.counts[some, None], features.starts[some, None]
    for start in range(0, own.max(), _BLOCK):
        ahead = np.arange(start, min(start + _BLOCK, own.max()))
        yield first + np.minimum(ahead, own - 1), ahead < own


def _ranges(starts: Array, counts: Array) -> Array:
    """start, start + 1, ... for each count, end to end."""
    return np.arange(counts.sum()) + np.repeat(starts - np.cumsum(counts) + counts, counts)
