"""What a mosaic knows of each sheet before it draws, and how it arranges them."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ...assess.footprints import Footprint
from ...base.arrays import Array
from ...base.bounds import Bounds, bounds_of, grid_over
from ...base.errors import RbncError, about_sheet
from ...base.feedback import Feedback
from ...coordinates.crs import globe_of, reprojection, world_width
from ...coordinates.frame import SourceFrame
from ...coordinates.mask import Mask
from ...model.model import Model
from ...raster.belonging import refuse_unless_applicable
from ...raster.colours import Contents
from ...raster.cutline import masked_frame
from ...raster.grid import Grid, checked_extent, checked_resolution, footprint, within_mask
from ...raster.placement import Placement
from ...runtime.output import PathLike
from ...runtime.raster_file import open_raster, reading
from ...runtime.raster_names import RasterName
from ...sheet.inputs import files_of
from ...sheet.sheet import Sheet
from .models import Given, ModelSource, naming
from .outline import outline_of


@dataclass(frozen=True, eq=False)
class Piece:
    """Positions and sizes are in the output's CRS."""

    image: RasterName
    model: Model | PathLike
    frame: SourceFrame  # with the mask that serves
    contents: Contents
    extent: Bounds
    pixel: Array  # the width and height that would keep its detail
    footprint: Footprint
    files: tuple[str, ...]  # all that is read for it
    shift: float = 0  # whole turns of longitude, by which it has joined its neighbours

    @property
    def outline(self) -> Mask:
        return self.footprint.outline

    def shifted(self, shift: float) -> Piece:
        left, bottom, right, top = self.extent
        moved = replace(
            self.footprint, outline=self.outline.mapped(lambda xy: xy + np.array([shift, 0]))
        )
        extent = Bounds(left + shift, bottom, right + shift, top)
        return replace(self, extent=extent, footprint=moved, shift=self.shift + shift)

    def placement(self, model: Model, crs: str | None, feedback: Feedback) -> Placement:
        placed = Placement.of(model, self.frame, crs, feedback)
        if not self.shift:
            return placed
        shift = np.array([self.shift, 0])
        return replace(
            placed,
            to_output=lambda xy: placed.to_output(xy) + shift,
            to_target=lambda xy: placed.to_target(xy - shift),
        )


@dataclass(frozen=True)
class Survey:
    """Looks at one scan at a time."""

    source: ModelSource
    crs: str | None  # the output's
    crs_chosen: bool  # by the user, which also says what a model without a CRS means
    count: int  # of the scans
    scratch: Path | None  # for models to wait in; None if nothing will be drawn

    def pieces(self, given: Given, feedback: Feedback) -> list[Piece]:
        with about_sheet(os.fspath(given.image)):
            scan = Sheet.of(given.image, dataset := open_raster(given.image))
            maps = self.source.maps_of(given, scan, feedback)
            return [self._piece(each, scan, dataset, feedback) for each in maps]

    def _piece(self, given: Given, scan: Sheet, dataset: gdal.Dataset, feedback: Feedback) -> Piece:
        sheet, model = Sheet.of(given.image), self.source.opened(given.model or "")
        if bool(model.crs) != bool(self.crs) and not self.crs_chosen:
            raise RbncError(
                "Some sheets have a CRS and others have none. Give all control points a CRS."
            )
        refuse_unless_applicable(model, sheet.frame, dataset)
        feedback = naming(sheet.name, feedback)
        if given.shares_scan and model.frame.mask and len(sheet.maps()) == 1:
            frame = sheet.frame.inheriting_mask(model.frame)  # the one saved mask cannot serve both
        else:
            frame = masked_frame(sheet, model, given.mask, feedback)
        placement = Placement.of(model, frame, self.crs, feedback)
        useful, pixel, _trimmed = footprint(placement)
        extent = within_mask(placement, useful, pixel)
        described = Footprint.of(sheet, placement, outline_of(placement, extent))
        with reading(sheet.image):
            contents = Contents.of(dataset if sheet.image == scan.image else open_raster(sheet))
        files = tuple(files_of(sheet, model, given.file, given.mask))
        waiting = self.source.shelved(given, self.count, self.scratch)
        return Piece(sheet.image, waiting, frame, contents, extent, pixel, described, files)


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
    if (turn := world_width(crs) if crs else None) is None:
        return sheets
    west, _, east, _ = np.array([sheet.extent for sheet in sheets]).T
    if extent is None:
        start = _after_widest_gap(west, east, turn)
        turns = -np.floor((west - start) / turn + 1e-9)
        span = (east + turns * turn).max() - (west + turns * turn).min()
        if east.max() - west.min() <= span + turn / 100:  # a world map keeps its cut
            return sheets
    else:
        left, _, right, _ = extent
        turns = np.round((left + right - west - east) / 2 / turn)
    return [sheet.shifted(count * turn) for sheet, count in zip(sheets, turns.tolist())]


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
