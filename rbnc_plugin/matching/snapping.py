"""From a few rough pairs to exact links, on the geometry of two layers.

Probes on one layer are linked to the other layer, a smooth field is fitted to the links, and this
is repeated. A probe is linked only where the field's own uncertainty leaves one candidate, so the
links spread outward from the first pairs and do not jump to the next street.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from ..base.arrays import (
    Array,
    as_complex,
    as_pairs,
    closest_affine,
    determinants,
    lengths,
    solve_pairs,
    squared_distances,
)
from ..base.bounds import Bounds, bounds_of
from ..base.feedback import Feedback
from ..engine.geometric.polynomial import monomials
from ..engine.neighbours import spread_out
from ..vector.contacts import VertexIndex
from . import MAX_COUNT
from .guide import FEWEST
from .linework import Linework

_PROBES, _CENTRES, _ROUNDS = 2500, 120, 10
_BEND, _WIDTH = 0.03, 0.67  # of the probes' radius: the height of the field's bumps, and the width
_REACH = 8  # times the first pairs' deviation: no link is longer
_GATE = 3.0  # deviations
_PARALLEL = 0.95  # the cosine of the angle between two lines that may be one
_LEAD = 3.0  # how much likelier than any other a counterpart must be
_NEAREST = 6  # points that compete for a probe
_FREE = 1e4  # deviations along a line, with which a link says nothing there
_CELL = 6  # steps between probes, along the side of a cell in which two layers are compared


@dataclass(frozen=True, eq=False)
class Links:
    source: Array  # (n, 2)
    target: Array  # (n, 2)
    along: Array  # (n, 2): the unit direction of the line that a target lies on; 0 at a point
    deviation: float  # of a target, across its line or along each axis
    share: float = 1  # that is linked, of what both layers have at the same places

    def __len__(self) -> int:
        return len(self.source)

    def take(self, rows: Array) -> Links:
        return replace(
            self, source=self.source[rows], target=self.target[rows], along=self.along[rows]
        )

    def reversed(self) -> Links:
        """From target to source, for links between points."""
        scale = np.sqrt(abs(determinants(closest_affine(self.source, self.target)[1])))
        return replace(
            self, source=self.target, target=self.source, deviation=self.deviation / scale
        )

    def covariance(self, stretch: float) -> Array:
        """(n, 2, 2), with `stretch` times the deviation along a line."""
        lines = self.along[:, :, None] * self.along[:, None]
        return self.deviation**2 * (np.eye(2) + (stretch**2 - 1) * lines)

    def across(self, vectors: Array) -> Array:
        """The (n, 2) vectors without their parts along the lines."""
        return vectors - self.along * (vectors * self.along).sum(axis=1, keepdims=True)


def snapped(layer: Linework, other: Linework, pairs: Links, feedback: Feedback) -> Links | None:
    """Links between two layers of lines, or two of points, from rough `pairs`; None if too few."""
    if layer.has_lines:
        return _snapped(_Lines(layer, other, pairs), pairs, feedback)
    if len(layer.xy) <= len(other.xy):
        return _snapped(_Points(layer, other, pairs), pairs, feedback)
    links = snapped(other, layer, pairs.reversed(), feedback)
    return links and links.reversed()


def _snapped(probes: _Lines | _Points, pairs: Links, feedback: Feedback) -> Links | None:
    if len(probes.places) < FEWEST:
        return None
    field, deviation, linked = _Field(pairs, probes.places), pairs.deviation / 2, 0
    for done in range(_ROUNDS):
        feedback.step(done / _ROUNDS)
        expected, doubt = field.positions(), field.covariance()
        usual = np.quantile(np.trace(doubt, axis1=1, axis2=2), 0.98) + deviation**2
        reach = min(_REACH * pairs.deviation, (_GATE + 0.5) * np.sqrt(usual))  # for rivals too
        rows, targets, along = probes.candidates(expected, reach)
        links = Links(probes.places[rows], targets, along, deviation)
        chosen = _clear(links, rows, targets - expected[rows], doubt[rows], reach)
        links, rows, trust = links.take(chosen), rows[chosen], np.ones(len(chosen))
        if len(links) < FEWEST:
            return None
        before = deviation
        for _ in range(2):
            field.fit(links, rows, trust)
            misses = lengths(links.across(links.target - field.positions()[rows]))
            deviation = max(np.median(misses) / probes.MEDIAN, deviation / 2, 1e-5 * field.size)
            trust = 1 / (1 + (misses / (2 * deviation)) ** 2)
            links = replace(links, deviation=deviation)
        if abs(len(links) - linked) < 0.005 * linked and abs(deviation - before) < 0.03 * before:
            break
        linked = len(links)
    return replace(links, share=min(len(links) / max(probes.in_common(expected), 1), 1))


def _clear(links: Links, rows: Array, misses: Array, doubt: Array, reach: float) -> Array:
    """Of the candidates for the probes in `rows`, those that are plausible and have no rival."""
    squares = (misses * solve_pairs(doubt + links.covariance(_FREE), misses)).sum(axis=1)
    order = np.lexsort((squares, rows))
    _, firsts, counts = np.unique(rows[order], return_index=True, return_counts=True)
    best = order[firsts]
    leaders = np.repeat(best, counts)
    # The edge that two parcels share is there twice, and is no rival to itself.
    rivals = lengths(misses[order] - misses[leaders]) > links.deviation * links.along[order].any(1)
    rivals &= squares[order] - squares[leaders] < 2 * np.log(_LEAD)
    across = np.trace(doubt, axis1=1, axis2=2)
    across -= np.einsum("ni,nij,nj->n", links.along, doubt, links.along)
    best = best[(squares[best] < _GATE**2) & (_GATE**2 * across[best] < reach**2)]
    best = best[~np.isin(best, leaders[rivals])]
    best = best[np.argsort(squares[best], kind="stable")]  # a target serves its nearest probe alone
    return np.sort(best[np.unique(as_complex(links.target[best]), return_index=True)[1]])


class _Field:
    """Where some places lie: an affine mapping, and a Gaussian process on a few Matérn bumps.

    The engine's networks give both axes one noise, so they cannot count a link across a line alone.
    """

    def __init__(self, pairs: Links, places: Array) -> None:
        offset, matrix = closest_affine(pairs.source, pairs.target)
        middle, radius = places.mean(axis=0), np.sqrt(places.var(axis=0).sum())
        self.size = radius * np.sqrt(abs(determinants(matrix)))
        some = (places[:: len(places) // (4 * _CENTRES) + 1] - middle) / radius
        centres = some[spread_out(some, _CENTRES)]
        sizes, axes = np.linalg.eigh(_matern(centres, centres))
        # The terms' coefficients are independent, and alike in size. The pairs' rows come last.
        both = np.vstack([places, pairs.source])
        unit = (both - middle) / radius
        bumps = _matern(unit, centres) @ (axes / np.sqrt(np.maximum(sizes, 1e-10)))
        self._terms = _BEND * self.size * np.hstack([monomials(unit, 1), bumps])
        self._between = (_BEND * self.size) ** 2 * np.maximum(1 - (bumps**2).sum(axis=1), 0)
        self._flat, self._count = offset + both @ matrix.T, len(places)
        unknowns = 2 * self._terms.shape[1]
        self._normal, self._right = np.eye(unknowns), np.zeros(unknowns)
        self._normal, self._right = self.fit(pairs, np.arange(len(places), len(both)), 1)

    def fit(self, links: Links, rows: Array, trust: Array | float) -> tuple[Array, Array]:
        """To the first pairs, and to links from the places in `rows`. Gives the equations."""
        terms, weights = self._terms[rows], (np.linalg.inv(links.covariance(_FREE)).T * trust).T
        xx, xy, yy = ((terms.T * weights[:, i, j]) @ terms for i, j in ((0, 0), (0, 1), (1, 1)))
        weighted = np.einsum("nij,nj->in", weights, links.target - self._flat[rows])
        normal = self._normal + np.block([[xx, xy], [xy, yy]])
        right = self._right + (weighted @ terms).ravel()
        self._posterior = np.linalg.inv(normal)
        self._coefficients = (self._posterior @ right).reshape(2, -1).T
        return normal, right

    def positions(self) -> Array:
        return (self._flat + self._terms @ self._coefficients)[: self._count]

    def covariance(self) -> Array:
        """(n, 2, 2) of the positions. It includes what may lie between the bumps."""
        (xx, xy), (_, yy) = (np.hsplit(half, 2) for half in np.vsplit(self._posterior, 2))
        xx, xy, yy = (((self._terms @ block) * self._terms).sum(axis=1) for block in (xx, xy, yy))
        entries = np.column_stack([xx + self._between, xy, xy, yy + self._between])
        return entries[: self._count].reshape(-1, 2, 2)


def _matern(unit: Array, centres: Array) -> Array:
    r = np.sqrt(squared_distances(unit, centres)) / _WIDTH
    return (1 + r + r * r / 3) * np.exp(-r)


def _under(other: Linework, pairs: Links) -> Bounds:
    """The box in which the other layer lies, in the plane of the pairs' sources."""
    offset, matrix = closest_affine(pairs.target, pairs.source)
    return bounds_of(offset + other.sample @ matrix.T).padded(0.1)


