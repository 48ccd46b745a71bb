"""The middle of a frame's lines, measured on the scan at its full size."""

from __future__ import annotations

import numpy as np

from ...base.arrays import Array
from ..patches import Window
from .frame_choice import Frame
from .lines import Line
from .scan import Scan

_STATIONS = 40  # along a side
_SAMPLES = 24  # along a station
_THICKEST = 0.015  # of the image's longer side
_NEIGHBOURS = 7
_STRAY = 1.0  # pixels of the reduced scan, from the station's neighbours
_STRAIGHT = 0.3  # pixels; a vertex this near to the line between its neighbours is left out


def outline(scan: Scan, frame: Frame) -> Array:
    """The ring as GDAL's (pixel, line), clockwise from the top-left corner."""
    top, bottom, left, right = (
        _measured(scan, line, *frame.ends(side)) for side, line in enumerate(frame.lines)
    )
    corners = [
        _corner(*pair) for pair in ((top, left), (top, right), (bottom, right), (bottom, left))
    ]
    sides = top, right[:, ::-1], bottom[::-1], left[::-1, ::-1]
    paths = (np.vstack([corners[n], side, corners[(n + 1) % 4]]) for n, side in enumerate(sides))
    return np.concatenate([_simplified(path)[:-1] for path in paths])


def _measured(scan: Scan, line: Line, first: float, last: float) -> Array:
    """(stations, 2): positions along the side and across it, in pixels."""
    scale, inwards = scan.reduction, -1 if line.side.far else 1
    length = (last - first) / _STATIONS
    middles = first + length * (np.arange(_STATIONS) + 0.5)
    reach = round(_THICKEST * scan.size.max()) + 3 * scale
    offsets = np.arange(-reach, reach + 1)
    profiles = []
    for middle in middles:
        along = middle + 0.7 * length * np.linspace(-0.5, 0.5, _SAMPLES)
        across = scale * (line.across(along) + 0.5) + inwards * offsets[:, None]
        values = _sampled(scan, line.side.upright, scale * (along + 0.5), across)
        profiles.append(np.quantile(values, 0.7, axis=1))  # keeps only ink that runs along
    # Make the edge rise, with the line's ink before it.
    turn = -1 if line.entering else 1
    rising = np.array(profiles)[:, ::turn]
    shifts = _edge_shifts(rising, 2 * scale + 1, inner=not line.entering)
    traced = scale * (line.across(middles) + 0.5)
    found = _smoothed(traced, inwards * turn * shifts, _STRAY * scale)
    aligned = [
        np.interp(offsets + shift, offsets, profile)
        for shift, profile in zip((found - traced) * inwards * turn, rising)
    ]
    middle_of_ink = found - inwards * turn * _thickness(np.quantile(aligned, 0.7, axis=0)) / 2
    return np.column_stack([scale * (middles + 0.5), middle_of_ink])


def _sampled(scan: Scan, upright: bool, along: Array, across: Array) -> Array:
    """Brightness at (rows, n) positions `across`, interpolated, at (n,) whole pixels `along`."""
    length, width = scan.size[::-1] if upright else scan.size
    columns = np.clip(along.astype(int), 0, length - 1)
    rows = np.clip(across - 0.5, 0, width - 1.001)
    start = np.array([columns.min(), int(rows.min())])
    size = np.array([columns.max() + 1, int(rows.max()) + 2]) - start
    order = slice(None, None, -1 if upright else 1)
    values = scan.window(Window(*start[order].tolist(), *size[order].tolist()))
    values = values.T if upright else values
    whole, share = rows.astype(int) - start[1], rows % 1
    columns = columns - start[0]
    return values[whole, columns] * (1 - share) + values[whole + 1, columns] * share


def _edge_shifts(profiles: Array, reach: int, inner: bool) -> Array:
    """How far each profile's rise lies from its middle; NaN where it has none.

    Two lines that merge in the reduced scan part here. Of their inner edges the later one counts.
    Of outer edges the nearest does, since a grid line beside a pale tint is the stronger.
    """
    middle = profiles.shape[1] // 2
    slopes = np.gradient(profiles, axis=1)[:, middle - reach - 1 : middle + reach + 2]
    before, here, after = slopes[:, :-2], slopes[:, 1:-1], slopes[:, 2:]
    strongest = here.max(axis=1, keepdims=True)
    peaks = (here >= before) & (here > after) & (here >= (0.5 if inner else 0.25) * strongest)
    places = np.arange(-reach, reach + 1)
    at = np.where(peaks, places if inner else -np.abs(places), -np.inf).argmax(axis=1)
    a, b, c = (each[np.arange(len(at)), at] for each in (before, here, after))
    clear = peaks.any(axis=1) & (b > 0.25 * np.median(strongest))
    return np.where(clear, at - reach + (c - a) / (2 * np.maximum(2 * b - a - c, 1e-9)), np.nan)


def _smoothed(traced: Array, corrections: Array, limit: float) -> Array:
    """The corrected positions. A correction that is missing or strays takes its neighbours'."""
    known = np.flatnonzero(np.isfinite(corrections))
    if len(known) < _NEIGHBOURS:
        return traced
    stations = np.arange(len(traced))
    nearest = np.argsort(np.abs(known - stations[:, None]), axis=1)[:, :_NEIGHBOURS]
    usual = np.median(corrections[known[nearest]], axis=1)
    with np.errstate(invalid="ignore"):
        found = traced + np.where(np.abs(corrections - usual) <= limit, corrections, usual)
    return np.concatenate([found[:1], np.convolve(found, [0.25, 0.5, 0.25], "valid"), found[-1:]])


def _thickness(profile: Array) -> float:
    """The width of the ink that ends in the middle of `profile`; 0 for a tint without a line."""
    middle = len(profile) // 2
    falls = np.append(-np.gradient(profile)[middle::-1], np.inf)
    before, here, after = falls[:-2], falls[1:-1], falls[2:]
    clear = -0.15 * falls[:2].min()
    starts = np.flatnonzero((here >= before) & (here > after) & (here > clear))
    another = np.flatnonzero((here <= before) & (here < after) & (here < -clear / 2))
    if not len(starts) or ((another > 1) & (another < starts[0])).any():
        return 0.0
    a, b, c = falls[starts[0] : starts[0] + 3]
    return float(starts[0] + 1 + (c - a) / (2 * (2 * b - a - c)))


def _corner(level: Array, upright: Array) -> Array:
    """Where two measured sides meet, each going on straight from its nearest stations."""
    end = slice(None, 3) if upright[:, 1].mean() < level[:, 0].mean() else slice(-3, None)
    y_slope, y_start = np.polyfit(level[end, 0], level[end, 1], 1)
    end = slice(None, 3) if level[:, 1].mean() < upright[:, 0].mean() else slice(-3, None)
    x_slope, x_start = np.polyfit(upright[end, 0], upright[end, 1], 1)
    return np.linalg.solve([[1, -x_slope], [-y_slope, 1]], [x_start, y_start])


def _simplified(path: Array) -> Array:
    """Douglas and Peucker's method, so that a straight side is two corners that a user can drag."""
    (across, down), offsets = path[-1] - path[0], path - path[0]
    distances = np.abs(offsets @ (down, -across)) / np.hypot(across, down)
    if distances.max() <= _STRAIGHT:
        return path[[0, -1]]
    split = int(distances.argmax())
    return np.concatenate([_simplified(path[: split + 1])[:-1], _simplified(path[split:])])
