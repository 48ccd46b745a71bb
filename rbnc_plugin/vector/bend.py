"""Moving vertices, and adding those that edges need to bend with the model.

Edges and arcs are halved until they follow the model. A piece is split by its own ends alone, and
alike in both directions, so neighbours that share an edge still share it. Arcs stay arcs.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, lengths
from .contacts import VertexIndex
from .junctions import join, keep_apart
from .nodes import INPUT, OUTPUT, SOURCE, Nodes, place
from .route import Route
from .wkb import ARCS, Shapes

_HALVINGS = 16
_PIECES = 8192  # at a time


@dataclass(frozen=True, eq=False)
class Bent:
    """Moved shapes. The positions of a lost geometry are all NaN."""

    shapes: Shapes
    source: Array  # (n, 2): where each vertex lies in the source frame
    traced: Array  # (n,) bool: the vertex was there before
    lost: Array  # bool for each geometry: one of its vertices has no answer


@np.errstate(all="ignore")
def move_vertices(shapes: Shapes, route: Route) -> Bent:
    """Move the shapes, and add no vertex."""
    return _bent(Nodes.moved(shapes, route))


@np.errstate(all="ignore")
def bend(
    shapes: Shapes, route: Route, others: VertexIndex | None, widest_arc: float = 1.5 * np.pi
) -> Bent:
    """Move the shapes, so that they touch and clear the vertices in `others` as they did.

    No arc is left to turn further than `widest_arc` radians.
    """
    nodes, halver = Nodes.moved(shapes, route), _Halver(route, widest_arc)
    if others is not None:
        nodes, close = join(nodes, others, route)
    for size, firsts in enumerate(_pieces(nodes, route), 2):
        for start in range(0, len(firsts), _PIECES):
            pieces = nodes.rows(firsts[start : start + _PIECES] + np.arange(size)[:, None])
            halver.halve(pieces, _angles(pieces[..., INPUT]), None, _HALVINGS)
    if halver.added:
        nodes = nodes.with_added(np.concatenate(halver.added))
    return _bent(nodes if others is None else keep_apart(nodes, close, route))


def _bent(nodes: Nodes) -> Bent:
    return Bent(nodes.moved_shapes(), nodes.source, nodes.traced, nodes.lost)


def _pieces(nodes: Nodes, route: Route) -> tuple[Array, Array]:
    """The first vertices of the edges that may bend, and of the arcs."""
    shapes, edges = nodes.shapes, nodes.edges
    bending = route.bending(nodes.given, nodes.source)[edges]
    curved = np.flatnonzero(shapes.kinds == ARCS)
    curved = curved[~nodes.lost[shapes.owners[curved]]]
    runs = zip(shapes.starts[curved].tolist(), shapes.counts[curved].tolist())
    arcs = [first for start, count in runs for first in range(start, start + count - 2, 2)]
    return edges[bending], np.array(arcs, np.intp)


class _Halver:
    """Collects the nodes to add. Pieces are (2, n, columns) for edges and (3, ...) for arcs."""

    def __init__(self, route: Route, widest_arc: float) -> None:
        self.route, self.widest_arc = route, widest_arc
        self.added: list[Array] = []

    def halve(self, pieces: Array, angles: Array, suspect: Array | None, depth: int) -> Array:
        """Return how far each piece would stray if it were left whole, in tolerances.

        A true middle proves little: an S-bend has one. So long pieces, and the halves of one that
        strays far, are looked into anyway; but only nodes that are needed are added.
        """
        middles = self._middles(pieces, angles)
        stray = self._stray(pieces, middles)
        stray[2 * np.abs(angles.sum(axis=0)) > self.widest_arc] = np.inf
        stray[~np.isfinite(middles[..., OUTPUT]).all(axis=(0, 2))] = 0
        long = lengths(np.diff(pieces[..., SOURCE], axis=0)).max(axis=0) > self.route.stride
        deeper = (stray > 0.8) | (long if suspect is None else suspect)
        deeper[long] |= self._meets_detail(pieces[:, long], middles[:, long])
        rows = np.flatnonzero(deeper)
        for start in range(0, len(rows) if depth else 0, _PIECES // 2):
            some = rows[start : start + _PIECES // 2]
            halves = _halves(pieces[:, some], middles[:, some], angles[:, some])
            within = self.halve(*halves, np.tile(stray[some] > 8, 2), depth - 1)
            stray[some] += within.reshape(2, -1).max(axis=0)
        self.added.extend(middles[:, stray > 1])
        return stray

    def _middles(self, pieces: Array, angles: Array) -> Array:
        """A node half way between each two; sagitta = chord / 2 · tan(angle / 2)."""
        middles = (pieces[:-1] + pieces[1:]) / 2
        if len(pieces) == 3:
            chords = np.diff(pieces[..., INPUT], axis=0)
            middles[..., INPUT] -= _left(chords) * np.tan(angles / 2)[..., None] / 2
        return place(middles.reshape(-1, middles.shape[-1]), self.route).reshape(middles.shape)

    def _stray(self, pieces: Array, middles: Array) -> Array:
        """The distance of the moved middles from the moved piece, in tolerances.

        An offset d across the output is |d|² / |Jᵀd| across the source. J costs two more
        positions, so the stretch along the piece stands in where that leaves a wide margin.
        """
        output = pieces[..., OUTPUT]
        offsets = _offsets(output - output[0], middles[..., OUTPUT] - output[0])
        stretch = lengths(np.diff(output, axis=0)) / lengths(np.diff(pieces[..., SOURCE], axis=0))
        stray = lengths(offsets) / (stretch * self.route.tolerance)
        if (close := stray > 0.01).any():
            nodes, offsets = middles[close], offsets[close]
            slopes = self.route.slopes(self.route.from_source, nodes[:, SOURCE], nodes[:, OUTPUT])
            across = lengths(np.einsum("nij,ni->nj", slopes, offsets))
            stray[close] = lengths(offsets) ** 2 / (across * self.route.tolerance)
        return np.where(np.isfinite(stray), stray, 0).max(axis=0)

    def _meets_detail(self, pieces: Array, middles: Array) -> Array:
        source, box = np.concatenate([pieces, middles])[..., SOURCE], self.route.detailed
        return ((source.max(axis=0) >= box[:2]) & (source.min(axis=0) <= box[2:])).all(axis=1)


def _halves(pieces: Array, middles: Array, angles: Array) -> tuple[Array, Array]:
    """All first halves and then all second halves, with their angles."""
    size = len(pieces)
    nodes = np.empty((2 * size - 1, *pieces.shape[1:]))
    nodes[::2], nodes[1::2] = pieces, middles
    halves = np.concatenate([nodes[:size], nodes[size - 1 :]], axis=1)
    return halves, np.tile(np.concatenate([angles[0], angles[-1]]) / 2, (size - 1, 1))


def _angles(xy: Array) -> Array:
    """Half the turn, anticlockwise, from each node to the next: the angle seen from the third."""
    if len(xy) == 2:
        return np.zeros((1, xy.shape[1]))
    first, second = xy[:2] - xy[[2, 0]], xy[1:] - xy[[2, 0]]
    angles = np.arctan2(_cross(first, second), (first * second).sum(axis=-1))
    angles[np.abs(angles) > np.pi - 1e-9] = 0  # three points on a line, out of order
    return np.where((xy[0] == xy[2]).all(axis=1) & (xy[0] != xy[1]).any(axis=1), np.pi / 2, angles)


def _offsets(nodes: Array, points: Array) -> Array:
    """The vector to each point from the line or circle through the nodes. nodes[0] is zero."""
    end = nodes[-1]
    if len(nodes) == 2:
        along = np.clip((points * end).sum(axis=-1) / (end**2).sum(axis=-1), 0, 1)
        return points - along[..., None] * end
    # The circle is F(p) = a|p|² + b·p = 0, a line if a = 0. The offset is about F ∇F / |∇F|².
    a = _cross(nodes[1], end)[:, None]
    b = _left(end) * _squared(nodes[1]) - _left(nodes[1]) * _squared(end)
    gradient = 2 * a * points + b
    return ((a * points + b) * points).sum(axis=-1, keepdims=True) * gradient / _squared(gradient)


def _left(vectors: Array) -> Array:
    return vectors[..., ::-1] * (-1, 1)


def _cross(first: Array, second: Array) -> Array:
    return first[..., 0] * second[..., 1] - first[..., 1] * second[..., 0]


def _squared(vectors: Array) -> Array:
    return (vectors**2).sum(axis=-1, keepdims=True)
