"""What a solved adjustment says about one sheet: its correction, its errors and its covariance."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...base.arrays import Array, propagate, solve_pairs
from ..geometric import Geometry
from ..networks.kriging import CURVE_SCALES, curves
from ..networks.radial import RadialNetwork
from ..uncertainty.posterior import Posterior
from .distortion import Distortion
from .equations import FREEDOM, Equations, TiedSheet

PRIOR_EQUATIONS = 10  # the weight of "this sheet is as rough as the others"
LEAST_REDUNDANCY = 1e-4  # a point with less has nothing to be tested against


class Estimate:
    """With K the residuals' covariance and C the ties', the weights are α = K⁻¹ (residuals + G δT).

    Their covariance is M = K⁻¹ - K⁻¹ G C Gᵀ K⁻¹, and a point left out of the whole adjustment
    would be missed by its own 2 x 2 block of M, inverted, times its α.
    """

    def __init__(
        self,
        sheet: TiedSheet,
        equations: Equations,
        distortion: Distortion,
        whiten: Array,
        moves: Array,
        tie_covariance: Array,
    ) -> None:
        self.sheet, self._equations, self._distortion = sheet, equations, distortion
        self._tie_covariance = tie_covariance
        white = whiten @ (equations.residuals + equations.by_ties @ moves)
        self._weights = whiten.T @ white
        design, count = whiten @ equations.by_ties, len(equations.unit)

        rows, through = whiten.T.reshape(count, 2, -1), (whiten.T @ design).reshape(count, 2, -1)
        alone = rows @ rows.swapaxes(1, 2)
        blocks = alone - propagate(through, tie_covariance)
        self.tested = np.linalg.eigvalsh(blocks)[:, 0] > LEAST_REDUNDANCY * np.minimum(
            np.trace(alone, axis1=1, axis2=2), 1 / distortion.field.at(equations.unit)
        )
        weights = self._weights.reshape(-1, 2)
        self.misses = np.where(self.tested[:, None], solve_pairs(blocks, weights), np.nan)
        self.scores = np.sqrt(np.abs((self.misses * weights).sum(axis=1)))

        # The noise's share of the squared residuals, and the share that is expected of it.
        found = np.column_stack([(weights**2).sum(axis=1), np.trace(blocks, axis1=1, axis2=2)])
        self.tie_noise_shares = (found * equations.noise_variances(distortion)[:, None])[
            equations.controls :
        ]

        self.step = sheet.freedom @ equations.by_coefficients.T @ self._weights  # δθ
        free = whiten @ equations.by_coefficients
        left = np.eye(len(self.step)) - free.T @ free + propagate(free.T @ design, tie_covariance)
        self.coefficient_covariance = propagate(sheet.freedom, left)
        taken = np.sum((design @ tie_covariance) * design) + len(self.step)
        squares = PRIOR_EQUATIONS + sheet.roughness**2 * white @ white
        self.roughness = float(np.sqrt(squares / (PRIOR_EQUATIONS + max(2 * count - taken, 0))))

    @property
    def improved(self) -> TiedSheet:
        """The sheet after the Gauss-Newton step of its geometry."""
        geometry = self.sheet.geometry
        return replace(
            self.sheet, geometry=geometry.with_coefficients(geometry.coefficients + self.step)
        )

    def network(self) -> RadialNetwork:
        """The distortion's posterior mean, as a shift in the source. It follows `improved`."""
        distortion, unit, scaling = self._distortion, self._equations.unit, self.sheet.scaling
        weights = self._weights.reshape(-1, 2) * scaling.scale[0]
        linear = distortion.shear**2 * unit.T @ weights
        quadratic = distortion.bend**2 * CURVE_SCALES[:, None] * (curves(unit).T @ weights)
        trend = np.vstack([np.zeros(2), linear, quadratic])
        bumps = distortion.bumps**2 * weights[None]
        return RadialNetwork(scaling, unit, (distortion.kernel,), bumps, trend)

    def uncertainty(self, geometry: Geometry) -> Posterior:
        equations, distortion = self._equations, self._distortion
        return Posterior(
            self.sheet.scaling,
            equations.unit,
            distortion.field,
            np.multiply.outer(equations.noise_variances(distortion), np.eye(2)),
            distortion.point_noise**2 * np.eye(2),
            geometry,
            FREEDOM * np.eye(len(geometry.coefficients)),
            propagate(equations.by_ties[2 * equations.controls :], self._tie_covariance),
        )
