"""A small picture of the georeferenced image, to lie under a map's arrows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.bounds import Bounds
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..coordinates.raster_source import raster_frame
from ..model.model import Model
from ..raster.bands import Bands
from ..raster.grid import choose_grid
from ..raster.placement import Placement
from ..raster.warp import warp_raster
from ..runtime.output import together
from ..runtime.raster_file import open_raster, reading

_SIDE = 900  # pixels along the longer side


@dataclass(frozen=True, eq=False)
class Backdrop:
    picture: Array  # (rows, columns, 4): red, green, blue and alpha
    bounds: Bounds  # in the target


def backdrop(model: Model, source: Any, feedback: Feedback) -> Backdrop | None:
    """The raster `source` as the model warps it. None, with a warning, if that cannot be done."""
    try:
        return _warped(model, source, feedback.muted())
    except Cancelled:
        raise
    except RbncError as error:
        feedback.warn(f"The report does not show the image. {error}")
        return None


def _warped(model: Model, source: Any, feedback: Feedback) -> Backdrop:
    frame = raster_frame(open_raster(source)).inheriting_mask(model.frame)
    whole = choose_grid(Placement.of(model, frame, None, feedback), None, None, feedback)
    shrink = max(whole.columns / _SIDE, whole.rows / _SIDE, 1)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "backdrop.tif"
        with together():  # or the run's own block would hold it back
            warp_raster(
                model,
                source,
                path,
                extent=whole.bounds,
                resolution=(shrink * whole.pixel_width, shrink * whole.pixel_height),
                mask=frame.mask or False,
                creation_options={"COMPRESS": "NONE"},
                feedback=feedback,
            )
        bounds = raster_frame(open_raster(path)).bounds or whole.bounds
        return Backdrop(_picture(open_raster(path)), bounds)


def _picture(dataset: gdal.Dataset) -> Array:
    bands, first = Bands.of(dataset), dataset.GetRasterBand(1)
    numbers = bands.numbers[:3] if len(bands.numbers) > 2 else bands.numbers[:1]
    with reading("the warped image"):
        planes = np.stack([dataset.GetRasterBand(each).ReadAsArray() for each in numbers], axis=-1)
        mask = dataset.GetRasterBand(bands.source_alpha) if bands.source_alpha else None
        shown = (mask or first.GetMaskBand()).ReadAsArray() > 0
    picture = np.empty((*shown.shape, 4), np.uint8)
    if table := first.GetColorTable():
        colours = np.array([table.GetColorEntry(each) for each in range(table.GetCount())])
        picture[:] = colours.take(planes[..., 0].astype(int), axis=0, mode="clip")
        shown &= picture[..., 3] > 0
    elif bands.dtype == np.uint8 and not bands.bits:
        picture[..., :3] = planes
    else:
        picture[..., :3] = _stretched(np.abs(planes) if np.iscomplexobj(planes) else planes, shown)
    picture[..., 3] = 255 * shown
    return picture


def _stretched(planes: Array, shown: Array) -> Array:
    """From 0 to 255 between the 2nd and the 98th percentile, as QGIS shows such values."""
    values = planes[shown].astype(float)
    values = values[np.isfinite(values)]
    low, high = np.percentile(values, [2, 98]) if len(values) else (0, 1)
    with np.errstate(all="ignore"):
        return 255 * np.nan_to_num((planes - low) / (high - low), nan=0.5).clip(0, 1)
