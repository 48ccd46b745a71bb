"""What a mosaic knows of each sheet before it draws. A piece holds no open file and no pixels."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from osgeo import gdal

from ...assess.footprints import Footprint
from ...base.arrays import Array
from ...base.bounds import Bounds
from ...base.errors import RbncError, about_sheet
from ...base.feedback import Feedback
from ...coordinates.frame import SourceFrame
from ...coordinates.mask import Mask
from ...coordinates.raster_source import refuse_other_raster
from ...model.model import Model
from ...raster.colours import Contents
from ...raster.cutline import masked_frame
from ...raster.grid import footprint, within_mask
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
        refuse_other_raster(model.frame, sheet.frame)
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
