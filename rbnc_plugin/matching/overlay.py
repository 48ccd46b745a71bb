"""The reference laid over the image: both on one grid, as a guide brings them together."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..engine.arrays import Array, Mapping
from .overlap import Overlap
from .picture import Picture, level_for

_NODE_SPACING = 8  # pixels of the grid between the places where the guide is evaluated


@dataclass(frozen=True, eq=False)
class Overlay:
    """A grid over the overlap, with `step` of the image's pixels to one of its own."""

    origin: Array  # the grid's outer corner, in the image's pixels
    step: float
    image: Array  # (rows, columns) grey values; nodata is NaN
    reference: Array

    @classmethod
    def of(cls, overlap: Overlap, reference: Picture, guide: Mapping, step: float) -> Overlay:
        low, high = overlap.box
        origin = np.floor(low / step) * step
        columns, rows = size = np.maximum((high - origin) / step, 2).astype(int)
        across, down = interpolation(columns, _NODE_SPACING), interpolation(rows, _NODE_SPACING)
        x, y = (np.arange(weights.shape[1]) * _NODE_SPACING + 0.5 for weights in (across, down))
        nodes = origin + step * np.dstack(np.meshgrid(x, y))
        landed = guide(nodes.reshape(-1, 2)).T.reshape(2, len(y), len(x))
        # A node beyond a horizon is sent far outside the reference.
        positions = down @ np.clip(np.nan_to_num(landed, nan=-1e9), -1e9, 1e9) @ across.T
        theirs = reference.sample(int(level_for(step * overlap.scale)), positions[:, None])[0]
        return cls(origin, step, overlap.image.resampled(origin, step, size), theirs)


def interpolation(count: int, spacing: int) -> Array:
    """(count, nodes): the weights of linear interpolation between nodes at every `spacing`."""
    nodes = np.arange((count - 1) // spacing + 2)
    return np.maximum(1 - np.abs(np.arange(count)[:, None] / spacing - nodes), 0)
