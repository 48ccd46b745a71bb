"""The user's own points beside the matches, so that matching never makes a model worse."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, determinants, jacobians, lengths, solve_pairs
from ..coordinates.crs import in_crs
from ..coordinates.ground import ground_offsets
from ..engine.neighbours import nearest
from ..model.model import Model
from ..model.points import ControlPoints

_FARTHEST = 4.0  # standard deviations of the clicks' model, for a match in doubt
_SHARED_ERROR = 0.003  # of the image's diagonal: points that agree may still be off together
_FINEST = 0.7  # pixels: no click is taken to be better
_COVERED = 3.0  # usual gaps between matches: a click that near to one lies among them
_SUPERSEDED = 3.0  # how much more precise than a click those matches must be


def within_reach(clicks: Model, matched: ControlPoints) -> Array:
    """Which matches lie where the model of the clicks allows."""
    if not clicks.has_covariance:
        return np.ones(len(matched), bool)
    target = in_crs(matched.target, matched.crs, clicks.crs)
    miss = ground_offsets(clicks.crs, clicks.forward(matched.source), target)
    covariance = clicks.covariance(matched.source) + matched.target_covariance
    diagonal = np.hypot(*clicks.bounds.size) * clicks.ground_scale
    covariance += (_SHARED_ERROR * diagonal) ** 2 * np.eye(2)
    return ~((miss * solve_pairs(covariance, miss)).sum(axis=1) > _FARTHEST**2)


def with_clicks(clicks: Model, matched: ControlPoints, expected: Array) -> ControlPoints:
    """The matches, and those clicks that say more: beyond the matches, or about as precise.

    `expected` holds the targets of the clicks according to the matches.
    """
    given = clicks.points
    target = in_crs(given.target, given.crs, matched.crs)
    used = clicks.used & np.isfinite(target).all(axis=1)
    misses = lengths(ground_offsets(matched.crs, expected, target))
    covariance = given.target_covariance
    if covariance is None:
        covariance = _deviation(clicks, misses[used]) ** 2 * np.tile(np.eye(2), (len(given), 1, 1))

    gap = np.median(lengths(matched.source[nearest(matched.source, 1)[:, 0]] - matched.source))
    distances = np.array([lengths(matched.source - place).min() for place in given.source])
    measured = np.asarray(matched.target_covariance)
    precision = np.median(np.trace(measured, axis1=1, axis2=2))
    superseded = np.trace(covariance, axis1=1, axis2=2) > _SUPERSEDED**2 * precision
    kept = used & ~(superseded & (distances < _COVERED * gap))
    kept |= given.check & given.enabled & np.isfinite(target).all(axis=1)
    rows = np.flatnonzero(kept)
    joined = ControlPoints.of(
        np.vstack([matched.source, given.source[rows]]),
        np.vstack([matched.target, target[rows]]),
        matched.crs,
        ids=[*matched.ids, *(f"given {given.ids[row]}" for row in rows)],
        check=np.append(matched.check, given.check[rows]),
        keep=np.append(matched.keep, given.keep[rows]),
        target_sigma=np.concatenate([measured, covariance[rows]]),
        frame=matched.frame,
        map_crs=given.map_crs,
    )
    return replace(joined, quality=np.append(np.asarray(matched.quality), np.zeros(len(rows))))


def _deviation(clicks: Model, misses: Array) -> float:
    """A click's standard deviation along an axis: the matches and other clicks bound it."""
    middle = clicks.frame.to_pixels(clicks.points.source.mean(axis=0, keepdims=True))
    here = clicks.forward(clicks.frame.from_pixels(middle))

    def on_ground(pixels: Array) -> Array:
        return ground_offsets(clicks.crs, here, clicks.forward(clicks.frame.from_pixels(pixels)))

    pixel = np.sqrt(np.abs(determinants(jacobians(on_ground, middle, 1e5))))[0]
    bounds = [np.median(np.nan_to_num(misses, nan=np.inf)), 100 * pixel]
    if clicks.accuracy.known:
        bounds.append(clicks.accuracy.mean_error)
    return float(max(min(bounds) / 1.2, _FINEST * pixel))
