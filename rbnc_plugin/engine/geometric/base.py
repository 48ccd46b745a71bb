"""What the geometric models share: their interface, and weighted least squares."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from ...base.arrays import Array, jacobians, solve_pairs
from ...base.errors import RbncError
from ..sample import Sample
from ..scaling import Scaling
from ..solver import Step, descend


class Undetermined(RbncError):  # noqa: N818
    """The points do not fix this geometric model."""


@dataclass(frozen=True, eq=False)
class Geometry(ABC):
    """A parametric model. Its coefficients act between scaled source and target coordinates."""

    source_scaling: Scaling
    target_scaling: Scaling
    coefficients: Array

    label: ClassVar[str]
    minimum: ClassVar[int]  # the fewest points that fix it
    linear: ClassVar[bool] = True  # in its coefficients
    priors: ClassVar[tuple[float, ...]] = ()  # 1 / each coefficient's expected size; 0 is free

    @classmethod
    @abstractmethod
    def start(cls, sample: Sample) -> Geometry:
        """A start for least squares."""

    @abstractmethod
    def derivatives(self, unit: Array) -> Array:
        """(n, 2, p): the scaled target's change with each coefficient."""

    @abstractmethod
    def describe(self) -> tuple[str, dict[str, float]]:
        """The formula and its parameters, in real units about the source's centroid."""

    @abstractmethod
    def evaluate(self, unit: Array) -> Array:
        """(n, 2) scaled targets."""

    def __call__(self, source: Array) -> Array:
        """(n, 2) positions; NaN beyond a horizon."""
        return self.target_scaling.undo(self.evaluate(self.source_scaling.apply(source)))

    def apply(self, positions: Array, source: Array) -> Array:
        """Serve as a stage of a transform."""
        return self(positions)

    def design(self, source: Array) -> Array:
        """(n, 2, p): the target's change with each coefficient."""
        return self.derivatives(self.source_scaling.apply(source)) * self.target_scaling.scale[0]

    def slopes(self, source: Array) -> Array:
        """(n, 2, 2) Jacobians."""
        return jacobians(self, source, self.source_scaling.scale[0])

    def inverse_slopes(self, source: Array) -> Array:
        """Their inverses. Zero past a horizon."""
        return np.linalg.pinv(np.nan_to_num(self.slopes(source)))

    def source_design(self, source: Array) -> Array:
        """(n, 2, p): the shift in the source that each coefficient makes. Zero past a horizon."""
        shifts = solve_pairs(self.slopes(source)[:, None], self.design(source).swapaxes(1, 2))
        return np.nan_to_num(shifts, posinf=0, neginf=0).swapaxes(1, 2)

    def rough_inverse(self, target: Array) -> Array:
        """A start for Newton's method: the inverse of the tangent at the centroid."""
        centre = self.source_scaling.origin[None]
        return centre + solve_pairs(self.slopes(centre), target - self(centre))

    @classmethod
    def fit(cls, sample: Sample) -> Geometry:
        """Weighted least squares on the true residuals, with errors in both systems if given."""
        cls._require(sample)
        return cls.start(sample).fit_from_start(sample)

    def fit_from_start(self, sample: Sample) -> Geometry:
        model = self
        if sample.source_covariance is not None:
            # Source errors reach the target through the model itself, so it comes first.
            model = model.refit(Sample(sample.source, sample.target)).refit(sample)
        return model.refit(sample)

    @classmethod
    def _require(cls, sample: Sample) -> None:
        if len(sample) < cls.minimum:
            raise Undetermined(
                f"The {cls.label} fit needs at least {cls.minimum} points; there are {len(sample)}."
            )

    def refit(self, sample: Sample) -> Geometry:
        """Minimise Σ rᵀ C⁻¹ r from here, by damped Gauss-Newton steps."""
        self._require(sample)
        whiten = whitening(sample.covariance(self)) if sample.weighted else None

        def weigh(rows: Array) -> Array:
            return (rows if whiten is None else whiten @ rows).reshape(2 * len(sample), -1)

        def misses(model: Geometry) -> Array:
            return weigh((sample.target - model(sample.source))[..., None])[:, 0]

        def propose(here: Array, _: Array | None = None) -> Step:
            model = self.with_coefficients(here[0])
            residuals = misses(model)
            if not np.isfinite(residuals).all():
                raise Undetermined(f"The {self.label} fit has a horizon between these points.")
            priors = self._priors(float(np.sqrt(np.mean(residuals**2))))
            left = np.append(residuals, -priors @ here[0])
            design = np.vstack([weigh(model.design(sample.source)), priors])
            change, rank = np.linalg.lstsq(design, left, rcond=1e-8)[::2]
            if rank < len(change) and not self.priors:
                raise Undetermined(
                    f"These points do not fix the {self.label} fit: too many of them lie on one "
                    "line or curve. Add points elsewhere, or choose a simpler geometric model."
                )

            def cost(trial: Array) -> Array:
                left = np.append(misses(self.with_coefficients(trial[0])), priors @ trial[0])
                return left @ left

            promised = np.sum((design @ change) ** 2)
            return Step(
                change[None], cost, left @ left, promised <= 0.01 * left @ left / len(sample)
            )

        start = self.coefficients[None]
        found = start + propose(start).change if self.linear else descend(start, propose, 40)
        return self.with_coefficients(found[0])

    def with_coefficients(self, coefficients: Array) -> Geometry:
        return replace(self, coefficients=coefficients)

    def misfit(self, sample: Sample) -> float:
        """Σ rᵀ C⁻¹ r, where no residual counts as less than rounding error."""
        residuals, covariance = sample.target - self(sample.source), sample.covariance(self)
        floor = sample.precision**2 / np.trace(covariance, axis1=1, axis2=2)
        return float(
            np.maximum((residuals * solve_pairs(covariance, residuals)).sum(axis=1), floor).sum()
        )

    @property
    def source_per_target(self) -> float:
        """The mean scale."""
        return float(self.source_scaling.scale[0] / self.target_scaling.scale[0])

    def _priors(self, deviation: float) -> Array:
        """The extra equations, for residuals of this deviation, that hold coefficients near 0."""
        return (
            np.diag(self.priors) * deviation
            if self.priors
            else np.empty((0, len(self.coefficients)))
        )

    def coefficient_covariance(self, source: Array, covariance: Array) -> Array:
        """(Aᵀ C⁻¹ A)⁻¹, for residuals of the given (n, 2, 2) covariance."""
        design = (whitening(covariance) @ self.design(source)).reshape(2 * len(source), -1)
        root = np.linalg.pinv(np.vstack([design, self._priors(1)]))
        return root @ root.T

    def posterior_covariance(self, sample: Sample) -> Array:
        """The coefficients' covariance, if the points' given deviations are right."""
        return self.coefficient_covariance(sample.source, sample.covariance(self))


def whitening(covariance: Array) -> Array:
    """The triangular W with W C Wᵀ = I, for each C."""
    return _inverse(np.linalg.cholesky(covariance))


def _inverse(lower: Array) -> Array:
    """By halves, which is several times quicker than numpy's inverse of any matrix."""
    half = lower.shape[-1] // 2
    if half < 12:
        return np.linalg.inv(lower)
    inverse = np.zeros(lower.shape)
    first = inverse[..., :half, :half] = _inverse(lower[..., :half, :half])
    second = inverse[..., half:, half:] = _inverse(lower[..., half:, half:])
    inverse[..., half:, :half] = -second @ lower[..., half:, :half] @ first
    return inverse


def about_centroid(model: Geometry) -> str:
    """Defines the u and v of a model's formula."""
    x, y = (f"{'+' if at < 0 else '-'} {abs(at):.12g}" for at in model.source_scaling.origin)
    return f"with u = x {x} and v = y {y}"
