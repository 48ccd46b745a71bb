"""What is known of an image's place without a look at its pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..coordinates.crs import to_wkt
from ..engine.arrays import Array, Mapping, grid_over
from ..engine.errors import Cancelled, RbncError
from ..engine.feedback import Feedback
from ..gcps.read import read_gcps
from ..gcps.sidecars import sidecar_of
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints
from .gps import GPS_CRS, place_by_gps
from .raster import Raster

_PROBES = 12  # along each side of the image


@dataclass(frozen=True, eq=False)
class Rough:
    origin: str  # for the log
    to_map: Mapping  # from the image's (pixel, line)
    crs: str | None
    clicks: Model | None = None  # the fit to the user's points, if they are the origin
    vague: bool = False  # it may be a whole image off, and turned any way

    @classmethod
    def of_points(cls, origin: str, points: ControlPoints, dem: Any, feedback: Feedback) -> Rough:
        try:
            model = fit(points, dem=dem, feedback=feedback.muted())
        except Cancelled:
            raise
        except RbncError:  # points on one line still fix a similarity
            model = fit(points, geometry="similarity", feedback=feedback.muted())
        return cls(origin, lambda xy: model.forward(model.frame.from_pixels(xy)), model.crs, model)

    def guide(self, reference: Raster) -> Mapping:
        """From the image's (pixel, line) to the reference's."""
        to_pixels = reference.from_map(self.crs)
        return lambda xy: to_pixels(self.to_map(xy))


def probes_over(image: Raster) -> Array:
    """A grid of (pixel, line) over the image, or over what its mask keeps of it."""
    if image.frame.mask is None:
        return grid_over(image.bounds, _PROBES, _PROBES)
    corners = image.frame.to_pixels(image.frame.mask.vertices)
    (left, top), (right, bottom) = np.clip(
        [corners.min(axis=0), corners.max(axis=0)], 0, image.size
    )
    return grid_over((left, top, right, bottom), _PROBES, _PROBES)


def rough_place(
    image: Raster, points: ControlPoints | None, dem: Any, feedback: Feedback
) -> Rough | None:
    """By the given points, the image's saved points, its own georeferencing, or its GPS tags."""
    origin = "the image's saved points" if points is None else "the rough control points"
    points = _saved_points(image, feedback) if points is None else points
    if points is not None:
        try:
            return Rough.of_points(origin, points, dem, feedback)
        except Cancelled:
            raise
        except RbncError as error:
            feedback.warn(f"The control points give no start. {error}")
    if image.georeferenced:
        return Rough("the image's own georeferencing", image.to_map, image.view.crs)
    if to_map := place_by_gps(image, dem):
        return Rough("the photo's GPS tags", to_map, to_wkt(GPS_CRS), vague=True)
    return None


def _saved_points(image: Raster, feedback: Feedback) -> ControlPoints | None:
    if not sidecar_of(image.name):
        return None
    try:
        return read_gcps(image.name, feedback=feedback)
    except Cancelled:
        raise
    except RbncError as error:  # the user did not ask for this file
        feedback.warn(str(error))
        return None
