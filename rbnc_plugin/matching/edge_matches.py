"""Matches from the direction of edges: the last resort, where windows of grey values fail."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, determinants, jacobians, lengths, propagate
from ..base.feedback import Feedback
from ..engine.neighbours import spread_out
from .alignment import Alignment
from .cells import Cells
from .guide import FEWEST, agreeing, fit_guide
from .windows import Matches

_RIVAL = 0.85  # a second peak above this share of the first makes a match ambiguous
_FINEST = 0.3  # pixels of the overlay: the usual deviation is never taken to be less
_ROUNDS = 2
_COMPANY = 3  # cells


def edge_matches(alignment: Alignment, count: int, feedback: Feedback) -> Matches | None:
    """Up to `count` matches around a guide that has passed the test against chance."""
    matches = None
    for done in range(_ROUNDS):
        feedback.step(done / _ROUNDS)
        if matches:
            guide = fit_guide(
                matches.source, matches.target, feedback.part(1, 1), matches.deviation
            )
            alignment = replace(alignment, guide=guide)
        cells = alignment.cells(alignment.step)
        matches = (cells and _match(cells, alignment, count)) or matches
        if matches is None:
            break
    return matches


def _match(cells: Cells, alignment: Alignment, count: int) -> Matches | None:
    squares = cells.pooled(2)
    shifts, curvature = squares.summits(squares.peaks())
    heights = squares.heights(shifts)
    distinct = (determinants(curvature) > 0) & (_rivals(squares, shifts) < _RIVAL * heights)
    rows = np.flatnonzero(distinct)
    if len(rows) >= FEWEST:
        rows = rows[agreeing(squares.centres[rows], shifts[rows], np.ones(len(rows)))]
        rows = rows[_in_company(squares.index[rows], shifts[rows])]
    if len(rows) < FEWEST:
        return None
    share = len(rows) / len(squares)
    rows = rows[spread_out(squares.centres[rows], count)]
    source, shifts = squares.centres[rows], shifts[rows]
    # The peak's shape gives the ellipse's. Its size is that of the matches' scatter.
    shape = np.linalg.inv(curvature[rows] + 1e-3 * np.eye(2))
    usual = np.median(np.trace(shape, axis1=1, axis2=2))
    covariance = shape / usual * max(np.mean(lengths(shifts) ** 2), _FINEST**2)
    moved = source + cells.step * shifts
    target = alignment.guide(moved)
    slopes = cells.step * jacobians(alignment.guide, moved, 1e4 * cells.step, target)
    matches = Matches(
        source=source,
        target=target,
        covariance=propagate(slopes, covariance),
        quality=heights[rows].clip(0, 1),
        pixel=np.sqrt(np.abs(determinants(slopes))),
        tried=round(len(rows) / share),
    )
    return matches.take(matches.pixel > 0)


def _in_company(index: Array, shifts: Array) -> Array:
    """Which squares are borne out by one nearby with which they share no cell."""
    grid = np.full((*index.max(axis=0, initial=0) + 1 + 2 * _COMPANY, 2), np.nan)
    grid[tuple((index + _COMPANY).T)] = shifts
    offsets = np.argwhere(np.ones((2 * _COMPANY + 1,) * 2))
    offsets = offsets[np.abs(offsets - _COMPANY).max(axis=1) >= 2]
    around = grid[tuple(np.moveaxis(index[:, None] + offsets, -1, 0))]
    return (lengths(around - shifts[:, None]) < 2).sum(axis=1) > 0


def _rivals(cells: Cells, shifts: Array) -> Array:
    """The height of each surface more than three pixels from its peak."""
    axis = np.arange(-cells.reach, cells.reach + 1)
    far_x, far_y = np.abs(axis - shifts.T[:, :, None]) > 3.5
    return (cells.surfaces * (far_x[:, None] | far_y[:, :, None])).max(axis=(1, 2), initial=0)
