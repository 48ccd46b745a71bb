"""`fit` with a DEM: from control points to the engine's three-dimensional fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import Array, lengths
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..base.units import rounded
from ..coordinates.crs import crs_name, globe_of, reprojection
from ..coordinates.dem import FOOT, Dem
from ..coordinates.frame import SourceFrame
from ..coordinates.site import Site, horizontal_crs
from ..coordinates.suspicious_points import check_sources, check_targets
from ..engine.fit import Fit
from ..engine.geometric.planes import Flat, Plane, Tangent
from ..engine.geometric.similarity import on_a_line
from ..engine.neighbours import spread_out
from ..engine.sample import Sample
from ..engine.scaling import Scaling
from ..engine.settings import GEOMETRIES, METHODS, Settings
from ..engine.terrain.chart import Chart
from ..engine.terrain.choice import FEWEST, Clues
from ..engine.terrain.fit import fit_terrain
from ..engine.terrain.resection import GroundControl, Resection, resect
from ..engine.terrain.rpc import Rpc
from ..engine.terrain.sensor import Sensor, Units
from ..engine.terrain.surface import Surface
from ..engine.terrain.tied_ground import TiedGround
from ..engine.terrain.view import DemRecord, View
from .dem_check import survey_surface
from .heights import Heights, reconcile
from .points import ControlPoints
from .terrain_remarks import with_terrain_remarks

_WITH_HEIGHTS = {"auto": None, "affine": "affine3d", "projective": "dlt"}
_OTHER_UNIT = np.log(200)  # the evidence that it takes to doubt the unit of a DEM that states none
_ASTRAY = 30  # times the usual distance from the middle
_FLAT = 0.5  # relief, in the ground's size of a click's error


@dataclass(frozen=True, eq=False)
class OnTerrain:
    """The engine's result, and what it was fitted on."""

    points: ControlPoints  # those without any height are disabled
    rows: Array
    plane: Plane
    result: Fit


@dataclass(frozen=True)
class StayFlat:
    """Why the DEM is of no use, so that the fit is the two-dimensional one."""

    reason: str
    harmless: bool  # whether relief leaves the result as good


