"""The fit on terrain: the steps of the flat one, with the networks working within the image."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...base.arrays import Array, lengths, propagate
from ...base.feedback import Feedback
from ..accuracy import CHI2_95, f_quantile
from ..findings import Findings, Parameter
from ..fit import Fit
from ..geometric.choice import Choice
from ..geometric.validation import Validated
from ..methods.ensemble import learn_ensemble
from ..methods.exactness import exact_rows, pass_through
from ..methods.method import Learned
from ..methods.structure import StructureTest, look_for_structure
from ..networks.residuals import Residuals
from ..sample import Sample, assign_splits
from ..settings import SENSORS, Settings
from ..uncertainty.covariance import estimate_uncertainty
from .adjustment import Adjusted
from .choice import FEWEST, readjust
from .covariance import TerrainUncertainty
from .noise import Noise
from .resection import Resection
from .rpc import Rpc
from .view import TerrainTransform, View, identity

LEAST_GAIN = 0.03  # over the sensor, at points left out, for the networks to be kept
_JUMP = 4  # times its miss on level ground, past which a ray has gone over an edge
_DEM_REACH = 3  # cells


@dataclass(frozen=True, eq=False)
class _InImage(Validated):
    """Points whose targets are where the sensor projects them. The geometry does nothing."""

    projected: Array  # (splits, n, 2): the same, by the sensor that did not see each split

    def held_out(self, shifts: Array | float = 0.0) -> Array:
        own = self.projected[self.splits, np.arange(len(self.splits))]
        return self.sample.source + shifts + self.sample.target - own

    def residuals(self) -> Residuals:
        plain = super().residuals()
        return replace(plain, by_split=np.nan_to_num(self.projected - plain.source))


def fit_terrain(
    resection: Resection,
    view: View,
    anchors: Array,
    targets: Array,
    settings: Settings,
    feedback: Feedback,
) -> Fit:
    """Validate the sensor of `view`, let networks learn what it leaves, and calibrate.

    `anchors` are source positions spread over the points, or over the image if there are none.
    `targets` are those of all the given points, in the plane.
    """
    sightings, screened, sensor = resection.sightings, resection.screened, view.sensor
    transform, structure, learned = TerrainTransform((view,), anchors), StructureTest(), None
    plain_held_out = held_out = np.full(sightings.source.shape, np.nan)
    notes = [_note(resection.adjusted)]
    if len(sightings) > (0 if isinstance(sensor, Rpc) else FEWEST):
        base = _validated(resection, view, settings, feedback.part(0, 0.3))
        plain_held_out = held_out = base.held_out()
        structure = look_for_structure(base.sample, base.geometry)
        notes.append(structure.verdict)
        if settings.method == "auto" and structure.found:
            learned = _corrected(base, settings, feedback.part(0.3, 0.95))
            notes += learned.notes if learned else ["But networks do no better at points left out."]

    correction = None
    if learned:
        held_out = learned.held_out
        transform = replace(transform, stages=(*learned.transform.stages[:-1], view))
        correction = estimate_uncertainty(base.sample, base.geometry, held_out, learned.field)
    if settings.exact and len(sightings):
        transform = _exact(transform, resection, targets, settings, feedback.part(0.95, 1))
    # The noise's prior has lighter tails than Student's t, so it counts for some degrees.
    factor = f_quantile(0.05, max(resection.adjusted.spare, 4)) / CHI2_95
    uncertainty: Any = TerrainUncertainty(
        factor * resection.adjusted.covariance,
        resection.dem_error,
        _DEM_REACH * view.surface.cell,
        Noise(factor * resection.noise.source, factor * resection.noise.ground),
        correction,
        transform=transform,
    )
    feedback.step(1)
    formula, parameters = _parameters(resection.adjusted)
    name, members = resection.adjusted.hypothesis.name, learned.members if learned else ()
    return Fit(
        screened,
        transform,
        view,
        uncertainty,
        Findings(name, parameters, formula, structure, members, tuple(notes), ()),
        _landed(view, screened.held_out(transform.in_image, held_out), resection.survey.ground),
        _landed(view, screened.held_out(np.copy, plain_held_out), resection.survey.ground),
        None,
        resection.doubts,
    )


def _validated(
    resection: Resection, view: View, settings: Settings, feedback: Feedback
) -> _InImage:
    sightings = resection.sightings
    splits, projected = assign_splits(sightings.source, np.random.default_rng(settings.seed)), []
    for split in range(splits.max() + 1):
        feedback.step(split / (splits.max() + 1))
        refit = readjust(resection.adjusted, sightings.take(splits != split))
        projected.append(refit.sensor(sightings.ground))
    seen = view.sensor(sightings.ground)
    seen = np.where(np.isnan(seen), sightings.source, seen)
    sample = Sample(sightings.source, seen, resection.adjusted.noise * sightings.covariance)
    nothing = identity(view.source_scaling)
    return _InImage(sample, nothing, splits, (nothing,) * len(projected), np.array(projected))


def _corrected(base: _InImage, settings: Settings, feedback: Feedback) -> Learned | None:
    """The ensemble, if it does better than the sensor alone at points left out."""
    learned = learn_ensemble(Choice(base, base.held_out(), ""), settings, feedback)
    gain = 1 - base.mean_miss(learned.held_out) / base.mean_miss(base.held_out())
    return learned if gain > LEAST_GAIN else None


def _exact(
    transform: TerrainTransform,
    resection: Resection,
    targets: Array,
    settings: Settings,
    feedback: Feedback,
) -> TerrainTransform:
    """With bumps in the image that turn each chosen point's ray to its target on the surface."""
    view, sightings = transform.view, resection.sightings
    asked = exact_rows(resection.screened, resection.survey.keep, settings)
    goals = view.rough_inverse(targets[resection.screened.one_a_place])
    chosen = asked & np.isfinite(goals[:, 0])
    sample = Sample(sightings.source, np.where(chosen[:, None], goals, sightings.source))
    stages = pass_through(transform.in_image, sample, chosen, feedback).stages
    bumps = stages[len(transform.stages) :]
    return replace(transform, stages=(*transform.stages[:-1], *bumps, view))


