"""The default method: blunders set aside, and an ensemble that is kept only if it validates."""

from __future__ import annotations

from dataclasses import replace

from ..arrays import Array
from ..feedback import Feedback
from ..geometric.choice import GeometricFit, fit_geometry_and_base
from ..sample import Sample
from ..screening.blunders import find_blunders
from ..settings import Settings
from ..uncertainty.covariance import Uncertainty, estimate_uncertainty
from .ensemble import learn_ensemble
from .method import Learned, Method, trust_every_point
from .structure import StructureTest

LEAST_GAIN = 0.01  # over the geometric fit, at points left out, for the networks to be kept


def _find_blunders(sample: Sample, settings: Settings, feedback: Feedback) -> Array:
    if settings.find_blunders:
        return find_blunders(sample, feedback)
    return trust_every_point(sample, settings, feedback)


def _correct(
    geometric: GeometricFit, structure: StructureTest, settings: Settings, feedback: Feedback
) -> Learned:
    base, plain = geometric.base, geometric.plain
    has_lens = base is not plain
    if not (structure.found or has_lens):
        return Learned.uncorrected(geometric.alone, "So there is no correction.")
    learned = learn_ensemble(base, settings, feedback)
    before, after = base.fit.mean_miss(plain.held_out), base.fit.mean_miss(learned.held_out)
    if after > before * (1 - LEAST_GAIN):
        note = "But networks do no better at points left out, so there is no correction."
        return Learned.uncorrected(geometric.alone, note)
    if has_lens:
        return replace(learned, plain=plain, notes=(base.note, *learned.notes))
    return learned


def _calibrate(
    learned: Learned, structure: StructureTest, settings: Settings, feedback: Feedback
) -> Uncertainty | None:
    """The ensemble has learnt the residuals' covariance on its way."""
    sample, geometry = learned.plain.fit.sample, learned.transform.geometry
    return estimate_uncertainty(sample, geometry, learned.held_out, learned.field)


AUTOMATIC = Method(_find_blunders, fit_geometry_and_base, _correct, _calibrate)
