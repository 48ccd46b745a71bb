"""Tagged photos and their control points, in the terms of the engine's bundle adjustment."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.errors import RbncError
from ..coordinates.crs import geographic, in_crs, to_wkt, utm_zone
from ..coordinates.dem import Dem
from ..coordinates.photo_tags import GPS_CRS, PhotoTags
from ..coordinates.site import Site
from ..engine.flight.observations import Marks, Shots
from ..engine.scaling import Scaling
from ..engine.terrain.surface import curvature_drop
from .points import ControlPoints

_NO_TAGS = PhotoTags(np.nan, np.nan)
_USUAL_HEIGHT = 100.0  # metres above the ground
_IN_SIGHT = 3000.0  # metres from the camera
_TAKE_OFF = 0.15  # of the flying height: how far the ground lies above or below that place
_ALTITUDE = 25.0  # metres by which a GPS's heights and a DEM's differ, geoid and all


def taken_there(points: ControlPoints) -> bool:
    """Whether the photo has a GPS position, from which its control points are in sight.

    A photo of a map is taken in a library, and its points lie elsewhere.
    """
    tags, target = points.frame.tags, points.target[points.to_fit]
    if tags is None or not len(target):
        return tags is not None
    if not (points.crs and geographic(points.crs)):
        return False
    site = Site.at(to_wkt(GPS_CRS), np.array([tags.longitude, tags.latitude]))
    xy = site.from_target(in_crs(target, points.crs, site.crs))
    return bool(np.median(lengths(xy)) < _IN_SIGHT)


@dataclass(frozen=True, eq=False)
class Photos:
    points: list[ControlPoints]  # each one's, in `crs`, and perhaps none
    crs: str
    site: Site
    dem: Dem | None
    shots: Shots

    @classmethod
    def of(cls, points: Sequence[ControlPoints], dem: Any, crs: str | None = None) -> Photos:
        """The CRS is that of the control points, or else `crs`, or else the local UTM zone."""
        tags = np.array([astuple(each.frame.tags or _NO_TAGS) for each in points])
        degrees, gps_crs = tags[:, :2], str(to_wkt(GPS_CRS))
        middle = Site.among(gps_crs, degrees[np.isfinite(degrees[:, 0])]).origin
        crs = next((each.crs for each in points if len(each) and each.crs), crs)
        crs = crs if crs and geographic(crs) else utm_zone(*middle)
        site = Site.at(crs, in_crs(middle[None], gps_crs, crs)[0])
        xy = site.from_target(in_crs(degrees, gps_crs, crs))
        opened = None if dem is None else Dem.open(dem)
        own = [replace(each, target=in_crs(each.target, each.crs, crs), crs=crs) for each in points]
        return cls(own, crs, site, opened, _shots(own, xy, tags[:, 2:6], site, opened))

    def scaling(self, photo: int) -> Scaling:
        """From its source coordinates to the engine's."""
        size = np.array(self.points[photo].frame.size)
        return Scaling(size / (2, -2), np.full(2, lengths(size) / 2))

    def control(self, screening: bool) -> Marks:
        """The points to fit, photo by photo. Without `screening`, none loses its say."""
        parts = []
        for photo, points in enumerate(self.points):
            fitted, scaling = points.take(points.to_fit), self.scaling(photo)
            variances = np.zeros(len(fitted))
            if fitted.target_covariance is not None:
                variances += np.trace(fitted.target_covariance, axis1=1, axis2=2) / 2
            if fitted.source_covariance is not None:
                shots = self.shots
                metres = shots.pixel * shots.height / np.nan_to_num(shots.focal_length, nan=1.5)
                traces = np.trace(fitted.source_covariance, axis1=1, axis2=2)
                variances += traces / 2 * np.nan_to_num(metres[photo]) ** 2
            marks = Marks.control(
                np.full(len(fitted), photo),
                scaling.apply(fitted.source),
                self.site.from_target(fitted.target),
            )
            parts.append(
                replace(marks, deviation=variances**0.5, kept=fitted.keep | (not screening))
            )
        return Marks.joined(*parts)


def _shots(
    points: list[ControlPoints], xy: Array, tags: Array, site: Site, dem: Dem | None
) -> Shots:
    sizes = np.array([each.frame.size for each in points])
    focal_lengths = np.array([each.frame.focal_length or 0 for each in points])
    lens = np.unique(np.column_stack([sizes, focal_lengths]), axis=0, return_inverse=True)[1]
    halves, (altitude, height, heading, dip) = lengths(sizes) / 2, tags.T
    level = _level(site, dem, xy[np.isfinite(xy[:, 0])])
    drop = curvature_drop(xy, site.earth_radius)
    under = level(np.nan_to_num(xy)) + drop
    up, datum = _heights(altitude, height, under, dem is not None)
    told = np.isfinite(height).any() or dem is not None
    return Shots(
        lens.ravel(),
        sizes / 2 / halves[:, None],
        np.where(focal_lengths > 0, focal_lengths / halves, np.nan),
        np.column_stack([xy, up - drop]),
        np.radians(heading),
        np.radians(dip),
        np.where(told, up - datum[0] - under, np.nan),
        1 / halves,
        datum,
        level,
        dem is not None,
    )


def _level(site: Site, dem: Dem | None, cameras: Array) -> Mapping:
    """Where the DEM has a hole, its usual height serves."""
    if dem is None:
        return lambda xy: -curvature_drop(xy, site.earth_radius)
    grid, to_cells = dem.grid(dem.likely_unit), dem.to_cells(site)
    if np.isnan(under := grid(to_cells(cameras))).all():
        raise RbncError(
            f"No photo was taken over the DEM {dem.name}. Check that it covers the flight, and "
            "that it has the right CRS."
        )
    usual = float(np.nanmedian(under))
    return lambda xy: (
        np.nan_to_num(grid(to_cells(xy)), nan=usual) - curvature_drop(xy, site.earth_radius)
    )


def _heights(
    altitude: Array, height: Array, under: Array, has_dem: bool
) -> tuple[Array, tuple[float, float]]:
    """The cameras' heights and their datum. A barometer's, above take-off, are the steadier."""
    if not np.isfinite(height).any():
        usual = float(np.nanmedian(altitude)) if np.isfinite(altitude).any() else 0
        return altitude, (0, _ALTITUDE) if has_dem else (usual - _USUAL_HEIGHT, 10 * _USUAL_HEIGHT)
    take_offs = [
        (np.nanmedian(under), 1 + _TAKE_OFF * abs(np.nanmedian(height)) + np.nanstd(under))
    ]
    if has_dem and np.isfinite(altitude - height).any():
        take_offs.append((np.nanmedian(altitude - height), _ALTITUDE))
    means, deviations = np.transpose(take_offs)
    weights = deviations**-2
    return height, (-float(weights @ means / weights.sum()), float(weights.sum() ** -0.5))
