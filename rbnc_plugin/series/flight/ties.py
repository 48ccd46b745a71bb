"""Ties between the photos of a flight, from the blobs that two of them show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from concurrent.futures import Executor
from dataclasses import replace
from functools import lru_cache, reduce

import numpy as np

from ...base.arrays import Array, as_pairs, lengths
from ...base.errors import Cancelled, RbncError
from ...base.feedback import DEFAULT_FEEDBACK, Feedback
from ...base.threads import on_executor
from ...engine.flight.bundle import Bundle
from ...engine.flight.gaps import Gaps
from ...engine.flight.observations import Marks
from ...engine.neighbours import spread_out
from ...engine.terrain.camera import Camera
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
_MOST_BLIND, _MOST = 24, 48  # that are kept of one pair
_LEAN = 0.1  # of half the diagonal: how far beyond the overlap a blob may lie
_BATCH = 128  # pairs
_STILL = 0.005  # of half the diagonal: what stays in place, as a caption does, is no ground
_BESIDE, _TURNED = 3.0, 0.6  # how far a tie may miss: in deviations, and in radians
_BELOW, _ABOVE = 0.2, 1.5  # the same as an apparent depth, in flying heights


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


def blind_ties(
    blobs: Sequence[Blobs],
    pairs: Iterable[Pair],
    executor: Executor | None,
    feedback: Feedback,
    *,
    closely: bool,
) -> dict[Pair, Array]:
    """The (k, 2, 2) ties of each pair that matches by its looks. The larger blobs mostly do."""
    pairs = sorted(pairs)
    some = blobs if closely else [each.take(_larger(each)) for each in blobs]
    found = on_executor(_by_looks, [(some[a], some[b]) for a, b in pairs], executor, feedback)
    return {pair: ties for pair, ties in zip(pairs, found) if len(ties) >= _BLIND}


def guided_ties(
    blobs: Sequence[Blobs],
    pairs: Iterable[Pair],
    bundle: Bundle,
    cameras: Sequence[Camera],
    executor: Executor | None,
    feedback: Feedback,
) -> dict[Pair, Array]:
    """The same for blobs in the overlap whose rays meet, on the ground or on what stands there."""
    pairs, flight, ties = sorted(pairs), bundle.flight, {}

    @lru_cache(_BATCH)
    def landed(photo: int) -> Array:
        place = blobs[photo].place
        return flight.landed(np.full(len(place), photo), as_pairs(place.conj()))

    def shown_by(other: int, photo: int) -> Blobs:
        image = cameras[other].units.image.apply(cameras[other](landed(photo)))
        return blobs[photo].take((np.abs(image) < bundle.shots.corner[other] + _LEAN).all(axis=1))

    for start in range(0, len(pairs), _BATCH):
        some = pairs[start : start + _BATCH]
        part = feedback.part(start / len(pairs), (start + len(some)) / len(pairs))
        both = [(shown_by(second, first), shown_by(first, second)) for first, second in some]
        for pair, found in zip(some, on_executor(_look_alikes, both, executor, part)):
            meeting = _meeting(pair, found, bundle)
            # Two strips that are joined only far from here may still lie some pixels apart.
            placed = _placed(found) if len(meeting) < _MOST else meeting[:0]
            if len(placed) >= max(_BLIND, 2 * len(meeting)):
                ties[pair] = _spread(placed, _MOST)
            elif len(meeting) >= _BORNE_OUT:
                ties[pair] = _spread(meeting, _MOST)
    return ties


def _larger(blobs: Blobs) -> Array:
    sizes = np.abs(blobs.frame)
    return sizes > 1.9 * sizes.min(initial=np.inf)


def _look_alikes(pair: tuple[Blobs, Blobs]) -> Array:
    """(3, k): both places, and the turn between them. The likeliest come first."""
    if min(len(blobs.place) for blobs in pair) < _BLIND:
        return np.zeros((3, 0), complex)
    ours, theirs = (replace(blobs, look=blobs.look / np.float32(_STORED)) for blobs in pair)
    found = np.array(look_alikes(ours, theirs, DEFAULT_FEEDBACK))
    return found[:, np.abs(found[0] - found[1]) > _STILL]


def _by_looks(pair: tuple[Blobs, Blobs]) -> Array:
    return _spread(_placed(_look_alikes(pair)), _MOST_BLIND)


def _placed(found: Array) -> Array:
    return _as_marks(found[:, one_placement(found[0], found[1], found[2])])


def _meeting(pair: Pair, found: Array, bundle: Bundle) -> Array:
    flight, allowed = bundle.flight.of_photos(list(pair)), _BESIDE * bundle.noise.tie
    turn = flight.poses[0, 2] - flight.poses[1, 2]
    image = _as_marks(found[:, np.cos(np.angle(found[2]) - turn) > np.cos(_TURNED)])
    gaps = Gaps.of(Marks.ties(np.tile([0, 1], (len(image), 1)), image), flight)
    (along, across), rise = gaps(flight).T, flight.heights[0] * gaps.scales(flight)[1]
    near = (along < _BELOW * rise + allowed) & (along > -_ABOVE * rise - allowed)
    return image[near & (np.abs(across) < allowed)]


def _as_marks(found: Array) -> Array:
    return np.stack([as_pairs(places.conj()) for places in found[:2]], axis=1)


def _spread(image: Array, count: int) -> Array:
    return image[spread_out(image[:, 0], count)]
