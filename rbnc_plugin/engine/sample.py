"""The points of one fit, and their division into splits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Array, Mapping, jacobians, lengths, propagate
from .scaling import Scaling

LEAVE_ONE_OUT_UP_TO = 20
SPLITS = 10


@dataclass(frozen=True, eq=False)
class Sample:
    """Control points, with their targets in the plane of the fit."""

    source: Array
    target: Array
    target_covariance: Array | None = None
    source_covariance: Array | None = None

    def __len__(self) -> int:
        return len(self.source)

    @property
    def weighted(self) -> bool:
        return self.target_covariance is not None or self.source_covariance is not None

    @property
    def precision(self) -> float:
        """Residuals below this are rounding error."""
        return float(1e-9 * self.target.std(axis=0).max() + 1e-15 * np.abs(self.target).max())

    def take(self, which: Array) -> Sample:
        """The points picked by an array of indices or a mask."""
        return Sample(
            **{name: rows[which] for name, rows in vars(self).items() if rows is not None}
        )

    def covariance(self, mapping: Mapping) -> Array:
        """(n, 2, 2) of each residual: C_target + J C_source Jᵀ, or identity if neither is given."""
        total = np.zeros((len(self), 2, 2))
        if self.target_covariance is not None:
            total += self.target_covariance
        if self.source_covariance is not None:
            slopes = jacobians(mapping, self.source, float(self.source.std(axis=0).max()))
            total += propagate(slopes, self.source_covariance)
        return total if self.weighted else total + np.eye(2)

    def deviations(self, mapping: Mapping) -> Array:
        """Each residual's standard deviation, against the median one, and at least a twentieth."""
        deviations = np.sqrt(np.trace(self.covariance(mapping), axis1=1, axis2=2))
        return np.maximum(deviations / np.nanmedian(deviations), 0.05)


def shuffled(source: Array, rng: np.random.Generator) -> Array:
    """Each point's place in a random order.

    Places are dealt by distance from the centroid, which neither the points' order nor a shift,
    turn or scaling changes.
    """
    radii = lengths(Scaling.round(source).apply(source)).round(6)
    return rng.permutation(len(source))[np.lexsort((*source.T, radii)).argsort()]


def assign_splits(source: Array, rng: np.random.Generator, splits: int | None = None) -> Array:
    """Each point's split: ten of them, or one a point when points are few."""
    count = len(source)
    return shuffled(source, rng) % (splits or (count if count <= LEAVE_ONE_OUT_UP_TO else SPLITS))
