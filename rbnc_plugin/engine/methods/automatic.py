"""The default method: blunders set aside, and an ensemble that is kept only if it validates."""

from __future__ import annotations

from ...base.arrays import Array
from ...base.feedback import Feedback
from ..evidence.explanation import say_of_evidence
from ..geometric.choice import GeometricFit, fit_geometry_and_base
from ..sample import Sample
from ..screening.mistakes import find_mistakes
from ..settings import Settings
from ..uncertainty.covariance import Covariance, estimate_uncertainty
from .ensemble import ensemble_if_it_gains
from .handover import with_ensemble
from .method import Learned, Method, trust_every_point
from .structure import StructureTest
from .weighed import weigh_correction, weigh_geometry


def _find_blunders(sample: Sample, settings: Settings, feedback: Feedback) -> Array:
    if not settings.find_blunders:
        return trust_every_point(sample, settings, feedback)
    return find_mistakes(sample, feedback)


def _fit_geometry(sample: Sample, settings: Settings, feedback: Feedback) -> GeometricFit:
    if say_of_evidence(len(sample)) and settings.geometry == "auto":
        return weigh_geometry(sample)
    return fit_geometry_and_base(sample, settings, feedback)


def _correct(
    geometric: GeometricFit, structure: StructureTest, settings: Settings, feedback: Feedback
) -> Learned:
    base, plain = geometric.base, geometric.plain
    if settings.geometry == "rigid":
        return Learned.uncorrected(base, "Lengths are to be kept, so there is no correction.")
    if not (structure.found or base is not plain or geometric.explanation):
        return Learned.uncorrected(geometric.alone, "So there is no correction.")
    if say_of_evidence(len(base.fit.sample)):
        return with_ensemble(weigh_correction(geometric), settings, feedback)
    return ensemble_if_it_gains(geometric, settings, feedback)


def _calibrate(
    learned: Learned, structure: StructureTest, settings: Settings, feedback: Feedback
) -> Covariance:
    """The residuals' covariance has been learnt on the way."""
    if learned.uncertainty is not None:
        return learned.uncertainty
    sample, geometry = learned.plain.fit.sample, learned.transform.geometry
    return estimate_uncertainty(sample, geometry, learned.held_out, learned.field)


AUTOMATIC = Method(_find_blunders, _fit_geometry, _correct, _calibrate)
