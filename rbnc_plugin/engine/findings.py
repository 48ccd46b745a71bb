"""What a fit found and chose, for the log and the report."""

from __future__ import annotations

from dataclasses import dataclass

from .geometric.validation import Parameter
from .methods.structure import StructureTest


@dataclass(frozen=True)
class Findings:
    geometry: str  # a key of settings.GEOMETRIES
    parameters: tuple[Parameter, ...]
    formula: str  # the geometric model's equations, in the parameters' names
    structure: StructureTest
    members: tuple[tuple[str, float], ...]  # label and weight of each member of the ensemble
    notes: tuple[str, ...]  # what was chosen and why, in plain sentences
    warnings: tuple[str, ...]  # blunders, conflicts, folds
