"""What the networks are given to learn."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array


@dataclass(frozen=True, eq=False)
class Residuals:
    """What a geometric fit leaves at each point, and what each split's own fit leaves."""

    source: Array  # (n, 2)
    values: Array  # (n, 2)
    noise: Array  # (n,): each point's variance, against the usual one
    splits: Array  # (n,)
    by_split: Array  # (splits, n, 2)

    @classmethod
    def plain(cls, source: Array, values: Array, noise: Array | None = None) -> Residuals:
        """Residuals with no splits, for a network whose accuracy is not reported."""
        noise = (
            np.ones(len(source)) if noise is None else np.maximum(noise / np.median(noise), 1e-4)
        )
        return cls(source, values, noise, np.zeros(len(source), int), values[None])

    @property
    def own(self) -> Array:
        """Each point's residual under the geometric fit that did not see it."""
        return self.by_split[self.splits, np.arange(len(self.splits))]

    def take(self, rows: Array) -> Residuals:
        picked = (array[rows] for array in (self.source, self.values, self.noise, self.splits))
        source, values, noise, splits = picked
        return Residuals(source, values, noise, splits, self.by_split[:, rows])
