"""The long lines along each side of a scan, and what lies beside them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ...base.arrays import Array
from .tracing import edges, near, trace

_BAND = 24  # rows on either side of a line that are looked at
_STRIP = 4  # of those, the nearest that are free of it and of its parallels
_CELLS = 120
_CONTRAST = 0.05  # of the paper's brightness


@dataclass(frozen=True)
class Side:
    """A side of the image. Seen from it, lines run from left to right and the map lies below."""

    name: str
    upright: bool  # whether it runs down the image
    far: bool  # whether it is the bottom or the right

    def view(self, values: Array) -> Array:
        turned = values.T if self.upright else values
        return turned[::-1] if self.far else turned


TOP, BOTTOM = Side("top", False, False), Side("bottom", False, True)
LEFT, RIGHT = Side("left", True, False), Side("right", True, True)
SIDES = TOP, BOTTOM, LEFT, RIGHT


@dataclass(frozen=True, eq=False)
class Line:
    """One edge of a line, or of a tint. Positions count pixel centres of the reduced scan."""

    side: Side
    view: Array  # the scan, as seen from that side
    depths: Array  # the edge's row in the view, for each column
    inked: Array  # bool for each column: whether the edge is really there
    entering: bool  # the line's outer edge; else its inner one
    ends: Array | None = None  # where the map begins and ends along it, if that is known

    def across(self, along: Array | float) -> Array:
        """Its y at x = `along` in the image; or its x at y, if it is upright."""
        depth = np.interp(along, np.arange(len(self.depths)), self.depths)
        return len(self.view) - 1 - depth if self.side.far else np.asarray(depth)

    def share_inked(self, first: float, last: float) -> float:
        """Between two positions along it. Beyond the image there is no ink."""
        low, high = sorted((round(first), round(last)))
        return float(self.inked[max(low, 0) : max(high + 1, 0)].sum()) / (high + 1 - low)

    def waviness(self, first: float, last: float) -> float:
        """How far it strays from a smooth bow, between two positions along it."""
        unit = np.linspace(-1, 1, 64)
        across = self.across(first + (last - first) * (unit + 1) / 2)
        return float(np.abs(across - np.polyval(np.polyfit(unit, across, 4), unit)).max())

    def gap_from(self, outer: Line, first: float, last: float) -> float:
        """How far it runs inside another line, between two positions; NaN unless parallel."""
        along = np.linspace(first, last, 64)
        gaps = (self.across(along) - outer.across(along)) * (-1 if self.side.far else 1)
        low, middle, high = np.quantile(gaps, (0.08, 0.5, 0.92))
        return float(middle) if high - low < 2.5 + 0.1 * abs(middle) else np.nan

    @cached_property
    def span(self) -> Array:
        """The columns from where it starts to where it ends."""
        if self.ends is not None:
            return np.arange(
                *np.clip(self.ends + np.array([3, -3]), 0, len(self.inked)).astype(int)
            )
        length = max(len(self.inked) // 30, 8)
        solid = np.flatnonzero(np.convolve(self.inked, np.ones(length), "valid") >= 0.9 * length)
        return np.arange(solid[0], solid[-1] + length) if len(solid) else np.arange(len(self.inked))

    @property
    def depth(self) -> float:
        return float(self.depths[self.span].mean())

    @cached_property
    def _strips(self) -> tuple[Array, Array]:
        """The brightness along it, just outside and just inside."""
        offsets = np.arange(-_BAND, _BAND + 1)
        rows = np.rint(self.depths[self.span] + offsets[:, None]).astype(int)
        band = self.view[np.clip(rows, 0, len(self.view) - 1), self.span]
        profile = np.quantile(band, 0.6, axis=1)
        around = np.lib.stride_tricks.sliding_window_view(np.pad(profile, 1, mode="edge"), 3)
        flat = np.ptp(around, axis=1) < _CONTRAST
        ink = (
            profile[_BAND : _BAND + 3].min()
            if self.entering
            else profile[_BAND - 2 : _BAND + 1].min()
        )
        beside = (
            profile[_BAND - 3 : _BAND].max() if self.entering else profile[_BAND : _BAND + 4].max()
        )
        strips = []
        for rows in (np.arange(_BAND - 2, -1, -1), np.arange(_BAND + 2, 2 * _BAND + 1)):
            off_line = rows[flat[rows] & (profile[rows] > (ink + beside) / 2)]
            free = off_line if len(off_line) else rows[flat[rows]]
            strips.append(band[(free if len(free) else rows)[:_STRIP]].mean(axis=0))
        return strips[0], strips[1]

    @cached_property
    def busy(self) -> tuple[float, float]:
        """The shares of its length where something is drawn just outside it, and just inside."""

        def share(changes: Array) -> float:
            starts = np.linspace(0, len(changes), _CELLS, endpoint=False).astype(int)
            return float((np.maximum.reduceat(changes, starts) > limit).mean())

        outside, inside = (np.abs(strip[3:] - strip[:-3]) for strip in self._strips)
        # A white scanner bed has no grain, and a photo has more than grain.
        grain = max(np.median(outside), min(np.median(inside), _CONTRAST / 4))
        limit = max(_CONTRAST, 7 * float(grain))
        return share(outside), share(inside)

    @cached_property
    def stops(self) -> bool:
        """Whether the map seems to end here."""
        return self.stops_detail or self.stops_tint

    @property
    def stops_detail(self) -> bool:
        """Whether the map's lines end here. Through a grid line they go on."""
        outside, inside = self.busy
        significance = (inside - outside) * _CELLS / np.sqrt((inside + outside) * _CELLS + 1)
        return bool(outside <= 0.35 * inside and significance >= 2.5)

    @cached_property
    def brightness(self) -> tuple[float, float]:
        """The usual one just outside it, and just inside."""
        outside, inside = self._strips
        return float(np.median(outside)), float(np.median(inside))

    @property
    def crossed(self) -> bool:
        """Whether much is drawn on both sides of it."""
        return min(self.busy) > max(0.3, 0.7 * max(self.busy))

    @property
    def stops_tint(self) -> bool:
        """Whether it parts blank paper from something darker, such as a sea."""
        outside, inside = self._strips
        return self.busy[0] < 0.4 and float(np.mean(outside - inside > _CONTRAST / 2)) > 0.85


