"""Control points that a sheet carries itself: its frame's corners, or its grid's crossings."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, lengths
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import ground_jacobian, in_crs, true_to_shape
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints
from .frame import find_frame
from .frame_choice import Unsure
from .grid import grid_on
from .index import EDGE_POINTS, IndexEntry
from .scan import Scan

CORNER_NAMES = "NW", "NE", "SE", "SW"
_TURNS = "upright", "on its right side", "upside down", "on its left side"
_STRETCH = 0.025  # by which paper and a scanner may change a frame's proportions
_TAPER = 0.002  # the usual error in the ratio of two opposite sides
_CLEARLY = 9  # in squared errors, for one turn to fit better than another
_EARTH = 6.4e6  # metres
_BOWED = 0.0012  # of the frame's size: more than paper explains
_ON_EDGES = np.arange(1, 4) * (EDGE_POINTS // 4)
_MEETS = 0.003  # of the frame's size: how near a footprint must lie to it, to be cut along


def by_index(
    scan: Scan, mask: Mask | None, entry: IndexEntry, grid_crs: str | None, feedback: Feedback
) -> ControlPoints:
    """The frame's corners at those of its footprint, or with `grid_crs` the grid's crossings.

    mask: One that a person made. If it has four corners it is the frame; else that is looked for.
    """
    frame = mask
    if frame is None or len(frame.corners) != 4:
        try:
            frame = find_frame(scan, feedback.part(0, 0.3)).mask(scan)
        except Unsure as reason:
            raise RbncError(
                f"Not sure where its neatline is: {reason}. Draw its mask, with four corners."
            ) from None
    source_frame, turns = replace(scan.frame, mask=mask or frame), possible_turns(frame, entry)
    if grid_crs is None:
        turn = sure_turn(turns)
        if turn == 0 and len(turns) > 1:
            feedback.info("Its frame would fit upside down too. The scan is taken to be upright.")
        return _turned(frame, entry, turn, source_frame, feedback)
    found, failure = {}, None
    for turn, searching in zip(turns, feedback.part(0.3, 1).split([6] + [1] * len(turns))):
        corners = _turned(frame, entry, turn, source_frame, searching.muted())
        try:
            found[turn] = grid_on(scan, corners, grid_crs, None, searching)
        except Cancelled:
            raise
        except RbncError as error:
            failure = failure or error
        if 0 in found:
            break
    if not found:
        raise RbncError(str(failure))
    _tell_turn(turn := sure_turn(list(found)), feedback)
    return replace(found[turn], map_crs=None)


def corner_points(
    frame: Mask, entry: IndexEntry, source_frame: SourceFrame, feedback: Feedback, seen: int = 0
) -> ControlPoints:
    """A frame's four corners at those of a footprint. Raises unless the two have one shape.

    seen: The turn by which a person sees that the scan lies. It counts if the shape allows it.
    """
    turns = possible_turns(frame, entry)
    if seen in turns:
        return _turned(frame, entry, seen, source_frame, feedback.muted())
    return _turned(frame, entry, sure_turn(turns), source_frame, feedback)


def possible_turns(frame: Mask, entry: IndexEntry) -> list[int]:
    """The quarter turns clockwise by which the scan may lie, going by the lengths of its sides."""
    corners = frame.corners
    if len(corners) != 4:
        raise RbncError(f"Its mask has {len(corners)} corners, and a frame has four.")
    drawn = np.log(lengths(np.roll(corners, -1, axis=0) - corners))
    metres = _ground_steps(entry).sum(axis=1)
    true, curved = np.log(metres), (metres.max() / _EARTH) ** 2  # a projection's scale varies so
    misses = np.array([np.roll(drawn, -turn) - true for turn in range(4)])
    stretches = np.abs(misses @ [0.5, -0.5, 0.5, -0.5])
    tapers = (((misses[:, :2] - misses[:, 2:]) / (_TAPER + curved)) ** 2).sum(axis=1)
    fits = (stretches < _STRETCH + curved) & (tapers < (_STRETCH / _TAPER / 2) ** 2)
    if not fits.any():
        ours, theirs = (np.exp(sides @ [0.5, -0.5, 0.5, -0.5]) for sides in (drawn, true))
        raise RbncError(
            f"Its frame is {ours:.3f} times as wide as high, but the sheet {entry.name}".strip()
            + f" is {theirs:.3f} times. Check the frame, and that this is the sheet."
        )
    return np.flatnonzero(fits & (tapers < tapers[fits].min() + _CLEARLY)).tolist()


def sure_turn(turns: list[int]) -> int:
    """A scan is taken to be upright unless something speaks against that."""
    if 0 not in turns and len(turns) > 1:
        raise RbncError(
            "By the shape of its frame the scan lies on its side, but nothing shows on which. "
            "Turn it upright, or pick two points on it."
        )
    return turns[0]


def cut_at_footprint(model: Model, entry: IndexEntry) -> Model:
    """With the footprint as its mask if that meets the frame, so that neighbours leave no gap."""
    if (frame := model.frame.mask) is None or not _miss(model, entry, frame) < _MEETS:
        return model
    cut = replace(model.frame, mask=Mask.of([[_outline(model, entry)]]))
    return replace(model, points=replace(model.points, frame=cut))


def _outline(model: Model, entry: IndexEntry) -> Array:
    """The footprint in source coordinates."""
    return model.inverse(in_crs(entry.edges[:, :-1].reshape(-1, 2), entry.crs, model.crs))


def _miss(model: Model, entry: IndexEntry, frame: Mask) -> float:
    """The farthest that the footprint lies from the frame, as a share of its size."""
    size = frame.bounds.size.max()
    drawn = frame.densified(_BOWED * size / 2).vertices
    return float(lengths(_outline(model, entry)[:, None] - drawn).min(axis=1).max() / size)


def _turned(
    frame: Mask, entry: IndexEntry, turn: int, source_frame: SourceFrame, feedback: Feedback
) -> ControlPoints:
    """The corners; and points along the edges, if a fit to the corners does not follow those."""
    _tell_turn(turn, feedback)
    corners = np.roll(frame.corners, -turn, axis=0)
    points = ControlPoints.of(
        corners, entry.corners, entry.crs, ids=CORNER_NAMES, frame=source_frame
    )
    # An edge that is straight in the index, as a parallel is in Mercator, may be drawn curved.
    planes = None, true_to_shape(entry.crs, entry.corners.mean(axis=0))
    quiet = feedback.muted().without_progress()
    for each in (replace(points, map_crs=plane) for plane in planes):
        if _miss(model := fit(each, feedback=quiet), entry, frame) < _BOWED:
            return each
    if _miss(model, entry, frame) < _MEETS:
        return each
    ring, steps = frame.outline, _ground_steps(entry)
    starts = ring.distances[lengths(ring.vertices[:, None] - corners).argmin(axis=0)]
    spans = (np.roll(starts, -1) - starts + ring.length / 2) % ring.length - ring.length / 2
    shares = (steps.cumsum(axis=1) / steps.sum(axis=1, keepdims=True))[:, _ON_EDGES - 1]
    source = np.vstack([corners, ring.at((starts[:, None] + spans[:, None] * shares).ravel())])
    target = np.vstack([entry.corners, *entry.edges[:, _ON_EDGES]])
    names = [*CORNER_NAMES, *(f"{side}{n + 1}" for side in "NESW" for n in range(len(_ON_EDGES)))]
    return ControlPoints.of(source, target, entry.crs, ids=names, frame=source_frame)


def _tell_turn(turn: int, feedback: Feedback) -> None:
    if turn:
        feedback.warn(f"The scan lies {_TURNS[turn]}, and is placed so.")


def _ground_steps(entry: IndexEntry) -> Array:
    """(4, k): the metres from each position on an edge to the next."""
    steps = np.diff(entry.edges, axis=1).reshape(-1, 2)
    middles = entry.edges[:, :-1].reshape(-1, 2) + steps / 2
    metres = (ground_jacobian(entry.crs, middles) @ steps[..., None])[..., 0]
    return lengths(metres).reshape(4, -1) + 1e-9
