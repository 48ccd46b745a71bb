"""What a solved adjustment says about one sheet: its correction, its errors and its covariance."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ...base.arrays import Array, blockwise, jacobians, propagate, solve_pairs
from ..geometric import Geometry
from ..networks.kriging import CURVE_SCALES, curves
from ..networks.radial import RadialNetwork
from ..scaling import Scaling
from .distortion import Distortion
from .member import FREEDOM, Equations, Member, source_slopes, whitening

PRIOR_EQUATIONS = 10  # the weight of "this sheet is as rough as the others"
LEAST_REDUNDANCY = 1e-4  # a point with less has nothing to be tested against


class Estimate:
    """With K the residuals' covariance and C the ties', the weights are α = K⁻¹ (residuals + G δT).

    Their covariance is M = K⁻¹ - K⁻¹ G C Gᵀ K⁻¹, and a point left out of the whole adjustment
    would be missed by its own 2 x 2 block of M, inverted, times its α.
    """

    def __init__(
        self,
        sheet: Member,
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
            np.trace(alone, axis1=1, axis2=2), 1 / distortion.variances(equations.unit)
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
    def improved(self) -> Member:
        """The sheet after the Gauss-Newton step of its geometry."""
        geometry = self.sheet.geometry
        return replace(
            self.sheet, geometry=replace(geometry, coefficients=geometry.coefficients + self.step)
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

    def uncertainty(self, geometry: Geometry, factor: float) -> SheetUncertainty:
        equations, distortion = self._equations, self._distortion
        tie_rows = equations.by_ties[2 * equations.controls :]
        return SheetUncertainty(
            geometry,
            self.sheet.scaling,
            distortion,
            equations.unit,
            equations.noise_variances(distortion),
            propagate(tie_rows, self._tie_covariance),
            FREEDOM,
            factor,
        )


@dataclass(frozen=True, eq=False)
class SheetUncertainty:
    """The posterior covariance of an adjusted sheet: its own, plus that of its ties' positions."""

    geometry: Geometry
    scaling: Scaling
    distortion: Distortion
    centres: Array  # the used points, scaled; the ties come last
    noises: Array  # their variances
    ties: Array  # the ties' joint covariance, scaled
    freedom: float  # the prior deviation of the geometric model's coefficients
    factor: float  # calibrates all variances to the errors at points left out

    def at(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2)."""

        def block(xy: Array) -> Array:
            free, explained, through = (part.reshape(len(xy), 2, -1) for part in self._parts(xy))
            variances = self.distortion.variances(self.scaling.apply(xy))
            variances += noise * self.distortion.point_noise**2
            total = variances[:, None, None] * np.eye(2) + propagate(through, self.ties)
            total += free @ free.swapaxes(1, 2) - explained @ explained.swapaxes(1, 2)
            return propagate(self._to_plane(xy), total)

        return blockwise(block, source, 4 * len(self.centres))

    def joint(self, source: Array) -> Array:
        """(n, 2, n, 2), without noise."""
        count, unit = len(source), self.scaling.apply(source)
        free, explained, through = self._parts(source)
        total = np.kron(self.distortion.covariance(unit, unit), np.eye(2))
        total += free @ free.T - explained @ explained.T + propagate(through, self.ties)
        slopes = self._to_plane(source)
        total = total.reshape(count, 2, count, 2)
        return np.einsum("aij,ajbk,blk->aibl", slopes, total, slopes, optimize=True)

    def _to_plane(self, source: Array) -> Array:
        radius = self.scaling.scale[0]
        return jacobians(self.geometry, source, radius) * radius * np.sqrt(self.factor)

    def _by_coefficients(self, source: Array) -> Array:
        return source_slopes(self.geometry, source)[1] * self.freedom / self.scaling.scale[0]

    @cached_property
    def _at_centres(self) -> tuple[Array, Array]:
        free = self._by_coefficients(self.scaling.undo(self.centres))
        return free, whitening(self.distortion, self.centres, self.noises, free)

    def _parts(self, source: Array) -> tuple[Array, Array, Array]:
        """B; the root of what the points explain; and each tie's share in the prediction."""
        free, (free_at_centres, whiten) = self._by_coefficients(source), self._at_centres
        towards = self.distortion.covariance(self.scaling.apply(source), self.centres)
        explained = (np.kron(towards, np.eye(2)) + free @ free_at_centres.T) @ whiten.T
        return free, explained, explained @ whiten[:, len(whiten) - len(self.ties) :]
