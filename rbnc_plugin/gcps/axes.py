"""The order of X and Y in GDAL's GCPs, whether they come from a raster or from its XML."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from ..base.arrays import Array
from ..base.errors import RbncError
from ..coordinates.crs import spatial_reference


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
