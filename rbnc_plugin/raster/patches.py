"""Cutting the output into patches, each with nodes that GDAL can interpolate bilinearly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array, lengths
from ..engine.lattice import grown
from .locator import MAX_STEP, NODE_TOLERANCE, Locator

_MAX_NODES = 70_000
SMALLEST = 128  # a patch is cut smaller only to bound what it reads
ALIASING = 1.5  # source pixels in an output pixel, past which the kernel must widen


class Window(NamedTuple):
    column: int
    row: int
    columns: int
    rows: int

    def tiles(self, side: int) -> list[Window]:
        """Cover the window with squares, row by row."""
        right, bottom = self.column + self.columns, self.row + self.rows
        return [
            Window(column, row, min(side, right - column), min(side, bottom - row))
            for row in range(self.row, bottom, side)
            for column in range(self.column, right, side)
        ]

    def within(self, outer: Window) -> tuple[slice, slice]:
        """This window's rows and columns in an array that holds `outer`."""
        column, row = self.column - outer.column, self.row - outer.row
        return slice(row, row + self.rows), slice(column, column + self.columns)

    def seen_from(self, outer: Window) -> Window:
        """The same window, counted from the corner of `outer`."""
        return self._replace(column=self.column - outer.column, row=self.row - outer.row)

    def grown(self, margin: int) -> Window:
        column, row, columns, rows = self
        return Window(column - margin, row - margin, columns + 2 * margin, rows + 2 * margin)

    def shared_with(self, other: Window) -> Window:
        """The pixels that lie in both."""
        column, row = max(self.column, other.column), max(self.row, other.row)
        right = min(self.column + self.columns, other.column + other.columns)
        bottom = min(self.row + self.rows, other.row + other.rows)
        return Window(column, row, max(right - column, 0), max(bottom - row, 0))

    def centres(self, step: int = 1, ring: int = 0) -> tuple[Array, Array]:
        """Every `step`-th pixel centre across and down, to the last or beyond, and a ring more."""
        across, down = (
            start + 0.5 + step * np.arange(-ring, -(-(count - 1) // step) + 1 + ring)
            for start, count in ((self.column, self.columns), (self.row, self.rows))
        )
        return across, down


@dataclass(frozen=True, eq=False)
class Patch:
    window: Window  # of the output
    step: int  # between nodes, in output pixels
    nodes: Array  # (rows, columns, 2) source positions; [1, 1] is the first pixel's centre
    shrink: Array  # source columns and rows that the kernel must span for one output pixel
    source: Window  # all that the kernel reads
    seen: Array | None = None  # (rows, columns) bool, if some of its ground is out of sight


def patches(locator: Locator, window: Window, radius: int, most_pixels: int) -> Iterator[Patch]:
    """The parts of `window` that show the image, each reading at most `most_pixels` of it.

    `radius` is that of the resampling kernel, in pixels.
    """
    step = 2 ** int(np.log2(min(locator.near.cell, MAX_STEP)))
    nodes = locator.over(*window.centres(step, ring=1))
    slopes = np.nan_to_num(np.stack([_change(nodes, axis) for axis in (1, 0)], axis=-1)) / step
    reach = slopes.sum(axis=(2, 3))  # at least the source pixels from one output pixel to the next
    needed = locator.depth(nodes) > -reach * step
    if not needed[1:-1, 1:-1].any():
        return
    cropped = cropped_to(window, grown(needed), step)
    if cropped.columns * cropped.rows < 0.8 * window.columns * window.rows:
        yield from patches(locator, cropped, radius, most_pixels)
        return
    least, usual, most = np.quantile(lengths(slopes[needed]), [0.05, 0.5, 0.95], axis=0)
    shrink, reach = np.where(usual > ALIASING, usual, 1), reach[needed].max()
    side = max(window.columns, window.rows)
    split = side > SMALLEST and (most > ALIASING * np.maximum(least, 1)).any()
    while not split and (finer := _step_within_tolerance(nodes, needed, step)) < step:
        split = window.columns * window.rows > _MAX_NODES * finer**2
        if not split:
            step, nodes = finer, locator.over(*window.centres(finer, ring=1))
            needed = locator.depth(nodes) > -reach * step
    source = source_window(nodes[grown(needed)], radius * shrink + 2, locator.size)
    if split or (source.columns * source.rows > most_pixels and side > 1):
        for part in window.tiles(-(-side // 2)):
            yield from patches(locator, part, radius, most_pixels)
    elif source.columns and source.rows:
        yield Patch(window, step, nodes, shrink, source)


def cropped_to(window: Window, marks: Array, step: int) -> Window:
    """The part of `window` from the first marked node to the last."""
    (left, right), (top, bottom) = (
        np.clip(
            (np.flatnonzero(marks.any(axis=axis))[[0, -1]] - 1) * step + (0, 1), 0, count
        ).tolist()
        for axis, count in ((0, window.columns), (1, window.rows))
    )
    return Window(window.column + left, window.row + top, right - left, bottom - top)


def _change(nodes: Array, axis: int) -> Array:
    """The difference to a neighbouring node: the smaller of the two, which ignores a jump."""
    differences = np.diff(nodes, axis=axis, prepend=np.nan, append=np.nan).swapaxes(0, axis)
    before, after = differences[:-1], differences[1:]
    return np.fmin(np.abs(before), np.abs(after)).swapaxes(0, axis)


def _step_within_tolerance(nodes: Array, needed: Array, step: int) -> int:
    """Bilinear interpolation errs by an eighth of the second differences, across plus down."""
    if step == 1:
        return 1
    across, down = np.diff(nodes[1:-1], 2, axis=1), np.diff(nodes[:, 1:-1], 2, axis=0)
    bends = np.maximum(lengths(across + down), np.maximum(lengths(across), lengths(down)))
    error = bends[needed[1:-1, 1:-1]].max(initial=0) / 8
    while step > 1 and not error <= NODE_TOLERANCE:  # NaN: the edge of a hole
        step, error = step // 2, error / 4
    return step


def source_window(positions: Array, margin: Array, size: Array) -> Window:
    """The part of a source of `size` that lies within `margin` of the (n, 2) `positions`."""
    first = [np.fmin.reduce(each, initial=np.inf) for each in positions.T]
    last = [np.fmax.reduce(each, initial=-np.inf) for each in positions.T]
    low, high = np.clip([np.floor(first - margin), np.ceil(last + margin)], 0, size)
    return Window(*map(int, low), *map(int, np.maximum(high - low, 0)))
