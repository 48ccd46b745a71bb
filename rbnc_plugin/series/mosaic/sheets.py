"""What a mosaic knows of each sheet before it draws. A sheet holds no open file and no pixels."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ...assess.footprints import Footprint
from ...base.arrays import Array
from ...base.bounds import Bounds
from ...base.errors import RbncError, about_sheet
from ...base.feedback import Feedback
from ...coordinates.frame import SourceFrame
from ...coordinates.mask import Mask
from ...coordinates.mask_file import mask_path
from ...coordinates.raster_source import raster_frame, refuse_other_raster
from ...model.model import Model
from ...raster.colours import Contents
from ...raster.cutline import masked_frame
from ...raster.grid import footprint, within_mask
from ...raster.placement import Placement
from ...runtime.output import PathLike
from ...runtime.raster_file import open_raster, raster_files, reading
from ...runtime.raster_names import RasterName
from .models import ModelSource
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


def naming(image: str, feedback: Feedback) -> Feedback:
    """Feedback that names the sheet in warnings, and drops the rest of its log."""
    name = Path(image).name
    return replace(feedback.muted(), warn=lambda text: feedback.warn(f"Sheet {name}: {text}"))


@dataclass(frozen=True)
class Survey:
    """Looks at one sheet at a time."""

    source: ModelSource
    masks: Mapping[RasterName, Any]
    crs: str | None  # the output's
    crs_chosen: bool  # by the user, which also says what a model without a CRS means

    def sheet(self, image: RasterName, saved: Model | PathLike, feedback: Feedback) -> Piece:
        feedback = naming(image, feedback)
        with about_sheet(image):
            dataset, model = open_raster(image), self.source.opened(saved)
            if bool(model.crs) != bool(self.crs) and not self.crs_chosen:
                raise RbncError(
                    "Some sheets have a CRS and others have none. Give all control points a CRS."
                )
            frame = raster_frame(dataset)
            refuse_other_raster(model.frame, frame)
            frame = masked_frame(frame, image, model, self.masks.get(image), feedback)
            placement = Placement.of(model, frame, self.crs, feedback)
            useful, pixel, _trimmed = footprint(placement)
            extent = within_mask(placement, useful, pixel)
            described = Footprint.of(image, placement, outline_of(placement, extent))
            with reading(image):
                contents = Contents.of(dataset)
            files = self._files(image, dataset, saved, model)
        return Piece(image, saved, frame, contents, extent, pixel, described, files)

    def _files(
        self, image: RasterName, dataset: gdal.Dataset, saved: Any, model: Model
    ) -> tuple[str, ...]:
        named = [
            str(each) for each in (saved, self.masks.get(image)) if isinstance(each, (str, Path))
        ]
        terrain = model.terrain.files if model.terrain else ()
        return (image, *raster_files(dataset), str(mask_path(image)), *named, *terrain)
