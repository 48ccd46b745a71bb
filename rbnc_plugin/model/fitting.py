"""`fit`: from control points as users give them to a model, by way of the engine."""

from __future__ import annotations

from dataclasses import fields, replace
from numbers import Integral
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, determinants, jacobians, lengths, propagate
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.ground import ground_offsets, plane_to_ground
from ..coordinates.photo_tags import in_pixels
from ..engine import fit as engine
from ..engine.accuracy import Accuracy
from ..engine.geometric import Undetermined
from ..engine.geometric.planes import Plane
from ..engine.screening.mistakes import astray
from ..engine.settings import Settings
from ..engine.terrain.choice import FEWEST
from ..engine.uncertainty.gaps import across_gaps
from ..runtime.blas import single_threaded_blas
from .methods import steps_for
from .model import Model
from .plane_choice import choose_plane, is_placed
from .points import ControlPoints, covariances, with_focal_length
from .remarks import with_remarks

DOUBTFUL = 0.3  # the probability of a mistake at which a point is worth checking again


@single_threaded_blas()
def fit(
    source: Any,
    target: Any = None,
    crs: Any = None,
    *,
    dem: Any = None,
    focal_length: float | None = None,
    dpi: float | None = None,
    map_crs: Any = None,
    settings: Settings | None = None,
    keep: Any = (),
    drop: Any = (),
    target_sigma: Any = None,
    source_sigma: Any = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
    **options: Any,
) -> Model:
    """Fit a model to `ControlPoints`, or to (n, 2) source and target positions.

    A drone's photo needs no points if its tags tell its position, height, heading and pitch.

    source: `ControlPoints`, or (n, 2) source positions: (column, -row) on a plain image.
    target: The (n, 2) target positions, easting or longitude first, if `source` is an array.
    crs: The targets' CRS: an EPSG number, any text that PROJ reads, or a CRS object.
    dem: A raster of heights in any CRS, as a path or a raster layer. The geometric fit is then
        three-dimensional: a camera, or a satellite scene's own RPCs, which need no points at all.
    focal_length: The camera's, if you know it: in millimetres with `dpi`, and else in pixels.
    dpi: The resolution at which film was scanned.
    map_crs: The projection that the map was drawn in, in the forms of `crs`. The fit then works in
        it, which few points cannot show by themselves. The model still gives positions in `crs`.
    settings: A `Settings`. Its fields can also be given one by one, as `options`.
    keep: Points that are never set aside as blunders: ids as text, indices as numbers, or a mask.
    drop: Points that are not used, named in the same way.
    target_sigma: The targets' standard deviations, in any form that `ControlPoints.of` takes.
    source_sigma: The same for the sources, in source units.
    feedback: Receives the progress and the log, and can cancel.
    """
    known = [field.name for field in fields(Settings)]
    if unknown := sorted(set(options) - set(known)):
        raise RbncError(f"There is no option '{unknown[0]}'. The options: {', '.join(known)}.")
    settings = replace(settings or Settings(), **options)
    points = _as_control_points(source, target, crs, target_sigma, source_sigma)
    points = replace(
        points,
        keep=points.keep | _named(points, keep),
        enabled=points.enabled & ~_named(points, drop),
    )
    points = with_focal_length(points, in_pixels(focal_length, dpi))
    if map_crs is not None:
        from ..coordinates.crs import to_wkt  # a fit without a CRS needs no GDAL

        points = replace(points, map_crs=to_wkt(map_crs))
    rows = np.flatnonzero(points.to_fit)
    if settings.exact == "keep" and not points.keep[rows].any():
        raise RbncError("The model is to pass through the points marked keep, but none is marked.")
    if goes_by_tags(points, settings, dem):
        from .flight_models import fit_by_tags  # any other fit needs no GDAL

        model = fit_by_tags(points, dem, settings, feedback)
    elif dem is None:
        model = _fit(points, rows, settings, feedback)
    else:
        model = _fit_with_dem(points, rows, dem, settings, feedback)
    for note in (*model.findings.notes, model.verdict()):
        feedback.info(note)
    for warning in model.findings.warnings:
        feedback.warn(warning)
    return model


