"""Summaries of radial errors, and the radius that holds most of them."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cache

import numpy as np

from ..base.arrays import Array, lengths

CHI2_95 = -2 * math.log(0.05)  # eᵀ C⁻¹ e on the 95 % ellipse


@dataclass(frozen=True)
class Accuracy:
    """Radial errors at `count` points that the fit never saw. Unknown figures are NaN."""

    mean_error: float = math.nan
    rmse: float = math.nan
    p95: float = math.nan
    maximum: float = math.nan
    count: int = 0

    @classmethod
    def of(cls, residuals: Array, blunders: Array | None = None) -> Accuracy:
        """Summarise (n, 2) residuals; rows of NaN are points that could not be tested.

        A blunder may be a hard place and not a mistake, so leaving it out would flatter; yet its
        full error says nothing about the model. Each counts, up to the largest other error.
        """
        errors = lengths(residuals)
        errors = errors[np.isfinite(errors)]
        if not len(errors):
            return cls()
        if blunders is not None:
            errors = np.append(errors, np.fmin(lengths(blunders), errors.max()))
        figures = (
            errors.mean(),
            np.sqrt(np.mean(errors**2)),
            np.quantile(errors, 0.95),
            errors.max(),
        )
        mean_error, rmse, p95, maximum = map(float, figures)
        return cls(mean_error, rmse, p95, maximum, len(errors))

    @property
    def known(self) -> bool:
        return self.count > 0


def f_quantile(chance: float, spare: float) -> float:
    """The eᵀ C⁻¹ e that is exceeded with this `chance`, if C is known from `spare` degrees.

    It is twice the quantile of F(2, spare), and tends to that of χ².
    """
    return float(spare * (chance ** (-2 / spare) - 1))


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
