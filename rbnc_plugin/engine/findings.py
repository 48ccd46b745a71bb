"""What a fit found and chose, for the log and the report."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array, propagate
from .geometric import MODELS, Geometry
from .methods.structure import StructureTest
from .sample import Sample


@dataclass(frozen=True)
class Parameter:
    name: str
    value: float
    deviation: float  # NaN if unknown


@dataclass(frozen=True)
class Findings:
    geometry: str  # a key of settings.GEOMETRIES
    parameters: tuple[Parameter, ...]
    formula: str  # the geometric model's equations, in the parameters' names
    structure: StructureTest
    members: tuple[tuple[str, float], ...]  # label and weight of each member of the ensemble
    notes: tuple[str, ...]  # what was chosen and why, in plain sentences
    warnings: tuple[str, ...]  # blunders, conflicts, folds


def describe(
    sample: Sample,
    geometry: Geometry,
    structure: StructureTest,
    members: tuple[tuple[str, float], ...],
    notes: tuple[str, ...],
) -> Findings:
    """The parameters' covariance is σ₀² (AᵀC⁻¹A)⁻¹, with σ₀² = rᵀC⁻¹r / redundancy."""
    formula, values = geometry.describe()
    spare = 2 * len(sample) - len(values)
    unit = geometry.misfit(sample) / spare if spare > 0 else 1 if sample.weighted else np.nan
    covariance = unit * geometry.posterior_covariance(sample)

    def stated(change: Array) -> Array:
        changed = replace(geometry, coefficients=geometry.coefficients + change)
        return np.array(list(changed.describe()[1].values()))

    # The smaller of the two one-sided slopes, since an angle jumps at ±180°.
    here, steps = stated(np.zeros(1)), 1e-4 * np.eye(len(values))
    ahead, behind = (np.array([stated(s * step) - here for step in steps]).T * s for s in (1, -1))
    slopes = np.where(np.abs(ahead) < np.abs(behind), ahead, behind) / 1e-4
    deviations = np.sqrt(np.abs(np.diagonal(propagate(slopes, covariance))))
    parameters = tuple(map(Parameter, values, here.tolist(), deviations.tolist()))
    name = next(name for name, model in MODELS.items() if type(geometry) is model)
    return Findings(name, parameters, formula, structure, members, notes, ())
