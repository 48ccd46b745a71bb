"""Long, gently bent edges that run from left to right across a picture.

The picture is cut into upright segments. A path is straight within each, and turns but little from
one to the next. Dynamic programming over (row, rise) finds the paths that follow the most edge.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ..base.arrays import Array

SEGMENTS = 24
_STEEPEST = 0.27  # 15 degrees
_TURNS = np.array([0, -1, 1, -2, 2])  # changes of the rise between two segments, in pixels
_TURN_COST = 0.15  # for its square; a segment that follows a clear edge throughout earns 1
_LEAST_EARNED = 3
_ROUNDS = 3


def trace(evidence: Array) -> Array:
    """(paths, columns): each path's row in every column.

    evidence: From -1 to 1 for each pixel. That of a map's detail cancels along a segment.
    """
    knots = np.linspace(0, evidence.shape[1], SEGMENTS + 1).round().astype(int)
    most = int(np.ceil(_STEEPEST * np.diff(knots).max()))
    margin = 5 * most  # a slanted line leaves the picture beyond its own ends
    rises, half = np.arange(-most, most + 1), SEGMENTS // 2
    marks = np.pad((100 * evidence).astype(np.int8), ((margin, margin), (0, 0)))
    # Both halves run towards the middle, where a frame is sure to be. Its ends are then free.
    left = _Half(marks, knots[: half + 1], rises)
    right = _Half(marks[:, ::-1], knots[-1] - knots[half:][::-1], rises)
    paths = np.empty((0, len(knots)), int)
    for _ in range(_ROUNDS):
        totals = left.sweep() + right.sweep()[::-1]
        best = totals.max(axis=0)
        around = sliding_window_view(np.pad(best, 1), 3).max(axis=1)
        rows = np.flatnonzero(best >= np.maximum(around, _LEAST_EARNED))
        rows = rows[np.argsort(-best[rows], kind="stable")]
        rise, before = totals[:, rows].argmax(axis=0), len(paths)
        halves = left.paths_to(rows, rise), right.paths_to(rows, len(rises) - 1 - rise)
        for first, second in zip(*halves):
            path = np.concatenate([first, second[-2::-1]])
            # One that leans on a better path gets another turn, once that one earns nothing.
            if not ((np.abs(path - paths[before:]) <= 1).sum(axis=1) > 1).any():
                paths = np.vstack([paths, path])
                left.forget(first)
                right.forget(second)
    columns = np.arange(evidence.shape[1])
    rows_by_column = [np.interp(columns, knots, path) for path in paths - margin]
    return np.reshape(rows_by_column, (-1, len(columns)))


class _Half:
    """The segments from one edge of the picture to its middle."""

    def __init__(self, marks: Array, knots: Array, rises: Array) -> None:
        self._rises, self._costs = rises, (_TURN_COST * _TURNS**2).astype(np.float32)
        self._earned = _earnings(marks, knots, rises)
        self._arrivals: list[Array] = []  # at each knot, with two rises more on either side

    def sweep(self) -> Array:
        """(rises, rows): the most that a path earns which reaches the middle with that rise."""
        count, rows = self._earned.shape[1:]
        most, arrived = self._rises[-1], np.zeros((count, rows), np.float32)
        self._arrivals = []
        for gain in self._earned:
            self._arrivals.append(
                padded := np.pad(arrived, ((2, 2), (0, 0)), constant_values=-np.inf)
            )
            for turn, cost in zip(_TURNS[1:], self._costs[1:]):
                arrived = np.maximum(arrived, padded[2 + turn : 2 + turn + count] - cost)
            leaving = np.pad(arrived + gain, ((0, 0), (most, most)), constant_values=-np.inf)
            arrived = sliding_window_view(leaving, rows, axis=1)[
                np.arange(count), most - self._rises
            ]
        return arrived

    def paths_to(self, rows: Array, rise: Array) -> Array:
        """(paths, knots): the best ways to these rows of the middle, with these rises' indices."""
        backwards = [rows]
        for arrivals in reversed(self._arrivals):
            backwards.append(rows := rows - self._rises[rise])
            before = arrivals[2 + rise + _TURNS[:, None], rows] - self._costs[:, None]
            rise = rise + _TURNS[before.argmax(axis=0)]
        return np.array(backwards[::-1]).T

    def forget(self, path: Array) -> None:
        """Let no other path earn by running along this one."""
        for earned, start, end in zip(self._earned, path[:-1], path[1:]):
            rows = np.arange(max(start - 4, 0), min(start + 5, earned.shape[1]))
            earned[:, rows] *= np.abs(rows + self._rises[:, None] / 2 - (start + end) / 2) > 1.5


def _earnings(marks: Array, knots: Array, rises: Array) -> Array:
    """(segments, rises, rows): from 0 to 1, how well a straight piece from that row is marked."""
    most, rows = rises[-1], len(marks)
    columns = np.ascontiguousarray(np.pad(marks, ((most, most), (0, 0))).T)
    shifted = sliding_window_view(columns, rows, axis=1)  # [column, most + shift] starts at shift
    earned = np.empty((len(knots) - 1, len(rises), rows), np.float32)
    for segment, (first, last) in enumerate(zip(knots[:-1], knots[1:])):
        along = np.arange(first, last, 1 + (last - first) // 45)
        shifts = np.rint(np.outer((along - first) / (last - first), rises)).astype(int)
        total = shifted[along[:, None], most + shifts].sum(axis=0, dtype=np.int16)
        earned[segment] = np.clip(total / np.float32(60 * len(along)) - 0.35, 0, 1)
    return earned
