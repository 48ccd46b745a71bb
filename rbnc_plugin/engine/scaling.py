"""Centring and scaling, which keep the numerics exact at any size of coordinates."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array


@dataclass(frozen=True, eq=False)
class Scaling:
    """unit = (xy - origin) / scale, with a scale for each axis."""

    origin: Array
    scale: Array

    @classmethod
    def round(cls, points: Array) -> Scaling:
        """Centroid to zero and RMS radius to one, keeping shapes."""
        return cls(points.mean(axis=0), np.full(2, np.sqrt(points.var(axis=0).sum()) or 1.0))

    @classmethod
    def box(cls, points: Array) -> Scaling:
        """Each axis's range to ±1."""
        low, high = points.min(axis=0), points.max(axis=0)
        return cls((low + high) / 2, np.where(high > low, (high - low) / 2, 1.0))

    def apply(self, xy: Array) -> Array:
        return (xy - self.origin) / self.scale

    def undo(self, unit: Array) -> Array:
        return unit * self.scale + self.origin
