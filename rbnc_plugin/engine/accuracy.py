"""Summaries of radial errors."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from .arrays import Array, lengths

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


def rounded(value: float) -> str:
    """A figure as people write it: three significant digits, and "unknown" for NaN."""
    if not math.isfinite(value):
        return "unknown"
    return f"{value:,.0f}" if abs(value) >= 999.5 else f"{value:.3g}"
