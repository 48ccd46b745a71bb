"""A model's errors in the plane that it was fitted in."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from ..base.arrays import Array, Mapping
from ..engine.uncertainty.covariance import Covariance, Term, smooth_terms


@dataclass(frozen=True)
class PlaneErrors:
    """For lengths and areas: the plane has no pole or seam, and needs no look-up in the CRS."""

    from_target: Mapping  # (n, 2) target positions to the plane's
    to_ground: Mapping  # at the plane's positions, (n, 2, 2): error units for each of its units
    covariance: Covariance

    def terms(self, source: Array) -> Iterator[Term]:
        """The joint covariance at source positions, without noise, as a sum of smooth terms."""
        return smooth_terms(self.covariance, source)
