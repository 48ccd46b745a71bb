"""A triangulation that is fine only where it must be, by newest-vertex bisection.

Vertices are whole numbers, column * _KEY + row on a very fine grid, so the middle of an edge is
the mean of its ends and also names the edge. A triangle (a, b, c) is split from c to a–b.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.bounds import Bounds
from ..base.errors import RbncError

# Where a triangle is compared with what it follows: barycentric weights of its corners.
TESTS = np.array([[3, 3, 0], [0, 3, 3], [3, 0, 3], [2, 2, 2]]) / 6
_KEY = 2**30
_HALVINGS = 20  # of a first cell's side


def triangulate(
    bounds: Bounds, side: float, too_coarse: Callable[[Array], Array], limit: int
) -> tuple[Array, Array]:
    """(n, 2) vertices and (k, 3) triangles over `bounds`, which meet edge to edge.

    Cells of about `side` are split for as long as `too_coarse` marks their (k, 3, 2) corners, but
    to no more than `limit` triangles.
    """
    size = np.subtract(bounds[2:], bounds[:2])
    cells = np.ceil(size / side).astype(np.int64)

    def place(keys: Array) -> Array:
        return bounds[:2] + np.stack(np.divmod(keys, _KEY), axis=-1) * size / (cells << _HALVINGS)

    columns, rows = np.indices(cells.tolist()).astype(np.int64).reshape(2, -1, 1, 1)
    halves = np.array([[_KEY + 1, 0, _KEY], [0, _KEY + 1, 1]], dtype=np.int64)
    triangles = (((columns * _KEY + rows) + halves) << _HALVINGS).reshape(-1, 3)
    fresh = np.ones(len(triangles), bool)
    for _ in range(
        _HALVINGS - 1
    ):  # a round splits a triangle at most twice, which halves its sides
        marked = triangles[fresh][too_coarse(place(triangles[fresh]))]
        finer, fresh = _split(triangles, _middles(marked)[:, 0])
        if not len(marked) or len(finer) > limit:
            break
        triangles = finer
    keys, corners = np.unique(triangles.ravel(), return_inverse=True)
    return place(keys), corners.reshape(-1, 3)


def tinshift_file(source: Array, target: Array, triangles: Array, **further: Any) -> bytes:
    """PROJ's file for a mesh, with `further` keys. PROJ skips those that it does not know."""
    document = {
        "file_type": "triangulation_file",
        "format_version": "1.0",
        "name": "RBNC Georeferencer model",
        **further,
        "transformed_components": ["horizontal"],
        "vertices_columns": ["source_x", "source_y", "target_x", "target_y"],
        "triangles_columns": ["idx_vertex1", "idx_vertex2", "idx_vertex3"],
        "vertices": np.hstack([source, target]).tolist(),
        "triangles": triangles.tolist(),
    }
    return json.dumps(document, separators=(",", ":")).encode()


def quoted_path(path: str | os.PathLike[str]) -> str:
    """The full path, as a PROJ string names a file."""
    name = os.path.abspath(path)
    if cut := next((letter for letter in name if letter in "#;"), None):
        raise RbncError(f"PROJ ends a path at '{cut}', so it could not open {name}. Rename it.")
    if any(letter.isspace() or letter in '"+' for letter in name):
        return '"{}"'.format(name.replace('"', '""'))
    return name


def _middles(triangles: Array) -> Array:
    """Those of a–b, b–c and c–a."""
    return (triangles + np.roll(triangles, -1, axis=1)) // 2


def _split(triangles: Array, cuts: Array) -> tuple[Array, Array]:
    """Cut these edges, and all that must follow. Returns the triangles, and which are new."""
    edges, sides = np.unique(_middles(triangles).ravel(), return_inverse=True)
    sides, cut = sides.reshape(-1, 3), np.isin(edges, cuts)
    while (bound := cut[sides].any(axis=1) & ~cut[sides[:, 0]]).any():
        cut[sides[bound, 0]] = True
    fresh = np.zeros(len(triangles), bool)
    for _ in range(2):
        middles = _middles(triangles)[:, 0]
        chosen = np.isin(middles, edges[cut])
        (a, b, c), middle = triangles[chosen].T, middles[chosen]
        children = np.column_stack([c, a, middle]), np.column_stack([b, c, middle])
        triangles = np.concatenate([triangles[~chosen], *children])
        fresh = np.concatenate([fresh[~chosen], np.ones(2 * len(middle), bool)])
    return triangles, fresh
