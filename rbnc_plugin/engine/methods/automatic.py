"""The default method: two ways of deciding, joined so that no one point changes it.

The explanations' mean rests on what is usual, and the ensemble on validation alone. The ensemble
gets the share that it earns at points left out, and with more points it takes over.
"""

from __future__ import annotations

from dataclasses import replace
from typing import cast

import numpy as np

from ...base.arrays import Array, determinants
from ...base.feedback import Feedback
from ..evidence.explanation import say_of_evidence
from ..geometric.choice import GeometricFit, fit_geometry_and_base
from ..geometric.rows import in_a_row
from ..geometric.validation import Validated
from ..neighbours import nearest
from ..networks.restraint import Ensemble, Hull
from ..sample import Sample, assign_splits
from ..screening.mistakes import find_mistakes
from ..screening.row_noise import with_noise_in_targets
from ..settings import Settings
from ..transform import Correction
from ..uncertainty.covariance import Covariance, estimate_uncertainty
from ..uncertainty.posterior import Posterior
from .ensemble import ensemble_if_it_gains, learn_ensemble, weigh_members
from .method import Learned, Method, trust_every_point
from .structure import StructureTest
from .weighed import weigh_correction, weigh_geometry

FEWEST = 10  # points, below which validation cannot tell networks apart
SPLITS = 5
# The ensemble's handicap at these counts of points: few of them favour it by chance too often.
COUNTS, HANDICAPS = (10, 30), (12.0, 0.0)
LEAST_SHARE = 0.05  # with less, the ensemble is not worth its time


def _with_ensemble(weighed: Learned, settings: Settings, feedback: Feedback) -> Learned:
    """The `weighed` correction, averaged with an ensemble on the same geometric model."""
    sample, transform = weighed.plain.fit.sample, weighed.transform
    if not transform.corrected or len(sample) < FEWEST or in_a_row(sample):
        return weighed
    splits = assign_splits(sample.source, np.random.default_rng(settings.seed), SPLITS)
    base = Validated.linearised(sample, transform.geometry, splits)
    ensemble = learn_ensemble(replace(weighed.plain, fit=base), settings, feedback)

    both, say = (weighed, ensemble), say_of_evidence(len(sample))
    handicap = float(np.interp(len(sample), COUNTS, HANDICAPS))
    earned = weigh_members(np.array([base.misses(one.held_out) for one in both]), handicap)
    weights, own_weights = (say * shares + (0, 1 - say) for shares in earned)
    if weights[1] < LEAST_SHARE:
        return weighed

    shifts = tuple(cast(Correction, one.transform.stages[0]).shift for one in both)
    everywhere = Hull.disc(sample.source.mean(axis=0), 1e3 * transform.scale)  # both level off
    landed = np.nan_to_num(ensemble.held_out - weighed.held_out)
    return replace(
        weighed,
        transform=transform.with_shifts(lambda _: Ensemble(shifts, weights, everywhere, 1.0)),
        held_out=weighed.held_out + own_weights[:, 1:] * landed,
        members=tuple(
            (label, weight * share)
            for one, weight in zip(both, weights.tolist())
            for label, share in one.members
        ),
        notes=(*weighed.notes, f"Networks that go by validation alone earn {weights[1]:.0%}."),
        uncertainty=_handed_over(cast(Posterior, weighed.uncertainty), ensemble, say),
    )


def _handed_over(expected: Posterior, ensemble: Learned, say: float) -> Posterior:
    """As the evidence loses its `say`, ellipses take the size that validation gives them."""
    if say == 1:
        return expected
    sample, geometry = ensemble.plain.fit.sample, ensemble.transform.geometry
    measured = estimate_uncertainty(sample, geometry, ensemble.held_out, ensemble.field)
    between = (sample.source + sample.source[nearest(sample.source, 3)[:, -1]]) / 2
    ratios = determinants(measured.at(between, True)) / determinants(expected.at(between, True))
    return expected.times(float(np.nanmedian(ratios)) ** ((1 - say) / 2))


def _prepare(sample: Sample, settings: Settings) -> Sample:
    """Points stay as given if all are to be met, or if a named model is to judge their spread."""
    as_given = settings.exact is True or settings.geometry != "auto"
    return sample if as_given else with_noise_in_targets(sample)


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
        return _with_ensemble(weigh_correction(geometric), settings, feedback)
    return ensemble_if_it_gains(geometric, settings, feedback)


def _calibrate(
    learned: Learned, structure: StructureTest, settings: Settings, feedback: Feedback
) -> Covariance:
    """The residuals' covariance has been learnt on the way."""
    if learned.uncertainty is not None:
        return learned.uncertainty
    sample, geometry = learned.plain.fit.sample, learned.transform.geometry
    return estimate_uncertainty(sample, geometry, learned.held_out, learned.field)


AUTOMATIC = Method(_find_blunders, _fit_geometry, _correct, _calibrate, _prepare)
