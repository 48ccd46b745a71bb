"""A method is a record of the steps that it takes in the fit's chain. Here are the plain ones."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from ..geometric.choice import Choice, GeometricFit, fit_geometry
from ..geometric.validation import source_residuals
from ..networks.collocation import HypothesisGrid
from ..networks.field import Field, learn_field
from ..sample import Sample
from ..settings import Settings
from ..transform import Transform
from ..uncertainty.covariance import Covariance, estimate_uncertainty
from .structure import StructureTest


@dataclass(frozen=True, eq=False)
class Learned:
    """A finished transform, and how it did at points that it had not seen."""

    transform: Transform
    held_out: Array  # (n, 2): where each point lands by a fit that did not see it; NaN if untested
    plain: Choice  # the geometric fit that it is compared with
    members: tuple[tuple[str, float], ...] = ()  # labels and weights
    notes: tuple[str, ...] = ()
    field: Field | None = None  # the residuals' covariance, if the method has learned it anyway
    spread: Array | None = None  # (n, 2, 2): of `held_out`, over repeated trials
    uncertainty: Covariance | None = None  # if it came with the fit
    doubts: Array | None = None  # (n,): the probability that each point is a mistake

    @classmethod
    def uncorrected(cls, choice: Choice, *notes: str) -> Learned:
        transform = Transform.over(choice.fit.sample.source, choice.geometry)
        return cls(transform, choice.held_out, choice, notes=notes)


FindBlunders = Callable[[Sample, Settings, Feedback], Array]  # gives a mask
FitGeometry = Callable[[Sample, Settings, Feedback], GeometricFit]
Correct = Callable[[GeometricFit, StructureTest, Settings, Feedback], Learned]
Calibrate = Callable[[Learned, StructureTest, Settings, Feedback], Covariance]
Learn = Callable[[Choice, Settings, Feedback], Learned]


def trust_every_point(sample: Sample, settings: Settings, feedback: Feedback) -> Array:
    return np.zeros(len(sample), bool)


def leave_uncorrected(
    geometric: GeometricFit, structure: StructureTest, settings: Settings, feedback: Feedback
) -> Learned:
    return Learned.uncorrected(geometric.alone)


def always(learn: Learn) -> Correct:
    """The step of a method that learns the whole mapping, whatever the residuals look like."""
    return lambda geometric, _, settings, feedback: learn(geometric.base, settings, feedback)


def if_structured(learn: Learn) -> Correct:
    """The step of a method that learns residuals only if they are more than noise."""

    def correct(
        geometric: GeometricFit, structure: StructureTest, settings: Settings, feedback: Feedback
    ) -> Learned:
        if structure.found:
            return learn(geometric.base, settings, feedback)
        return Learned.uncorrected(geometric.alone, "So there is no correction.")

    return correct


def calibrate_with_a_field(
    learned: Learned, structure: StructureTest, settings: Settings, feedback: Feedback
) -> Covariance:
    """For a method that knows nothing of the residuals' covariance: learn that separately."""
    sample, geometry, field = learned.plain.fit.sample, learned.transform.geometry, None
    if structure.found and settings.validate:
        field = learn_field(source_residuals(sample, geometry), HypothesisGrid(), feedback)
    # Without validation, the geometric fit's errors are a safe bound.
    tested = np.isfinite(learned.held_out).any()
    held_out = learned.held_out if tested else learned.plain.held_out
    return estimate_uncertainty(sample, geometry, held_out, field)


@dataclass(frozen=True)
class Method:
    """The steps, in the order in which `fit` takes them."""

    find_blunders: FindBlunders = trust_every_point
    fit_geometry: FitGeometry = fit_geometry
    correct: Correct = leave_uncorrected
    calibrate: Calibrate = calibrate_with_a_field
    prepare: Callable[[Sample, Settings], Sample] = lambda sample, _: sample  # before all steps
    has_neurons: bool = False  # whether the setting `neurons` is what defines its network
