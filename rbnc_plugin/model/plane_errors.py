"""A model's errors in the plane that it was fitted in."""

from __future__ import annotations

from dataclasses import dataclass

from ..engine.arrays import Mapping


@dataclass(frozen=True)
class PlaneErrors:
    """For lengths and areas: the plane has no pole or seam, and needs no look-up in the CRS."""

    from_target: Mapping  # (n, 2) target positions to the plane's
    to_ground: Mapping  # at the plane's positions, (n, 2, 2): error units for each of its units
    joint: Mapping  # at source positions, (n, 2, n, 2): the covariance, without noise
