"""The vertices of a batch on their way through the model, and the adding of new ones."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.arrays import Array
from .route import Route
from .wkb import LINE, Shapes

# The columns of a node as a row. The last is its place along the vertices: 3.5 is half way from
# the fourth to the fifth.
INPUT, SOURCE, OUTPUT, Z_AND_M = slice(0, 2), slice(2, 4), slice(4, 6), slice(6, -1)


@dataclass(frozen=True, eq=False)
class Nodes:
    """The source and output positions of a lost geometry are all NaN."""

    shapes: Shapes  # in the layer's own coordinates
    source: Array  # (n, 2)
    output: Array  # (n, 2)
    traced: Array  # (n,) bool: the vertex was there before
    lost: Array  # bool for each geometry: one of its vertices has no answer

    @classmethod
    def moved(cls, shapes: Shapes, route: Route) -> Nodes:
        source = route.to_source(shapes.vertices[:, :2])
        output, lost = route.from_source(source), np.zeros(len(shapes), bool)
        if len(missing := np.flatnonzero(~np.isfinite(output[:, 0] + output[:, 1]))):
            lost[shapes.owners[shapes.runs[missing]]] = True
            gone = lost[shapes.owners[shapes.runs], None]
            source, output = np.where(gone, np.nan, source), np.where(gone, np.nan, output)
        return cls(shapes, source, output, np.ones(len(source), bool), lost)

    @property
    def given(self) -> Array:
        """(n, 2) positions in the layer's own coordinates."""
        return self.shapes.vertices[:, :2]

    @cached_property
    def edges(self) -> Array:
        """The first vertices of the straight edges, in geometries that are not lost."""
        shapes = self.shapes
        firsts = np.repeat((shapes.kinds == LINE) & ~self.lost[shapes.owners], shapes.counts)
        firsts[shapes.starts + shapes.counts - 1] = False
        return np.flatnonzero(firsts)

    def rows(self, vertices: Array) -> Array:
        """These vertices as rows, in an array of their shape."""
        own = self.shapes.vertices[vertices]
        columns = own[..., :2], self.source[vertices], self.output[vertices], own[..., 2:]
        return np.concatenate([*columns, vertices[..., None]], axis=-1)

    def with_added(self, rows: Array) -> Nodes:
        """With new nodes, given as rows in any order."""
        if not len(rows):
            return self
        shapes, rows = self.shapes, rows[np.argsort(rows[:, -1], kind="stable")]
        after = rows[:, -1].astype(np.intp) + 1
        vertices = np.insert(
            shapes.vertices, after, np.hstack([rows[:, INPUT], rows[:, Z_AND_M]]), 0
        )
        counts = shapes.counts + np.bincount(shapes.runs[after - 1], minlength=len(shapes.counts))
        return Nodes(
            replace(shapes, vertices=vertices, counts=counts),
            np.insert(self.source, after, rows[:, SOURCE], 0),
            np.insert(self.output, after, rows[:, OUTPUT], 0),
            np.insert(self.traced, after, False),
            self.lost,
        )

    def moved_shapes(self) -> Shapes:
        more = self.shapes.vertices[:, 2:]
        return replace(
            self.shapes, vertices=np.hstack([self.output, more]) if more.size else self.output
        )


def place(rows: Array, route: Route) -> Array:
    """Fill in the source and output positions of (n, columns) rows from their input."""
    rows[:, SOURCE] = route.to_source(rows[:, INPUT])
    rows[:, OUTPUT] = route.from_source(rows[:, SOURCE])
    return rows
