"""Finding the vertices that lie on or beside other edges."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, as_complex, blockwise, lengths

_SAMPLE = 10_000  # positions by which the strips are laid out
_BLOCK = 65_536  # rows of work at a time


@dataclass(frozen=True, eq=False)
class Contacts:
    """Pairs of an edge and a vertex beside it. Positions are complex numbers, x + iy."""

    edges: Array
    vertices: Array  # their numbers in the index
    places: Array  # of the vertices
    feet: Array  # the nearest position on the edge: the same, whichever way the edge runs
    along: Array  # how far along the edge that is, between 0 and 1

    def take(self, rows: Array) -> Contacts:
        return Contacts(*(column[rows] for column in vars(self).values()))


class VertexIndex:
    """Positions sorted into horizontal strips, and by x within each.

    xy: (n, 2) positions, of which at least one is finite.
    edge: The usual length of the edges that will be looked up.
    distinct: List only one of the vertices at a place, or few.
    """

    def __init__(self, xy: Array, edge: float, distinct: bool) -> None:
        # An edge pays for each strip that it crosses, and for each vertex that it passes there.
        # Strips hold like numbers of vertices, so they are narrow where vertices are dense.
        finite = np.isfinite(as_complex(xy))
        xy = xy if finite.all() else np.where(finite[:, None], xy, xy[finite.argmax()])
        sample = xy[:: len(xy) // _SAMPLE + 1]
        low, high = np.quantile(sample[:, 1], [0.25, 0.75])
        count = np.clip((high - low) / (1.5 * edge), np.sqrt(len(xy)) / 2, 8 * np.sqrt(len(xy)))
        heights = np.sort(sample[:, 1])
        ranks = np.linspace(0, len(heights) - 1, int(count) + 2)
        inner = np.unique(np.interp(ranks, np.arange(len(heights)), heights))
        self._limits, self._middle = np.hstack([-np.inf, inner, np.inf]), np.median(sample[:, 0])
        keys = blockwise(lambda some: self._key(self._strip(some[:, 1]), some[:, 0]), xy, 2)
        order, places = np.argsort(keys), as_complex(xy)
        if distinct:  # in blocks, since a large layer's columns take much memory
            order = blockwise(
                lambda some: some[np.diff(places[some], prepend=np.nan) != 0], order, 1
            )
        keys = keys[order]
        self._order, self._keys, self._places = order, keys, places[order]

    def _strip(self, y: Array) -> Array:
        return self._limits[1:-1].searchsorted(y, "right")

    def _key(self, strips: Array, x: Array) -> Array:
        """Integers in the order of strip, then x. A positive float's bits sort as it does."""
        bits = (x - self._middle).astype(np.float32).view(np.int32)
        return (strips.astype(np.int64) << 32) + (bits ^ ((bits >> 31) & 0x7FFFFFFF))

    def beside(self, starts: Array, ends: Array, reach: Array, clear: Array) -> Contacts:
        """The vertices within `reach` of each edge, and further than `clear` from its ends.

        The edges' `starts` and `ends` are complex numbers, and differ.
        """
        turned = (ends.imag < starts.imag) | (ends.imag == starts.imag) & (ends.real < starts.real)
        starts, ends = np.where(turned, ends, starts), np.where(turned, starts, ends)
        spans = ends - starts
        sizes = np.sqrt(_squared(spans))  # the products below are lengths times these
        widths, margins, lasts = reach * sizes, clear * sizes, _squared(spans) - clear * sizes
        lowest = self._strip(starts.imag - reach)
        crossed, tops = np.ones(len(starts), np.intp), ends.imag + reach
        rising = np.flatnonzero(tops >= self._limits[lowest + 1])
        crossed[rising] += self._strip(tops[rising]) - lowest[rising]
        found = [(np.zeros(0, np.intp), np.zeros(0, np.intp))]
        for edges, nth in _spread(crossed):
            first, count = self._passed(
                starts[edges], spans[edges], reach[edges], lowest[edges] + nth
            )
            for rows, offsets in _spread(count):
                own, vertices = edges[rows], first[rows] + offsets
                ahead, aside = _products(self._places[vertices] - starts[own], spans[own])
                near = np.flatnonzero((np.abs(aside) <= widths[own]) & (ahead > margins[own]))
                near = near[ahead[near] < lasts[own[near]]]
                found.append((own[near], vertices[near]))
        edges, vertices = map(np.concatenate, zip(*found))
        places, starts, spans = self._places[vertices], starts[edges], spans[edges]
        along = _products(places - starts, spans)[0] / _squared(spans)
        feet = starts + along * spans
        along = np.where(turned[edges], 1 - along, along)
        return Contacts(edges, self._order[vertices], places, feet, along)

    def _passed(
        self, starts: Array, spans: Array, reach: Array, strips: Array
    ) -> tuple[Array, Array]:
        """The first of the vertices that each rising edge passes in a strip, and their count."""
        rise = np.abs(spans.imag)  # a level edge gives infinite shares, or NaN
        enters = np.fmax((self._limits[strips] - starts.imag - reach) / rise, 0)
        leaves = np.fmin((self._limits[strips + 1] - starts.imag + reach) / rise, 1)
        one, other = starts.real + enters * spans.real, starts.real + leaves * spans.real
        first = self._keys.searchsorted(self._key(strips, np.minimum(one, other) - reach))
        last = self._keys.searchsorted(self._key(strips, np.maximum(one, other) + reach), "right")
        return first, last - first


def usual_length(xy: Array, edges: Array) -> float:
    """The median length of the edges that start at these vertices; 0 if none has a length."""
    some = edges[:: len(edges) // 1000 + 1]
    sizes = lengths(xy[some + 1] - xy[some])
    sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
    return float(np.median(sizes)) if len(sizes) else 0.0


def _spread(counts: Array) -> Iterator[tuple[Array, Array]]:
    """In blocks: each position as often as its count says, and 0, 1, 2, ... beside it."""
    ends = np.cumsum(counts)
    cuts = np.unique(ends.searchsorted(np.arange(0, counts.sum(), _BLOCK), "right")).tolist()
    for start, stop in zip(cuts, [*cuts[1:], len(counts)]):
        rows = np.repeat(np.arange(start, stop), counts[start:stop])
        firsts = ends[start:stop] - counts[start:stop]
        yield rows, np.arange(firsts[0], ends[stop - 1]) - np.repeat(firsts, counts[start:stop])


def _products(first: Array, second: Array) -> tuple[Array, Array]:
    """The dot and cross products. A complex product may round differently from row to row."""
    x, y, u, v = first.real, first.imag, second.real, second.imag
    return x * u + y * v, u * y - v * x


def _squared(spans: Array) -> Array:
    return spans.real**2 + spans.imag**2
