"""The distortion grid: a square grid on the source, as the model bends it."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array
from ..base.bounds import bounds_of
from ..base.errors import RbncError
from ..base.units import round_below
from ..model.model import Model
from ..raster.grid import footprint
from ..raster.placement import Placement

MAX_LINES = 500
_VERTICES = 200  # along the longer side


@dataclass(frozen=True, eq=False)
class GridLine:
    axis: str  # "x" or "y": the source coordinate that is constant along the line
    value: float
    vertices: Array  # (k, 2) in the target


def distortion_grid(model: Model, spacing: float | None = None) -> list[GridLine]:
    """Lines `spacing` source units apart, over the area of the quality map.

    The default spacing is a round number that gives some twenty to fifty lines across.
    """
    placement = Placement.around(model, _VERTICES)
    low, high = bounds_of(placement.source(placement.outline(2))).corners
    longest = float((high - low).max())
    spacing = round_below(longest / 20) if spacing is None else spacing
    if not spacing >= longest / MAX_LINES:
        raise RbncError(
            f"The grid's spacing must be at least {longest / MAX_LINES:.3g} source units, which "
            f"gives {MAX_LINES} lines across, not {spacing:g}."
        )
    extent, _pixel, trimmed = footprint(placement)
    lines = []
    for axis, name in enumerate("xy"):
        for index in range(math.ceil(low[axis] / spacing), math.floor(high[axis] / spacing) + 1):
            source = np.linspace(low, high, _VERTICES + 1)
            source[:, axis] = index * spacing
            target = model.forward(source)
            inside = np.abs(placement.pixels(source) / placement.size - 0.5) <= 0.5 + 1e-9
            inside &= (
                (target >= extent[:2]) & (target <= extent[2:]) if trimmed else np.isfinite(target)
            )
            lines += [
                GridLine(name, index * spacing, run)
                for run in _runs(target, inside[:, 0] & inside[:, 1])
            ]
    return lines


def _runs(vertices: Array, kept: Array) -> list[Array]:
    edges = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2)
    return [vertices[start:end] for start, end in edges if end - start > 1]