def fit_on_terrain(
    points: ControlPoints, rows: Array, source: Any, settings: Settings, feedback: Feedback
) -> OnTerrain | StayFlat:
    """Fit the given `rows` of `points` with the DEM `source`, a path or a raster layer."""
    _require_three_dimensions(settings)
    dem = Dem.open(source)
    points = _in_a_crs(points, dem, feedback)
    has_rpcs = points.frame.rpcs is not None and settings.geometry == "auto" and bool(points.crs)
    if len(rows):
        check_sources(points.frame, points.source[rows])
        if points.crs:
            check_targets(points.crs, points.target[rows], feedback)
    elif not has_rpcs:
        return _too_few(0)
    site = Site.among(points.crs, points.target[rows] if len(rows) else _scene_middle(points))
    cell = dem.cell_size(site)

    xy = site.from_target(points.target[rows])
    own = None if points.heights is None else points.heights[rows]
    under = dem.grid(1.0)(dem.to_cells(site)(xy))
    heights = reconcile(own, under, dem.likely_unit, dem.stated_unit is not None, cell)
    known = np.isfinite(heights.values + xy[:, 0])
    if len(rows) > 2:  # so far off the DEM and from the others, it is a typing error
        known &= np.isfinite(under) | (lengths(xy) < _ASTRAY * np.nanmedian(lengths(xy)))
    if len(rows) and np.isnan(under).all():
        raise RbncError(
            f"None of the control points lies on the DEM {dem.name}. Check that it covers the "
            "image, and that it and the points have the right CRS."
        )
    points, lost = _without(points, rows[~known]), rows[~known]
    rows, xy, heights = rows[known], xy[known], heights.take(known)
    if not has_rpcs and len(np.unique(xy, axis=0)) < FEWEST:
        return _too_few(len(np.unique(xy, axis=0)))
    if not has_rpcs and (on_a_line(xy) or on_a_line(points.source[rows])):
        return StayFlat("The control points lie on one line, so the DEM is not used.", False)

    def attempt(heights: Heights, told: Feedback) -> tuple[Resection, Clues]:
        survey = _survey(points.take(rows), xy, heights, site, cell)
        clues = _clues(survey, points.frame, settings, (dem, site) if has_rpcs else None)
        return resect(
            survey, clues, settings.method == "auto" and settings.find_blunders, told
        ), clues

    resection, clues = attempt(heights, feedback.part(0, 0.25))
    factor = FOOT if heights.unit == 1 else 1 / heights.unit
    if not heights.unit_known and resection.evidence_if_heights_were(factor, clues) > _OTHER_UNIT:
        heights = heights.times(factor)
        resection, clues = attempt(heights, feedback.part(0.25, 0.3))
    if heights.dem_error is not None:
        resection = replace(resection, dem_error=max(heights.dem_error, 0.01 * cell))

    sensor, fitted = resection.adjusted.sensor, resection.sightings
    image = points.frame.bounds or bounds_of(fitted.source).padded(0.5)
    per_click = (
        clues.units.size / clues.units.image.scale[0] * _click(points.frame, clues.units.image)
    )
    surface, record = survey_surface(
        dem,
        site,
        sensor,
        image,
        fitted.ground,
        heights.unit,
        cell,
        per_click,
        feedback.part(0.3, 0.4),
    )
    if not has_rpcs and surface.ceiling.high - surface.ceiling.low < _FLAT * per_click:
        relief = rounded(surface.ceiling.high - surface.ceiling.low)
        reason = f"The ground is flat, to within {relief} m, so the fit is two-dimensional."
        return StayFlat(f"{reason} The model does not need the DEM.", True)
    if resection.adjusted.hypothesis.name == "map":
        reason = "The points' heights do not displace them in the source, as on a map or an"
        return StayFlat(
            f"{reason} orthoimage. So the fit is two-dimensional, without the DEM.", True
        )

    plane = plane_at(points.crs, site)
    spread = fitted.source if len(fitted) >= FEWEST else grid_over(image.padded(-0.1), 4, 4)
    anchors = spread[spread_out(spread, 128)]
    if dem.voids:
        marks = " and ".join(f"{mark:g}" for mark in sorted(dem.voids))
        feedback.warn(
            f"The DEM's cells of {marks} lie far from all ground, and are taken as holes."
        )
    view = replace(view_over(site, plane, sensor, surface, record, spread), dem_files=dem.files)
    targets = plane.from_target(points.target[rows])
    matched = points.quality is not None
    result = fit_terrain(
        resection, view, anchors, targets, matched, settings, feedback.part(0.4, 1)
    )
    lost_ids = [points.label(row) for row in lost]
    findings = with_terrain_remarks(result.findings, view, resection, heights, site, lost_ids)
    return OnTerrain(points, rows, plane, replace(result, findings=findings))


def _require_three_dimensions(settings: Settings) -> None:
    if settings.method not in ("auto", "geometric"):
        raise RbncError(
            f"The method '{METHODS[settings.method]}' knows no heights. With a DEM, choose "
            f"'{METHODS['auto']}' or '{METHODS['geometric']}'."
        )
    if settings.geometry not in _WITH_HEIGHTS:
        raise RbncError(
            f"The geometric fit '{GEOMETRIES[settings.geometry]}' knows no heights. With a DEM, "
            "choose the automatic, the affine or the projective one."
        )


def _too_few(count: int) -> StayFlat:
    return StayFlat(
        f"A fit with a DEM needs at least {FEWEST} control points on it, and {count} are too few. "
        "This fit is two-dimensional: the DEM is not used, and hills will be out of place.",
        False,
    )


def _in_a_crs(points: ControlPoints, dem: Dem, feedback: Feedback) -> ControlPoints:
    if points.crs or not dem.crs:
        return points
    if len(points):
        feedback.info(
            f"The points have no CRS, and are taken to be in the DEM's: {crs_name(dem.crs)}."
        )
    return replace(points, crs=dem.crs)


def _without(points: ControlPoints, rows: Array) -> ControlPoints:
    enabled = points.enabled.copy()
    enabled[rows] = False
    return replace(points, enabled=enabled)


