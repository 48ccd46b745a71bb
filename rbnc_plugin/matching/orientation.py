"""The orientation field: which way the edges run, whichever side of them is the darker.

It is one complex channel, the gradient with its angle doubled (Fitch, Kadyrov, Christmas and
Kittler, "Orientation correlation", 2002). Radar, maps and photos of one place share it.
"""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array

_FAINT = 0.25  # of the mean gradient: weaker edges count for less, stronger ones all alike


def orientation_field(values: Array) -> Array:
    """Of the same shape as `values`: at most 1 in size, and 0 on and beside nodata."""
    blurred = _blurred(np.pad(values, 2, mode="edge"))
    x = np.nan_to_num(blurred[1:-1, 2:] - blurred[1:-1, :-2], copy=False)
    y = np.nan_to_num(blurred[2:, 1:-1] - blurred[:-2, 1:-1], copy=False)
    strength = np.sqrt(x * x + y * y) + 1e-12
    layers = np.stack([(x * x - y * y) / strength, 2 * x * y / strength, strength])
    along, across, local = _blurred(_blurred(np.pad(layers, ((0, 0), (2, 2), (2, 2)))))
    local += _FAINT * strength.sum() / max(np.isfinite(values).sum(), 1) + 1e-6
    field = np.empty(values.shape, np.complex64)
    field.real, field.imag = along / local, across / local
    return field


def _blurred(values: Array) -> Array:
    """Smoothed with the weights (1, 2, 1) / 4 along the last two axes, which each lose a rim."""
    for _ in range(2):
        values = values[..., 1:, :] + values[..., :-1, :]
        values = values[..., 1:] + values[..., :-1]
    values *= 1 / 16
    return values
