"""Choosing the plane of a fit: the one in which the map was drawn, as far as that can be told."""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from ..base.arrays import Array, closest_affine, determinants, lengths, propagate
from ..base.bounds import Bounds, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.ground import plane_to_ground
from ..coordinates.map_plane import MapPlane
from ..engine.evidence.explanation import explain
from ..engine.evidence.priors import OBLONG_PIXELS, SCAN, STRETCHED
from ..engine.geometric import Similarity, Undetermined
from ..engine.geometric.planes import Degrees, Flat, Globe, Mercator, Plane, Tangent
from ..engine.geometric.polynomial import monomials
from ..engine.geometric.similarity import on_a_line
from ..engine.neighbours import spread_out
from ..engine.sample import Sample, Scene
from ..engine.scaling import Scaling
from ..engine.settings import Settings
from .points import ControlPoints

JUDGED_ON = 20  # points, which are plenty to tell the planes apart
TANGENT_ODDS = 2.0  # photos, plans and most large-scale maps are true to shape


def choose_plane(
    points: ControlPoints, settings: Settings, feedback: Feedback
) -> tuple[Plane, Sample]:
    """The plane, and the points in it as the engine takes them.

    A photo needs local metres, but a graticule sheet fitted in them is far off at its centre.
    """
    _check(points, feedback)
    if settings.method == settings.geometry == "auto" and is_placed(points):
        plane, sample = _plane_of_placed(points)
        return plane, replace(
            sample, scene=replace(sample.scene, placement=_placement(points, plane))
        )
    return _likeliest_plane(points, settings)


def is_placed(points: ControlPoints) -> bool:
    """Whether the points correct a georeferenced image, whose placement then counts too."""
    frame = points.frame
    if frame.kind != "map" or frame.bounds is None:
        return False
    if frame.crs and points.crs:
        try:
            return bool(np.isfinite(_as_placed(points, frame.bounds.corners)).all())
        except RbncError:  # its CRS, such as a site's, has no place on the Earth
            return False
    # Without both CRSs, only the targets' nearness shows that the units are the same.
    return bool(np.median(lengths(points.target - points.source)) < lengths(frame.bounds.size))


def _as_placed(points: ControlPoints, source: Array) -> Array:
    """The targets of source positions, by the image's own georeferencing."""
    if not (points.frame.crs and points.crs):
        return source
    from ..coordinates.crs import reprojection

    return reprojection(points.frame.crs, points.crs)(source)


def _plane_of_placed(points: ControlPoints) -> tuple[Plane, Sample]:
    """Two points cannot show the image's projection, but its own CRS does."""
    if len(points) < 3 and points.crs and not points.map_crs:
        points = replace(points, map_crs=points.frame.crs)
    return _likeliest_plane(points, Settings())


def _placement(points: ControlPoints, plane: Plane) -> Array | None:
    grid = grid_over(cast(Bounds, points.frame.bounds), 3, 3)
    landed = plane.from_target(_as_placed(points, grid))
    return closest_affine(grid, landed)[1].T if np.isfinite(landed).all() else None


def _likeliest_plane(points: ControlPoints, settings: Settings) -> tuple[Plane, Sample]:
    if points.crs is None:
        return Flat(), in_plane(points, Flat())
    from ..coordinates.crs import globe_of, same_crs  # a fit without a CRS needs no GDAL

    if points.map_crs and not same_crs(points.map_crs, points.crs):
        return _in_map_crs(points, points.crs, points.map_crs)
    globe = globe_of(points.crs)
    if globe is None:
        return Flat(), in_plane(points, Flat())
    sound = believable(globe, points.source, points.target)
    degrees, lonlat = _degrees(globe, points, points.target, sound)
    planes: list[Plane] = [degrees]
    if not points.map_crs:
        planes += _other_planes(degrees, lonlat[sound])
    tangents = [plane for plane in planes if isinstance(plane, Tangent)]
    if settings.geometry == "rigid" and tangents:  # the one plane that keeps lengths
        planes = [tangents[0]]
    options = [(plane, in_plane(points, plane, lonlat)) for plane in planes]
    if options[0][1].scene.corner_tolerance:
        options = [one for one in options if not _false_mercator(*one, options[0][1])]
    if len(options) == 1 or sound.sum() < 3:
        return options[0]
    distinct = np.flatnonzero(sound)[np.unique(points.source[sound], axis=0, return_index=True)[1]]
    judged = np.isin(
        np.arange(len(points)), distinct[spread_out(points.source[distinct], JUDGED_ON)]
    )
    samples = [sample.take(judged) for _, sample in options]
    places = _contenders(samples, [isinstance(plane, Tangent) for plane, _ in options])
    if len(places) == 1:
        return options[places[0]]
    return options[max(places, key=lambda at: _evidence(points.crs, options[at][0], samples[at]))]


