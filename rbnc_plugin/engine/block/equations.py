"""One sheet's equations in an adjustment, linear about its present geometry and ties.

A point's residual is the shift in the source that would make the geometric model hit its target:

    residual + G δT = B δθ + distortion + noise

where δT moves the ties on the ground and δθ changes the geometric model's coefficients.
"""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, jacobians
from ..geometric import Geometry
from ..geometric.base import whitening
from ..geometric.planes import Plane
from ..geometric.validation import source_residuals
from ..sample import Sample
from ..scaling import Scaling
from ..terrain.view import View
from .distortion import LEAST_DEVIATION, Distortion
from .elimination import Normals

FREEDOM = 0.3  # a flat model's deviation of δθ, scaled: it damps the steps and no more


@dataclass(frozen=True, eq=False)
class TiedSheet:
    """Its rows are the control points, then the ties."""

    geometry: Geometry
    plane: Plane
    scaling: Scaling  # of the source
    source: Array  # (n, 2)
    corrected: Array  # (n, 2): `source` after any correction that the sheet already has
    control: Array  # (m, 2): the control points' targets, in the plane
    noises: Array  # (n,): variances, against that of the usual control point or tie
    declared: Array  # (n,): the least variances, in the scaled source, by the given deviations
    keep: Array  # (m,) bool: never set aside
    ties: Array  # (n - m,): their numbers
    used: Array  # (n,) bool
    freedom: Array  # (p, p): a root of δθ's covariance
    roughness: float = 1.0  # its deviations against those of the series

    def without(self, among_used: Array) -> TiedSheet:
        """The same with some more rows set aside, given as indices or a mask of the used ones."""
        used = self.used.copy()
        used[np.flatnonzero(used)[among_used]] = False
        return replace(self, used=used)

    @property
    def used_ties(self) -> Array:
        return self.ties[self.used[len(self.control) :]]

    @property
    def unknowns(self) -> Array:
        """The numbers of the used ties' coordinates."""
        return (2 * self.used_ties[:, None] + np.arange(2)).ravel()


@dataclass(frozen=True, eq=False)
class Equations:
    """Of a sheet's used points, in its scaled source. Vectors and rows alternate x and y."""

    unit: Array  # (n, 2)
    residuals: Array  # (2n,)
    by_coefficients: Array  # B, times the coefficients' deviation
    by_ties: Array  # G
    noises: Array
    declared: Array
    controls: int  # they come first

    @classmethod
    def of(cls, sheet: TiedSheet, ground: Array, steps: Array) -> Equations:
        """`ground` holds all ties' targets, and δT counts in `steps` of their two coordinates."""
        used, count = sheet.used, len(sheet.control)
        ties, radius = ground[sheet.used_ties], sheet.scaling.scale[0]
        targets = np.vstack([sheet.control[used[:count]], sheet.plane.from_target(ties)])
        residuals, back, by_coefficients = _linearised(
            sheet.geometry, sheet.corrected[used], targets
        )

        first = len(targets) - len(ties)
        beside = [sheet.plane.from_target(ties + step) for step in np.diag(steps)]
        moves = np.stack([there - targets[first:] for there in beside], axis=-1)
        by_ties = np.zeros((len(targets), 2, len(ties), 2))
        by_ties[first + np.arange(len(ties)), :, np.arange(len(ties))] = back[first:] @ moves
        return cls(
            sheet.scaling.apply(sheet.source[used]),
            residuals.ravel() / radius,
            by_coefficients.reshape(-1, len(sheet.freedom)) @ sheet.freedom / radius,
            by_ties.reshape(2 * len(targets), -1) / radius,
            sheet.noises[used],
            sheet.declared[used],
            first,
        )

    def noise_variances(self, distortion: Distortion) -> Array:
        is_control = np.arange(len(self.unit)) < self.controls
        deviations = np.where(is_control, distortion.point_noise, distortion.tie_noise)
        return np.maximum(
            deviations**2 * self.noises, np.maximum(self.declared, LEAST_DEVIATION**2)
        )

    def whitening(self, distortion: Distortion) -> Array:
        """The triangular W for which WᵀW is the inverse of the residuals' covariance."""
        one_axis = distortion.field.between(self.unit, self.unit)
        one_axis += np.diag(self.noise_variances(distortion))
        covariance = self.by_coefficients @ self.by_coefficients.T
        covariance[::2, ::2] += one_axis
        covariance[1::2, 1::2] += one_axis
        return whitening(covariance)

    def normals(self, whiten: Array) -> tuple[Normals, float]:
        """The normal equations of δT, and -2 log evidence where δT is zero."""
        design, residuals = whiten @ self.by_ties, whiten @ self.residuals
        cost = residuals @ residuals - 2 * np.log(np.diagonal(whiten)).sum()
        return Normals(design.T @ design, -design.T @ residuals), float(cost)


def _linearised(geometry: Geometry, source: Array, targets: Array) -> tuple[Array, Array, Array]:
    """The residuals, the (n, 2, 2) inverse Jacobians, and the (n, 2, p) B in source units."""
    if not isinstance(geometry, View):
        residuals = source_residuals(Sample(source, targets), geometry).values
        # Taken where the targets are, B would hold the residuals, and could scale them away.
        return residuals, geometry.inverse_slopes(source), geometry.source_design(source)
    # From the ground into the image is a formula, whereas a ray may graze a ridge.
    seen = geometry.rough_inverse(targets)
    back = jacobians(geometry.rough_inverse, targets, geometry.target_scaling.scale[0], seen)
    design = geometry.sensor.design(geometry.ground(targets))
    back = np.where(np.isfinite(back), back, np.nanmedian(back, axis=0))  # at the DEM's rim
    return np.nan_to_num(seen - source), back, -np.nan_to_num(design)
