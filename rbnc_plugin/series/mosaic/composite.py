"""A block of the mosaic, to which its sheets are added one by one."""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from ...base.arrays import Array
from ...raster.bands import Bands, copy_where
from ...raster.patches import Window
from .outline import DepthMap

_SHALLOWEST = 0.01  # pixels: the depth of one that is drawn, though it lies off the outline


@dataclass(frozen=True, eq=False)
class Neighbour:
    """A sheet, as its neighbours meet it."""

    number: int  # from 1
    rank: int
    depths: DepthMap


@dataclass(eq=False)
class Composite:
    """Sheets must come in the order of their ranks."""

    window: Window  # of the output
    bands: Bands
    planes: Array  # alpha is last
    owners: Array  # (rows, columns): the number of the sheet that each pixel shows; 0 for none
    layers: dict[int, Neighbour] = field(default_factory=dict)

    @classmethod
    def empty(cls, window: Window, bands: Bands) -> Composite:
        shape = window.rows, window.columns
        return cls(window, bands, bands.blank(*shape), np.zeros(shape, np.uint16))

    def add(self, layer: Neighbour, window: Window, drawn: Array, blend: float) -> None:
        """Lay in a sheet's `drawn` planes, which cover `window`. `blend` is a seam's width."""
        rows, columns = window.within(self.window)
        planes, owners = self.planes[:, rows, columns], self.owners[rows, columns]
        taken = drawn[-1] != 0
        contested = taken & (owners != 0)
        for number in np.flatnonzero(np.bincount(owners[contested])).tolist():
            pixels = contested & (owners == number)
            box = _box_around(pixels, window)
            here = box.within(window)
            old, new, pixels = planes[(..., *here)], drawn[(..., *here)], pixels[here]
            share = _share(layer, self.layers[number], box, blend)
            share = np.where(new[-1] == old[-1], share, new[-1] > old[-1])  # the more solid wins
            taken[here] &= ~pixels | (share > 0.5)
            if blend:
                y, x = np.nonzero(pixels & (share > 0) & (share < 1))
                mixed = self._mix(old[:-1, y, x], new[:-1, y, x], share[y, x])
                old[:-1, y, x] = new[:-1, y, x] = mixed
        copy_where(planes, drawn, taken)
        np.copyto(owners, layer.number, where=taken)
        self.layers[layer.number] = layer

    def _mix(self, old: Array, new: Array, share: Array) -> Array:
        mixed = old * (1 - share.astype(float)) + new * share.astype(float)
        mixed = np.rint(mixed) if old.dtype.kind in "iu" else mixed
        if (nodata := self.bands.nodata) is not None:  # one band may have a hole of its own
            mixed = np.where((old == nodata) | np.isnan(old), new, mixed)
            mixed = np.where((new == nodata) | np.isnan(new), old, mixed)
        return mixed

    def close_gaps(self, widest: int) -> None:
        """Fill each run of up to `widest` empty pixels between two sheets from its nearer end."""
        if len(self.layers) < 2:
            return
        for owners, planes in (
            (self.owners, self.planes),
            (self.owners.T, self.planes.swapaxes(1, 2)),
        ):
            rows, before, after = _gaps(owners, widest)
            for step in range(1, widest + 1):
                open_ = before + step < after
                rows, before, after = rows[open_], before[open_], after[open_]
                nearer = np.where(2 * step <= after - before, before, after)
                planes[:, rows, before + step] = planes[:, rows, nearer]
                owners[rows, before + step] = owners[rows, nearer]

    def shows(self, number: int) -> bool:
        part = self.layers[number].depths.window.shared_with(self.window)
        return bool((self.owners[part.within(self.window)] == number).any())


def _share(new: Neighbour, old: Neighbour, box: Window, blend: float) -> Array:
    """(rows, columns), from 0 to 1: how much the new sheet counts beside the old one."""
    if new.rank > old.rank and not blend:
        return np.ones((box.rows, box.columns), bool)
    depth = np.maximum(new.depths.over(box), _SHALLOWEST)
    if new.rank > old.rank:
        return np.minimum(depth / blend, 1)
    other = np.maximum(old.depths.over(box), _SHALLOWEST)
    if not blend:
        return depth > other
    # Where the overlap is narrower than the blend, each sheet has faded out at its own edge.
    return np.clip(0.5 + (depth - other) / (2 * np.minimum(blend, depth + other)), 0, 1)


def _box_around(pixels: Array, window: Window) -> Window:
    """The part of `window` that holds all the marked `pixels`."""
    (left, right), (top, bottom) = (
        np.flatnonzero(pixels.any(axis=axis))[[0, -1]].tolist() for axis in (0, 1)
    )
    return Window(window.column + left, window.row + top, right - left + 1, bottom - top + 1)


def _gaps(owners: Array, widest: int) -> tuple[Array, Array, Array]:
    """Short empty runs between two sheets: each one's row, and the columns before and after it."""
    empty = owners == 0
    changes = empty[:, 1:] != empty[:, :-1]
    lines = np.flatnonzero(changes.any(axis=1))
    rows, columns = np.divmod(np.flatnonzero(changes[lines]), changes.shape[1])
    rows, same_row = lines[rows[:-1]], rows[:-1] == rows[1:]
    before, after = columns[:-1], columns[1:] + 1
    first, second = owners[rows, before], owners[rows, after]
    closing = same_row & (after - before <= widest + 1) & (first != 0) & (first != second)
    return rows[closing], before[closing], after[closing]
