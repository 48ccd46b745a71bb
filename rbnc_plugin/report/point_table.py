"""The table of points in a report."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..engine.arrays import Array, lengths
from ..model.model import Model
from ..model.points import ControlPoints
from .maps import axis_names
from .page import decimals, fixed

MOST_ROWS = 2000


@dataclass(frozen=True)
class PointTable:
    titles: list[str]
    rows: list[tuple[str, str, list[Any]]]  # id, status and figures
    total: int  # more than there are rows, if only the worst points are listed


def point_table(
    model: Model, points: ControlPoints, status: Array, residuals: Array, extra: dict[str, Array]
) -> PointTable:
    """Coordinates, residuals and `extra` lengths, all with the decimals that the errors deserve."""
    errors = lengths(residuals)
    rows = np.arange(len(points))
    if len(points) > MOST_ROWS:
        rows = np.sort(np.lexsort((-errors, status == "disabled"))[:MOST_ROWS])
    known = errors[np.isfinite(errors) & (status != "disabled")]
    finest = model.tolerance * model.ground_scale
    typical = max(np.median(known), finest) if len(known) else finest
    unit = np.nanmax(np.abs(model.ground_jacobian(model.forward(model.anchors))))
    source, target = (decimals(typical / each, 3) for each in (model.ground_scale, unit))
    error = decimals(typical)
    east, north = axis_names(model.crs)
    columns = {
        "Source x": (points.source[:, 0], source),
        "Source y": (points.source[:, 1], source),
        east: (points.target[:, 0], target),
        north: (points.target[:, 1], target),
        "Δx": (residuals[:, 0], error),
        "Δy": (residuals[:, 1], error),
        "Error": (errors, error),
        **{title: (values, error) for title, values in extra.items()},
    }
    cells = [
        [fixed(v, places, "") for v in values[rows].tolist()] for values, places in columns.values()
    ]
    body = [(points.ids[row], str(status[row]), line) for row, *line in zip(rows, *cells)]
    return PointTable(list(columns), body, len(points))
