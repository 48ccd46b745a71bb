"""A smooth change of coordinates as a polynomial: quick, and free of any projection library."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, Mapping, lengths
from ...base.bounds import Bounds, grid_over
from ...base.errors import RbncError
from ..geometric.polynomial import monomials
from ..scaling import Scaling

_MAX_ORDER = 5
_CLOSE = 2e-7  # of the area's size: a millimetre in five kilometres
_USELESS = 1e-3


@dataclass(frozen=True, eq=False)
class Chart:
    """Both coordinates are polynomials in the scaled position."""

    scaling: Scaling
    order: int
    coefficients: Array  # (terms, 2)

    @classmethod
    def of(cls, mapping: Mapping, bounds: Bounds) -> Chart:
        """The lowest order that follows `mapping` within `bounds`."""
        nodes = grid_over(bounds, 9, 9)
        scaling, values = Scaling.box(nodes), mapping(nodes)
        known = np.isfinite(values).all(axis=1)
        unit, values, error = scaling.apply(nodes[known]), values[known], np.inf
        for order in range(1, _MAX_ORDER + 1) if known.mean() > 0.5 else ():
            terms = monomials(unit, order)
            coefficients = np.linalg.lstsq(terms, values, rcond=None)[0]
            error = lengths((terms @ coefficients - values) / np.ptp(values, axis=0)).max()
            if error < _CLOSE:
                break
        if not error < _USELESS:
            raise RbncError(
                "The image covers too much of the Earth for a fit with a DEM, or lies where the "
                "CRS of the points or of the DEM breaks down, such as at a pole in degrees."
            )
        return cls(scaling, order, coefficients)

    @property
    def slopes(self) -> Array:
        """(2, 2): the Jacobian in the middle."""
        return self.coefficients[1:3].T / self.scaling.scale

    def __call__(self, xy: Array) -> Array:
        # numpy is several times quicker along a column than across (n, 2).
        (x0, y0), (width, height) = self.scaling.origin, self.scaling.scale
        unit = np.array([(xy[:, 0] - x0) / width, (xy[:, 1] - y0) / height]).T
        return (self.coefficients.T @ monomials(unit, self.order).T).T

    def inverse(self, values: Array) -> Array:
        """The (n, 2) positions that have these values."""
        back = np.linalg.inv(self.slopes).T
        xy = self.scaling.origin + (values - self.coefficients[0]) @ back
        for _ in range(0 if self.order == 1 else 6):  # each round gains about two digits
            xy = xy + (values - self(xy)) @ back
        return xy
