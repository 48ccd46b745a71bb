"""Which rasters a model applies to, and the stamp by which it knows its own results."""

from __future__ import annotations

import hashlib

import numpy as np
from osgeo import gdal

from ..base.bounds import grid_over
from ..base.errors import RbncError
from ..coordinates.crs import in_crs
from ..coordinates.frame import SourceFrame
from ..coordinates.raster_source import refuse_other_raster
from ..model.model import Model

STAMP = "RBNC_MODEL"  # an item of a result's metadata


def stamp_of(model: Model) -> str:
    points = np.hstack([model.points.source, model.points.target])
    return hashlib.sha256(points.astype("<f8").tobytes()).hexdigest()[:16]


def refuse_unless_applicable(model: Model, raster: SourceFrame, dataset: gdal.Dataset) -> None:
    """A model in map coordinates serves any raster of its place, and any other only its own."""
    fitted = model.frame
    try:
        refuse_other_raster(fitted, raster)
    except RbncError:
        if dataset.GetMetadataItem(STAMP) == stamp_of(model) or not _of_that_place(fitted, raster):
            raise


def _of_that_place(fitted: SourceFrame, raster: SourceFrame) -> bool:
    if not (fitted.geotransform and fitted.size and raster.geotransform and raster.size):
        return False
    outline = grid_over((0, 0, *raster.size), 9, 9)
    landed = fitted.to_pixels(in_crs(raster.from_pixels(outline), raster.crs, fitted.crs))
    if raster.size == fitted.size:  # another crop, or else the same pixels with a new world file
        shift = (landed - outline)[0].round()
        if not np.abs(landed - outline - shift).max() < 0.01:
            return False
    landed = landed[np.isfinite(landed[:, 0])]
    return bool(
        len(landed) and ((landed.min(axis=0) < fitted.size) & (landed.max(axis=0) > 0)).all()
    )