def goes_by_tags(points: ControlPoints, settings: Settings, dem: Any) -> bool:
    """Whether a drone photo's tags say more than its points, which takes fewer than four."""
    tags = points.frame.tags
    if tags is None or tags.missing(dem is not None) or points.to_fit.sum() >= FEWEST:
        return False
    from .photos import taken_there  # any other fit needs no GDAL

    automatic = settings.method == settings.geometry == "auto" and not settings.exact
    return automatic and taken_there(points)


def are_enough(points: ControlPoints, settings: Settings) -> bool:
    """Whether a fit without a DEM can start: from two points, or one that shifts a placed image."""
    count = points.to_fit.sum()
    if count == 1 and settings.method == settings.geometry == "auto":
        return is_placed(points.take(points.to_fit))
    return bool(count >= 2)


def _fit(points: ControlPoints, rows: Array, settings: Settings, feedback: Feedback) -> Model:
    """Run the engine on the given rows."""
    if not are_enough(points, settings):
        complaint = f"A fit needs at least 2 enabled control points; there are {len(rows)}."
        if points.frame.rpcs is not None:
            complaint += " With a DEM, this image's RPCs place it without any."
        elif points.frame.tags and (missing := points.frame.tags.missing(False)):
            complaint += f" The photo's tags do not tell its {' or its '.join(missing)}."
        raise RbncError(complaint)
    fitted = points.take(rows)
    if not settings.find_blunders:  # so no point loses its say, either
        fitted = replace(fitted, keep=np.ones(len(rows), bool))
    plane, sample = choose_plane(fitted, settings, feedback.part(0, 0.02))
    method = steps_for(fitted, plane, settings)
    try:
        result = engine.fit(sample, points.keep[rows], method, settings, feedback.part(0.02, 1))
    except Undetermined as error:
        if not len(far := np.flatnonzero(astray(replace(sample, kept=None)))):
            raise
        raise Undetermined(
            f"Point {fitted.label(far[0])} lies far from all the others in the source. Is its "
            "source position in another unit, such as the map's? Correct it, or disable it."
        ) from error
    return with_gaps(_model(points, rows, settings, plane, result))


def _fit_with_dem(
    points: ControlPoints, rows: Array, dem: Any, settings: Settings, feedback: Feedback
) -> Model:
    from .terrain_fit import OnTerrain, fit_on_terrain  # any other fit needs no GDAL

    outcome = fit_on_terrain(points, rows, dem, settings, feedback)
    if isinstance(outcome, OnTerrain):
        return _model(outcome.points, outcome.rows, settings, outcome.plane, outcome.result)
    model = _fit(points, rows, settings, feedback.part(0.4, 1))
    findings = model.findings
    if outcome.harmless:
        return replace(model, findings=replace(findings, notes=(outcome.reason, *findings.notes)))
    return replace(model, findings=replace(findings, warnings=(outcome.reason, *findings.warnings)))


