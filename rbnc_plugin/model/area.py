"""The part of a model's source that is of use: within its mask, and short of a horizon."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..engine.arrays import Array, Bounds, determinants

if TYPE_CHECKING:
    from .model import Model

SMEAR = 4  # towards a horizon, outputs end where the scale is this many times the usual
_COARSEST = 3  # times the usual ground size of a source unit


def cell_counts(bounds: Bounds, total: int) -> tuple[int, int]:
    """The columns and rows of about `total` squarish cells over a box."""
    width, height = bounds[2] - bounds[0], bounds[3] - bounds[1]
    aspect = np.clip(width / height if height else np.inf, 9 / total, total / 9)
    return round(np.sqrt(total * aspect)), round(np.sqrt(total / aspect))


def usable(model: Model, source: Array) -> Array:
    """(n,) bool: short of a horizon, and of the smeared strip below it where errors have no limit.

    A place that is no coarser than the farthest control points is usable. None outside the mask is.
    """
    xy = np.concatenate([source, model.anchors])
    with np.errstate(invalid="ignore"):
        slopes = model.ground_jacobian(model.forward(xy)) @ model.jacobian(xy)
        sizes, at_anchors = np.split(np.sqrt(np.abs(determinants(slopes))), [len(source)])
        sharp = sizes <= np.nanmax([_COARSEST * model.ground_scale, *at_anchors])
    return sharp if model.frame.mask is None else sharp & model.frame.mask.contains(source)