def _contenders(samples: list[Sample], tangent: list[bool]) -> list[int]:
    """Those worth weighing: none that is clearly worse, or all but the same as the tangent one."""
    shapes = [Scaling.round(one.target).apply(one.target) for one in samples]
    terms = np.linalg.qr(monomials(samples[0].image_scaling.apply(samples[0].source), 1))[0]
    misses = np.array([np.median(lengths(xy - terms @ (terms.T @ xy))) for xy in shapes])
    places = np.flatnonzero((misses <= 3 * misses.min() + 1e-9) | (len(terms) < 8)).tolist()
    first = next((at for at in places if tangent[at]), None)
    if first is None:
        return places
    gaps = [lengths(xy - shapes[first]).max() for xy in shapes]
    return [at for at in places if at == first or gaps[at] > 0.2 * misses[first]]


def in_plane(points: ControlPoints, plane: Plane, lonlat: Array | None = None) -> Sample:
    """The points as the engine takes them. `lonlat` are their targets, after any unwrapping."""
    target = plane.from_target(points.target if lonlat is None else lonlat)
    covariance = points.target_covariance
    if covariance is not None:
        to_plane = np.linalg.pinv(plane_to_ground(points.crs, plane, target))
        covariance = propagate(to_plane, covariance) + 1e-12 * covariance  # a pole has no east
    return Sample(
        points.source, target, covariance, points.source_covariance, points.keep, scene_of(points)
    )


def _check(points: ControlPoints, feedback: Feedback) -> None:
    if points.map_crs and not points.crs:
        raise RbncError("The map's own projection is of no use without the CRS of the targets.")
    if points.crs is None and points.frame.size is None:
        return
    from ..coordinates.suspicious_points import check_sources, check_targets  # these need GDAL

    check_sources(points.frame, points.source)
    if points.crs:
        check_targets(points.crs, points.target, feedback)


def _evidence(crs: str | None, plane: Plane, sample: Sample) -> float:
    """The log density of the targets on the ground, if a flat image was drawn in this plane."""
    try:
        evidence = explain(sample, (SCAN, STRETCHED, OBLONG_PIXELS)).evidence
    except Undetermined:
        return -np.inf
    areas = np.abs(determinants(plane_to_ground(crs, plane, sample.target)))
    evidence -= np.log(np.maximum(areas, 0.02)).sum()  # in degrees, a pole has no area
    return float(evidence + np.log(TANGENT_ODDS) * isinstance(plane, Tangent))


def _false_mercator(plane: Plane, corners: Sample, in_degrees: Sample) -> bool:
    """A graticule's corners fit Mercator as well as plain degrees; only proportions can tell."""

    def miss(sample: Sample) -> float:
        fit = Similarity.fit(sample)
        return float(
            lengths(fit(sample.source) - sample.target).max() / fit.target_scaling.scale[0]
        )

    return isinstance(plane, Mercator) and not miss(corners) < 0.005 < miss(in_degrees)


