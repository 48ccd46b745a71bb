"""The table of points in a report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, lengths
from ..base.units import Unit
from ..model.model import Model
from ..model.points import ControlPoints
from .maps import axis_names
from .page import decimals, fixed

MOST_ROWS = 2000


@dataclass(frozen=True)
class PointRows:
    titles: list[str]
    rows: list[tuple[str, str, bool, list[Any]]]  # id, status, beyond the tolerance, and figures
    total: int  # more than there are rows, if only the worst points are listed


def along_grid(model: Model, target: Array, residuals: Array) -> Array:
    """Errors towards true east and north, turned onto the axes of the targets' coordinates."""
    left, _, right = np.linalg.svd(np.nan_to_num(model.ground_jacobian(target), posinf=0, neginf=0))
    return np.einsum("nij,ni->nj", left @ right, residuals)


def point_table(
    model: Model,
    points: ControlPoints,
    status: Array,
    residuals: Array,
    extra: dict[str, Array],
    shown: Unit,
    beyond: Array,
) -> PointRows:
    """Coordinates, residuals and `extra` lengths, all with the decimals that the errors deserve.

    `beyond` marks the points that miss a tolerance.
    """
    errors, residuals = lengths(residuals), along_grid(model, points.target, residuals)
    rows = np.arange(len(points))
    if len(points) > MOST_ROWS:
        rows = np.sort(np.lexsort((-errors, status == "disabled"))[:MOST_ROWS])
    known = errors[np.isfinite(errors) & (status != "disabled")]
    known = known if len(known) else np.nan_to_num([model.image_error])
    finest = model.tolerance * model.ground_scale
    typical = max(np.median(known), finest)
    unit = np.nanmax(np.abs(model.ground_jacobian(model.forward(model.anchors))))
    source, target = (decimals(typical / each, 3) for each in (model.ground_scale, unit))
    error = decimals(typical / shown.size, 3 if typical < shown.size else 2)
    east, north = axis_names(model.crs)
    columns = {
        "Source x": (points.source[:, 0], source),
        "Source y": (points.source[:, 1], source),
        east: (points.target[:, 0], target),
        north: (points.target[:, 1], target),
        "Δx": (residuals[:, 0] / shown.size, error),
        "Δy": (residuals[:, 1] / shown.size, error),
        "Error": (errors / shown.size, error),
        **{title: (values / shown.size, error) for title, values in extra.items()},
    }
    columns = {title: each for title, each in columns.items() if not np.isnan(each[0]).all()}
    cells = [
        [fixed(v, places, "") for v in values[rows].tolist()] for values, places in columns.values()
    ]
    body = [
        (points.ids[row], str(status[row]), beyond[row], line) for row, *line in zip(rows, *cells)
    ]
    return PointRows(list(columns), body, len(points))
