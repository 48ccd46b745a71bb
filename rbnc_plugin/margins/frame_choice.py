"""Which four of a scan's long lines are its neatline.

Of all closed frames it is the one at which most of the map stops. Where a map is nearly blank,
that may be any line of the border; but a border's lines run round it at one distance from each
other, and the neatline is the innermost of those.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array
from ..base.errors import RbncError
from .lines import SIDES, THICKEST, Lines

_UNBROKEN = 0.75  # of a side; names and islands may break a neatline
_FAINT = 0.4  # of a side: enough for one whose place the border confirms
_SMALLEST = 0.2  # of the image's area
_LEAST_PART = 0.55  # of the largest drawn frame's area; less is an inset, or a plot on a plan
_WIDEST_BORDER = 0.05  # of the image's longer side
_MOST_BORDERS = 24
_ARM = 0.03  # of a side: the stretch beside a corner
_BOLD = 0.15  # ink that is surely printed, and not the shadow of the paper's edge
_PHOTO = 0.3  # darker than the paper round it
_STOPS = 0.08  # more is drawn inside a line than outside it, where the map clearly stops


class Unsure(RbncError):  # noqa: N818
    """No neatline can be trusted. The text gives the reason, as part of a sentence."""


@dataclass(frozen=True, eq=False)
class Frames:
    """Sets of four lines. The arrays have a row for each, and a column for each of `SIDES`."""

    lines: Array  # the index of each side's line
    ends: Array  # (frames, 4, 2): where it meets its neighbours, along itself
    depths: Array  # how far in its middle lies, from any one origin for that side
    inked: Array  # the means of those of `Lines`, between its ends
    outside: Array
    inside: Array
    arms: Array  # how many of its two ends are inked up to the corner
    overruns: Array  # how many of its two neighbours go on past it
    ink: Array

    def take(self, which: Array | int) -> Frames:
        return Frames(*(values[which] for values in vars(self).values()))

    @property
    def area(self) -> Array:
        return self.depths[..., :2].sum(axis=-1) * self.depths[..., 2:].sum(axis=-1)

    @property
    def stops(self) -> Array:
        return self.inside - self.outside

    @property
    def ends_map(self) -> Array:
        by_detail = (self.stops > _STOPS) & (self.inside > 2 * self.outside)
        return np.asarray(by_detail | (self.ink < -_PHOTO))


def choose_frame(lines: Sequence[Lines]) -> Frames:
    """The neatline among each side's `lines`. Raises `Unsure` if there is none to trust."""
    frames = closed_frames(lines)
    # Along a grid line or a road, the map goes on and so do the two neighbouring sides.
    cornered = (frames.overruns == 0) & (frames.stops > -_STOPS / 2)
    sound = (cornered | (frames.stops > _STOPS)).all(axis=1) & (frames.arms.sum(axis=1) >= 7)
    if not sound.any():
        raise Unsure("none of its long lines close into a frame at which the map ends")
    largest = frames.area[sound & (frames.ink > _BOLD).all(axis=1)].max(initial=0)
    lengths = np.ptp(frames.ends, axis=2) / _longest(lines)
    merits = (frames.stops * lengths + 1.5 * frames.inked).sum(axis=1)
    sound &= frames.area >= _LEAST_PART * largest
    best = frames.take(int(np.where(sound, merits, -np.inf).argmax()))
    # Two sides may have run on across a gap, to a framed legend.
    sound &= ((frames.lines == best.lines).sum(axis=1) == 3) & (frames.area < 0.95 * best.area)
    sound &= (cornered & (frames.ink > _BOLD) & (frames.inked > 0.98)).all(axis=1)
    best = frames.take(int(np.where(sound, merits, -np.inf).argmax())) if sound.any() else best
    if ring := _innermost_ring(lines, frames, best):
        # A side follows the ring, unless the map clearly ends farther in, as beside a legend.
        apart = (best.depths > ring.depths + 3) & best.ends_map & (best.stops > ring.stops + _STOPS)
        best = _frames_of(lines, np.where(apart, best.lines, ring.lines)[None]).take(0)
    elif not (best.stops.mean() > _STOPS or ((best.ink > _BOLD) | best.ends_map).all()):
        raise Unsure("the only outline is that of the paper")
    elif not best.ends_map.all():
        _refuse_broken_ring(lines, best)
    _refuse_second_map(lines, best)
    return best


