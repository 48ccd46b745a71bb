"""The picture on a frame of film, within its dark border."""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array
from .frame_choice import Unsure, closed_frames
from .lines import Lines, lines_along
from .measuring import corner
from .scan import Scan

_LONGEST = 700  # values along the reduced scan, in which the film's grain has averaged out
_BLACK = 0.03  # added to the brightness, of which ratios count: a dark picture is still no border
_BRIGHTEST_BORDER = 0.45
_MARKS = 0.025  # of the picture's side: what a data strip and a ragged edge take
_MARK = 0.025  # of its shorter side: how much further a mark may reach


def picture_on_film(scan: Scan) -> Array | None:
    """(4, 2) corners clockwise from the top left, as (pixel, line). None if it is no film."""
    if _is_drawing(scan.values):
        return None
    scan = scan.reduced(_LONGEST)
    darkness = -np.log(scan.values.clip(0, 1) + np.float32(_BLACK))
    lines = [_after_dark(side, darkness) for side in range(4)]
    try:
        frames = closed_frames(lines)
    except Unsure:
        return None
    # The film's own edges may show against a darker scanner, so the inner frame is preferred.
    merits = (frames.stops - frames.outside + frames.inked - frames.overruns / 5).sum(axis=1)
    best, sides = frames.take(int((merits - 2 * frames.area / darkness.size).argmax())), []
    for side, each in enumerate(lines):
        start, end = best.ends[side]
        along = np.linspace(start, end, 12).astype(int)[2:-2]
        across = np.polyval(np.polyfit(along, each.across[best.lines[side], along], 1), along)
        sides.append(np.column_stack([along, across] if side < 2 else [across, along]) + 0.5)
    top, bottom, left, right = sides
    pairs = (top, left), (top, right), (bottom, right), (bottom, left)
    corners = scan.step * np.array([corner(*pair) for pair in pairs])
    return np.asarray(corners + 2 * _MARKS * (corners.mean(axis=0) - corners))


def round_the_marks(corners: Array) -> tuple[Array, ...]:
    """The picture's sides, which step round the fiducial marks in their middles and corners."""
    sides = []
    for start, end, _, before in (np.roll(corners, -side, axis=0) for side in range(4)):
        length, across = end - start, before - start
        reach = _MARK * min(np.hypot(*length), np.hypot(*across))
        along, inwards = (reach * step / np.hypot(*step) for step in (length, across))
        notch = (
            (start + end) / 2
            + np.outer([-1.5, -1, 1, 1.5], along)
            + np.outer([0, 1, 1, 0], inwards)
        )
        ends = start + (along + inwards) / 2, end + (inwards - along) / 2
        sides.append(np.vstack([ends[0], start + along, notch, end - along, ends[1]]))
    return tuple(sides)


def _after_dark(side: int, darkness: Array) -> Lines:
    """The edges along a side where something lighter begins, and goes on, after a dark border."""
    lines, view = lines_along(side, darkness), darkness.T if side >= 2 else darkness
    rows = (lines.across + (3 if side % 2 else -3)).astype(int).clip(0, len(view) - 1)
    before = np.median(view[rows, np.arange(view.shape[1])], axis=1)
    return lines.take((lines.ink <= 0) & (before > -np.log(_BRIGHTEST_BORDER + _BLACK)))


def _is_drawing(values: Array) -> bool:
    """A map has many thin dark lines and few light ones. A photo has as many of either."""
    rows, columns = (slice(size // 5, -size // 5) for size in values.shape)
    middle = values[rows, columns][::3]
    before, here, after = middle[:, :-6], middle[:, 3:-3], middle[:, 6:]
    dark = (np.minimum(before, after) - here > 0.15).mean()
    light = (here - np.maximum(before, after) > 0.15).mean()
    return bool(dark > 0.008 + 1.4 * light)
