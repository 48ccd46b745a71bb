"""Ties between the photos of a flight, from the blobs that two of them show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from ...base.arrays import Array, as_pairs, lengths
from ...base.errors import Cancelled, RbncError
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...base.threads import on_executor
from ...engine.flight.bundle import Bundle
from ...engine.flight.gaps import Gaps
from ...engine.flight.observations import Marks
from ...engine.neighbours import spread_out
from ...matching.feature_guides import look_alikes, one_placement
from ...matching.features import Blobs, features_of
from ...matching.picture import Picture
from ...matching.raster import Raster
from ...model.points import ControlPoints
from ...sheet.sheet import Sheet
from .pairs import Pair

_PIXELS = 900_000  # of a photo's overview; hundreds of ties make up for its coarser pixels
_STORED = 24  # steps in a deviation of a blob's samples, which then fit in bytes
_BLIND, _BORNE_OUT = 12, 8  # ties that make a seam: by their looks alone, and given the cameras
_MOST = 60  # that are kept of one pair
_STILL = 0.005  # of half the diagonal: what stays in place, as a caption does, is no ground
_BESIDE, _TURNED = 3.0, 0.6  # how far a tie may miss: in deviations, and in radians
_BELOW, _ABOVE = 0.2, 1.5  # the same as an apparent depth, in flying heights


@dataclass(frozen=True, eq=False)
class Candidates:
    """Of one pair: the blobs that look most alike, the likeliest first."""

    image: Array  # (k, 2, 2), as in `Marks`
    turns: Array  # (k,): radians clockwise, from the first photo to the second
    placed: Array  # (k,) bool: those that one placement explains


def blobs_of(photo: tuple[Sheet, ControlPoints]) -> Blobs | str:
    """Within its mask, at the engine's image positions but with y down. Or else the reason."""
    sheet, points = photo
    try:
        raster = replace(Raster.open(sheet, None), frame=points.frame)
        picture = Picture(raster, DEFAULT_FEEDBACK, held_pixels=_PIXELS)
    except Cancelled:
        raise
    except RbncError as error:
        return str(error)
    level, half = picture.level_within(_PIXELS), lengths(raster.size) / 2
    levels = (features_of(picture, each, DEFAULT_FEEDBACK) for each in (level, level + 1))
    blobs = reduce(Blobs.joined, levels)
    look = np.rint(_STORED * blobs.look).clip(-127, 127).astype(np.int8)
    return Blobs((blobs.place - complex(*raster.size) / 2) / half, blobs.frame / half, look)


def candidates_of(pair: tuple[Blobs, Blobs]) -> Candidates:
    if min(len(blobs.place) for blobs in pair) < _BLIND:
        return Candidates(np.zeros((0, 2, 2)), np.zeros(0), np.zeros(0, bool))
    ours, theirs = (replace(blobs, look=blobs.look / np.float32(_STORED)) for blobs in pair)
    found = np.array(look_alikes(ours, theirs, DEFAULT_FEEDBACK))
    source, target, turn = found[:, np.abs(found[0] - found[1]) > _STILL]
    image = np.stack([as_pairs(source.conj()), as_pairs(target.conj())], axis=1)
    return Candidates(image, np.angle(turn), one_placement(source, target, turn))


def matched(
    blobs: Sequence[Blobs], pairs: Iterable[Pair], executor: Executor | None, feedback: Feedback
) -> dict[Pair, Candidates]:
    pairs = sorted(pairs)
    both = [(blobs[first], blobs[second]) for first, second in pairs]
    return dict(zip(pairs, on_executor(candidates_of, both, executor, feedback)))


def blind_ties(candidates: dict[Pair, Candidates]) -> dict[Pair, Array]:
    """The (k, 2, 2) ties of each pair that matches by its looks alone."""
    return {
        pair: _spread(found.image[found.placed])
        for pair, found in candidates.items()
        if found.placed.sum() >= _BLIND
    }


def borne_out(candidates: dict[Pair, Candidates], bundle: Bundle) -> dict[Pair, Array]:
    """The same for the candidates whose rays meet, on the ground or on what stands there."""
    flight, ties = bundle.flight, {}
    heights, allowed = flight.heights, _BESIDE * bundle.noise.tie
    for pair, found in candidates.items():
        turn = flight.poses[pair[0], 2] - flight.poses[pair[1], 2]
        image = found.image[np.cos(found.turns - turn) > np.cos(_TURNED)]
        gaps = Gaps.of(Marks.ties(np.tile(pair, (len(image), 1)), image), flight)
        (along, across), rise = gaps(flight).T, heights[pair[0]] * gaps.scales(flight)[1]
        meet = np.abs(across) < allowed
        meet &= (along < _BELOW * rise + allowed) & (along > -_ABOVE * rise - allowed)
        if meet.sum() >= _BORNE_OUT:
            ties[pair] = _spread(image[meet])
    return ties


def _spread(image: Array) -> Array:
    return image[spread_out(image[:, 0], _MOST)]
