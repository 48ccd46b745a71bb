"""The covariance of transformed positions."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ...base.arrays import Array, Mapping, blockwise, propagate, solve_pairs
from ..evidence.priors import UNTESTED_LEVEL
from ..geometric import Geometry
from ..geometric.validation import source_residuals
from ..networks.field import Field
from ..networks.kriging import Kriging
from ..networks.patches import Tree, shares
from ..networks.restraint import Hull
from ..sample import Sample
from .calibration import LocalScale, calibrate


class Covariance(Protocol):
    """How far the positions of a transform can be trusted, in the plane of the fit."""

    def at(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2), with or without a fresh point's own noise."""

    def joint(self, source: Array) -> Array:
        """(n, 2, n, 2), without noise."""


@dataclass(frozen=True, eq=False)
class Uncertainty:
    """C(p) = R Cθ Rᵀ + a² v J S Jᵀ, plus a fresh point's noise.

    Cθ is the geometric coefficients' covariance, and R their effect that the correction does not
    undo. v is the correction's own variance, S the calibrated shape of errors in the source, a
    their local scale, and J the geometric model's Jacobian.
    """

    geometry: Geometry
    coefficients: Array  # Cθ
    shape: Array  # S
    local: LocalScale | None = None
    tree: Tree = 0
    krigings: tuple[Kriging, ...] = ()  # none without a correction: noise is then S itself
    hull: Hull | None = None
    # Validation tests places between points. At the hull and beyond it the hypothesis itself is in
    # doubt, so deviations grow by these factors at these radii of the hull.
    margin_radii: tuple[float, ...] = (0.85, 1.35)
    margin_factors: tuple[float, ...] = (1.0, 1.6)

    def at(self, source: Array, noise: bool) -> Array:
        """(n, 2, 2)."""

        def block(xy: Array) -> Array:
            design, variances, noises = self._parts(xy)
            own = propagate(self._spread(xy), self.shape)
            total = (variances + noise * noises)[:, None, None] * own
            return total + propagate(design, self.coefficients)

        return blockwise(block, source, 32)

    def joint(self, source: Array) -> Array:
        """(n, 2, n, 2), without noise. Patches count as independent of each other."""
        return self.joint_of_field(source) + self.joint_of_geometry(source)

    def joint_of_field(self, source: Array) -> Array:
        """The part of `joint` that is the correction's own."""
        count, field = len(source), np.zeros((len(source), len(source)))
        for patch, rows, weights in shares(self.tree, source) if self.krigings else ():
            root = np.sqrt(weights)
            field[np.ix_(rows, rows)] += np.outer(root, root) * self.krigings[patch].joint_errors(
                source[rows]
            )
        total = propagate(self._spread(source).reshape(2 * count, 2), self.shape)
        return total.reshape(count, 2, count, 2) * field[:, None, :, None]

    def joint_of_geometry(self, source: Array) -> Array:
        """The part of `joint` that comes from the geometric coefficients."""
        count, design = len(source), self._parts(source)[0]
        total = propagate(design.reshape(2 * count, -1), self.coefficients)
        return total.reshape(count, 2, count, 2)

    def _spread(self, source: Array) -> Array:
        """a J."""
        slopes = self.geometry.slopes(source)
        if self.hull is not None:
            growth = np.interp(self.hull.radii(source), self.margin_radii, self.margin_factors)
            slopes *= growth[:, None, None]
        return slopes if self.local is None else slopes * self.local(source)[:, None, None]

    @cached_property
    def _effects(self) -> list[Array]:
        """J⁻¹ ∂target/∂θ at each patch's centres, as rows."""
        centres = (kriging.scaling.undo(kriging.centres) for kriging in self.krigings)
        return [self.geometry.source_design(xy).reshape(len(xy), -1) for xy in centres]

    def _parts(self, source: Array) -> tuple[Array, Array, Array]:
        """R, v, and the noise's variance in the units of v."""
        design, (variances, noises) = self.geometry.design(source), np.zeros((2, len(source)))
        if not self.krigings:
            return design, variances, noises + 1
        undone = np.zeros(design.shape)
        for patch, rows, weights in shares(self.tree, source):
            kriging = self.krigings[patch]
            predicted, errors = kriging.predict(source[rows], self._effects[patch])
            undone[rows] += (weights[:, None] * predicted[:, 0]).reshape(-1, *design.shape[1:])
            variances[rows] += weights * np.maximum(errors[:, 0, 0], 0)
            noises[rows] += weights * kriging.noise[0, 0]
        return design - self.geometry.slopes(source) @ undone, variances, noises


