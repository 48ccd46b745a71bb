"""A DEM's cells, read tile by tile where they are asked for, in bounded memory."""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ...base.arrays import Array
from ...base.sampling import within_cells

TILE = 256
_SIDE = TILE + 1  # each tile repeats its neighbours' first cells, so that it interpolates alone
_MOST_TILES = 96  # 25 MB
_NEIGHBOURHOOD = 6  # tiles along a side

# Takes a window's first column and row and its columns and rows. Gives metres, with NaN in holes.
Read = Callable[[int, int, int, int], Array]


class _TileStore(NamedTuple):
    tiles: Array  # (up to _MOST_TILES, _SIDE, _SIDE)
    slots: Array  # for each tile of the DEM, one more than its place in `tiles`; 0 if unread
    filled: list[int]


class HeightGrid:
    """Positions are GDAL's (pixel, line), and a cell's height is that of its centre."""

    def __init__(self, read: Read, columns: int, rows: int) -> None:
        self._read, self.columns, self.rows = read, columns, rows
        self._across = -(-columns // TILE)
        self._lock, self._store = threading.Lock(), self._empty_store()

    def read(self, column: int, row: int, columns: int, rows: int) -> Array:
        """The heights of a window, cut to the DEM. Any thread may ask."""
        with self._lock:
            return self._window(column, row, columns, rows)

    def _window(self, column: int, row: int, columns: int, rows: int) -> Array:
        columns, rows = min(columns, self.columns - column), min(rows, self.rows - row)
        return self._read(column, row, columns, rows)

    def __call__(self, cells: Array) -> Array:
        """(n,) bilinear heights at (n, 2) positions; NaN outside and beside holes."""
        x, y = cells.T
        inside = (x >= 0) & (x <= self.columns) & (y >= 0) & (y <= self.rows)
        if inside.all():
            return self._interpolate(x, y)
        heights = np.full(len(cells), np.nan)
        heights[inside] = self._interpolate(x[inside], y[inside])
        return heights

    def batches(self, cells: Array, most: int) -> list[Array]:
        """The indices of (n, 2) positions, in groups whose surroundings stay in memory together."""
        order, starts = np.arange(len(cells)), np.zeros(0, int)
        if len(self._store.slots) > _MOST_TILES:
            columns, rows = (cells // (_NEIGHBOURHOOD * TILE)).T
            order = np.lexsort((columns, rows))
            starts = 1 + np.flatnonzero(
                (np.diff(columns[order]) != 0) | (np.diff(rows[order]) != 0)
            )
        groups = np.split(order, starts)
        return [group[at : at + most] for group in groups for at in range(0, len(group), most)]

    def _interpolate(self, x: Array, y: Array) -> Array:
        across, down = np.maximum(x - 0.5, 0), np.maximum(y - 0.5, 0)
        column, row = across.astype(np.intp), down.astype(np.intp)
        tile_column, tile_row = column // TILE, row // TILE
        tiles = tile_row * self._across + tile_column
        store = self._holding(tiles)
        if store is None:
            first, heights = tiles <= (tiles.min() + tiles.max()) // 2, np.empty(len(x))
            for half in (first, ~first):
                heights[half] = self._interpolate(x[half], y[half])
            return heights
        slots = store.slots.take(tiles).astype(np.intp) - 1
        corner = (slots * _SIDE + row - tile_row * TILE) * _SIDE + column - tile_column * TILE
        return within_cells(store.tiles, corner, across - column, down - row)

    def _holding(self, tiles: Array) -> _TileStore | None:
        """A store with these tiles in it, or None if they are too many.

        A full store is replaced and never overwritten, since other threads may be reading it.
        """
        store = self._store
        if store.slots.take(tiles).all():
            return store
        wanted = np.unique(tiles[np.diff(tiles, prepend=-1) != 0])
        if len(wanted) > _MOST_TILES:
            return None
        with self._lock:
            store = self._store
            if len(store.filled) + (store.slots[wanted] == 0).sum() > _MOST_TILES:
                store = self._store = self._empty_store()
            for tile in wanted[store.slots[wanted] == 0].tolist():
                row, column = divmod(tile, self._across)
                cells = self._window(column * TILE, row * TILE, _SIDE, _SIDE)
                margins = [(0, _SIDE - length) for length in cells.shape]
                store.tiles[len(store.filled)] = np.pad(cells, margins, "edge")
                store.filled.append(tile)
                store.slots[tile] = len(store.filled)
        return store

    def _empty_store(self) -> _TileStore:
        slots = np.zeros(self._across * -(-self.rows // TILE), np.uint8)
        tiles = np.empty((min(len(slots), _MOST_TILES), _SIDE, _SIDE), np.float32)
        return _TileStore(tiles, slots, [])
