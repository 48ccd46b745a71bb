"""A CRS's official order of axes, which GDAL's GCPs may have and its pipelines must keep."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array
from ..base.errors import RbncError
from .crs import spatial_reference


def easting_first(xy: Array, crs: str | None, axes: Sequence[int]) -> Array:
    """Positions whose X and Y are the `axes` of the CRS, counted from 1, in our order."""
    if not crs or not axes:
        return xy
    ours = spatial_reference(crs).GetDataAxisToSRSAxisMapping()[:2]
    given = list(axes[:2])
    if sorted(map(abs, given)) != [1, 2]:
        raise RbncError(f"Its dataAxisToSRSAxisMapping, {given}, does not name the axes 1 and 2.")
    official = (xy * np.sign(given))[:, np.argsort(np.abs(given))]
    return official[:, np.abs(ours) - 1] * np.sign(ours)


def northing_first(crs: str | None) -> bool:
    return bool(crs and spatial_reference(crs).GetDataAxisToSRSAxisMapping()[0] == 2)


def pipeline(steps: list[str], source_crs: str | None = None, target_crs: str | None = None) -> str:
    """`steps`, which are easting first, between the official orders of the two CRSs."""
    before, after = (
        ["+proj=axisswap +order=2,1"] if northing_first(crs) else []
        for crs in (source_crs, target_crs)
    )
    return " +step ".join(["+proj=pipeline", *before, *steps, *after])
