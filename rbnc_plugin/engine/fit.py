"""The fit, from control points to a validated transform: the six steps of Rofatto et al. (2025)."""

from __future__ import annotations

from dataclasses import dataclass

from ..base.arrays import Array
from ..base.feedback import Feedback
from .geometric import Geometry
from .geometric.choice import GeometricFit
from .geometric.validation import Parameter
from .methods.exactness import exact_rows, pass_through
from .methods.method import Method
from .methods.structure import StructureTest, look_for_structure
from .sample import Sample
from .screening.screened import Screened, screen_points
from .screening.untested import find_untested
from .settings import Settings
from .transform import Transform
from .uncertainty.covariance import Covariance


@dataclass(frozen=True)
class Findings:
    geometry: str  # a key of settings.GEOMETRIES
    parameters: tuple[Parameter, ...]
    formula: str  # the geometric model's equations, in the parameters' names
    structure: StructureTest
    members: tuple[tuple[str, float], ...]  # label and weight of each member of the ensemble
    notes: tuple[str, ...]  # what was chosen and why, in plain sentences
    warnings: tuple[str, ...]  # blunders, conflicts, folds


@dataclass(frozen=True, eq=False)
class Fit:
    """Arrays have a row for each point that was given."""

    screened: Screened
    transform: Transform
    plain: Geometry  # the geometric fit alone
    uncertainty: Covariance
    findings: Findings
    held_out: Array  # where each point lands by a fit that did not see it
    plain_held_out: Array
    spread: Array | None  # (n, 2, 2): of `held_out`, over repeated trials
    doubts: Array | None = None  # the probability that a fitted point is a mistake, if weighed
    untested: Array | None = None  # a mask of the points that the fit follows on trust


def fit(given: Sample, keep: Array, method: Method, settings: Settings, feedback: Feedback) -> Fit:
    """Take the method's steps in turn, each on what the last one left."""
    # 1. Control points: one for each place, and no blunders.
    screened = screen_points(
        given,
        keep,
        lambda merged, told: method.find_blunders(merged, settings, told),
        feedback.part(0, 0.25),
        lambda merged: method.prepare(merged, settings),
    )

    # 2. The geometric model, by weighted least squares.
    geometric = method.fit_geometry(screened.sample, settings, feedback.part(0.25, 0.3))
    return fit_residuals(screened, geometric, method, settings, feedback.part(0.3, 1))


def fit_residuals(
    screened: Screened,
    geometric: GeometricFit,
    method: Method,
    settings: Settings,
    feedback: Feedback,
) -> Fit:
    """The steps after a geometric model, or after a sensor: see `terrain/fit.py`."""
    # 3. Its residuals, and whether they have spatial structure.
    sample = geometric.plain.fit.sample
    structure = look_for_structure(sample, geometric.plain.geometry)

    # 4. Networks learn them. Steps 5 and 6, prediction and sum, are the transform's stages.
    learned = method.correct(geometric, structure, settings, feedback.part(0, 0.93))

    # The errors at points left out say how far to trust every other position.
    uncertainty = method.calibrate(learned, structure, settings, feedback.part(0.93, 0.98))
    lone = find_untested(sample, learned.transform)
    if lone is not None:
        uncertainty = lone.allowed_for(uncertainty)

    # Small bumps take up what is left at any points that are to be met exactly.
    plain, exact = learned.plain, exact_rows(screened, settings)
    transform = pass_through(learned.transform, plain.fit.to_meet, exact, feedback.part(0.98, 1))
    feedback.step(1)

    notes = (plain.note, structure.verdict, *learned.notes)
    return Fit(
        screened,
        transform,
        plain.geometry,
        uncertainty,
        Findings(*plain.fit.describe(), structure, learned.members, notes, ()),
        screened.held_out(transform, learned.held_out),
        screened.held_out(plain.geometry, plain.held_out),
        None if learned.spread is None else screened.for_each_given(learned.spread),
        None if learned.doubts is None else screened.for_each_given(learned.doubts),
        None if lone is None else screened.rows == lone.row,
    )