def _degrees(
    globe: Globe, points: ControlPoints, lonlat: Array, sound: Array
) -> tuple[Degrees, Array]:
    """The plain grid round the map's central meridian, and `lonlat` as it lies on that grid."""
    source, joined = points.source[sound], unwrapped(globe, points.source[sound], lonlat[sound])
    middle = central_longitude(globe, source, joined, points.frame.bounds)
    plane = Degrees(globe, np.array([middle, (joined[:, 1].min() + joined[:, 1].max()) / 2]))
    if abs(middle) > globe.turn / 20:  # so longitudes as they are usually written need wrapping
        reach = np.abs(joined[:, 0] - middle).max() / globe.turn
        plane = replace(plane, wrap_beyond=float(max(reach, 0.5) + 1e-9))
    if points.map_crs and len(source) == 2 and points.frame.kind != "map":
        # Two corners cannot show the grid's proportions, unless north is up.
        sides, spans = np.ptp(source, axis=0), np.ptp(plane.from_target(joined), axis=0)
        if sides.min() > 0.05 * lengths(sides) and spans.all():
            plane = replace(plane, stretch=float(sides[0] / sides[1] * spans[1] / spans[0]))
    lonlat = globe.near(lonlat, middle)
    lonlat[sound] = joined
    return plane, lonlat


def _other_planes(degrees: Degrees, lonlat: Array) -> list[Plane]:
    """Those of the tangent, Mercator and polar planes that can hold these places."""
    globe, planes = degrees.globe, list[Plane]()
    ups = globe.up(lonlat)
    x, y, z = middle = ups.mean(axis=0)
    if (ups @ middle > 0).all():  # within a hemisphere
        origin = np.array([[np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))]]) / globe.radians
        planes.append(Tangent(globe, globe.near(origin, degrees.origin[0])[0]))
    if np.abs(ups[:, 2]).max() < 0.9999:
        planes.append(Mercator(degrees))
    pole = np.copysign(1, z)
    if np.ptp(lonlat[:, 0]) > globe.turn / 24 and (ups[:, 2] * pole > -0.7).all():
        planes.append(Tangent(globe, np.array([0, pole * globe.turn / 4])))
    return planes


def _in_map_crs(points: ControlPoints, crs: str, map_crs: str) -> tuple[Plane, Sample]:
    from ..coordinates.crs import crs_name, globe_of

    globe = globe_of(crs)
    middle, lonlat = None, None
    if globe is not None:
        sound = believable(globe, points.source, points.target)
        degrees, lonlat = _degrees(globe, points, points.target, sound)
        middle = float(degrees.origin[0])
    plane = MapPlane(crs, map_crs, Flat(), middle)
    target = plane.from_target(points.target)
    lost = np.flatnonzero(np.isnan(target[:, 0]))
    if len(lost):
        raise RbncError(
            f"Point {points.label(lost[0])} lies where the map's projection, {crs_name(map_crs)}, "
            "has no place. Check the point, and that this is the projection of the map."
        )
    if map_globe := globe_of(map_crs):
        sound = believable(map_globe, points.source, target)
        plane = replace(plane, grid=_degrees(map_globe, points, target, sound)[0])
    return plane, in_plane(points, plane, lonlat)


_CUTS = 24  # that are tried
_FAR_FLUNG = 8  # times as far from the others, on the globe, as in the source


def believable(globe: Globe, source: Array, lonlat: Array) -> Array:
    """A mask of the points that may have a say in the plane: no wild slip, such as swapped axes."""
    possible = (np.abs(lonlat) <= np.array([1.5, 0.2501]) * globe.turn).all(axis=1)
    if len(source) < 4:
        return possible
    on_globe, in_source = (
        np.linalg.norm(points - np.median(points, axis=0), axis=1)
        for points in (globe.up(lonlat), source)
    )
    usual = np.median(on_globe) * np.maximum(in_source / (np.median(in_source) or 1), 1)
    sound = possible & (on_globe <= _FAR_FLUNG * usual)
    return sound if usual.min() > 1e-12 and sound.sum() >= 3 else possible


