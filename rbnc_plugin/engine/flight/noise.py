"""How noisy each kind of observation is, going by its residuals, and how much say each one has."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from .observations import Marks, Shots

_MEDIAN = 0.6745  # of a normal error's size
_PRIOR_EQUATIONS = 4  # the weight of what is usual
_SMALLEST = 0.1  # of what is usual
_HALVED = 2.5  # deviations by which a residual has half its say
_STANDING = 1.5  # the same above the ground, where trees and roofs are
# Metres east, north and up; the tilt's two parts; the heading.
_USUAL_TAGS = np.array([5, 5, 5, 0.15, 0.15, 0.1])
_DRONE_TAGS = np.array([1, 1, 1, 0.02, 0.02, 0.05])
_KINDS = ([0, 1], 4), ([2], 3), ([3, 4], 2), ([5], 1)  # and the block's own freedom among each
_USUAL_RELIEF = 0.02  # of the flying height


@dataclass(frozen=True, eq=False)
class Noise:
    """Standard deviations."""

    tie: float  # of a gap, in the image
    control: float
    relief: float  # metres by which the true ground stands off the smooth one
    tags: Array  # (n, 6)

    @classmethod
    def of(
        cls, shots: Shots, marks: Marks, gaps: Array, parallax: Array, tags: Array, height: float
    ) -> Noise:
        """`tags` are their (n, 6) residuals, and `parallax` is a gap's for each metre of height."""
        pixel, tie = float(np.median(shots.pixel)), marks.is_tie
        with np.errstate(all="ignore"):
            depths = gaps[tie, 0] / parallax[tie]
        usual = np.where(np.isfinite(shots.dip)[:, None], _DRONE_TAGS, _USUAL_TAGS)
        factors = np.ones(len(_USUAL_TAGS))
        for kind, freedom in _KINDS:
            factors[kind] = _deviation((tags / usual)[:, kind], 1, freedom)
        return cls(
            _deviation(gaps[tie, 1], pixel, 3 * len(shots)),
            _deviation(gaps[~tie], pixel, 4),
            # Only what lies below the ground tells how rough that is.
            _deviation(depths[depths > 0], _USUAL_RELIEF * height, 0),
            usual * factors,
        )

    def of_gaps(self, marks: Marks, size: Array, parallax: Array) -> Array:
        """(m, 2). `size` is the metres in a gap's unit."""
        across = np.where(marks.by_hand, np.hypot(self.control, marks.deviation / size), self.tie)
        return np.column_stack([np.hypot(across, self.relief * parallax), across])


def say(scores: Array) -> Array:
    """From 1 to 0, for residuals that are counted in deviations. It is Cauchy's weight."""
    return np.nan_to_num(1 / (1 + (scores / _HALVED) ** 2))


def say_of_gaps(marks: Marks, scores: Array) -> Array:
    """(m, 2). A wrong tie has none, and one on a tree has its say across."""
    along, across = scores.T
    standing = np.nan_to_num(1 / (1 + (along / (2 * _STANDING)) ** 2) ** 2)
    on_ground = np.where(along < 0, standing, say(along))
    of_ties = np.column_stack([on_ground, np.ones(len(marks))]) * say(across)[:, None]
    of_control = np.maximum(say(np.hypot(along, across) / 1.5), marks.kept)
    return np.where(marks.is_tie[:, None], of_ties, of_control[:, None])


def _deviation(residuals: Array, usual: float, freedom: int) -> float:
    """Few residuals, of which the fit has had `freedom` to take up, show little."""
    sizes = np.abs(residuals[np.isfinite(residuals)])
    if (spare := len(sizes) - freedom) <= 0:
        return usual
    found = np.median(sizes) / _MEDIAN * np.sqrt(len(sizes) / spare)
    share = spare / (spare + _PRIOR_EQUATIONS)
    return float(max(found / usual, _SMALLEST) ** share * usual)
