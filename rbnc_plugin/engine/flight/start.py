"""A first flight over level ground. It trusts no heading tag where ties and GPS can tell."""

from __future__ import annotations

import numpy as np

from ...base.arrays import Array, as_complex, as_pairs
from ..terrain.camera import lens_prior, pose_of
from .flight import BIAS_COUNT, Flight
from .ground import Ground
from .observations import Marks, Shots

_SWEEPS = 100
_TIES_SAY = 2.0  # against that of a GPS baseline as long as the flight is high
_TAGS_SAY = 1e-3
_TELLING = 8.0  # metres from below the camera, beyond which a GPS's error turns a point little


def start_flight(shots: Shots, marks: Marks) -> Flight:
    """A photo's level coordinates ℓ, as complex numbers, land at b + a ℓ. NaN if nothing tells.

    Each pair's ties give ℓ₁ = r ℓ₀ + t, so that a₀ = r a₁ and b₀ - b₁ = t a₁.
    """
    count, dips = len(shots), np.nan_to_num(shots.dip, nan=np.pi / 2)
    lenses = lens_priors(shots)[0]
    facing_north = pose_of(np.zeros(count), dips, np.tile([0, 0, 1.0], (count, 1)))
    unit = Flight(facing_north, lenses, np.zeros(BIAS_COUNT), Ground.of(_zero), shots.lens)
    (near, far), turns, shifts = _similarities(unit, marks.take(marks.is_tie))

    gps = as_complex(shots.gps[:, :2])
    tagged = shots.height * np.exp(-1j * shots.heading)
    baselines, factors = gps[near] - gps[far], np.nan_to_num(tagged)
    by_ties, by_gps = np.full(len(near), _TIES_SAY), np.isfinite(baselines) * 1.0
    for _ in range(3):
        weights = _sums(far, by_gps * abs(shifts) ** 2, count) + _TAGS_SAY * np.isfinite(tagged)
        told = _sums(far, by_gps * shifts.conj() * np.nan_to_num(baselines), count)
        told += _TAGS_SAY * np.nan_to_num(tagged)
        factors = _relaxed(factors, told, weights, near, far, by_ties, 1 / turns, 0)
        by_ties = _TIES_SAY * _trust(factors[near] / turns - factors[far])
        by_gps = _trust(shifts * factors[far] - baselines)

    alone = np.bincount(far, minlength=count) == 0
    factors = np.where(alone, factors * _turns_asked(unit, factors, gps, marks), factors)

    places, weights = np.nan_to_num(gps), np.isfinite(gps) * 1.0
    for _ in range(3):
        told, steps = weights * np.nan_to_num(gps), -shifts * factors[far]
        places = _relaxed(places, told, weights, near, far, by_ties, 1, steps)
        weights = np.maximum(_trust(places - gps), 1e-3 * np.isfinite(gps))
    xy, heights = as_pairs(places), np.where(abs(factors) > 0, abs(factors), np.nan)
    poses = pose_of(-np.angle(factors), dips, np.column_stack([xy, shots.level(xy) + heights]))
    return Flight(poses, lenses, np.zeros(BIAS_COUNT), Ground.of(shots.level), shots.lens)


def lens_priors(shots: Shots) -> Array:
    """(2, lenses, LENS_COUNT): the means and the deviations."""
    first = np.unique(shots.lens, return_index=True)[1]
    return np.stack([lens_prior(focal) for focal in shots.focal_length[first]], axis=1)


def _zero(xy: Array) -> Array:
    return np.zeros(len(xy))


def _similarities(unit: Flight, ties: Marks) -> tuple[Array, Array, Array]:
    """Each pair both ways round: its (2, k) photos, r and t."""
    level = np.array(
        [as_complex(unit.landed(ties.photos[:, k], ties.image[:, k])[:, :2]) for k in range(2)]
    )
    seen = np.isfinite(level).all(axis=0)
    photos, level = ties.photos[seen], level[:, seen]
    pairs, pair = np.unique(np.vstack([photos, photos[:, ::-1]]), axis=0, return_inverse=True)
    pair, (ours, theirs) = pair.ravel(), np.hstack([level, level[::-1]])
    counts = np.bincount(pair, minlength=len(pairs))

    def mean(values: Array) -> Array:
        return _sums(pair, values, len(pairs)) / counts

    spread = (mean(abs(ours) ** 2) - abs(mean(ours)) ** 2).real
    fixed = spread > 1e-4
    turns = (mean(theirs * ours.conj()) - mean(theirs) * mean(ours).conj())[fixed] / spread[fixed]
    return pairs[fixed].T, turns, mean(theirs)[fixed] - turns * mean(ours)[fixed]


def _turns_asked(unit: Flight, factors: Array, gps: Array, marks: Marks) -> Array:
    """1, unless a photo's control points show its heading to be far out."""
    control = marks.take(~marks.is_tie)
    photos = control.photos[:, 0]
    tagged = factors[photos] * as_complex(unit.landed(photos, control.image[:, 0])[:, :2])
    products = np.nan_to_num(tagged.conj() * (as_complex(control.target) - gps[photos]))
    asked = _sums(photos, products, len(gps))
    far_out = (abs(asked) > _TELLING**2) & (abs(np.angle(asked)) > np.pi / 4)
    return np.exp(1j * np.angle(asked) * far_out)


def _relaxed(
    values: Array,
    told: Array,
    weights: Array,
    near: Array,
    far: Array,
    says: Array,
    factors: Array | float,
    steps: Array | float,
) -> Array:
    """Each value is the weighted mean of what it is `told`, and of what its neighbours imply."""
    total = np.maximum((weights + _sums(far, says, len(values))).real, 1e-12)
    for _ in range(_SWEEPS):
        values = (told + _sums(far, says * (values[near] * factors + steps), len(values))) / total
    return values


def _sums(groups: Array, values: Array, count: int) -> Array:
    return np.bincount(groups, values.real, count) + 1j * np.bincount(groups, values.imag, count)


def _trust(misses: Array) -> Array:
    """From 1 for a usual miss to 0 for a wild or unknown one."""
    sizes = abs(misses)
    usual = np.median(sizes[np.isfinite(sizes)]) if np.isfinite(sizes).any() else 1
    return np.nan_to_num(1 / (1 + (sizes / (3 * usual + 0.1)) ** 2))
