"""Which layer of a fold is drawn."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array, Mapping
from ..engine.lattice import grown
from .grid import Grid
from .placement import Placement

_NODES = 256
_CELLS = 160
_RINGS = 40


def fold_starts(placement: Placement, grid: Grid) -> Mapping | None:
    """For output pixels, a source pixel close by on the layer to draw; None if nothing folds.

    Of the layers that overlap in a fold, the one farthest from its crease wins. They then meet in
    one seam, along which both are least squeezed. NaN means that there is no advice.
    """
    if not placement.turned_over(placement.mesh(_NODES // 3).reshape(-1, 2)).any():
        return None
    mesh = placement.mesh(_NODES).reshape(-1, 2)
    creased = placement.turned_over(mesh).reshape(_NODES, _NODES)
    clearance = np.zeros(creased.shape, dtype=int)
    for _ring in range(_RINGS):
        clearance += ~creased
        creased = grown(creased)
    cell = max(grid.columns, grid.rows) / _CELLS
    landed = grid.to_pixels(placement.forward(mesh)) / cell
    shown = np.flatnonzero(
        ((landed >= 0) & (landed < _CELLS)).all(axis=1) & (clearance.ravel() > 0)
    )
    shown = shown[np.argsort(clearance.ravel()[shown], kind="stable")]
    columns, rows = landed[shown].astype(int).T
    starts = np.full((_CELLS, _CELLS, 2), np.nan)
    starts[rows, columns] = mesh[shown]  # the last one stays

    def start(pixels: Array) -> Array:
        columns, rows = np.clip(pixels / cell, 0, _CELLS - 1).astype(int).T
        return starts[rows, columns]

    return start
