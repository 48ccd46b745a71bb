"""The middle of a frame's lines, measured on the scan at its finest."""

from __future__ import annotations

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.polynomial import Polynomial

from ..base.arrays import Array
from .scan import Scan

_STATIONS = 40  # along a side
_SAMPLES, _INKED = 24, 14  # along a station; and those of them that a line must darken
_NEIGHBOURS = 7
_NEAR = 3  # times the slack: how far the line is looked for
_SUBPIXELS = 2
_END = 5  # stations that lead to a corner


def measured(scan: Scan, side: int, traced: Array, slack: float, thickest: float) -> Array:
    """(stations, 2): the middle of a line, or the edge of a tint, as GDAL's (pixel, line).

    traced: (n, 2) positions on its outer edge from end to end, along the side and across it.
    slack: How many pixels those may be off.
    thickest: The most pixels that the line can be wide.
    """
    inwards, unit = -1 if side % 2 else 1, scan.step / _SUBPIXELS
    length = np.ptp(traced[:, 0]) / _STATIONS
    middles = traced[0, 0] + length * (np.arange(_STATIONS) + 0.5)
    along = middles[:, None, None] + 0.8 * length * np.linspace(-0.5, 0.5, _SAMPLES)
    near = int(np.ceil(_NEAR * slack / unit))
    offsets = np.arange(-2 * near, 2 * near + max(int(thickest / unit), near) + 2)

    def profiles(course: Polynomial, shifts: Array) -> Array:
        """(stations, offsets): the brightness from outside in, of ink that runs along."""
        across = course(along) + inwards * unit * (shifts[:, None, None] + offsets[:, None])
        across = across.clip(scan.step / 2, scan.size[int(side < 2)] - scan.step / 2)
        x, y = np.broadcast_arrays(*((along, across) if side < 2 else (across, along)))
        values = np.nan_to_num(scan.at(x, y), nan=1)
        return np.partition(values, _INKED, axis=2)[..., _INKED]

    # Each station is matched to the usual profile, which holds any second line beside the first.
    path = traced[::8].T
    for _ in range(3):
        course = _course(path[0], path[1], slack)
        slopes = np.gradient(stations := profiles(course, np.zeros(_STATIONS)), axis=1)
        edges = np.gradient(np.median(stations, axis=0))[near : 3 * near + 1]
        likeness = sliding_window_view(slopes[:, : 4 * near + 1], len(edges), axis=1) @ edges
        shifts = _smoothed(_peaks(likeness) - near, slack / unit / 2)
        path = np.array([middles, course(middles) + inwards * unit * shifts])
    usual, widest = profiles(course, shifts).mean(axis=0)[near:], max(thickest / unit, near)
    across = path[1] + inwards * unit * (_middle(usual, near, widest) - near)
    return np.column_stack([middles, across] if side < 2 else [across, middles])


def _course(along: Array, across: Array, slack: float) -> Polynomial:
    """The plainest curve that most of a traced path follows. Its ends may have gone astray."""
    for degree in 2, 4:
        misses = np.zeros(len(along))
        for scale in 8, 4, 2, 1, 1:
            course = Polynomial.fit(along, across, degree, w=1 / (1 + (misses / scale) ** 2))
            misses = np.abs(course(along) - across) / slack
        if (misses < _NEAR - 1).mean() > 0.8:
            break
    return course


def _peaks(falls: Array) -> Array:
    """Where each row peaks, near its middle if there is a choice; NaN where it hardly does."""
    places = np.linspace(-1, 1, falls.shape[1])[1:-1]
    peaks = np.where(falls[:, 1:-1] >= np.maximum(falls[:, :-2], falls[:, 2:]), falls[:, 1:-1], 0)
    at = (peaks * (1 - 0.7 * places**2)).argmax(axis=1) + 1
    before, here, after = (falls[np.arange(len(at)), at + step] for step in (-1, 0, 1))
    share = (after - before) / (2 * np.maximum(2 * here - before - after, 1e-9))
    return np.where(peaks.max(axis=1) > 0.25 * np.median(here), at + share.clip(-1, 1), np.nan)


def _smoothed(shifts: Array, limit: float) -> Array:
    """A shift that is missing, or strays by more than `limit`, takes that of its neighbours."""
    known = np.flatnonzero(np.isfinite(shifts))
    if len(known) < _NEIGHBOURS:
        return np.zeros(len(shifts))
    nearest = np.argsort(np.abs(known - np.arange(len(shifts))[:, None]), axis=1)[:, :_NEIGHBOURS]
    usual = np.median(shifts[known[nearest]], axis=1)
    with np.errstate(invalid="ignore"):
        kept = np.where(np.abs(shifts - usual) <= limit, shifts, usual)
    return np.convolve(np.pad(kept, 1, mode="edge"), [0.25, 0.5, 0.25], "valid")


def _middle(profile: Array, near: int, widest: float) -> float:
    """Where the innermost line lies that begins within `near` of the row `near`, or else a tint."""
    falls = -np.gradient(profile)
    first = np.nan_to_num(_peaks(falls[None, : 2 * near + 1])[0], nan=near)
    start, clear = round(first), 0.3 * falls[round(first)]
    past = np.cumsum((np.arange(len(falls)) > start) & (falls < clear)) > 0
    starts, ends = (
        np.flatnonzero(past & each) for each in (_crests(falls, clear), _crests(-falls, clear))
    )
    paler = profile[start:] - np.minimum.accumulate(profile[start:]) > clear
    # Two lines that merged in the reduced scan part here. A line within a tint is not a second.
    for inner in starts[:1]:
        if not paler[: inner - start].any():
            ends = ends[ends < inner]
        elif inner <= start + near:
            first, ends = _exactly(falls, inner), ends[ends > inner]
    width = _exactly(-falls, ends[0]) - first if len(ends) else 0
    return float(first + width * (width <= widest) / 2)


def _crests(values: Array, least: float) -> Array:
    here = values[1:-1]
    return np.pad((here >= values[:-2]) & (here > values[2:]) & (here > least), 1)


def _exactly(values: Array, crest: int) -> float:
    return float(_peaks(values[None, crest - 1 : crest + 2])[0]) + crest - 1


def corner(level: Array, upright: Array) -> Array:
    """Where two measured sides meet, each going on straight from its nearest stations."""
    end = slice(None, _END) if upright[:, 0].mean() < level[:, 0].mean() else slice(-_END, None)
    y_slope, y_start = np.polyfit(level[end, 0], level[end, 1], 1)
    end = slice(None, _END) if level[:, 1].mean() < upright[:, 1].mean() else slice(-_END, None)
    x_slope, x_start = np.polyfit(upright[end, 1], upright[end, 0], 1)
    return np.linalg.solve([[1, -x_slope], [-y_slope, 1]], [x_start, y_start])
