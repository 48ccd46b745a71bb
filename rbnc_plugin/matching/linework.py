"""A vector layer as one table of vertices, which can be sampled and drawn."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from osgeo import ogr
from scipy import ndimage

from ..base.arrays import Array, as_complex, as_pairs, lengths
from ..base.bounds import Bounds, bounds_of
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import globe_of, in_crs
from ..coordinates.ground import ground_jacobian
from ..runtime.gdal_state import gdal_errors
from ..vector.sources import vector_sources
from ..vector.wkb import ARCS, Packed, read_wkb

_BLOCK = 500_000  # edges, or dots of ink, at a time
_SAMPLE = 4000  # places by which a layer's extent is judged
_PEN = 1.0  # pixels: the deviation of a drawn line's profile
_FULL_INK = 0.6  # of a lone line's darkness: more is ever less dark, so that towns keep a texture


@dataclass(frozen=True, eq=False)
class Linework:
    """Polygons count by their outlines. Positions are in a plane that keeps angles."""

    name: str
    crs: str | None
    xy: Array  # (n, 2): the layer's coordinates times `stretch`
    joined: Array  # (n,) bool: an edge leads from this vertex to the next
    stretch: Array  # (2,): 1, unless the coordinates are degrees

    @classmethod
    def read(cls, source: Any, feedback: Feedback) -> Linework:
        """From all layers that `vector_sources` finds, in the CRS of the first."""
        layers = vector_sources(source)
        name, crs = ", ".join(layer.name for layer in layers), layers[0].crs
        positions, joins = [np.empty((0, 2))], [np.empty(0, bool)]
        with gdal_errors(f"Cannot read the layer {name}"):
            for layer in layers:
                for geometries in layer.geometries():
                    feedback.step(0)
                    xy, joined = _vertices(geometries)
                    xy = in_crs(xy, layer.crs, crs)
                    known = (np.abs(xy) < 1e15).all(axis=1)
                    positions.append(xy[known])
                    joins.append((joined & np.roll(known, -1))[known])
        xy, stretch = np.concatenate(positions), np.ones(2)
        if not len(xy) or (xy == xy[0]).all():
            raise RbncError(f"The layer {name} has no shapes to match.")
        if crs and globe_of(crs):
            east, north = lengths(ground_jacobian(crs, bounds_of(xy).middle[None])[0].T)
            stretch[0] = np.nan_to_num(east / north, nan=1)
            xy *= stretch
        return cls(name, crs, xy, np.concatenate(joins), stretch)

    @cached_property
    def has_lines(self) -> bool:
        """Not if it is mostly points."""
        return bool(3 * self.joined.sum() > len(self.joined)) and self.length() > 0

    def corners(self) -> Linework:
        """Its distinct vertices, as points."""
        xy = as_pairs(np.unique(as_complex(self.xy)))
        return Linework(self.name, self.crs, xy, np.zeros(len(xy), bool), self.stretch)

    def edges(self, bounds: Bounds | None = None) -> Iterator[tuple[Array, Array]]:
        """Blocks of the edges' starts and ends, as complex numbers; cut to any `bounds`."""
        places = as_complex(self.xy)
        for first in range(0, len(places), _BLOCK):
            rows = first + np.flatnonzero(self.joined[first : first + _BLOCK])
            rows = rows[places[rows] != places[rows + 1]]
            ends = places[rows], places[rows + 1]
            yield _clipped(*ends, bounds) if bounds else ends

    def length(self, bounds: Bounds | None = None) -> float:
        return float(sum(np.abs(ends - starts).sum() for starts, ends in self.edges(bounds)))

    def along(self, step: float, bounds: Bounds | None = None) -> tuple[Array, Array]:
        """Places at every `step` on the lines, and the unit directions there."""
        parts = (part for block in self.edges(bounds) for part in _dots(*block, step))
        places, spans = zip((np.empty(0, complex),) * 2, *parts)
        directions = np.concatenate(spans)
        return as_pairs(np.concatenate(places)), as_pairs(directions / np.abs(directions))

    @cached_property
    def sample(self) -> Array:
        return self.within(None)

    def within(self, bounds: Bounds | None) -> Array:
        """A few thousand places, which are as dense as the ink of its drawing."""
        if self.has_lines:
            return self.along(self.length(bounds) / _SAMPLE, bounds)[0]
        xy = self.points(bounds)
        return xy[:: len(xy) // _SAMPLE + 1]

    def points(self, bounds: Bounds | None) -> Array:
        if bounds is None:
            return self.xy
        return self.xy[((self.xy >= bounds.low) & (self.xy <= bounds.high)).all(axis=1)]

    def draw(self, bounds: Bounds, size: tuple[int, int], feedback: Feedback) -> Array:
        """(rows, columns) bytes: dark lines, or dots, on white."""
        (columns, rows), pixel = size, bounds.size[0] / size[0]
        ink = np.zeros((rows + 1) * (columns + 1))
        for places in self._inked(bounds, pixel):
            feedback.step(0)
            x, y = (
                (places.real - bounds.left) / pixel - 0.5,
                (bounds.top - places.imag) / pixel - 0.5,
            )
            inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
            (s, column), (t, row) = np.modf(x[inside]), np.modf(y[inside])
            first = (row * (columns + 1) + column).astype(np.intp)
            cells = np.concatenate([first + step for step in (0, 1, columns + 1, columns + 2)])
            shares = np.concatenate([(1 - s) * (1 - t), s * (1 - t), (1 - s) * t, s * t])
            ink += np.bincount(cells, shares, len(ink))
        ink = ndimage.gaussian_filter(ink.reshape(rows + 1, -1)[:-1, :-1].astype(np.float32), _PEN)
        ink *= (2.5 * _PEN) ** (1 if self.has_lines else 2)  # a lone line's or dot's middle is 1
        return (255 / (1 + ink / _FULL_INK)).astype(np.uint8)

    def _inked(self, bounds: Bounds, pixel: float) -> Iterator[Array]:
        """Blocks of complex places: the points, or one for each pixel of a line's length."""
        if not self.has_lines:
            yield from np.array_split(as_complex(self.xy), len(self.xy) // _BLOCK + 1)
            return
        for block in self.edges(bounds):
            for places, _ in _dots(*block, pixel):
                yield places


def _clipped(starts: Array, ends: Array, bounds: Bounds) -> tuple[Array, Array]:
    """The parts of the edges that lie within the bounds (Liang and Barsky)."""
    spans = ends - starts
    enters, leaves = np.zeros(len(starts)), np.ones(len(starts))
    for start, span, (low, high) in zip(as_pairs(starts).T, as_pairs(spans).T, bounds.corners.T):
        with np.errstate(all="ignore"):
            one, other = (low - start) / span, (high - start) / span
        enters = np.fmax(enters, np.minimum(one, other))
        leaves = np.fmin(leaves, np.maximum(one, other))
    kept = enters < leaves
    starts, spans = starts[kept], spans[kept]
    return starts + enters[kept] * spans, starts + leaves[kept] * spans


def _dots(starts: Array, ends: Array, step: float) -> Iterator[tuple[Array, Array]]:
    """Blocks of places at every `step` along the edges, each with its edge's span."""
    spans = ends - starts
    sizes = np.abs(spans)
    reached = np.cumsum(sizes)
    count = int(reached[-1] / step + 0.499) if len(sizes) and step else 0
    for first in range(0, count, _BLOCK):
        distances = (np.arange(first, min(first + _BLOCK, count)) + 0.5) * step
        edges = reached.searchsorted(distances)
        yield ends[edges] - spans[edges] * (reached[edges] - distances) / sizes[edges], spans[edges]


def _vertices(geometries: Packed) -> tuple[Array, Array]:
    """Their positions, and which are joined to the next. Arcs become short chords."""
    shapes = read_wkb(geometries)
    if len(curved := np.unique(shapes.owners[shapes.kinds == ARCS])):
        each = geometries.split()
        for owner in curved:
            chords = ogr.CreateGeometryFromWkb(each[owner]).GetLinearGeometry()
            each[owner] = bytes(chords.ExportToIsoWkb(ogr.wkbNDR))
        shapes = read_wkb(Packed.of(each))
    joined = np.zeros(len(shapes.vertices), bool)
    joined[shapes.edges] = True
    return shapes.vertices[:, :2], joined
