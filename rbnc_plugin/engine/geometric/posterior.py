"""Soukup's Bayesian similarity transformation, with Gaussian errors in both systems.

In complex numbers, t = m z + s, with m the scale and rotation and s the shift. Point j is measured
with the variance σⱼ² in the source and τⱼ² in the target, on each axis. Under a flat prior its true
source position integrates out of the paper's equation 7, which leaves (its equation 11)

    g(m, s) ∝ Πⱼ exp(-|tⱼ - m zⱼ - s|² / 2vⱼ) / vⱼ,   vⱼ = τⱼ² + |m|² σⱼ².

Given m, the shift is Gaussian, and so are transformed points. Their distribution (equation 15) is
therefore a mixture of Gaussians over m alone, which Gauss-Hermite quadrature integrates.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ...base.arrays import Array, as_points
from ...base.errors import RbncError

_NODES = 21  # on each axis of m


@dataclass(frozen=True, eq=False)
class SimilarityPosterior:
    """The posterior of X = a x - b y + c, Y = b x + a y + d, as a mixture with these components."""

    weights: Array
    factors: Array  # m = a + ib
    shifts: Array  # the mean of s = c + id, given m
    variances: Array  # of c and of d, given m

    @classmethod
    def of(
        cls, source: Any, target: Any, source_sigma: Any, target_sigma: Any
    ) -> SimilarityPosterior:
        """From the (n, 2) plane coordinates `source` and `target`.

        `source_sigma` and `target_sigma` are their standard deviations, one for all or one each.
        """
        z, t = _complex(source), _complex(target)
        if len(z) != len(t) or len(np.unique(z)) < 2:
            raise RbncError("The posterior needs at least two distinct pairs of positions.")
        sigma, tau = (np.broadcast_to(np.square(s), len(z)) for s in (source_sigma, target_sigma))
        if not (sigma + tau > 0).all():
            raise RbncError("Each point needs a standard deviation above zero in one system.")

        def given(m: complex) -> tuple[float, complex, float]:
            """log ∫ g ds, and the mean and variance of s."""
            v = tau + abs(m) ** 2 * sigma
            misses, variance = t - m * z, 1 / np.sum(1 / v)
            s = variance * np.sum(misses / v)
            log = np.log(variance) - np.sum(np.log(v) + np.abs(misses - s) ** 2 / (2 * v))
            return log, s, variance

        centre = complex(t.std() / z.std())
        for _ in range(3):  # weighted least squares says where the nodes belong
            weights = 1 / (tau + abs(centre) ** 2 * sigma)
            dz, dt = (one - np.average(one, weights=weights) for one in (z, t))
            precision = weights @ np.abs(dz) ** 2
            centre = weights @ (dz.conj() * dt) / precision
        nodes, shares = np.polynomial.hermite_e.hermegauss(_NODES)
        offsets = (nodes[:, None] + 1j * nodes).ravel()
        factors = centre + offsets / np.sqrt(precision)
        logs, shifts, variances = map(np.array, zip(*map(given, factors)))
        logs += np.log(np.outer(shares, shares).ravel()) + np.abs(offsets) ** 2 / 2
        weights = np.exp(logs - logs.max())
        return cls(weights / weights.sum(), factors, shifts, variances)

    def parameters(self) -> tuple[Array, Array]:
        """The mean and 4 x 4 covariance of a, b, c and d."""
        mean, covariance = self._moments(np.column_stack([self.factors, self.shifts]))
        return mean, covariance + np.diag([0, 0, 1, 1]) * (self.weights @ self.variances)

    def transformed(self, xy: Any, sigma: Any = 0) -> tuple[Array, Array]:
        """The (n, 2) mean and (n, 2, n, 2) joint covariance of the transformed points `xy`.

        `sigma` is their own standard deviation in the source.
        """
        z = _complex(xy)
        mean, covariance = self._moments(np.outer(self.factors, z) + self.shifts[:, None])
        own = np.eye(len(z)) * np.square(sigma) * (self.weights @ np.abs(self.factors) ** 2)
        covariance += np.kron(own + self.weights @ self.variances, np.eye(2))
        return mean.reshape(-1, 2), covariance.reshape(len(z), 2, len(z), 2)

    def density(self, point: Any, sigma: float, at: Any) -> Array:
        """The probability density of one transformed `point`, at the target positions `at`.

        `sigma` is the point's own standard deviation in the source.
        """
        means = self.factors * _complex(point)[0] + self.shifts
        variances = self.variances + np.abs(self.factors * sigma) ** 2
        squares = np.abs(_complex(at)[:, None] - means) ** 2
        return np.exp(-squares / (2 * variances)) @ (self.weights / (2 * np.pi * variances))

    def _moments(self, means: Array) -> tuple[Array, Array]:
        """The mean and covariance of the components' complex means, as pairs of reals."""
        values = np.ascontiguousarray(means).view(float)
        mean = self.weights @ values
        return mean, (values - mean).T @ ((values - mean) * self.weights[:, None])


def _complex(xy: Any) -> Array:
    return as_points(xy) @ [1, 1j]
