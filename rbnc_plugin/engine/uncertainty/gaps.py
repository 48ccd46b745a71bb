"""Wider errors where image matching failed.

Windows fail where the ground is steepest, so the matches that remain understate its roughness, and
most of all in the gaps between them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...base.arrays import Array, blockwise, lengths, squared_distances
from ..neighbours import nearest

if TYPE_CHECKING:
    from .covariance import Covariance

_NEIGHBOURS = 4
# Over the usual distance to the nearest matches, a place among them has about 0.7, and the place
# of one that failed has 1. There deviations grow by these factors.
_DISTANCES, _FACTORS = (0.7, 1.0, 1.4), (1.3, 3.0, 6.0)
_SMOOTH, _ROUGH = 2.5, 6.0  # the held-out errors over the matches' own deviation
_CEILING = 2.0  # times what the geometric fit alone misses by


@dataclass(frozen=True, eq=False)
class AcrossGaps:
    """Another covariance, times a factor that grows with the distance from the matches."""

    inner: Covariance
    matches: Array  # (n, 2) source positions
    distances: Array  # the mean distances to the nearest four, at which
    factors: Array  # deviations grow by these
    ceiling: float  # a radial deviation beyond which they do not grow

    def at(self, source: Array, noise: bool) -> Array:
        return self.inner.at(source, noise) * self._growth(source)[:, None, None] ** 2

    def joint(self, source: Array) -> Array:
        growth = self._growth(source)
        return self.inner.joint(source) * np.outer(growth, growth)[:, None, :, None]

    def _growth(self, source: Array) -> Array:
        middle = self.matches.mean(axis=0)
        matches = self.matches - middle

        def distance(block: Array) -> Array:
            squares = np.partition(squared_distances(block, matches), _NEIGHBOURS - 1, axis=1)
            return np.sqrt(squares[:, :_NEIGHBOURS]).mean(axis=1)

        distances = blockwise(distance, source - middle, len(matches))
        own = np.sqrt(np.trace(self.inner.at(source, True), axis1=1, axis2=2))
        growth = np.interp(distances, self.distances, self.factors)
        return np.maximum(np.minimum(growth, self.ceiling / own), 1)


def across_gaps(inner: Covariance, matches: Array, roughness: float, relief: float) -> Covariance:
    """`inner`, widened if the ground is rough. On smooth ground a gap is only blank paper or sea.

    matches: (n, 2) source positions.
    roughness: The usual held-out error over the matches' usual deviation.
    relief: The RMS error of the geometric fit alone, in the units of `inner`.
    """
    if not roughness > _SMOOTH or len(matches) <= 2 * _NEIGHBOURS:
        return inner
    strength = min(np.log(roughness / _SMOOTH) / np.log(_ROUGH / _SMOOTH), 1)
    usual = np.median(
        lengths(matches[nearest(matches, _NEIGHBOURS)] - matches[:, None]).mean(axis=1)
    )
    factors = np.array(_FACTORS) ** strength
    return AcrossGaps(inner, matches, usual * np.array(_DISTANCES), factors, _CEILING * relief)
