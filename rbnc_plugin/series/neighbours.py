"""Which sheets lie beside or over each other, by their first models."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import numpy as np

from ..engine.arrays import Array, bounds_of, grid_over
from ..model.model import Model

MARGIN = 0.05  # of a sheet's size: first models may leave a gap between neighbours


def kept_positions(model: Model, nodes: int) -> Array:
    """A grid of source positions over the image, or over what its mask keeps."""
    mask = model.frame.mask
    grid = grid_over(mask.bounds if mask else model.bounds, nodes, nodes)
    return grid[mask.contains(grid)] if mask else grid


def neighbouring_pairs(models: Mapping[str, Model]) -> Iterator[tuple[str, str]]:
    """The pairs whose boxes on the ground touch."""
    names, boxes = [], []
    for name, model in models.items():
        mask = model.frame.mask
        outline = mask.vertices if mask else kept_positions(model, 9)
        # All on the first sheet's side of 180°.
        landed = next(iter(models.values())).unwrapped(model.forward(outline))
        if len(landed := landed[np.isfinite(landed).all(axis=1)]):
            names.append(name)
            boxes.append(np.reshape(bounds_of(landed), (2, 2)))
    lows, highs = np.reshape(boxes, (-1, 2, 2)).swapaxes(0, 1)
    lows, highs = lows - MARGIN * (highs - lows), highs + MARGIN * (highs - lows)
    for index, name in enumerate(names):
        touching = ((lows[:index] < highs[index]) & (highs[:index] > lows[index])).all(axis=1)
        yield from ((names[other], name) for other in np.flatnonzero(touching))
