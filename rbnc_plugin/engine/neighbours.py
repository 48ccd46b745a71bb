"""Nearest neighbours and evenly spread subsets, in time that grows as n log n."""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array, squared_distances

_CELL = 128


def nearest(points: Array, count: int) -> Array:
    """(n, count) indices of each point's nearest others, the nearest first."""
    points = points - points.mean(axis=0)
    found = np.empty((len(points), count), int)
    pending = [(np.arange(len(points)), np.arange(len(points)))]
    while pending:
        rows, candidates = pending.pop()
        cell = points[rows]
        # No point's neighbours lie farther from the cell's middle than this.
        distances = np.linalg.norm(points[candidates] - cell.mean(axis=0), axis=1)
        radius = np.linalg.norm(cell - cell.mean(axis=0), axis=1).max()
        reach = np.partition(distances, count)[count] + 2 * radius
        candidates = candidates[distances <= reach * (1 + 1e-9)]
        if len(rows) > _CELL:
            order = np.argsort(cell[:, np.ptp(cell, axis=0).argmax()], kind="stable")
            pending += [(half, candidates) for half in np.array_split(rows[order], 2)]
            continue
        squares = squared_distances(cell, points[candidates])
        squares[rows[:, None] == candidates] = np.inf
        closest = np.argpartition(squares, count - 1, axis=1)[:, :count]
        order = np.argsort(np.take_along_axis(squares, closest, axis=1), axis=1)
        found[rows] = candidates[np.take_along_axis(closest, order, axis=1)]
    return found


def spread_out(points: Array, count: int) -> Array:
    """Indices of up to `count` points, each the farthest from those before it."""
    if len(points) <= count:
        return np.arange(len(points))
    x, y = (points - points.mean(axis=0)).T
    picked, gaps = [int(np.argmin(x * x + y * y))], np.full(len(points), np.inf)
    while len(picked) < count:
        gaps = np.minimum(gaps, (x - x[picked[-1]]) ** 2 + (y - y[picked[-1]]) ** 2)
        picked.append(int(np.argmax(gaps)))
    return np.unique(picked)
