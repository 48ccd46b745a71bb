"""Errors as ground metres, east and north. Without a CRS they stay in target units."""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array
from ..engine.geometric.planes import Flat, Plane


def ground_jacobian(crs: str | None, target: Array) -> Array:
    """(n, 2, 2): error units for each target unit."""
    if crs is None:
        return np.tile(np.eye(2), (len(target), 1, 1))
    from .crs import ground_jacobian as of_crs  # a model loads without GDAL

    return of_crs(crs, target)


def ground_offsets(crs: str | None, predicted: Array, measured: Array) -> Array:
    """(n, 2): measured minus predicted, in error units."""
    if crs is None:
        return measured - predicted
    from .crs import globe_of

    if globe := globe_of(crs):
        return -globe.offsets(measured, predicted)
    return (ground_jacobian(crs, measured) @ (measured - predicted)[..., None])[..., 0]


def plane_to_ground(crs: str | None, plane: Plane, positions: Array) -> Array:
    """(n, 2, 2): error units for each unit of the plane, at positions in the plane."""
    here = plane.to_target(positions)
    if isinstance(plane, Flat):
        return ground_jacobian(crs, here)
    beside = (plane.to_target(positions + step) for step in np.eye(2))
    return np.stack([-ground_offsets(crs, there, here) for there in beside], axis=-1)
