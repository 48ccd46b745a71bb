"""The source pixel of every output position, by way of a lattice of the model's inverse."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, Mapping, blockwise
from ..base.bounds import Bounds
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..engine.lattice import Lattice, grown, leeway
from ..model.model import PIXEL_TOLERANCE
from .grid import Grid
from .placement import Placement

# Three approximations in a row share the tolerance: the correction's lattice, the inverse's, and
# GDAL's bilinear interpolation. Each peaks in few places, and hardly ever in the same.
LATTICE_TOLERANCE = 0.4 * PIXEL_TOLERANCE
NODE_TOLERANCE = 0.6 * PIXEL_TOLERANCE
MAX_STEP = 16  # output pixels between the nodes of a patch
_CELLS = 128


@dataclass(frozen=True, eq=False)
class Cover:
    """Marked cells of a coarse, square raster laid over the output."""

    marks: Array
    cell: float  # in output pixels

    def at(self, columns: Array, rows: Array) -> Array:
        down, across = (np.clip(each / self.cell, 0, _CELLS - 1) for each in (rows, columns))
        return self.marks[down.astype(np.intp), across.astype(np.intp)]

    def grown(self, rings: int) -> Cover:
        return Cover(grown(self.marks, rings), self.cell)


@dataclass(frozen=True, eq=False)
class Locator:
    """Output (pixel, line) to source (pixel, line). NaN far from the image, and for no answer."""

    lattice: Lattice
    near: Cover  # the image, and a few cells around it
    size: Array  # the source's columns and rows

    @classmethod
    def of(cls, placement: Placement, grid: Grid, feedback: Feedback) -> Locator:
        """`placement` should be `interpolated`, since each node takes a dozen evaluations."""
        near = _cover(placement, grid).grown(4)
        if not near.marks.any():
            raise RbncError("The extent lies outside the image. Check the extent and its CRS.")
        reach, start = near.grown(8), fold_starts(placement, grid)

        def solve(pixels: Array) -> Array:
            feedback.step(0)
            return placement.inverse(grid.to_map(pixels), start(pixels) if start else None)

        def inverse(pixels: Array) -> Array:
            # Far from the image, Newton's method is slow to give up.
            source, rows = np.full(pixels.shape, np.nan), reach.at(*pixels.T)
            source[rows] = blockwise(solve, pixels[rows], 16)
            return source

        def tolerance(pixels: Array, approximation: Mapping) -> Array:
            allowed = LATTICE_TOLERANCE * leeway(approximation(pixels), np.zeros(2), placement.size)
            return np.where(near.at(*pixels.T), allowed, np.inf)[:, None]

        probes = np.concatenate([placement.control_pixels(), placement.outline(40)])
        lattice = Lattice.fit(
            inverse,
            Bounds(0, 0, grid.columns, grid.rows),
            tolerance,
            probes=grid.to_pixels(placement.forward(probes)),
            uses=grid.columns * grid.rows,
        )
        return cls(lattice, near, placement.size)

    def over(self, columns: Array, rows: Array) -> Array:
        """(rows, columns, 2) source positions at the crossings of output columns and rows."""
        return self.lattice.over(columns, rows, self.near.at(columns, rows[:, None]))

    def depth(self, source: Array) -> Array:
        """How far inside the image's nearest edge each (..., 2) position lies; negative outside."""
        inside = np.minimum(source, self.size - source)
        return np.minimum(inside[..., 0], inside[..., 1])


def _cover(placement: Placement, grid: Grid) -> Cover:
    """The cells that the image may touch: the boxes around the cells of a mesh over it."""
    nodes, side = 65, max(grid.columns, grid.rows, _CELLS)
    cell = max(
        side / _CELLS, min(2 * side / _CELLS, MAX_STEP)
    )  # a patch's nodes are no wider apart
    mesh = grid.to_pixels(placement.forward(placement.mesh(nodes).reshape(-1, 2))) / cell
    mesh = mesh.reshape(nodes, nodes, 2)
    corners = np.stack([mesh[:-1, :-1], mesh[:-1, 1:], mesh[1:, :-1], mesh[1:, 1:]])
    corners = corners.reshape(4, -1, 2)
    low, high = np.fmin.reduce(corners), np.fmax.reduce(corners)
    span = np.array([grid.columns, grid.rows]) / cell
    touching = ((high >= 0) & (low <= span)).all(axis=1)
    if np.isnan(corners[:, touching]).any():  # a cell on the horizon has no end
        return Cover(np.ones((_CELLS, _CELLS), dtype=bool), cell)
    (left, top), (right, bottom) = (
        np.clip(corner[touching], 0, _CELLS - 1).astype(int).T for corner in (low, high)
    )
    steps = np.zeros((_CELLS + 1, _CELLS + 1), dtype=int)
    for rows, down in ((top, 1), (bottom + 1, -1)):
        for columns, across in ((left, 1), (right + 1, -1)):
            np.add.at(steps, (rows, columns), down * across)
    return Cover(steps.cumsum(axis=0).cumsum(axis=1)[:-1, :-1] > 0, cell)


_NODES = 256
_FOLD_CELLS = 160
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
    cell = max(grid.columns, grid.rows) / _FOLD_CELLS
    landed = grid.to_pixels(placement.forward(mesh)) / cell
    shown = np.flatnonzero(
        ((landed >= 0) & (landed < _FOLD_CELLS)).all(axis=1) & (clearance.ravel() > 0)
    )
    shown = shown[np.argsort(clearance.ravel()[shown], kind="stable")]
    columns, rows = landed[shown].astype(int).T
    starts = np.full((_FOLD_CELLS, _FOLD_CELLS, 2), np.nan)
    starts[rows, columns] = mesh[shown]  # the last one stays

    def start(pixels: Array) -> Array:
        columns, rows = np.clip(pixels / cell, 0, _FOLD_CELLS - 1).astype(int).T
        return starts[rows, columns]

    return start
