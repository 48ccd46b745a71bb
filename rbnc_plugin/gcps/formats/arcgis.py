"""Writing an ArcGIS link table: source x and y, then map x and y, between tabs."""

from __future__ import annotations

import numpy as np

from ...model.points import ControlPoints


def write(points: ControlPoints) -> str:
    rows = np.hstack([points.source, points.target])
    cells = ([np.format_float_positional(value, trim="0") for value in row] for row in rows)
    return "".join("\t".join(row) + "\r\n" for row in cells)