def _scene_middle(points: ControlPoints) -> Array:
    rpcs: Any = points.frame.rpcs
    return reprojection("EPSG:4326", horizontal_crs(str(points.crs)))(rpcs[None, [3, 2]])


def _image(frame: SourceFrame, source: Array) -> Scaling:
    """The middle of the image and half its diagonal; failing that, as the points suggest them."""
    bounds = frame.bounds or bounds_of(source).padded(0.1)
    return Scaling(bounds.middle, np.full(2, np.linalg.norm(bounds.size) / 2))


def _click(frame: SourceFrame, image: Scaling) -> float:
    """How well people usually place a point: to a pixel, or a few in a large image."""
    rough = float(image.scale[0]) / 1500
    return (
        float(np.clip(rough, 0.8 * frame.pixel_size, 2 * frame.pixel_size))
        if frame.pixel_size
        else rough
    )


def _survey(
    points: ControlPoints, xy: Array, heights: Heights, site: Site, cell: float
) -> GroundControl:
    sample = Sample(points.source, xy, points.target_covariance, points.source_covariance)
    above_plane = heights.values - (xy**2).sum(axis=1) / (2 * site.earth_radius)
    click = _click(points.frame, _image(points.frame, points.source))
    return GroundControl(sample, above_plane, heights.from_dem, points.keep, click, cell)


def _clues(
    survey: GroundControl, frame: SourceFrame, settings: Settings, for_rpcs: tuple[Dem, Site] | None
) -> Clues:
    image, ground = _image(frame, survey.sample.source), survey.ground
    if for_rpcs:
        rpcs = _rpc_sensor(frame, image, *for_rpcs)
        return Clues(rpcs.units, rpcs=rpcs)
    source, middle = image.apply(survey.sample.source), np.median(ground, axis=0)
    size = np.median(lengths(ground - middle)) / np.median(
        lengths(source - np.median(source, axis=0))
    )
    # Each of three coordinates' medians may lie off the hillside, and so behind the camera.
    nearest = ground[np.argsort(lengths(ground - middle))[: len(ground) * 2 // 3 + 1]]
    units = Units(image, nearest.mean(axis=0), float(size))
    focal_length = frame.focal_length and frame.focal_length * (frame.pixel_size or 1)
    return Clues(units, focal_length, asked=_WITH_HEIGHTS[settings.geometry])


def _rpc_sensor(frame: SourceFrame, image: Scaling, dem: Dem, site: Site) -> Rpc:
    rpcs: Any = frame.rpcs
    reach = 2 * 111_000 * max(abs(rpcs[7]), abs(rpcs[8]) * np.cos(np.radians(rpcs[2])))
    to_degrees = Chart.of(site.to_crs("EPSG:4326"), Bounds(-reach, -reach, reach, reach))
    corner, *ends = frame.from_pixels(np.array([[0.0, 0], [1, 0], [0, 1]]))
    to_source = np.column_stack([*(ends - corner), corner])
    units, geoid = Units(image, np.array([0, 0, rpcs[4]]), reach), dem.geoid_height(site) or 0.0
    sensor = Rpc(units, np.zeros(6), rpcs, to_degrees, site.earth_radius, geoid, to_source)
    per_metre = np.sqrt(abs(np.linalg.det(sensor.slopes(units.origin[None])[0, :, :2])))
    if not per_metre > 0:
        raise RbncError("The image's RPCs place nothing near the control points.")
    return replace(sensor, units=replace(units, size=float(image.scale[0] / per_metre)))


def view_over(
    site: Site,
    plane: Plane,
    sensor: Sensor,
    surface: Surface,
    record: DemRecord | TiedGround,
    spread: Array,
) -> View:
    """`spread` are source positions, spread over the points or over the image."""
    in_plane = plane.from_target(site.to_target(grid_over(record.bounds, 2, 2)))
    to_ground = Chart.of(lambda at: site.from_target(plane.to_target(at)), bounds_of(in_plane))
    scalings = Scaling.round(spread), Scaling.round(in_plane)
    return View(*scalings, sensor.coefficients, sensor, to_ground, record, surface)


def plane_at(crs: str | None, site: Site) -> Plane:
    globe = globe_of(crs) if crs else None
    return Tangent(globe, site.origin) if globe else Flat()
