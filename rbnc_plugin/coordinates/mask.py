"""A mask: the part of a source to keep, as polygons in source coordinates."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.bounds import Bounds, bounds_of
from ..base.errors import RbncError
from .ring import Ring, clockwise

MAX_VERTICES = 200_000
_CROSSINGS = 2_000_000  # of a ray and an edge, tested at once

Polygon = tuple[Array, ...]  # the outer ring and then the holes, each (n, 2) and not closed


@dataclass(frozen=True, eq=False, repr=False)
class Mask:
    """Polygons with holes, which together are one valid geometry. Build it with `Mask.of`."""

    polygons: tuple[Polygon, ...]

    @classmethod
    def of(cls, polygons: Iterable[Iterable[Any]]) -> Mask:
        """A mask that keeps what lies in any of the polygons, but not in that polygon's holes.

        polygons: each a list of rings, the outer one first. A ring is (n, 2), closed or not.
        """
        from .polygons import made_valid  # a model loads its mask without GDAL

        given = list(filter(None, (tuple(map(_ring, rings)) for rings in polygons)))
        _check_size([ring for rings in given for ring in rings])
        return cls._of_valid(made_valid(given))

    @classmethod
    def of_rings(cls, rings: Iterable[Any], start: Mask | None = None) -> Mask:
        """A mask from loose rings. One that lies on what is kept so far, also in part, cuts it.

        rings: each (n, 2), closed or not.
        start: what is kept before the first of them.
        """
        from .polygons import with_rings

        _check_size(given := list(map(_ring, rings)))
        return cls._of_valid(with_rings(start.polygons if start else (), given))

    @classmethod
    def _of_valid(cls, polygons: Iterable[Iterable[Array]]) -> Mask:
        if not (kept := tuple(map(tuple, polygons))):
            raise RbncError("A mask needs at least one polygon that keeps something.")
        return cls(kept)

    @property
    def rings(self) -> list[Array]:
        return [ring for polygon in self.polygons for ring in polygon]

    @property
    def vertices(self) -> Array:
        """(n, 2), of all rings."""
        return np.concatenate(self.rings)

    @property
    def outline(self) -> Ring:
        """The longest ring."""
        return max(map(Ring.of, self.rings), key=lambda ring: ring.length)

    @property
    def corners(self) -> Array:
        """(k, 2): where its outline turns sharply, clockwise from the top left."""
        outline = self.outline
        return clockwise(outline.at(outline.corners()))

    @property
    def bounds(self) -> Bounds:
        return bounds_of(self.vertices)

    def contains(self, xy: Array) -> Array:
        """(n,) bool: which of the (n, 2) positions `xy` are kept. NaN is not.

        A position on an edge that two masks share belongs to exactly one of them.
        """
        order = np.argsort(xy[:, 1], kind="stable")
        x, y = xy[order].T
        kept = np.zeros(len(xy), bool)
        for starts, ends in self._edges:
            first, last = np.searchsorted(y, (starts[:, 1].min(), ends[:, 1].max()))
            kept[order[first:last]] |= _odd_crossings(starts, ends, x[first:last], y[first:last])
        return kept

    def mapped(self, mapping: Mapping) -> Mask:
        """The same with its vertices moved by `mapping`. If that bends, use `densified` first."""
        return Mask(tuple(tuple(_ring(mapping(r)) for r in rings) for rings in self.polygons))

    def densified(self, step: float) -> Mask:
        """The same with further vertices, so that no edge is longer than `step`."""
        return Mask(tuple(tuple(_densified(r, step) for r in rings) for rings in self.polygons))

    @cached_property
    def _edges(self) -> list[tuple[Array, Array]]:
        """The lower and upper ends of each polygon's edges."""
        edges = []
        for rings in self.polygons:
            here = np.concatenate(rings)
            there = np.concatenate([np.roll(ring, -1, axis=0) for ring in rings])
            rising = (here[:, 1] < there[:, 1])[:, None]
            edges.append((np.where(rising, here, there), np.where(rising, there, here)))
        return edges

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """The mask as a GeoJSON geometry."""
        closed = [[[*r.tolist(), r[0].tolist()] for r in rings] for rings in self.polygons]
        return {"type": "MultiPolygon", "coordinates": closed}

    @property
    def wkt(self) -> str:
        def text(ring: list[list[float]]) -> str:
            return "(" + ", ".join(f"{x!r} {y!r}" for x, y in ring) + ")"

        polygons = self.__geo_interface__["coordinates"]
        return f"MULTIPOLYGON ({', '.join('(' + ', '.join(map(text, p)) + ')' for p in polygons)})"

    def __repr__(self) -> str:
        box = "x {0:.10g} to {2:.10g}, y {1:.10g} to {3:.10g}".format(*self.bounds)
        return f"<Mask of {len(self.polygons)} polygon(s) over {box}>"


def _ring(vertices: Any) -> Array:
    try:
        ring = np.array(vertices, dtype=float)[:, :2]
    except (TypeError, ValueError, IndexError) as error:
        raise RbncError("A ring of a mask must be a list of (x, y) positions.") from error
    if len(ring) > 1 and (ring[0] == ring[-1]).all():
        ring = ring[:-1]
    if ring.shape[1:] != (2,) or len(ring) < 3 or not np.isfinite(ring).all():
        raise RbncError("A ring of a mask needs at least three corners, each with an x and a y.")
    return ring


def _check_size(rings: list[Array]) -> None:
    if (count := sum(map(len, rings))) > MAX_VERTICES:
        raise RbncError(
            f"The mask has {count:,} vertices; the limit is {MAX_VERTICES:,}. Simplify it."
        )


def _densified(ring: Array, step: float) -> Array:
    edges = np.roll(ring, -1, axis=0) - ring
    counts = np.maximum(np.ceil(lengths(edges) / step), 1).astype(int)
    edge, number = _runs(counts)
    return ring[edge] + edges[edge] * (number / counts[edge])[:, None]


def _odd_crossings(starts: Array, ends: Array, x: Array, y: Array) -> Array:
    """Whether a ray to the right of each position crosses an odd number of edges. `y` ascends."""
    first, last = np.searchsorted(y, starts[:, 1]), np.searchsorted(y, ends[:, 1])
    crossings = np.zeros(len(x), int)
    for edges in _batches(last - first):
        run, number = _runs((last - first)[edges])
        start, end = starts[edges][run], ends[edges][run]
        rows = first[edges][run] + number
        share = (y[rows] - start[:, 1]) / (end[:, 1] - start[:, 1])
        crossed = x[rows] < start[:, 0] + share * (end[:, 0] - start[:, 0])
        crossings += np.bincount(rows[crossed], minlength=len(x))
    return crossings % 2 == 1


def _batches(costs: Array) -> Iterator[Array]:
    """The indices of all that cost anything, in groups of a bounded total."""
    costly = np.flatnonzero(costs)
    groups = np.cumsum(costs[costly]) // _CROSSINGS
    yield from np.split(costly, np.flatnonzero(np.diff(groups)) + 1)


def _runs(counts: Array) -> tuple[Array, Array]:
    """For runs of these lengths laid end to end: each item's run, and its number in that run."""
    run = np.repeat(np.arange(len(counts)), counts)
    return run, np.arange(len(run)) - (np.cumsum(counts) - counts)[run]
