"""How the sheets lie together: their common grid, and which is on top."""

from __future__ import annotations

from typing import Any

import numpy as np

from ...base.arrays import Array
from ...base.bounds import Bounds, bounds_of, grid_over
from ...base.errors import RbncError
from ...coordinates.crs import globe_of, reprojection
from ...raster.grid import Grid, checked_extent, checked_resolution
from .pieces import Piece

OVERLAPS = ("middle", "first", "last")
_FINER = 1.75  # times: a sheet with pixels so much smaller than the others' is an inset
_MOST_GROWTH = 16  # the default output's pixels for each of the sheets' own


def extent_in(crs: str | None, extent: Any, own_crs: str | None) -> Bounds | None:
    """The box in `crs` around the user's `extent`, which is in `own_crs` or else in `crs`."""
    if extent is None:
        return None
    if not (crs and own_crs):
        return checked_extent(extent)
    places = reprojection(own_crs, crs)(grid_over(checked_extent(extent), 21, 21))
    if not len(places := places[np.isfinite(places[:, 0])]):
        raise RbncError("The extent has no place in the output's coordinate system.")
    if (globe := globe_of(crs)) and not globe_of(own_crs):
        places = globe.near(places, places[len(places) // 2, 0])
    return bounds_of(places)


def side_by_side(sheets: list[Piece], crs: str | None, extent: Bounds | None) -> list[Piece]:
    """The sheets, with longitudes that run on past 180° where the series or the `extent` does."""
    globe = globe_of(crs) if crs else None
    if globe is None:
        return sheets
    west, _, east, _ = np.array([sheet.extent for sheet in sheets]).T
    if extent is None:
        start = _after_widest_gap(west, east, globe.turn)
        turns = -np.floor((west - start) / globe.turn + 1e-9)
        span = (east + turns * globe.turn).max() - (west + turns * globe.turn).min()
        if east.max() - west.min() <= span + globe.turn / 100:  # a world map keeps its cut
            return sheets
    else:
        left, _, right, _ = extent
        turns = np.round((left + right - west - east) / 2 / globe.turn)
    return [sheet.shifted(count * globe.turn) for sheet, count in zip(sheets, turns.tolist())]


def _after_widest_gap(west: Array, east: Array, turn: float) -> float:
    """The longitude at which the series begins."""
    starts = (west + turn / 2) % turn - turn / 2
    order = np.argsort(starts)
    ends = np.maximum.accumulate((starts + east - west)[order])
    gaps = starts[order] - np.maximum(np.append(-np.inf, ends[:-1]), ends[-1] - turn)
    return float(starts[order][np.argmax(gaps) if gaps.max() > turn / 100 else 0])


def common_grid(sheets: list[Piece], extent: Bounds | None, resolution: Any) -> Grid:
    """By default all sheets, in the pixels of the finest."""
    corners = np.array([sheet.extent for sheet in sheets]).reshape(-1, 2)
    box = extent or bounds_of(corners)
    if resolution is not None:
        return Grid.over(box, checked_resolution(resolution))
    pixels = np.array([sheet.pixel for sheet in sheets])
    finest = pixels[np.argmin(pixels.prod(axis=1))]
    areas = (corners[1::2] - corners[::2]).prod(axis=1)
    growth = areas.sum() / finest.prod() / (areas / pixels.prod(axis=1)).sum()
    return Grid.over(box, finest * np.sqrt(max(growth / _MOST_GROWTH, 1)))


def ranks(sheets: list[Piece], overlap: str) -> list[int]:
    """A sheet covers all of a lower rank. Those of one rank meet midway."""
    if overlap == "first":
        return list(range(len(sheets), 0, -1))
    if overlap == "last":
        return list(range(len(sheets)))
    sizes = np.array([sheet.footprint.pixel_size for sheet in sheets])
    ordered = np.sort(sizes)
    insets = ordered[:-1][ordered[1:] > _FINER * ordered[:-1]]  # the coarsest of each finer kind
    return [int((size <= insets).sum()) for size in sizes]


def check_overlap(overlap: str) -> None:
    if overlap not in OVERLAPS:
        raise RbncError(f"The overlap must be one of {', '.join(OVERLAPS)}, not {overlap!r}.")


def drawing_order(sheets: list[Piece], levels: list[int]) -> list[int]:
    """Indices by rank, and then in rows across the map, so that few blocks wait half drawn."""
    left, bottom, _, top = np.array([sheet.extent for sheet in sheets]).T
    rows = np.round((top.max() - top) / np.median(top - bottom))
    return list(np.lexsort((left, rows, levels)).tolist())