class _Lines:
    """Evenly spaced probes on a layer's lines, which seek the other layer's edges."""

    MEDIAN = 0.67  # of the misses across a line, in deviations

    def __init__(self, layer: Linework, other: Linework, pairs: Links) -> None:
        matrix = closest_affine(pairs.source, pairs.target)[1]
        box, self._other = _under(other, pairs), other
        step = layer.length(box) / _PROBES
        self.places, directions = layer.along(step, box)
        turned = directions @ matrix.T
        self._directions = turned / lengths(turned)[:, None]
        self._step = step * np.sqrt(abs(determinants(matrix)))

    @np.errstate(all="ignore")
    def candidates(self, expected: Array, reach: float) -> tuple[Array, Array, Array]:
        """For each parallel edge beside a probe: the probe's row, its foot, and the direction."""
        index, parts = VertexIndex(expected, reach, distinct=False), []
        for starts, ends in self._other.edges():
            found = index.beside(starts, ends, np.full(len(starts), reach), np.zeros(len(starts)))
            spans = (ends - starts)[found.edges]
            along = as_pairs(spans / np.abs(spans))
            parallel = np.abs((along * self._directions[found.vertices]).sum(axis=1)) > _PARALLEL
            parts.append((found.vertices[parallel], found.feet[parallel], along[parallel]))
        rows, feet, along = map(np.concatenate, zip(*parts))
        return rows, as_pairs(feet), along

    def in_common(self, expected: Array) -> int:
        """How many probes could be linked: in each cell, those of the layer that has fewer."""
        theirs = self._other.along(self._step, bounds_of(expected))[0]
        mine, others = (
            Counter(as_complex(np.floor(xy / (_CELL * self._step))).tolist())
            for xy in (expected, theirs)
        )
        return sum((mine & others).values())


class _Points:
    """The same for points, of which the layer has fewer than the other."""

    MEDIAN = 1.18

    def __init__(self, layer: Linework, other: Linework, pairs: Links) -> None:
        places = layer.points(_under(other, pairs))
        self.places, self._near = places[:: len(places) // MAX_COUNT + 1], _CELL * pairs.deviation
        self._tree = cKDTree(other.xy, balanced_tree=False)

    def candidates(self, expected: Array, reach: float) -> tuple[Array, Array, Array]:
        distances, others = self._tree.query(expected, _NEAREST, distance_upper_bound=reach)
        rows, ranks = np.nonzero(np.isfinite(distances))
        return rows, self._tree.data[others[rows, ranks]], np.zeros((len(rows), 2))

    def in_common(self, expected: Array) -> int:
        return int((self._tree.query(expected)[0] < self._near).sum())
