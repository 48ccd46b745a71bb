"""What the user must hear about a finished model: blunders, conflicts, mirroring and folds."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..engine.accuracy import rounded
from ..engine.arrays import Array, lengths
from ..engine.geometric.planes import Flat, Mercator, Tangent
from ..engine.scaling import Scaling
from ..engine.units import distance
from .model import Model
from .suspects import NAMED, shared_targets, suspicions


def with_remarks(model: Model, merged: int, conflicts: list[tuple[int, int]]) -> Model:
    notes = list(model.findings.notes)
    if model.findings.members:
        shares = (f"{weight:.0%} {label}" for label, weight in model.findings.members)
        notes.append(f"The correction: {'; '.join(shares)}.")
    if model.terrain is None:
        notes += _plane(model)
    if merged:
        notes.append(f"{merged} repeated point{'s were' if merged > 1 else ' was'} merged.")
    if model.mirrored:
        notes.append("The source is mirrored against the map, and was fitted so.")
    if model.settings.exact:
        met = model.exact & ~_unmet(model)
        notes.append(f"The model passes exactly through {met.sum()} of the points.")
    shared = shared_targets(model)
    doubtful = {*(model.doubtful or ()), *np.ravel(shared).tolist()} - {*model.outliers}
    model = replace(model, doubtful=tuple(sorted(doubtful)))
    warnings = [
        *model.findings.warnings,
        *suspicions(model, conflicts, shared),
        *_scale(model),
        *_folds(model),
        *_inexact(model),
    ]
    findings = replace(model.findings, notes=tuple(notes), warnings=tuple(warnings))
    return replace(model, findings=findings)


def _plane(model: Model) -> list[str]:
    plane = model.plane
    if isinstance(plane, Flat):
        return []
    if model.points.map_crs:
        return ["The fit worked in the map's own projection."]
    way = "as plain degrees"
    if isinstance(plane, Mercator):
        way = "in the Mercator projection"
    elif isinstance(plane, Tangent):
        polar = abs(plane.origin[1]) > 0.2499 * plane.globe.turn
        way = "in a polar projection" if polar else "in local metres"
    return [f"Longitude and latitude were fitted {way}."]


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
