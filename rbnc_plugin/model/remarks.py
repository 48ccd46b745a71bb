"""What the user must hear about a finished model: blunders, conflicts, mirroring and folds."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from ..base.arrays import Array, lengths
from ..base.errors import RbncError
from ..base.units import distance, rounded
from ..coordinates.ground import ground_offsets
from ..coordinates.map_plane import MapPlane
from ..engine.geometric.planes import Flat, Mercator, Tangent
from ..engine.scaling import Scaling
from .model import Model
from .unused_settings import unused_settings


def with_remarks(
    model: Model, merged: int, conflicts: list[tuple[int, int]], untested: Sequence[int] = ()
) -> Model:
    notes = list(model.findings.notes)
    if model.findings.members:
        shares = (f"{weight:.0%} {label}" for label, weight in model.findings.members)
        notes.append(f"The correction: {'; '.join(shares)}.")
    if model.terrain is None:
        notes += _plane(model)
    notes += _scale_and_rotation(model)
    if strays := len(_stray_matches(model)):
        notes.append(f"Of the matches, {strays} missed their neighbours and did not count.")
    notes += _shift(model)
    if matched := model.points.matched_to:
        notes.append(f"Errors are relative to {matched.name}, whose own error comes on top.")
    notes += unused_settings(model)
    if merged:
        notes.append(f"{merged} repeated point{'s were' if merged > 1 else ' was'} merged.")
    if model.mirrored:
        notes.append("The source is mirrored against the map, and was fitted so.")
    if model.settings.exact:
        met = model.exact & ~_unmet(model)
        notes.append(f"The model passes exactly through {met.sum()} of the points.")
    shared = shared_targets(model)
    doubtful = {*(model.doubtful or ()), *np.ravel(shared).tolist()} - {*model.outliers, *untested}
    model = replace(model, doubtful=tuple(sorted(doubtful)))
    warnings = [
        *model.findings.warnings,
        *suspicions(model, conflicts, shared),
        *(_untested(model, row) for row in untested),
        *_scale(model),
        *_folds(model),
        *_inexact(model),
    ]
    findings = replace(model.findings, notes=tuple(notes), warnings=tuple(warnings))
    return replace(model, findings=findings, doubtful=tuple(sorted({*doubtful, *untested})))


def _plane(model: Model) -> list[str]:
    plane = model.plane
    if isinstance(plane, Flat):
        return []
    if model.points.map_crs or isinstance(plane, MapPlane):
        return ["The fit worked in the map's own projection."]
    way = "as plain degrees"
    if isinstance(plane, Mercator):
        way = "in the Mercator projection"
    elif isinstance(plane, Tangent):
        polar = abs(plane.origin[1]) > 0.2499 * plane.globe.turn
        way = "in a polar projection" if polar else "in local metres"
    return [f"Longitude and latitude were fitted {way}."]


def _scale_and_rotation(model: Model) -> list[str]:
    if model.findings.geometry != "similarity" or not model.fitted_in_target_crs:
        return []
    scale, angle = (parameter.value for parameter in model.findings.parameters[2:])
    return [f"Its scale is {scale:.7g}, and its rotation {angle:.4f}° anticlockwise."]


def _shift(model: Model) -> list[str]:
    """Of a raster that was georeferenced already, and stays about where it was."""
    frame = model.frame
    if not (frame.geotransform and frame.crs and model.crs):
        return []
    from ..coordinates.crs import in_crs  # a fit without a CRS needs no GDAL

    try:
        before = in_crs(model.anchors, frame.crs, model.crs)
    except RbncError:  # such as a site's grid
        return []
    shifts = ground_offsets(model.crs, before, model.forward(model.anchors))
    if not lengths(shifts).max() < model.source_radius * model.ground_scale:
        return []
    east, north = usual = shifts.mean(axis=0)
    return [
        f"It shifts the raster by {distance(abs(east), 'm')} {'east' if east > 0 else 'west'} and "
        f"{distance(abs(north), 'm')} {'north' if north > 0 else 'south'}, give or take "
        f"{distance(lengths(shifts - usual).max(), 'm')} from place to place."
    ]


def _scale(model: Model) -> list[str]:
    """A rigid fit is no use between different units."""
    if model.settings.geometry != "rigid":
        return []
    source, target = model.points.source[model.used], model.points.target[model.used]
    scale = Scaling.round(model.plane.from_target(target)).scale[0] / Scaling.round(source).scale[0]
    if abs(scale - 1) < 0.02:
        return []
    return [
        f"A rigid fit keeps the scale at 1, but the points ask for {rounded(scale)}. If the source "
        "and the map have different units, choose the similarity model."
    ]


def _untested(model: Model, row: int) -> str:
    return (
        f"Point {model.points.label(row)} is untested: it alone lies away from the others, and the "
        "fit stretches the image to meet it. The stated error allows for its being wrong. Check "
        "it, or add another point on that side."
    )


def _folds(model: Model) -> list[str]:
    if not len(model.folds):
        return []
    middle = np.median(model.folds, axis=0)
    x, y = place = model.folds[lengths(model.folds - middle).argmin()]
    rows = np.flatnonzero(model.used)
    closest = rows[np.argsort(lengths(model.points.source[rows] - place))[:3]]
    names = ", ".join(model.points.label(row) for row in closest)
    return [
        f"The model folds over itself, for example at ({x:.7g}, {y:.7g}) in the source. Check the "
        f"points nearest to it ({names}), or add points there."
    ]


def _unmet(model: Model) -> Array:
    rounding = 1e-4 * model.tolerance * model.ground_scale + 1e-7 * bool(model.crs)
    return model.exact & ~(lengths(model.offsets) <= rounding)


def _inexact(model: Model) -> list[str]:
    if not model.settings.exact or not len(rows := np.flatnonzero(_unmet(model))[:NAMED]):
        return []
    offsets = lengths(model.offsets)
    listed = (
        f"{model.points.label(row)} ({distance(offsets[row], model.unit)} off)" for row in rows
    )
    return [
        f"The model cannot pass through these points without folding: {', '.join(listed)}. They "
        "contradict points very near them. Disable one of each pair."
    ]


NAMED = 20  # the residuals list them all
MENDED = 0.15  # of a point's error: if a repair leaves less, it explains the mistake
STRAY = 0.05  # of the matches
APART = 0.02  # of the points' radius: two sources that far apart cannot share a target


def shared_targets(model: Model) -> list[tuple[int, int]]:
    """Pairs of points that have one target, though the model puts their sources far apart."""
    points = model.points
    rows = np.flatnonzero(points.enabled)
    _, firsts, places = np.unique(
        points.target[rows], axis=0, return_index=True, return_inverse=True
    )
    pairs = np.column_stack([rows[firsts[places.ravel()]], rows])
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    if not len(pairs):
        return []
    gaps = lengths(
        ground_offsets(model.crs, *(model.forward(points.source[end]) for end in pairs.T))
    )
    limit = APART * model.source_radius * model.ground_scale
    return [(int(first), int(second)) for first, second in pairs[gaps > limit]]


def _stray_matches(model: Model) -> set[int]:
    """Among hundreds of matches a few are always set aside, and nobody need check them."""
    quality = model.points.quality
    rows = {row for row in model.outliers if quality is not None and quality[row] > 0}
    return rows if len(rows) <= STRAY * len(model.points) else set()


def suspicions(
    model: Model, conflicts: list[tuple[int, int]], shared: list[tuple[int, int]]
) -> list[str]:
    """Warnings that name the points. `conflicts` are of one source, and `shared` of one target."""
    errors, label = lengths(model.residuals), model.points.label
    blunders = set(model.outliers) - {row for row, _ in conflicts} - _stray_matches(model)
    worst_first = sorted(blunders, key=lambda row: (-errors[row], row))
    warnings = [_conflict(model, *pair) for pair in conflicts[:NAMED]]
    if blunders:
        warnings += [_blunders(model, worst_first), *_repairs(model, sorted(worst_first[:NAMED]))]
    warnings += [
        f"Points {label(first)} and {label(second)} have the same place on the map but lie far "
        "apart in the source. Check both."
        for first, second in shared[:NAMED]
    ]
    doubtful = [label(row) for row in model.doubtful or () if row not in np.ravel(shared)]
    if len(doubtful) == 1:
        say = "" if model.terrain else ", so it has less say"
        warnings.append(f"Look again at point {doubtful[0]}: it may be a mistake{say}.")
    elif doubtful:
        warnings.append(
            f"Look again at points {', '.join(doubtful)}: one of them may be a mistake. Another "
            "point near them would tell."
        )
    return warnings


def _conflict(model: Model, dropped: int, kept: int) -> str:
    points = model.points
    gap = lengths(ground_offsets(model.crs, points.target[[dropped]], points.target[[kept]]))[0]
    first, second = (points.label(row) for row in sorted((dropped, kept)))
    return (
        f"Points {first} and {second} mark the same place in the source but lie "
        f"{distance(gap, model.unit)} apart on the map. Point {points.label(dropped)} agrees less "
        "with the others and was set aside."
    )


def _blunders(model: Model, rows: list[int]) -> str:
    errors = lengths(model.residuals)
    listed = ", ".join(
        f"{model.points.label(row)} ({distance(errors[row], model.unit)} off)"
        for row in rows[:NAMED]
    )
    if len(rows) > NAMED:
        listed += f" and {len(rows) - NAMED} more"
    if len(rows) == 1:
        return f"Point {listed} disagrees with its neighbours and was set aside as a blunder."
    return f"Points {listed} disagree with their neighbours and were set aside as blunders."


def _repairs(model: Model, rows: list[int]) -> list[str]:
    """Blunders that swapping two coordinates, or two points' targets, would mend."""
    target, label = model.points.target, model.points.label
    placed = dict(zip(rows, model.forward(model.points.source[rows])))

    def mends(row: int, other: np.ndarray) -> bool:
        return bool(lengths(other - placed[row]) < MENDED * lengths(target[row] - placed[row]))

    return [
        f"In point {label(row)}, the map's x and y seem to be swapped."
        for row in rows
        if mends(row, target[row, ::-1])
    ] + [
        f"Points {label(first)} and {label(second)} seem to have each other's place on the map."
        for first, second in combinations(rows, 2)
        if mends(first, target[second]) and mends(second, target[first])
    ]