def unwrapped(globe: Globe, source: Array, lonlat: Array) -> Array:
    """The places with whole turns added to their longitudes, so that they lie as in the source.

    A sheet from 179.5 to -179.5 and a world map from -180 to 180 look alike in their longitudes
    alone. An affine fit tells them apart; failing that, an unmirrored similarity; and with two
    points, north being up. A world map may show the meridian of its cut on both edges.
    """
    turn, written = globe.turn, lonlat[:, 0]
    if np.ptp(written) <= turn / 2 and np.ptp(lonlat[:, 1]) < turn / 6:
        return lonlat
    unit = Scaling.round(source).apply(source)
    terms = monomials(unit, 1)
    basis = np.linalg.pinv(terms)

    def cut_at(west: float) -> Array:
        eastwards = (written - west) % turn
        eastwards[(eastwards == 0) & (unit[:, 0] > 0)] = turn
        joined = globe.near(lonlat, west + eastwards)
        for _ in range(2):  # points near the cut go to the edge on which they were clicked
            joined = globe.near(lonlat, terms @ (basis @ joined[:, 0]))
        middle = (joined[:, 0].min() + joined[:, 0].max()) / 2
        return joined - (turn * np.floor(middle / turn + 0.45), 0)

    def unlikeness(target: Array) -> float:
        goal = Scaling.round(target).apply(target)
        affine = lengths(goal - terms @ (basis @ goal)).mean()
        factor = np.vdot(unit @ [1, 1j], goal @ [1, 1j]) / len(unit)
        return float(affine + 0.1 * (1 - abs(factor)) + 0.001 * abs(np.angle(factor)))

    meridians = np.unique(written % turn)
    best = min(map(cut_at, meridians[:: len(meridians) // _CUTS + 1]), key=unlikeness)
    return best if unlikeness(best) < unlikeness(lonlat) - 1e-6 else lonlat


def central_longitude(globe: Globe, source: Array, lonlat: Array, bounds: Bounds | None) -> float:
    """That of the image's middle if the map may span the globe, and else of the points' middle."""
    west, east = lonlat[:, 0].min(), lonlat[:, 0].max()
    if bounds is None or len(source) < 3 or east - west < globe.turn / 4:
        return float(west + east) / 2
    scaling = Scaling.round(source)
    fit = np.linalg.lstsq(monomials(scaling.apply(source), 1), lonlat[:, 0], rcond=None)[0]
    middle = scaling.apply(bounds.middle[None])
    return float(np.clip((monomials(middle, 1) @ fit)[0], west, east))


MIRROR_CHANCE = 0.02  # where it is known which way the rows count
# How near a plain fit must come to corners, in their radius. Corners that are typed on the map
# must join those of the next sheet; an image's corners get their places by clicks, which err.
MAP_CORNERS, IMAGE_CORNERS = 1e-4, 4e-3
_MOST_STEPS = 60  # of a printed grid, across the points
_SERIES_STEPS = 40  # the same for the corners of a series' sheet


def scene_of(points: ControlPoints) -> Scene:
    frame = points.frame
    return Scene(
        bounds=frame.bounds,
        camera=frame.focal_length is not None,
        corner_tolerance=_corner_tolerance(points),
        typed=_corner_tolerance(points) == MAP_CORNERS or _round(points.target, _MOST_STEPS),
        round_corners=_round(points.target, _SERIES_STEPS),
        raster=frame.pixel_size is not None,
        mirror_chance=Scene.mirror_chance if frame.kind == "unknown" else MIRROR_CHANCE,
    )


def _corner_tolerance(points: ControlPoints) -> float | None:
    if len(points) not in (3, 4):
        return None
    if _corners(points.target):
        return MAP_CORNERS
    return IMAGE_CORNERS if _corners(points.source) else None


def _corners(positions: Array) -> bool:
    """Whether these are corners, as no clicks would be: of a parallelogram, or three of a box."""
    tiny = 1e-7 * lengths(np.ptp(positions, axis=0))
    if len(positions) == 3:
        return bool((np.diff(np.sort(positions, axis=0), axis=0).min(axis=0) <= tiny).all())
    halves = np.array([[1, 1, -1, -1], [1, -1, 1, -1], [1, -1, -1, 1]])
    return bool(lengths(halves @ positions).min() <= tiny) and not on_a_line(positions)


def _round(target: Array, most_steps: int) -> bool:
    """Whether these are round values, as at the crossings of a grid or a graticule."""
    seconds = 3600 * target
    if not len(target) or not (np.abs(seconds - seconds.round()) < 0.01).all():
        return False
    step = np.gcd.reduce(seconds.round().astype(np.int64).ravel())
    return bool(0 < np.ptp(seconds, axis=0).max() <= most_steps * step)
