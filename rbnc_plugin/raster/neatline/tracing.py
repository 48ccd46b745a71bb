"""Long, gently bent edges that run from left to right across a picture.

The picture is cut into upright segments. A path is straight within each, and turns but little from
one to the next. Dynamic programming over (row, rise) finds the paths that follow the most edge.
"""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ...base.arrays import Array

SEGMENTS = 32
_STEEPEST = 0.27  # 15 degrees
_TURNS = np.array([0, -1, 1, -2, 2])  # changes of the rise between two segments, in pixels
_TURN_COST = 0.2  # for its square; a segment that follows an edge throughout earns 1
_LEAST_SEGMENTS = 5
_ROUNDS = 4
_FAINTEST = 0.03  # of the paper's brightness
_THICKEST = 0.015  # of the picture's width, for a line


def edges(picture: Array) -> tuple[Array, Array]:
    """Two bool pictures: where going down enters something darker, and where it leaves a line."""
    smooth = _windows(picture, 5, axis=1).transpose(2, 0, 1).mean(axis=0)
    down, across = np.gradient(smooth)
    strength = np.abs(down)
    noise = float(np.quantile(strength[::3, ::3], 0.2)) / 0.25  # where the paper is blank
    steep = (strength > max(_FAINTEST / 2, min(4 * noise, _FAINTEST))) & (
        strength > 2 * np.abs(across)
    )
    steep &= strength > 0.25 * _greatest(strength, 4, 2)  # not the ringing beside a stronger edge
    entering = steep & (-down >= _greatest(-down, 1, 1))
    leaving = steep & (down >= _greatest(down, 1, 1))
    # The paper's own edge against a dark scanner bed has nothing brighter above it.
    above = _greatest(smooth, max(round(_THICKEST * picture.shape[1]), 4), 0)
    return entering, leaving & (above > smooth)


def near(marks: Array, rows: int) -> Array:
    """`marks`, and as many rows above and below them."""
    return _greatest(marks, rows, rows)


def trace(marks: Array) -> tuple[Array, list[Array]]:
    """The columns between the segments, and each path's rows at those columns."""
    knots = np.linspace(0, marks.shape[1], SEGMENTS + 1).round().astype(int)
    most = int(np.ceil(_STEEPEST * np.diff(knots).max()))
    margin = 6 * most  # a slanted line leaves the picture beyond its own ends
    rises, half = np.arange(-most, most + 1), SEGMENTS // 2
    marks = np.pad(near(marks, 1), ((margin, margin), (0, 0)))
    # Both halves run towards the middle, where a frame is sure to be. Its ends are then free.
    left = _Half(marks, knots[: half + 1], rises)
    right = _Half(marks[:, ::-1], knots[-1] - knots[half:][::-1], rises)
    paths: list[Array] = []
    for _ in range(_ROUNDS):
        totals = left.sweep() + right.sweep()[::-1]
        best = totals.max(axis=0)
        rows = np.flatnonzero((best >= _greatest(best, 2, 2)) & (best >= _LEAST_SEGMENTS))
        if not len(rows):
            break
        rows = rows[np.argsort(-best[rows], kind="stable")]
        rise = totals[:, rows].argmax(axis=0)
        found: list[Array] = []
        halves = left.paths_to(rows, rise), right.paths_to(rows, len(rises) - 1 - rise)
        for first, second in zip(*halves):
            path = np.concatenate([first, second[-2::-1]])
            # One that leans on a better path gets another turn, once that one earns nothing.
            if not any((np.abs(path - other) <= 2).sum() > 1 for other in found):
                found.append(path)
                left.forget(first)
                right.forget(second)
        paths += found
    return knots, [path - margin for path in paths]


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
            earned[:, rows] *= np.abs(rows + self._rises[:, None] / 2 - (start + end) / 2) > 2


def _earnings(marks: Array, knots: Array, rises: Array) -> Array:
    """(segments, rises, rows): from 0 to 1, how well a straight piece from that row is marked."""
    most, rows = rises[-1], len(marks)
    columns = np.ascontiguousarray(np.pad(marks, ((most, most), (0, 0))).T).view(np.uint8)
    shifted = sliding_window_view(columns, rows, axis=1)  # [column, most + shift] starts at shift
    earned = np.empty((len(knots) - 1, len(rises), rows), np.float32)
    for segment, (first, last) in enumerate(zip(knots[:-1], knots[1:])):
        along = np.arange(first, last, 1 + (last - first) // 30)
        shifts = np.rint(np.outer((along - first) / (last - first), rises)).astype(int)
        hits = shifted[along[:, None], most + shifts].sum(axis=0, dtype=np.uint8)
        earned[segment] = np.clip((hits / np.float32(len(along)) - 0.5) / 0.47, 0, 1) ** 2
    return earned


def _windows(values: Array, width: int, axis: int) -> Array:
    padding = [(0, 0)] * values.ndim
    padding[axis] = (width // 2, width // 2)
    return sliding_window_view(np.pad(values, padding, mode="edge"), width, axis=axis)


def _greatest(values: Array, above: int, below: int) -> Array:
    """The greatest value from so many rows above to so many below, by doubling the reach."""
    padding = [(above, below)] + [(0, 0)] * (values.ndim - 1)
    greatest, reach, width = np.pad(values, padding, mode="edge"), 1, above + below + 1
    while reach < width:
        shift = min(reach, width - reach)
        greatest, reach = np.maximum(greatest[:-shift], greatest[shift:]), reach + shift
    return greatest
