"""The radius of the circle that holds 95 % of a normal error in the plane."""

from __future__ import annotations

from functools import cache

import numpy as np

from ..arrays import Array


def radius_95(covariances: Array) -> Array:
    """One radius for each (..., 2, 2) covariance; NaN passes through.

    It is 2.45 σ for a round error, and falls to 1.96 σ of the major axis for a thin one.
    """
    xx, xy, yy = covariances[..., 0, 0], covariances[..., 0, 1], covariances[..., 1, 1]
    mean, swing = (xx + yy) / 2, np.hypot((xx - yy) / 2, xy)
    with np.errstate(all="ignore"):
        ratio = np.where(swing > 0, (mean - swing) / (mean + swing), 1)
        return np.interp(ratio, *_factors()) * np.sqrt(mean + swing)


@cache
def _factors() -> tuple[Array, Array]:
    """Ratios q of minor to major variance, and the radius k for a major variance of 1.

    The share outside k is the mean over θ of exp(-k² / (2 (cos²θ + q sin²θ))).
    """
    ratios, angles = np.linspace(0, 1, 65), (np.arange(32) + 0.5) * np.pi / 64
    variances = np.cos(angles) ** 2 + ratios[:, None] * np.sin(angles) ** 2
    squares = np.full(len(ratios), 3.0)
    for _ in range(8):  # Newton's method on k²
        outside = np.exp(-squares[:, None] / (2 * variances))
        squares += (outside.mean(axis=1) - 0.05) / (outside / (2 * variances)).mean(axis=1)
    return ratios, np.sqrt(squares)