def closed_frames(lines: Sequence[Lines]) -> Frames:
    """Those whose sides are all there, round a good part of the image."""
    if lacking := [name for name, each in zip(SIDES, lines) if not len(each)]:
        raise Unsure(f"no long line runs along the {' or the '.join(lacking)}")
    top, bottom, left, right = (np.arange(len(each)) for each in lines)
    whole = []  # for each side: its line, and then its two neighbours
    for side in range(4):
        own, first, last = np.ix_(
            np.arange(len(lines[side])), *((left, right) if side < 2 else (top, bottom))
        )
        ends = _ends(lines, side, own, first, last)
        whole.append(_means(lines[side].inked, own, *ends) >= _UNBROKEN)
    levels, uprights = whole[0][:, None] & whole[1], whole[2][:, None] & whole[3]
    frames = _frames_of(lines, np.argwhere(levels & uprights.transpose(2, 3, 0, 1)))
    least = _SMALLEST * lines[0].across.shape[1] * lines[2].across.shape[1]
    closed = frames.area > least
    if not closed.any():
        raise Unsure("its long lines do not close into a frame")
    return frames.take(closed)


def _frames_of(lines: Sequence[Lines], chosen: Array) -> Frames:
    """chosen: (frames, 4) indices of lines."""
    sides, past = [], np.zeros((len(chosen), 4), int)
    for side, each in enumerate(lines):
        own, beside = chosen[:, side], slice(2, 4) if side < 2 else slice(0, 2)
        first, last = _ends(lines, side, own, *chosen[:, beside].T)
        arm = np.maximum(_ARM * (last - first), 8).astype(int)
        arms = (
            _means(each.inked, own, *at) > 0.5 for at in ((first, first + arm), (last - arm, last))
        )
        for neighbour, at in enumerate(((first - 2 * arm, first), (last, last + 2 * arm))):
            past[:, beside.start + neighbour] += _means(each.inked, own, *at) > 0.5
        depths = each.across[own, (first + last) // 2] * (-1 if side % 2 else 1)
        means = (_means(v, own, first, last) for v in (each.inked, each.outside, each.inside))
        sides.append((np.column_stack([first, last]), depths, *means, sum(arms), each.ink[own]))
    *measures, ink = (np.stack(columns, axis=1) for columns in zip(*sides))
    return Frames(chosen, *measures, past, ink)  # type: ignore[call-arg]


def _ends(lines: Sequence[Lines], side: int, own: Array, first: Array, last: Array) -> list[Array]:
    """Where lines of one side meet those of its two neighbours, along themselves."""
    ours, ends = lines[side].across, []
    for neighbour, theirs in zip(lines[2:] if side < 2 else lines[:2], (first, last)):
        length = neighbour.across.shape[1]
        there = np.full((len(ours), len(neighbour)), length // 2)
        for _ in range(3):  # neither is steep, so a few rounds settle it
            here = np.take_along_axis(neighbour.across.T, there, 0).clip(0, ours.shape[1] - 1)
            there = np.take_along_axis(ours, here.astype(int), 1).clip(0, length - 1).astype(int)
        ends.append(here.astype(int)[own, theirs])
    return ends


def _means(sums: Array, rows: Array, first: Array, last: Array) -> Array:
    """Those of some rows between two columns, from running sums. Beyond the image is nothing."""
    start, end = (sums[rows, at.clip(0, sums.shape[1] - 1)] for at in (first, last))
    return np.asarray((end - start) / np.maximum(last - first, 1))


def _innermost_ring(lines: Sequence[Lines], frames: Frames, best: Frames) -> Frames | None:
    """The innermost frame near `best` that runs at one small distance within a border's corners."""
    widest = _WIDEST_BORDER * (longest := _longest(lines))
    near = (np.abs(frames.depths - best.depths) < widest).sum(axis=1) >= 3
    cornered = (frames.overruns == 0) | (frames.depths < best.depths + 3)
    sound = near & ((frames.ink > 0) & cornered).all(axis=1) & (frames.overruns.sum(axis=1) <= 2)
    borders = frames.take(sound)
    innermost, most = None, -np.inf
    for row in np.argsort(-(borders.inked + borders.ink).sum(axis=1))[:_MOST_BORDERS]:
        rings, gaps = _rings_within(lines, borders.take(row), 2.5 * widest)
        # A grid that is cut at its own lines has rings too: one after another, crossed by the map.
        crossed = (rings.overruns.sum(axis=1) >= 6) & (rings.stops.mean(axis=1) < _STOPS / 2)
        sound = (gaps < widest) & ~(crossed & (gaps < gaps.max(initial=0) - 10))
        sound &= ((rings.ink > 0) | rings.ends_map).sum(axis=1) >= 3
        # The black bars of a chequered border hide half of its inner line.
        sound &= (rings.inked.mean(axis=1) > _UNBROKEN) | (gaps < THICKEST * longest)
        merits = gaps / 10 + (rings.stops + rings.inked + rings.depths / 150).sum(axis=1)
        merits[~sound] = -np.inf
        if merits.max(initial=-np.inf) > most:
            innermost, most = rings.take(int(merits.argmax())), merits.max()
    return innermost


def _rings_within(lines: Sequence[Lines], border: Frames, reach: float) -> tuple[Frames, Array]:
    """The frames that keep one distance from all of a border's sides, and those distances."""
    rows, gaps = zip(*(_parallels(lines, border, side, reach) for side in range(4)))
    chosen, four = (np.array(np.meshgrid(*each)).reshape(4, -1).T for each in (rows, gaps))
    even = np.ptp(four, axis=1) < _slack(four.mean(axis=1))
    return _frames_of(lines, chosen[even]), four[even].mean(axis=1)


def _parallels(
    lines: Sequence[Lines], frame: Frames, side: int, reach: float
) -> tuple[Array, Array]:
    """The lines that run within one of a frame's sides, and their distances from it."""
    start, end = frame.ends[side]
    each, along = lines[side], np.arange(start, end, 8)[1:]
    apart = np.abs(each.across[:, along] - each.across[frame.lines[side], along])
    gap, inked = np.median(apart, axis=1), each.inked[:, along] > each.inked[:, along - 1]
    parallel = (inked & (np.abs(apart.T - gap) < _slack(gap) / 2).T).mean(axis=1) > _FAINT
    inner = np.arange(len(each)) > frame.lines[side]
    rows = np.flatnonzero(inner & parallel & (gap > 3) & (gap < reach))
    return rows, gap[rows]


def _slack(gap: Array) -> Array:
    return 3.5 + 0.08 * gap


def _longest(lines: Sequence[Lines]) -> int:
    return max(each.across.shape[1] for each in lines)


def _refuse_broken_ring(lines: Sequence[Lines], frame: Frames) -> None:
    """Raise if printed lines keep one distance within three of its sides."""
    reach, gaps = _WIDEST_BORDER * _longest(lines), []
    for side in range(4):
        rows, found = _parallels(lines, frame, side, reach)
        gaps.append(found[lines[side].ink[rows] > 0])
    for gap in np.concatenate(gaps):
        if sum((np.abs(each - gap) < _slack(gap) / 2).any() for each in gaps) >= 3:
            raise Unsure("the inner line of its frame is broken, or cut off")


def _refuse_second_map(lines: Sequence[Lines], frame: Frames) -> None:
    """A second map begins at a line of its own, far from the frame, after blank paper."""
    for side, each in enumerate(lines):
        rows, (first, last) = np.arange(len(each)), frame.ends[side]
        inked, outside, inside = (
            _means(v, rows, first, last) for v in (each.inked, each.outside, each.inside)
        )
        places = each.across[:, (first + last) // 2]
        far = np.abs(places - places[frame.lines[side]]) > 0.22 * np.ptp(frame.ends[3 - side])
        if (
            far & (each.ink > _BOLD) & (inked > 0.9) & (outside < 0.02) & (inside > 2 * _STOPS)
        ).any():
            raise Unsure(f"there seems to be a second map towards the {SIDES[side]}")
