"""The fit, from control points to a validated transform: the six steps of Rofatto et al. (2025)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from .arrays import Array, Mapping, lengths
from .errors import RbncError
from .feedback import Feedback
from .findings import Findings, describe
from .geometric import Geometry, Lens
from .geometric.choice import choose_base, choose_geometry
from .geometric.validation import source_residuals
from .methods.ensemble import learn_ensemble
from .methods.learned import Learned, Method
from .methods.structure import StructureTest, moran
from .networks.collocation import Search
from .networks.field import learn_field
from .sample import Sample, assign_folds
from .screening.blunders import find_blunders
from .screening.repeats import merge_repeats
from .settings import DIRECT_METHODS, Settings
from .transform import Transform
from .uncertainty.covariance import Uncertainty, estimate_uncertainty

LEAST_GAIN = 0.01  # over the geometric fit, at points left out, for the default to keep networks


@dataclass(frozen=True, eq=False)
class Fit:
    """Arrays have a row for each point that was given."""

    transform: Transform
    plain: Geometry  # the geometric fit alone
    uncertainty: Uncertainty | None
    findings: Findings
    held_out: Array  # where each point lands by a fit that did not see it
    plain_held_out: Array
    spread: Array | None  # (n, 2, 2): of `held_out`, over repeated trials
    places: Array  # points with the same number were merged
    blunders: Array  # a mask
    conflicts: tuple[tuple[int, int], ...]  # a point left out, and the one kept at its place


def fit(
    given: Sample, keep: Array, method: Method | None, settings: Settings, feedback: Feedback
) -> Fit:
    """Fit with one of the methods, or with None for the geometric model alone."""
    default = method is learn_ensemble

    # 1. Control points: one for each place, and no blunders.
    repeats = merge_repeats(given, keep, feedback.part(0, 0.02))
    places, blunders = repeats.places, np.zeros(len(repeats.merged), bool)
    if len(blunders) < 2 or not np.ptp(given.target, axis=0).any():
        raise RbncError("The control points all mark one place; a fit needs at least two places.")
    if default and settings.find_blunders:
        blunders = find_blunders(repeats.merged, feedback.part(0.02, 0.25))
        blunders[places[keep]] = False
    sample = repeats.merged.take(~blunders)

    # 2. The geometric model, by weighted least squares, and again within each fold.
    folds = assign_folds(sample.source, np.random.default_rng(settings.seed))
    alone = choose_geometry(sample, settings.geometry, folds, feedback.part(0.25, 0.28))
    base = plain = alone
    if default and settings.geometry == "auto":
        base, plain = choose_base(alone, feedback.part(0.28, 0.3))

    # 3. Its residuals, and whether they have spatial structure.
    structure, verdict = _test_structure(sample, plain.geometry)
    needed = structure.found or isinstance(base.geometry, Lens)

    # 4. If so, networks learn them. Steps 5 and 6, prediction and sum, are `Transform.__call__`.
    learned = None
    if method and (needed or settings.method in DIRECT_METHODS):
        learned = method(base.fit, settings, feedback.part(0.3, 0.95))
        before, after = (base.fit.mean_miss(one.held_out) for one in (plain, learned))
        if default and after > before * (1 - LEAST_GAIN):
            learned = None
            verdict += " But networks do no better at points left out, so there is no correction."
    elif method:
        verdict += " So there is no correction."
    if learned is None:
        plain = alone
        learned = Learned(Transform.over(sample.source, plain.geometry), plain.held_out)

    # The uncertainty needs the residuals' covariance, which the default learns on its way.
    field, geometry = learned.field, learned.transform.geometry
    if field is None and structure.found and not default and settings.validate:
        field = learn_field(source_residuals(sample, geometry), Search(), feedback.part(0.95, 1))
    feedback.step(1)
    uncertainty = estimate_uncertainty(sample, geometry, learned.held_out, field)
    notes = (plain.note, verdict, *[base.note] * isinstance(geometry, Lens), *learned.notes)
    feedback.step(1)

    rows = np.where(blunders, -1, np.cumsum(~blunders) - 1)[places]  # each point's in `sample`
    rows[[row for row, _ in repeats.conflicts]] = -1
    aside = rows < 0

    def landed(mapping: Mapping, held_out: Array) -> Array:
        """Points set aside were never seen. Merged ones lie a hair from their place's mean."""
        seen = mapping(sample.source)[rows] - held_out[rows]
        return mapping(given.source) - np.where(aside[:, None], 0, seen)

    return Fit(
        learned.transform,
        plain.geometry,
        uncertainty,
        describe(sample, plain.geometry, structure, learned.members, notes),
        landed(learned.transform, learned.held_out),
        landed(plain.geometry, plain.held_out),
        None
        if learned.spread is None
        else np.where(aside[:, None, None], np.nan, learned.spread[rows]),
        places,
        blunders[places],
        repeats.conflicts,
    )


def _test_structure(sample: Sample, geometry: Geometry) -> tuple[StructureTest, str]:
    if lengths(sample.target - geometry(sample.source)).max() <= sample.precision:
        return StructureTest(), "It fits the points exactly."
    residuals = source_residuals(sample, geometry)
    test = moran(sample.source, residuals.values, residuals.noise)
    return test, test.verdict
