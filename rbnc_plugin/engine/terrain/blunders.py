"""Finding the control points that no sensor can reconcile with the others."""

from __future__ import annotations

from itertools import cycle

import numpy as np

from ...base.arrays import Array, propagate, solve_pairs
from ...base.feedback import Feedback
from ..screening.outliers import Verdict, find_outliers, jury, subsets, worst
from .adjustment import Adjusted, Sightings, adjust
from .choice import FEWEST, Clues, choose_sensor, rough_cameras
from .dlt import Dlt

CHANCE = 0.01  # that a given point is a blunder
_SIZES = np.log(300)  # blunders are of any size, evenly over so wide a range of the logarithm
_SMALLEST = 4.0  # deviations; and a tighter fit than expected does not make a fault of less
_SUSPECT = 4.0  # added to the log odds of a blunder
_TRIED_ON = 30  # points
_SUBSETS = 24
_SUBSET_SIZE = 6
_ROUNDS = 4
_DOUBTED_UP_TO = 8  # points
_SECOND_LOOK = 8.0  # so many needless looks at a point cost as much as one blunder that stays


def find_blunders(sightings: Sightings, clues: Clues, feedback: Feedback) -> Array:
    """A mask of the blunders.

    Points that stand out from a robust fit are suspended. Each is then tried against a fit to the
    rest, and stays out only if a mistake explains its position better than that fit does.
    """
    needed = FEWEST + 1 if clues.rpcs is None else 2
    if len(sightings) <= needed:
        return np.zeros(len(sightings), bool)
    most = min(len(sightings) // 3, len(sightings) - needed)

    def test(aside: Array, told: Feedback) -> Verdict:
        told.step(0)
        fit = choose_sensor(sightings.take(~aside), clues)
        outliers = worst(_log_odds(fit, sightings), most)
        # A lens bends to a point at the image's edge, so its residual counts against what is left.
        misses, noise, of_fit = _errors(fit, sightings)
        squares = np.nan_to_num((misses * solve_pairs(noise - of_fit, misses)).sum(axis=1))
        suspects = worst((squares - _SMALLEST**2) * ~aside, min(most - outliers.sum(), 1))
        return Verdict(outliers, suspects)

    suspects = worst(_robust_scores(sightings, clues), most)
    return find_outliers(suspects, test, feedback, _ROUNDS) if suspects.any() else suspects


def doubts(sightings: Sightings, clues: Clues) -> Array:
    """(n,): the case for checking each point, up to 1, where so few cannot show a blunder.

    A sensor can bend to almost any one of them, so each is left out in turn and the sensor chosen
    anew. Where the suspicion is shared, each suspect bears it in proportion to the likeliest.
    """
    count = len(sightings)
    if not max(clues.fewest, 1) < count <= _DOUBTED_UP_TO:
        return np.zeros(count)
    logs = []
    for left_out in np.eye(count, dtype=bool):
        fit = choose_sensor(sightings.take(~left_out), clues)
        logs.append(fit.evidence + _log_densities(fit, sightings.take(left_out))[1][0])
    logs.append(choose_sensor(sightings, clues).evidence - np.log(_SECOND_LOOK))
    chances = np.exp(np.array(logs) - max(logs))
    mistaken = chances[:-1] + 1e-300
    return mistaken.sum() / chances.sum() * np.sqrt(mistaken / mistaken.max())


def _robust_scores(sightings: Sightings, clues: Clues) -> Array:
    """Positive for the points that stand out from the best of many fits to some of the points."""
    some = sightings.take(jury(sightings.source, _TRIED_ON))
    count = len(some)
    best = _best_of(subsets(count, count - 1, count if count <= 12 else 1), some, clues)
    if count > _SUBSET_SIZE + 1 and best[1].noise > 1:  # there may be more than one
        fewer = _best_of(subsets(count, _SUBSET_SIZE, _SUBSETS), some, clues)
        best = max(best, fewer, key=lambda pair: pair[0])
    # The fit to a few points is rough, so suspect more than it condemns.
    return _log_odds(best[1], sightings) + _SUSPECT


def _best_of(picked: Array, sightings: Sightings, clues: Clues) -> tuple[float, Adjusted]:
    """Of the fits to each row of indices, the one that makes all the points most probable.

    A point that was left out may be good or a blunder. The probability's logarithm comes first.
    """
    masks = (picked[..., None] == np.arange(len(sightings))).any(axis=1)
    if clues.rpcs is None:
        dlt = Dlt.start(clues.units)
        parallel = next(one for one in dlt.hypotheses() if one.name == "affine3d")
        fits = adjust(dlt, dlt.coefficients, [parallel] * len(masks), sightings, masks)
        fits += rough_cameras(sightings, clues.units, masks, 1)
    else:
        loose = [clues.rpcs.hypotheses()[-1]] * len(masks)
        fits = adjust(clues.rpcs, clues.rpcs.coefficients, loose, sightings, masks)
    logs = [
        fit.evidence + float(np.logaddexp(*_log_densities(fit, sightings.take(~subset))).sum())
        for fit, subset in zip(fits, cycle(masks))
    ]
    return max(zip(logs, fits), key=lambda pair: pair[0])


def _log_odds(fit: Adjusted, sightings: Sightings) -> Array:
    good, bad = _log_densities(fit, sightings)
    return bad - good


def _errors(fit: Adjusted, sightings: Sightings) -> tuple[Array, Array, Array]:
    """Each point's miss, the covariance of its noise, and that of the sensor there."""
    of_fit = np.nan_to_num(propagate(fit.sensor.design(sightings.ground), fit.covariance))
    return sightings.source - fit.sensor(sightings.ground), fit.noise * sightings.covariance, of_fit


def _log_densities(fit: Adjusted, sightings: Sightings) -> tuple[Array, Array]:
    """Of each point's position if it is good, by Student's t; and if it is a blunder."""
    misses, noise, of_fit = _errors(fit, sightings)
    expected = noise + of_fit
    squares = np.nan_to_num((misses * solve_pairs(expected, misses)).sum(axis=1), nan=1e30)
    good = -(fit.spare / 2 + 1) * np.log1p(squares / fit.spare)
    good -= np.log(2 * np.pi) + np.log(np.linalg.det(expected)) / 2

    # A blunder is the wrong feature, at least some deviations away and mostly within the image.
    least = (_SMALLEST**2 * np.sqrt(np.linalg.det(sightings.covariance))) * max(fit.noise, 0.05)
    distances = np.nan_to_num((misses**2).sum(axis=1), nan=fit.sensor.units.image.scale[0] ** 2)
    bad = np.log(CHANCE / (2 * np.pi * _SIZES) * (distances + 1e-300) / (distances + least) ** 2)
    return good, bad