def _model(
    points: ControlPoints, rows: Array, settings: Settings, plane: Plane, result: engine.Fit
) -> Model:
    """The engine's result for the given rows, with its errors in ground metres."""
    screened, anchors = result.screened, result.transform.anchors
    aside, counted = screened.aside, screened.one_a_place

    def assess(mapping: Mapping, held_out: Array) -> tuple[Array, Accuracy]:
        predicted = mapping(points.source)
        predicted[rows] = held_out
        residuals = ground_offsets(points.crs, plane.to_target(predicted), points.target)
        return residuals, Accuracy.of(residuals[rows[counted]], residuals[rows[screened.blunders]])

    residuals, accuracy = assess(result.transform, result.held_out)
    geometric_residuals, geometric_accuracy = assess(result.plain, result.plain_held_out)
    slopes = jacobians(result.plain, anchors, result.transform.scale)
    slopes = plane_to_ground(points.crs, plane, result.plain(anchors)) @ slopes
    spread = None
    if result.spread is not None:
        to_ground = plane_to_ground(points.crs, plane, plane.from_target(points.target[rows]))
        spread = np.full(residuals.shape, np.nan)
        spread[rows] = np.sqrt(np.diagonal(propagate(to_ground, result.spread), axis1=1, axis2=2))
    model = Model(
        points=points,
        settings=settings,
        plane=plane,
        transform=result.transform,
        plain=result.plain,
        uncertainty=result.uncertainty,
        findings=result.findings,
        outliers=tuple(rows[aside].tolist()),
        residuals=residuals,
        geometric_residuals=geometric_residuals,
        accuracy=accuracy,
        geometric_accuracy=geometric_accuracy,
        ground_scale=float(np.nanmedian(np.sqrt(np.abs(determinants(slopes))))),
        spread=spread,
        doubtful=() if result.doubts is None else tuple(rows[result.doubts > DOUBTFUL].tolist()),
    )
    conflicts = [(int(rows[dropped]), int(rows[kept])) for dropped, kept in screened.conflicts]
    untested = [] if result.untested is None else rows[result.untested].tolist()
    return with_remarks(model, int((~aside).sum()) - len(counted), conflicts, untested)


def _as_control_points(
    source: Any, target: Any, crs: Any, target_sigma: Any, source_sigma: Any
) -> ControlPoints:
    if isinstance(source, ControlPoints) == (target is not None):
        raise RbncError("Give either control points, or both source and target positions.")
    points = source if target is None else ControlPoints.of(source, target)
    if crs is not None:
        from ..coordinates.crs import (  # a fit without a CRS needs no GDAL
            crs_name,
            same_crs,
            to_wkt,
        )

        wkt = to_wkt(crs)
        if points.crs and wkt and not same_crs(points.crs, wkt):
            raise RbncError(f"The points are in {crs_name(points.crs)}, not {crs_name(wkt)}.")
        points = replace(points, crs=points.crs or wkt)
    if target_sigma is not None:
        points = replace(points, target_covariance=covariances(target_sigma, points.ids))
    if source_sigma is not None:
        points = replace(points, source_covariance=covariances(source_sigma, points.ids))
    return points


def _named(points: ControlPoints, names: Any) -> Array:
    """A mask of the points with these ids or indices. `names` may be such a mask itself."""
    names = [names] if isinstance(names, (str, Integral)) else list(names)
    if names and all(isinstance(name, (bool, np.bool_)) for name in names):
        if len(names) != len(points):
            raise RbncError(
                f"A mask of points to keep or drop needs {len(points)} values, one for each "
                f"point, not {len(names)}."
            )
        return np.array(names)
    mask, ids, indices = np.zeros(len(points), bool), np.array(points.ids), np.arange(len(points))
    for name in names:
        if isinstance(name, str):
            matches = ids == name
        else:
            matches = (indices == name) | (indices - len(points) == name)
        if not matches.any():
            raise RbncError(f"There is no control point {name!r} to keep or drop.")
        mask |= matches
    return mask


def with_gaps(model: Model) -> Model:
    """The same model, with wider errors where rough ground did not match."""
    points = model.points
    if points.quality is None or points.target_covariance is None or model.uncertainty is None:
        return model
    rows = np.flatnonzero(model.used & np.isfinite(model.residuals[:, 0]))
    rows = rows[points.quality[rows] > 0]
    if not len(rows):
        return model
    source = points.source[rows]
    deviations = np.sqrt(np.trace(points.target_covariance[rows], axis1=1, axis2=2))
    roughness = np.median(lengths(model.residuals[rows])) / np.median(deviations)
    misses = lengths(model.plane.from_target(points.target[rows]) - model.plain(source))
    relief = float(np.sqrt(np.nanmean(misses**2)))
    return replace(model, uncertainty=across_gaps(model.uncertainty, source, roughness, relief))
