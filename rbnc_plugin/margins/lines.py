"""The long lines along one side of a scan, and what lies beside them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array
from ..base.sampling import bilinear
from .tracing import trace

SIDES = "top", "bottom", "left", "right"
THICKEST = 0.012  # of the scan's longer side, for a line
CONTRAST = 0.04  # of the paper's brightness: the faintest ink
_STRIP = 4  # rows on either side of a line, in which detail is looked for
_CELLS = 150  # along a side
_MOST = 28  # lines, on a side


def seen_from(side: int, values: Array) -> Array:
    """The picture as it is seen from a side: lines run from left to right, above the map."""
    turned = values.T if side >= 2 else values
    return turned[::-1] if side % 2 else turned


@dataclass(frozen=True, eq=False)
class Lines:
    """The outer edges of lines, and of tints. The arrays have a row for each, from the outermost,
    and a value for each position along the side. Positions count pixel centres.
    """

    across: Array  # its y at each x; on the left and right, its x at each y
    inked: Array  # a running sum of 1 wherever the edge is really there
    outside: Array  # a running sum of how much is drawn just outside it, from 0 to 1
    inside: Array  # the same just inside
    ink: Array  # (lines,): how much darker it is than both its sides; less than 0 for a tint

    def __len__(self) -> int:
        return len(self.across)

    def take(self, which: Array) -> Lines:
        return Lines(*(values[which] for values in vars(self).values()))


def lines_along(side: int, values: Array) -> Lines:
    """Those in the half of the scan that is next to `side`, where going in gets darker."""
    view = seen_from(side, values)
    half = np.ascontiguousarray(view[: len(view) // 2])
    beyond = np.pad(half, ((1, 1), (0, 0)), mode="edge")
    # The grain shows where the paper is blank. A white scanner bed has none.
    changes = np.abs(half[::4, 2:] - half[::4, :-2])
    least = max(1.5 * CONTRAST, min(8 * np.quantile(np.append(changes[changes > 0], 0), 0.2), 0.12))
    depths = trace(saturated(beyond[:-2] - beyond[2:]))
    depths = depths[np.argsort(depths.mean(axis=1))]
    thickest, cell = round(THICKEST * max(values.shape)) + 2, max(half.shape[1] // _CELLS, 3)
    edge = _STRIP + 1
    offsets = np.arange(-edge, thickest + _STRIP + 2)
    columns = np.broadcast_to(np.arange(half.shape[1]), (len(offsets), half.shape[1]))
    inked, ink = np.zeros(depths.shape, bool), np.zeros(len(depths))
    outside, inside = np.zeros(depths.shape), np.zeros(depths.shape)
    for line, depth in enumerate(depths):
        band = bilinear(half, columns, (depth + offsets[:, None]).clip(0, len(half) - 1))
        falls = saturated(band[edge - 2 : edge + 1] - band[edge : edge + 3])
        inked[line] = _smoothed(falls, 4 * cell).max(axis=0) > 0.33
        if not inked[line].any():
            continue
        profile = np.median(band[edge - 2 : edge + thickest, inked[line]][:, ::4], axis=1)
        thickness, ink[line] = _ink(profile)
        within = edge + 1 + thickness
        outside[line], inside[line] = (
            _detail(band[start : start + _STRIP], least) for start in (0, within)
        )
    across = len(view) - 1 - depths if side % 2 else depths
    found = Lines(across, inked.cumsum(1), outside.cumsum(1), inside.cumsum(1), ink)
    # Rows of text, and a map's own detail, mostly give shorter lines and fainter ones.
    merits = (found.inked + found.inside - found.outside)[:, -1]
    return found.take(np.sort(np.argsort(-merits)[:_MOST]))


def _ink(profile: Array) -> tuple[int, float]:
    """The thickness and the darkness of a line that begins at the third row, as in `Lines`."""
    before, darkest = profile[:2].max(), np.minimum.accumulate(profile[2:])
    lighter = profile[2:] - darkest > np.maximum(before - darkest, CONTRAST / 2) / 3
    if not (rows := int(lighter.argmax())):
        return 1, float(min(profile[-1] - before, 0))
    return rows, float(min(before, profile[2 + rows : 5 + rows].max()) - darkest[rows])


def saturated(fall: Array) -> Array:
    """From -1 to 1, so that a faint line counts nearly as much as a black one."""
    return fall / (np.abs(fall) + CONTRAST)


def _detail(strip: Array, least: float) -> Array:
    """The share of its rows in which the brightness changes along the strip."""
    return np.pad((np.abs(strip[:, 2:] - strip[:, :-2]) > least).mean(axis=0), 1)


def _smoothed(values: Array, length: int) -> Array:
    """The mean over `length` positions along the last axis."""
    padding = [(0, 0)] * (values.ndim - 1) + [(length // 2 + 1, (length - 1) // 2)]
    sums = np.pad(values, padding, mode="edge").cumsum(axis=-1)
    return (sums[..., length:] - sums[..., :-length]) / length
