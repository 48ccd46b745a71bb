"""What is known of an image's place without a look at its pixels."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping
from ..base.bounds import grid_over
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import to_wkt
from ..coordinates.dem import Dem
from ..coordinates.photo_tags import GPS_CRS
from ..coordinates.site import Site
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints
from ..sheet.sheet import Sheet
from .raster import Raster

_PROBES = 12  # along each side of the image


@dataclass(frozen=True, eq=False)
class Rough:
    origin: str  # for the log
    to_map: Mapping  # from the image's (pixel, line)
    crs: str | None
    clicks: Model | None = None  # the fit to the user's points, if they are the origin
    vague: bool = False  # it may be a whole image off, and turned any way
    sure: bool = False  # no match can lie elsewhere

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
    image: Raster, sheet: Sheet, points: ControlPoints | None, dem: Any, feedback: Feedback
) -> Rough | None:
    """By the given points, the image's saved points, its own georeferencing, or its GPS tags."""
    origin = "the image's saved points" if points is None else "the rough control points"
    points = _saved_points(sheet, feedback) if points is None else points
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


def _saved_points(sheet: Sheet, feedback: Feedback) -> ControlPoints | None:
    try:
        return sheet.read_points(None, feedback) if sheet.sidecar and sheet.points_source else None
    except Cancelled:
        raise
    except RbncError as error:  # the user did not ask for this file
        feedback.warn(str(error))
        return None


_USUAL_HEIGHT, _LOWEST = 100.0, 10.0  # metres above the ground
_USUAL_FOCAL_LENGTH = 0.6  # of the diagonal
_LEAST_DIP = 0.15  # the sine of a ray's angle below the horizon


def place_by_gps(image: Raster, dem: Any) -> Mapping | None:
    """From (pixel, line) to longitude and latitude; None without a position in the tags."""
    if (tags := image.frame.tags) is None:
        return None
    site = Site.at(to_wkt(GPS_CRS), np.array([tags.longitude, tags.latitude]))
    height = tags.height
    if np.isnan(height) and dem is not None:
        height = tags.altitude - Dem.open(dem).heights(site, np.zeros((1, 2)))[0]
    height = height if height > _LOWEST else _USUAL_HEIGHT
    yaw, dip = np.radians([np.nan_to_num(tags.heading), np.nan_to_num(tags.dip, nan=90)])
    # The camera's axes in metres east, north and up: ahead, to the right, and down the image.
    ahead = np.array([np.sin(yaw) * np.cos(dip), np.cos(yaw) * np.cos(dip), -np.sin(dip)])
    right = np.array([np.cos(yaw), -np.sin(yaw), 0])
    focal_length = image.frame.focal_length or _USUAL_FOCAL_LENGTH * np.hypot(*image.size)
    axes = np.array([right, np.cross(ahead, right)]) / focal_length

    def to_map(pixels: Array) -> Array:
        rays = ahead + (pixels - image.size / 2) @ axes
        down = np.where(rays[:, 2:] < -_LEAST_DIP, -rays[:, 2:], np.nan)
        return site.to_target(height * rays[:, :2] / down)

    return to_map
