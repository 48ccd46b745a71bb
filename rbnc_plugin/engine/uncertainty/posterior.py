"""The covariance of positions under a geometric model and a distortion whose priors are known."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, blockwise, propagate
from ..geometric import Geometry
from ..networks.kriging import Kriging


@dataclass(frozen=True, eq=False)
class Posterior(Kriging):
    """Kriging on both axes, whose trend is the geometric model. Lengths are in `scaling`."""

    geometry: Geometry
    root: Array  # (p, p): times its transpose, the coefficients' covariance beforehand
    ties: Array  # the joint covariance of the last centres' targets, if those were adjusted too
    nugget: float = 0.0  # a variance that each position has for itself

    def at(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2)."""

        def block(xy: Array) -> Array:
            return propagate(self.geometry.slopes(xy), self.in_source(xy, noise))

        return blockwise(block, source, 4 * len(self.centres))

    def in_source(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2), in source units."""
        shares, errors = self.predict(source, self._at_ties)
        errors += propagate(shares, self.ties) + self.nugget * np.eye(2) + noise * self.noise
        return errors * self.scaling.scale[0] ** 2

    def joint(self, source: Array) -> Array:
        """(n, 2, n, 2), without noise."""
        count, slopes = len(source), self.geometry.slopes(source) * self.scaling.scale[0]
        shares = self.predict(source, self._at_ties)[0].reshape(2 * count, len(self.ties))
        total = (self.joint_errors(source) + propagate(shares, self.ties)).reshape(count, 2, -1, 2)
        return np.einsum("aij,ajbk,blk->aibl", slopes, total, slopes, optimize=True)

    def times(self, factor: float) -> Posterior:
        """The same, with all variances so many times larger."""
        return replace(
            self,
            field=self.field.times(factor),
            noises=factor * self.noises,
            noise=factor * self.noise,
            root=factor**0.5 * self.root,
            ties=factor * self.ties,
            nugget=factor * self.nugget,
        )

    @property
    def _at_ties(self) -> Array:
        """Values whose predictions are the share of each tie's coordinates."""
        size = 2 * len(self.centres)
        return np.eye(size, len(self.ties), len(self.ties) - size)

    def _design(self, source: Array) -> Array:
        return self.geometry.source_design(source) @ self.root / self.scaling.scale[0]

    def _priors(self) -> Array:
        return np.eye(len(self.root))
