"""Round numbers for legends, scales and grids."""

from __future__ import annotations

import math

import numpy as np

from ..engine.arrays import Array


def round_below(value: float) -> float:
    """The largest of 1, 2 or 5 times a power of ten that does not exceed `value`."""
    power = 10.0 ** math.floor(math.log10(value))
    return max((step * power for step in (2, 5) if step * power <= value), default=power)


def class_limits(values: Array) -> Array:
    """Round lower limits for positive values, in equal ratios so that small ones show detail."""
    low, high = values.min(), max(np.quantile(values, 0.995), 1.05 * values.min())
    limits = np.geomspace(low, high, 8)
    steps = 10.0 ** (np.floor(np.log10(limits)) - (1 if high > 1.6 * low else 2))
    return np.unique(np.floor(limits / steps) * steps)
