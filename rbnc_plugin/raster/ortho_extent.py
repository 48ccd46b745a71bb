"""How much ground an image shows through a DEM."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Bounds, bounds_of
from ..model.area import SMEAR
from ..model.terrain import Terrain
from .placement import Placement

_NODES = 81
_OUTLINE = 400


def useful_ground(placement: Placement, terrain: Terrain) -> tuple[Bounds, bool]:
    """The box in the output's CRS around the ground in view, and whether far ground is cut off.

    A slope that faces away smears as far ground does, so it is the distance that decides.
    """
    pixels = np.vstack([placement.mesh(_NODES).reshape(-1, 2), placement.outline(_OUTLINE)])
    landed = placement.model.forward(placement.source(pixels))
    found, sizes = np.isfinite(landed[:, 0]), terrain.resolution(landed)
    control = terrain.resolution(placement.model.points.target[placement.model.used])
    limit = np.nanmax([SMEAR * np.nanmedian(sizes), *control])
    low, high = np.reshape(bounds_of(placement.to_output(landed[sizes <= limit])), (2, 2))
    cut = bool((sizes > limit).any())
    # Where the DEM ends within the image, it does so somewhere between the nodes.
    margin = (high - low) * (0.002 if found.all() else 1.5 / _NODES)
    return bounds_of(np.array([low - margin, high + margin])), cut