def lines_along(side: Side, reduced: Array) -> list[Line]:
    """The long lines in the half of the scan that is next to `side`."""
    view = side.view(reduced)
    half = np.ascontiguousarray(view[: len(view) // 2])
    columns, lines = np.arange(half.shape[1]), []
    for entering, marks in zip((True, False), edges(half)):
        knots, paths = trace(marks)
        close = near(marks, 2)
        for path in paths:
            depths = _snapped(np.interp(columns, knots, path), marks)
            rows = np.rint(depths).astype(int)
            inked = (
                (rows >= 0) & (rows < len(half)) & close[np.clip(rows, 0, len(half) - 1), columns]
            )
            lines.append(Line(side, view, depths, inked, entering))
    return lines


def _snapped(depths: Array, marks: Array) -> Array:
    """A traced path is a pixel or two off. Move it onto the marks, smoothly."""
    rows = np.rint(depths).astype(int) + np.arange(-2, 3)[:, None]
    hits = marks[np.clip(rows, 0, len(marks) - 1), np.arange(len(depths))]
    window = np.hanning(max(len(depths) // 24, 9))
    pull = np.convolve((hits * (rows - depths)).sum(axis=0), window, "same")
    weight = np.convolve(hits.sum(axis=0), window, "same")
    return depths + pull / np.maximum(weight, 0.3 * window.sum())


def crossing(level: Line, upright: Line) -> Array:
    """The (x, y) where two lines meet. Neither is steep, so a few rounds settle it."""
    x = upright.across(len(upright.depths) / 2)
    for _ in range(6):
        y = level.across(x)
        x = upright.across(y)
    return np.array([x, y])
