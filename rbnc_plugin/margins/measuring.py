"""The middle of a frame's lines, measured on the scan at its finest."""

from __future__ import annotations

import numpy as np
from numpy.polynomial import Polynomial

from ..base.arrays import Array
from .scan import Scan

_STATIONS = 40  # along a side
_SAMPLES = 32  # along a station
_NEIGHBOURS = 7
_SUBPIXELS = 2
_END = 5  # stations that lead to a corner


def measured(scan: Scan, side: int, traced: Array, slack: float, thickest: float) -> Array:
    """(stations, 2): the middle of a line, or the edge of a tint, as GDAL's (pixel, line).

    traced: (n, 2) positions on its outer edge from end to end, along the side and across it.
    slack: How many pixels those may be off.
    thickest: The most pixels that the line can be wide.
    """
    inwards, unit = -1 if side % 2 else 1, scan.step / _SUBPIXELS
    course = _course(*traced[::8].T, slack)
    length = np.ptp(traced[:, 0]) / _STATIONS
    middles = traced[0, 0] + length * (np.arange(_STATIONS) + 0.5)
    along = middles[:, None, None] + 0.8 * length * np.linspace(-0.5, 0.5, _SAMPLES)
    near = int(np.ceil(2 * slack / unit))
    offsets = np.arange(-near - 1, near + int(thickest / unit) + 3)

    def profiles(shifts: Array) -> Array:
        """(stations, offsets): the brightness from outside in, of ink that runs along."""
        depth = unit * (shifts[:, None, None] + offsets[:, None])
        across = course(along) + inwards * depth
        across = across.clip(scan.step / 2, scan.size[int(side < 2)] - scan.step / 2)
        x, y = np.broadcast_arrays(*((along, across) if side < 2 else (across, along)))
        return np.quantile(np.nan_to_num(scan.at(x, y), nan=1), 0.6, axis=2)

    slopes = np.gradient(profiles(np.zeros(_STATIONS)), axis=1)
    falls = -slopes[:, : 2 * near + 3]
    shifts = _smoothed(_peaks(falls) - near - 1, slack / unit / 2)
    if width := _thickness(np.median(profiles(shifts), axis=0)[near + 1 : -near - 1]):
        both = falls + slopes[:, width:][:, : 2 * near + 3]  # the line's two edges
        shifts = _smoothed(_peaks(both) - near - 1, slack / unit / 2) + width / 2
    across = course(middles) + inwards * unit * shifts
    return np.column_stack([middles, across] if side < 2 else [across, middles])


def _course(along: Array, across: Array, slack: float) -> Polynomial:
    """The plainest curve that most of a traced path follows. Its ends may have gone astray."""
    for degree in 1, 2, 3, 5:
        misses = np.zeros(len(along))
        for scale in 8, 4, 2, 1, 1, 0.5, 0.5:
            course = Polynomial.fit(along, across, degree, w=1 / (1 + (misses / scale) ** 2))
            misses = np.abs(course(along) - across) / slack
        if (misses < 0.8).mean() > 0.85:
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


def _thickness(profile: Array) -> int:
    """Of the ink that begins where `profile` does; 0 for a tint without a line."""
    rises = np.append(np.gradient(profile), 0)
    before, here, after = rises[:-2], rises[1:-1], rises[2:]
    clear = -0.15 * rises[0]
    ends = np.flatnonzero((here >= before) & (here > after) & (here > clear))
    if not len(ends):
        return 0
    falls_again = np.diff((rises[: ends[0] + 1] < -2 * clear).astype(int)) > 0  # to a line within
    return 0 if falls_again.any() else int(ends[0]) + 1


def corner(level: Array, upright: Array) -> Array:
    """Where two measured sides meet, each going on straight from its nearest stations."""
    end = slice(None, _END) if upright[:, 0].mean() < level[:, 0].mean() else slice(-_END, None)
    y_slope, y_start = np.polyfit(level[end, 0], level[end, 1], 1)
    end = slice(None, _END) if level[:, 1].mean() < upright[:, 1].mean() else slice(-_END, None)
    x_slope, x_start = np.polyfit(upright[end, 1], upright[end, 0], 1)
    return np.linalg.solve([[1, -x_slope], [-y_slope, 1]], [x_start, y_start])
