"""Which four of a scan's long lines are its neatline.

A frame differs from a grid in two ways: the map stops at it, and its lines end at its corners.
The neatline is the innermost closed frame.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import product

import numpy as np

from ...base.arrays import Array
from .lines import SIDES, Line, Side, crossing

_UNBROKEN = 0.8  # of a side; names and islands may break a neatline
_WAVIEST = 0.003  # of a side's length; a path that strays more has jumped between two lines
_SMALLEST = 0.2  # of the image's area
_CORNER = 4, 14  # how far from a corner, in pixels, a line is looked for
_MOST_LINES = 10  # a side
_WIDEST_BORDER = 0.045  # of the image's longer side, from a border's outer line to its inner one
_WIDEST_PANEL = 0.22  # of the image; what is framed beside the map and wider is no legend
_DIMMEST = 0.7  # paper is no darker than this share of the brightest thing beside it
_QUIET = 0.15  # of a side: what a margin holds in labels and ticks
_DASHED = 0.4  # of a side: a chequered border shows this much of each of its edges
_STRIP_REACH = 12  # pixels; a grid line this near the neatline also has blank paper outside


class Unsure(Exception):  # noqa: N818
    """No neatline can be trusted. The text gives the reason, for a user."""


@dataclass(frozen=True, eq=False)
class Frame:
    lines: tuple[Line, ...]  # in the order of SIDES
    corners: Array  # (2, 2, 2): [top or bottom, left or right] is an (x, y)

    def ends(self, side: int) -> Array:
        """Where the line with this index starts and ends, along itself."""
        return self.corners[side, :, 0] if side < 2 else self.corners[:, side - 2, 1]

    def gap(self, side: int, outer: Line, inner: Line) -> float:
        """How far one line runs inside another along this side; NaN unless they are parallel."""
        return inner.gap_from(outer, *self.ends(side))

    @property
    def area(self) -> float:
        (a, b), (c, d) = (
            self.corners[1, 1] - self.corners[0, 0],
            self.corners[1, 0] - self.corners[0, 1],
        )
        return float(a * d - b * c) / 2

    @property
    def closed(self) -> bool:
        """All four sides are there, with all but one of their ends, and the same paper around."""
        missing = 0
        for side, line in enumerate(self.lines):
            first, last = self.ends(side)
            if line.share_inked(first, last) < _UNBROKEN:
                return False
            if line.waviness(first, last) > _WAVIEST * (last - first) + 1:
                return False
            missing += (not _runs_from(line, first, 1)) + (not _runs_from(line, last, -1))
        margins = [line.brightness[0] for line in self.lines]
        return missing <= 1 and min(margins) > _DIMMEST * max(margins)


def choose_frame(lines: dict[Side, list[Line]]) -> Frame:
    """The neatline among each side's `lines`. Raises `Unsure` if there is none to trust."""
    # A path may run on through a legend. Once the map's extent is known, only that part counts.
    rough, _ = _innermost_frame(lines)
    frame, candidates = _innermost_frame(
        {
            side: [replace(line, ends=rough.ends(number)) for line in lines[side]]
            for number, side in enumerate(SIDES)
        }
    )
    _check(frame, candidates)
    return frame


def _innermost_frame(lines: dict[Side, list[Line]]) -> tuple[Frame, list[list[Line]]]:
    """The frame, and each side's lines that came into question."""
    meeting = cache(crossing)

    def corner_with(line: Line, other: Line) -> bool:
        x, y = meeting(other, line) if line.side.upright else meeting(line, other)
        here, there = (y, x) if line.side.upright else (x, y)
        return _ends_at(line, here, other.side) and _ends_at(other, there, line.side)

    def cornered(line: Line) -> bool:
        beside = [side for side in SIDES if side.upright != line.side.upright]
        return all(any(corner_with(line, other) for other in lines[side]) for side in beside)

    def frame_of(four: Sequence[Line]) -> Frame:
        corners = [[meeting(level, upright) for upright in four[2:]] for level in four[:2]]
        return Frame(tuple(four), np.array(corners))

    candidates = [_framing(lines[side], list(filter(cornered, lines[side]))) for side in SIDES]
    if lacking := [side.name for side, found in zip(SIDES, candidates) if not found]:
        raise Unsure(f"no line at which the map ends runs along the {' or the '.join(lacking)}")
    least = _SMALLEST * candidates[0][0].view.size
    frames = [f for f in map(frame_of, product(*candidates)) if f.area > least and f.closed]
    closing = [{frame.lines[side] for frame in frames} for side in range(4)]
    frames = [frame for frame in frames if not _lies_on_map(frame, closing)]
    if not frames:
        raise Unsure("its long lines do not close into a frame")
    inner = min(frames, key=lambda frame: frame.area)
    outer = max((f for f in frames if _same_border(f, inner)), key=lambda frame: frame.area)
    frame = frame_of(list(map(_settle, inner.lines, _innermost_ring(outer, lines))))
    clearest = [_clearest(frame, number, lines[side]) for number, side in enumerate(SIDES)]
    return frame_of(clearest), candidates


