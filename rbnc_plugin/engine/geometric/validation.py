"""Cross-validation of the geometric fit."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, propagate, solve_pairs
from ...base.feedback import Feedback
from ..accuracy import Accuracy
from ..networks.residuals import Residuals
from ..sample import Sample
from ..transform import Transform
from . import MODELS, Geometry, Undetermined
from .base import whitening

_STEP = 1e-5  # of a scaled coefficient


@dataclass(frozen=True)
class Parameter:
    name: str
    value: float
    deviation: float  # NaN if unknown


@dataclass(frozen=True, eq=False)
class Validated:
    """A geometric fit, and the same fit made again without each split."""

    sample: Sample
    geometry: Geometry
    splits: Array
    refits: tuple[Geometry | None, ...]  # None where the other splits do not fix the model

    @classmethod
    def of(cls, sample: Sample, geometry: Geometry, splits: Array, feedback: Feedback) -> Validated:
        refits: list[Geometry | None] = [None] * (splits.max() + 1)
        for split in range(len(refits)):
            feedback.step(split / len(refits))
            with suppress(Undetermined):
                refits[split] = geometry.refit(sample.take(splits != split))
        return cls(sample, geometry, splits, tuple(refits))

    @classmethod
    def linearised(cls, sample: Sample, geometry: Geometry, splits: Array) -> Validated:
        """Without refitting: each split's effect on the fit is undone, to first order."""
        whiten = whitening(sample.covariance(geometry))
        design = whiten @ geometry.design(sample.source)
        residuals = whiten @ (sample.target - geometry(sample.source))[..., None]

        def step(rows: Array) -> Array:
            terms = design[rows].reshape(-1, design.shape[2])
            return np.linalg.lstsq(terms, residuals[rows].ravel(), rcond=1e-6)[0]

        start = geometry.coefficients - step(splits >= 0)
        refits = (
            geometry.with_coefficients(start + step(splits != split))
            for split in range(splits.max() + 1)
        )
        return cls(sample, geometry, splits, tuple(refits))

    @property
    def to_meet(self) -> Sample:
        """The points as an exact fit is to pass through them."""
        return self.sample

    def describe(self) -> tuple[str, tuple[Parameter, ...], str]:
        """The model's name, parameters and formula. σ₀² is rᵀC⁻¹r over the redundancy."""
        sample, geometry = self.sample, self.geometry
        spare = 2 * len(sample) - len(geometry.coefficients)
        unit = geometry.misfit(sample) / spare if spare > 0 else 1 if sample.weighted else np.nan
        name = next(name for name, model in MODELS.items() if type(geometry) is model)
        return name, *stated(geometry, unit * geometry.posterior_covariance(sample))

    def held_out(self, shifts: Array | float = 0.0) -> Array:
        """Where each point lands, after a shift in the source, by the fit that did not see it."""
        source, landed = self.sample.source + shifts, np.full(self.sample.target.shape, np.nan)
        for split, refit in enumerate(self.refits):
            if refit is not None:
                landed[self.splits == split] = refit(source[self.splits == split])
        return landed

    def misses(self, held_out: Array) -> Array:
        """(n, 2) errors, each over its point's relative deviation."""
        return (self.sample.target - held_out) / self.sample.deviations(self.geometry)[:, None]

    def mean_miss(self, held_out: Array) -> float:
        """Infinite if no point could be tested."""
        accuracy = Accuracy.of(self.misses(held_out))
        return accuracy.mean_error if accuracy.known else np.inf

    def residuals(self) -> Residuals:
        """The residuals as shifts in the source, with each split's to first order."""
        plain = source_residuals(self.sample, self.geometry)
        ideal = plain.source + plain.values
        slopes = self.geometry.slopes(ideal)
        changes = [
            solve_pairs(slopes, self.geometry(ideal) - (refit or self.geometry)(ideal))
            for refit in self.refits
        ]
        by_split = plain.values + np.nan_to_num(changes, posinf=0, neginf=0)
        return Residuals(plain.source, plain.values, plain.noise, self.splits, by_split)


def stated(geometry: Geometry, covariance: Array) -> tuple[tuple[Parameter, ...], str]:
    """The parameters in real units, given the coefficients' `covariance`; and their formula."""
    formula, values = geometry.describe()

    def change(step: Array) -> Array:
        there = geometry.with_coefficients(geometry.coefficients + step).describe()[1]
        return np.array([there[name] - value for name, value in values.items()])

    # The smaller of the two one-sided slopes, since an angle jumps at ±180°.
    steps = _STEP * np.eye(len(covariance))
    ahead, behind = (np.array([change(s * step) for step in steps]).T * s for s in (1, -1))
    slopes = np.where(np.abs(ahead) < np.abs(behind), ahead, behind) / _STEP
    deviations = np.sqrt(np.abs(np.diagonal(propagate(slopes, covariance))))
    return tuple(map(Parameter, values, map(float, values.values()), deviations.tolist())), formula


def source_residuals(sample: Sample, geometry: Geometry) -> Residuals:
    """The shift of each source position that would make the geometric model hit its target."""
    transform = Transform((geometry,), sample.source[:: len(sample) // 64 + 1])
    back = geometry.inverse_slopes(sample.source)
    shifts = transform.inverse(sample.target) - sample.source
    lost = np.isnan(shifts[:, 0])
    straight = back[lost] @ (sample.target[lost] - geometry(sample.source[lost]))[..., None]
    shifts[lost] = np.nan_to_num(straight[..., 0], nan=transform.scale)
    noise = None
    if sample.weighted:
        noise = np.trace(propagate(back, sample.covariance(geometry)), axis1=1, axis2=2)
    return Residuals.plain(sample.source, shifts, noise)