def estimate_uncertainty(
    sample: Sample, geometry: Geometry, held_out: Array, field: Field | None
) -> Uncertainty:
    """Calibrate on where points landed when left out; untested, on given or usual deviations."""
    slopes = geometry.slopes(sample.source)
    errors = solve_pairs(slopes, sample.target - held_out)
    tested, given = np.isfinite(errors).all(axis=1), sample.covariance(geometry)
    given_in_source = propagate(np.linalg.pinv(slopes), given)
    if not tested.any():
        if not sample.weighted:
            return _as_is_usual(sample, geometry, slopes)
        return Uncertainty(
            geometry, geometry.posterior_covariance(sample), median_covariance(given_in_source)
        )

    noise = source_residuals(sample, geometry).noise if sample.weighted else np.ones(len(sample))
    if field is None:
        # Left out, a point's error grows by 1 / (1 - its leverage).
        design = geometry.design(sample.source)
        hat = propagate(design, geometry.coefficient_covariance(sample.source, given))
        leverage = np.trace(np.linalg.solve(given, hat), axis1=1, axis2=2) / 2
        variances = noise / np.maximum(1 - leverage, 1e-3)
    else:
        variances = field.variances
    spare = max(min(2 * len(sample) - len(geometry.coefficients), 2 * tested.sum()), 1)
    shape, local = calibrate(
        sample.source[tested], (errors / np.sqrt(variances)[:, None])[tested], spare
    )
    floor = np.eye(2) * (sample.precision * geometry.source_per_target) ** 2
    shape = shape + floor / np.median(variances)

    if sample.weighted:
        factor = np.trace(shape) / np.trace(median_covariance(given_in_source))
        coefficients = factor * geometry.posterior_covariance(sample)
    else:
        coefficients = geometry.coefficient_covariance(sample.source, propagate(slopes, shape))
    if field is None:
        return Uncertainty(geometry, coefficients, shape, local)
    coefficients *= np.median(variances / noise)
    tree, hull = field.network.tree, Hull.around(sample.source)
    return Uncertainty(geometry, coefficients, shape, local, tree, field.krigings, hull)


def _as_is_usual(sample: Sample, geometry: Geometry, slopes: Array) -> Uncertainty:
    """As if the points erred as those of most maps do."""
    shape = np.eye(2) * (UNTESTED_LEVEL * sample.image_scaling.scale[0]) ** 2
    coefficients = geometry.coefficient_covariance(sample.source, propagate(slopes, shape))
    return Uncertainty(geometry, coefficients, shape)


def median_covariance(covariances: Array) -> Array:
    """The one of median size."""
    return covariances[np.argsort(np.trace(covariances, axis1=1, axis2=2))[len(covariances) // 2]]


@dataclass(frozen=True, eq=False)
class Term:
    """Between the positions at `rows`, factors[i] factors[j] joint[i, :, j]. Elsewhere, zero."""

    rows: Array
    factors: Array
    joint: Mapping


def smooth_terms(covariance: Covariance, source: Array) -> Iterator[Term]:
    """Terms that add up to `covariance.joint(source)`.

    Its kinks lie at the borders between patches and at the hull's margin, and go into the factors.
    """
    every, ones = np.arange(len(source)), np.ones(len(source))
    if not (isinstance(covariance, Uncertainty) and covariance.krigings):
        yield Term(every, ones, covariance.joint)
        return
    growth = ones
    if covariance.hull is not None:
        radii = blockwise(covariance.hull.radii, source, 16)
        growth = np.interp(radii, covariance.margin_radii, covariance.margin_factors)
    for patch, rows, weights in shares(covariance.tree, source):
        own = replace(covariance, tree=0, krigings=(covariance.krigings[patch],), hull=None)
        yield Term(rows, np.sqrt(weights) * growth[rows], own.joint_of_field)
    yield Term(every, ones, covariance.joint_of_geometry)
