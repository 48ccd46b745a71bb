"""What the user must hear about a finished model: blunders, conflicts, mirroring and folds."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..coordinates.ground import ground_offsets
from ..engine.accuracy import rounded
from ..engine.arrays import lengths
from ..engine.geometric.planes import Degrees, Tangent
from .model import Model

NAMED = 20  # the residuals list them all


def with_remarks(model: Model, merged: int, conflicts: list[tuple[int, int]]) -> Model:
    notes = list(model.findings.notes)
    if model.findings.members:
        shares = (f"{weight:.0%} {label}" for label, weight in model.findings.members)
        notes.append(f"The correction: {'; '.join(shares)}.")
    if isinstance(model.plane, Degrees):
        notes.append("Longitude and latitude were fitted as plain degrees.")
    if isinstance(model.plane, Tangent) and model.terrain is None:
        notes.append("Longitude and latitude were fitted in local metres, which validated better.")
    if merged:
        notes.append(f"{merged} repeated point{'s were' if merged > 1 else ' was'} merged.")
    if model.mirrored:
        notes.append("The source is mirrored against the map, and was fitted so.")
    warnings = [
        *model.findings.warnings,
        *(_conflict(model, *pair) for pair in conflicts[:NAMED]),
        *_blunders(model, sorted(set(model.outliers) - {row for row, _ in conflicts})),
        *_folds(model),
    ]
    findings = replace(model.findings, notes=tuple(notes), warnings=tuple(warnings))
    return replace(model, findings=findings)


def _conflict(model: Model, dropped: int, kept: int) -> str:
    points = model.points
    gap = lengths(ground_offsets(model.crs, points.target[[dropped]], points.target[[kept]]))[0]
    first, second = (points.label(row) for row in sorted((dropped, kept)))
    return (
        f"Points {first} and {second} mark the same place in the source but lie {rounded(gap)} "
        f"{model.unit} apart on the map. Point {points.label(dropped)} agrees less with the others "
        "and was set aside."
    )


def _blunders(model: Model, rows: list[int]) -> list[str]:
    if not rows:
        return []
    errors = lengths(model.residuals)
    rows = sorted(rows, key=lambda row: -errors[row])
    listed = ", ".join(
        f"{model.points.label(row)} ({rounded(errors[row])} {model.unit} off)"
        for row in rows[:NAMED]
    )
    if len(rows) > NAMED:
        listed += f" and {len(rows) - NAMED} more"
    if len(rows) == 1:
        return [f"Point {listed} disagrees with its neighbours and was set aside as a blunder."]
    return [f"Points {listed} disagree with their neighbours and were set aside as blunders."]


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
