"""A small picture of the georeferenced image, to lie under a map's arrows."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ..base.arrays import Array
from ..base.bounds import Bounds
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..coordinates.raster_source import raster_frame
from ..model.model import Model
from ..raster.grid import choose_grid
from ..raster.picture_reader import PictureReader
from ..raster.placement import Placement
from ..raster.warp import warp_raster
from ..runtime.output import together
from ..runtime.raster_file import open_raster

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
        # The warp may round up by a pixel, which is not worth a second resampling.
        return Backdrop(PictureReader(open_raster(path)).thumbnail(2 * _SIDE), bounds)