def _landed(view: View, projected: Array, ground: Array) -> Array:
    """Where the rays of image positions land in the plane, near the given (n, 3) true places.

    A point on the corner of a roof or on a skyline is as well placed as any other, though its ray
    may pass a hair too high and land far behind. It is then taken to meet level ground.
    """
    viewpoints, directions = view.sensor.rays(projected)
    with np.errstate(all="ignore"):
        heights = view.surface(ground[:, :2])
        heights = np.where(np.isnan(heights), ground[:, 2], heights)
        distances = (heights - viewpoints[:, 2]) / directions[:, 2]
    level = (viewpoints + distances[:, None] * directions)[:, :2]
    hits = view.hits(projected)[:, :2]
    near = lengths(hits - ground[:, :2]) <= _JUMP * lengths(level - ground[:, :2])
    return view.to_ground.inverse(np.where(near[:, None], hits, level))


def _parameters(adjusted: Adjusted) -> tuple[str, tuple[Parameter, ...]]:
    sensor = adjusted.sensor
    formula, values = sensor.describe()
    here, slopes = np.array(list(values.values())), []
    for step in 1e-7 * np.eye(len(sensor.coefficients)) * (adjusted.hypothesis.deviation > 0):
        there = replace(sensor, coefficients=sensor.coefficients + step).describe()[1]
        slopes.append((np.array(list(there.values())) - here) / 1e-7)
    deviations = np.sqrt(np.abs(np.diagonal(propagate(np.array(slopes).T, adjusted.covariance))))
    return formula, tuple(map(Parameter, values, here.tolist(), deviations.tolist()))


def _note(adjusted: Adjusted) -> str:
    label = SENSORS[adjusted.hypothesis.name]
    return f"The geometric model is three-dimensional, and chosen by its evidence: {label}."
