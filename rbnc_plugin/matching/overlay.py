"""The reference laid over the image by a guide: where both have data, and both on one grid."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, Mapping, determinants, jacobians
from ..base.bounds import grid_over
from .picture import Picture, level_for

_PROBES = 24  # along each side
_PLACES = grid_over((-1, -1, 1, 1), 5, 5)  # where a window may sit within its cell


@dataclass(frozen=True, eq=False)
class Overlap:
    """In the image's pixels."""

    image: Picture
    box: Array  # (2, 2): the lowest and the highest corner
    side: float  # of a square of the same area
    scale: float  # the reference's pixels to one of the image's

    @classmethod
    def of(cls, image: Picture, reference: Picture, guide: Mapping) -> Overlap | None:
        """None if the guide puts the image beside the reference, or on its nodata."""
        for probes in (_PROBES, 8 * _PROBES):  # the finer grid finds a small reference
            cell = image.size / probes
            grid = grid_over((*cell / 2, *image.size - cell / 2), probes, probes)
            grid = grid[image.has_data(grid) & reference.has_data(guide(grid))]
            if len(grid) > 2 * _PROBES:
                break
        if not len(grid):
            return None
        box = np.clip([grid.min(axis=0) - cell, grid.max(axis=0) + cell], 0, image.size)
        slopes = jacobians(guide, grid[:: len(grid) // 20 + 1], float(image.size.max()))
        scale = np.sqrt(np.nanmedian(np.abs(determinants(slopes))))
        return cls(image, box, np.sqrt(len(grid) * cell.prod()), scale) if scale > 0 else None

    @property
    def finest_level(self) -> int:
        """The image's level at which the reference has no more detail to give."""
        return int(level_for(1 / self.scale))

    def spacing(self, width: int, count: int) -> float:
        """Windows share at most half their width, so that their errors are nearly independent."""
        return float(max(self.side / np.sqrt(count), width / 2))

    def sites(self, width: int, count: int) -> Array:
        """The middles of windows on a grid with about `count` cells in the overlap.

        Where a cell is larger than its window, the window moves to the cell's best detail.
        """
        spacing = self.spacing(width, count)
        slack = max(spacing - 0.75 * width, 0) / 2
        low, high = self.box + (slack + width / 5) * np.array([[1], [-1]])
        columns, rows = np.maximum((high - low) / spacing + 1, 1).astype(int)
        grid = grid_over((*low, *high), columns, rows)
        if not slack:
            return grid
        places = grid[:, None] + slack * _PLACES
        return places[np.arange(len(grid)), self.image.corners_at(places).argmax(axis=1)]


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
