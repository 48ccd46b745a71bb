"""Choosing the plane of a fit."""

from __future__ import annotations

import numpy as np

from ..coordinates.ground import ground_offsets, plane_to_ground
from ..engine.arrays import Array, lengths, propagate
from ..engine.feedback import Feedback
from ..engine.geometric import Undetermined
from ..engine.geometric.choice import UNTESTABLE, choose_geometry
from ..engine.geometric.planes import Degrees, Flat, Globe, Plane, Tangent
from ..engine.geometric.polynomial import monomials
from ..engine.sample import Sample, assign_splits
from ..engine.scaling import Scaling
from ..engine.settings import Settings
from .points import ControlPoints


def in_plane(points: ControlPoints, plane: Plane) -> Sample:
    """The points as the engine takes them."""
    target, covariance = plane.from_target(points.target), points.target_covariance
    if covariance is not None:
        to_plane = np.linalg.pinv(plane_to_ground(points.crs, plane, target))
        covariance = propagate(to_plane, covariance) + 1e-12 * covariance  # a pole has no east
    return Sample(points.source, target, covariance, points.source_covariance)


def choose_plane(points: ControlPoints, settings: Settings, feedback: Feedback) -> Plane:
    """The plane in which the geometric fit misses points left out by the fewest metres.

    A photo needs local metres, but a graticule sheet fitted in them is far off at its centre.
    """
    _check(points, feedback)
    planes = _candidates(points.crs, points.source, points.target)
    points = points.take(np.unique(points.source, axis=0, return_index=True)[1])
    if len(planes) == 1 or len(points) <= UNTESTABLE:
        return planes[0]
    splits = assign_splits(points.source, np.random.default_rng(settings.seed))

    def error(plane: Plane) -> float:
        try:
            choice = choose_geometry(in_plane(points, plane), settings.geometry, splits, feedback)
        except Undetermined:
            return np.inf
        misses = lengths(
            ground_offsets(points.crs, plane.to_target(choice.held_out), points.target)
        )
        return float(np.median(np.nan_to_num(misses, nan=np.inf)))  # blunders are still in

    return min(planes, key=error)


def _check(points: ControlPoints, feedback: Feedback) -> None:
    if points.crs is None and points.frame.size is None:
        return
    from ..coordinates.suspicious_points import check_sources, check_targets  # these need GDAL

    check_sources(points.frame, points.source)
    if points.crs:
        check_targets(points.crs, points.target, feedback)


def _candidates(crs: str | None, source: Array, target: Array) -> list[Plane]:
    """The planes worth trying. The first serves when validation cannot tell."""
    if crs is None:
        return [Flat()]
    from ..coordinates.crs import globe_of  # a fit without a CRS needs no GDAL

    globe = globe_of(crs)
    if globe is None:
        return [Flat()]
    possible = (np.abs(target) <= np.array([1.5, 0.2501]) * globe.turn).all(axis=1)
    lonlat = _unwrapped(globe, source[possible], target[possible])
    planes: list[Plane] = [Degrees(globe, (lonlat.min(axis=0) + lonlat.max(axis=0)) / 2)]
    ups = globe.up(lonlat)
    x, y, z = middle = ups.mean(axis=0)
    if (ups @ middle > 0).all():  # within a hemisphere
        origin = np.array([[np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]]) / globe.radians
        planes.append(Tangent(globe, globe.near(origin, np.median(lonlat[:, 0]))[0]))
    return planes


def _unwrapped(globe: Globe, source: Array, lonlat: Array) -> Array:
    """The longitudes as written, or joined across 180°, whichever is more like the source.

    A sheet from 179.5 to -179.5 and a world map from -180 to 180 look alike in their longitudes
    alone. An affine fit tells them apart; failing that, an unmirrored similarity; and with two
    points, north being up.
    """
    if np.ptp(lonlat[:, 0]) <= globe.turn / 2:
        return lonlat
    unit = Scaling.round(source).apply(source)

    def unlikeness(target: Array) -> float:
        goal, terms = Scaling.round(target).apply(target), monomials(unit, 1)
        affine = lengths(goal - terms @ np.linalg.lstsq(terms, goal, rcond=None)[0]).mean()
        turn = np.vdot(unit @ [1, 1j], goal @ [1, 1j]) / len(unit)
        return float(affine + 0.1 * (1 - abs(turn)) + 0.001 * abs(np.angle(turn)))

    # Join either at 180° or, for longitudes written from 0 to 360, at Greenwich.
    return min([lonlat, globe.near(lonlat, globe.turn / 2), globe.near(lonlat, 0)], key=unlikeness)