def _framing(lines: list[Line], cornered: list[Line]) -> list[Line]:
    """Those of a side's lines that may belong to a frame, the innermost first."""
    framing = [line for line in lines if line.stops or (line in cornered and not line.crossed)]
    return sorted(framing, key=lambda line: -line.depth)[:_MOST_LINES]


def _same_border(outer: Frame, inner: Frame) -> bool:
    """Whether both can be parts of one drawn border."""
    gaps = list(map(_apart, outer.lines, inner.lines))
    widest = _WIDEST_BORDER * max(inner.lines[0].view.shape)
    return outer is inner or (
        all(-3 < gap < widest for gap in gaps) and all(line.entering for line in outer.lines)
    )


def _innermost_ring(outer: Frame, lines: dict[Side, list[Line]]) -> list[Line]:
    """The innermost lines at the same small distance from all sides of `outer`, but not a grid's.

    They belong to the border, even where they cross at its corners and the map is blank.
    """
    inked = {
        line: line.share_inked(*outer.ends(number))
        for number, side in enumerate(SIDES)
        for line in lines[side]
    }
    gaps = [
        {
            line: outer.gap(number, outer.lines[number], line)
            for line in lines[side]
            if inked[line] > _DASHED
        }
        for number, side in enumerate(SIDES)
    ]

    def ring_at(gap: float) -> list[Line] | None:
        close = [[line for line in each if abs(each[line] - gap) < 2 + gap / 25] for each in gaps]
        return [max(some, key=inked.__getitem__) for some in close] if all(close) else None

    widest = _WIDEST_BORDER * max(outer.lines[0].view.shape)
    found = sorted(gap for gap in gaps[0].values() if 0 < gap < widest and ring_at(gap))
    for gap in reversed(found):
        spacing = gap - max((other for other in found if other < gap - 4), default=0)
        if spacing < _STRIP_REACH or not ring_at(gap + spacing):
            return ring_at(gap) or list(outer.lines)
    return list(outer.lines)


def _settle(closing: Line, of_ring: Line) -> Line:
    """A side follows the ring, unless the map clearly stops farther in, as beside a legend."""
    apart = _apart(of_ring, closing)
    if apart > _STRIP_REACH:
        return closing if closing.stops else of_ring
    return closing if apart > 0 and closing.stops and not of_ring.stops else of_ring


def _apart(outer: Line, inner: Line) -> float:
    return float(np.median((inner.depths - outer.depths)[inner.span]))


def _clearest(frame: Frame, side: int, lines: list[Line]) -> Line:
    """Of a thin line's two edges, the outer one is mostly clearer: the map touches the inner."""
    chosen, ends = frame.lines[side], frame.ends(side)
    twins = [line for line in lines if line.entering and -3.5 < frame.gap(side, chosen, line) < 0]
    return max([chosen, *twins], key=lambda line: line.share_inked(*ends))


def _runs_from(line: Line, corner: float, direction: int) -> bool:
    near, far = _CORNER
    start = corner + direction * near
    return any(line.share_inked(start, corner + direction * end) > 0.6 for end in (far, 2 * far))


def _ends_at(line: Line, corner: float, towards: Side) -> bool:
    outwards = 1 if towards.far else -1
    start = corner + outwards * _CORNER[0]
    beyond = max(line.share_inked(start, start + outwards * length) for length in (4, 20))
    return _runs_from(line, corner, -outwards) and beyond < 0.5


def _is_edge_of_paper(line: Line) -> bool:
    outside, inside = line.brightness
    return line.stops_tint and line.entering and line.busy[1] < 0.1 and inside > _DIMMEST * outside


def _lies_on_map(frame: Frame, closing: list[set[Line]]) -> bool:
    """Whether a side is a road, a coast or a box: the map clearly stops farther out, not there."""
    widest = _WIDEST_BORDER * max(frame.lines[0].view.shape)
    return any(
        not line.stops_detail
        and not (line.stops_tint and line.busy[0] < _QUIET)
        and any(outer.stops_detail and _apart(outer, line) > widest for outer in others)
        for line, others in zip(frame.lines, closing)
    )


def _check(frame: Frame, candidates: list[list[Line]]) -> None:
    """Raise if cutting here might lose some of the map, or leave a part of its border."""
    within = 0
    for side, (chosen, others) in enumerate(zip(frame.lines, candidates)):
        if chosen.busy[0] > 0.6:
            raise Unsure(f"the drawing goes on beyond the line along the {chosen.side.name}")
        rivals = [
            each
            for each in others
            if each.stops_detail and each.entering and each.share_inked(*frame.ends(side)) > 0.6
        ]
        gaps = np.array([frame.gap(side, chosen, each) for each in rivals])
        if (gaps < -_WIDEST_PANEL * len(chosen.view)).any():
            raise Unsure(f"there seems to be a second map towards the {chosen.side.name}")
        within += bool((gaps > 4).any())
    if within >= 2:
        raise Unsure("the inner line of its frame is broken")
    if all(map(_is_edge_of_paper, frame.lines)):
        raise Unsure("the only outline is that of the paper")
