"""The fit on terrain. After the resection it takes the steps of a flat one, within the image."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback
from ..accuracy import CHI2_95, f_quantile
from ..fit import Fit, fit_residuals
from ..geometric.choice import Choice, GeometricFit
from ..geometric.validation import Parameter, Validated, stated
from ..methods.ensemble import LEAST_GAIN, ensemble_if_it_gains
from ..methods.method import Learned, Method
from ..methods.structure import StructureTest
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

_JUMP = 4  # times its miss on level ground, past which a ray has gone over an edge
_DEM_REACH = 3  # cells
# Neighbouring matches share pixels and the DEM's errors, so a fifth is gained by learning those.
_GAIN_ON_MATCHES = 0.3


@dataclass(frozen=True, eq=False)
class _InImage(Validated):
    """Points whose targets are where the sensor projects them. The geometry does nothing."""

    projected: Array  # (splits, n, 2): the same, by the sensor that did not see each split
    adjusted: Adjusted
    view: View
    goals: Array  # (n, 2): where the sensor projects the surface at the targets

    @property
    def to_meet(self) -> Sample:
        return replace(self.sample, target=self.goals)

    def describe(self) -> tuple[str, tuple[Parameter, ...], str]:
        return self.adjusted.hypothesis.name, *stated(self.view, self.adjusted.covariance)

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
    matched: bool,
    settings: Settings,
    feedback: Feedback,
) -> Fit:
    """Validate the sensor of `view`, let networks learn what it leaves, and calibrate.

    `anchors` are source positions spread over the points, or over the image if there are none.
    `targets` are those of all the given points, in the plane. `matched` says that they are matches.
    """
    base = _validated(resection, view, targets, settings, feedback.part(0, 0.3))
    label = SENSORS[resection.adjusted.hypothesis.name]
    note = f"The geometric model is three-dimensional, and chosen by its evidence: {label}."
    choice = Choice(base, base.held_out(), note)
    correct = partial(_correct, _GAIN_ON_MATCHES if matched else LEAST_GAIN)
    method = Method(correct=correct, calibrate=partial(_calibrate, resection, view))
    geometric = GeometricFit.of(choice)
    fit = fit_residuals(resection.screened, geometric, method, settings, feedback.part(0.3, 1))

    # The view takes the place of the geometry that does nothing, after all that moves in the image.
    in_image = (stage for stage in fit.transform.stages if stage is not base.geometry)
    transform = TerrainTransform((*in_image, view), anchors)
    return replace(
        fit,
        transform=transform,
        plain=view,
        uncertainty=replace(cast(TerrainUncertainty, fit.uncertainty), transform=transform),
        held_out=_landed(view, fit.held_out, resection.survey.ground),
        plain_held_out=_landed(view, fit.plain_held_out, resection.survey.ground),
        doubts=resection.doubts,
    )


def _validated(
    resection: Resection, view: View, targets: Array, settings: Settings, feedback: Feedback
) -> _InImage:
    sightings, adjusted = resection.sightings, resection.adjusted
    splits, projected = np.zeros(len(sightings), int), np.full((1, len(sightings), 2), np.nan)
    if len(sightings) > (0 if isinstance(view.sensor, Rpc) else FEWEST):
        splits = assign_splits(sightings.source, np.random.default_rng(settings.seed))
        projected = np.repeat(projected, splits.max() + 1, axis=0)
        for split in range(len(projected)):
            feedback.step(split / len(projected))
            refit = readjust(adjusted, sightings.take(splits != split))
            projected[split] = refit.sensor(sightings.ground)
    seen = view.sensor(sightings.ground)
    seen = np.where(np.isnan(seen), sightings.source, seen)
    goals = view.rough_inverse(targets[resection.screened.one_a_place])
    sample = Sample(sightings.source, seen, adjusted.noise * sightings.covariance)
    nothing = identity(view.source_scaling)
    refits = (nothing,) * len(projected)
    return _InImage(sample, nothing, splits, refits, projected, adjusted, view, goals)


def _correct(
    gain: float,
    geometric: GeometricFit,
    structure: StructureTest,
    settings: Settings,
    feedback: Feedback,
) -> Learned:
    if settings.method == "auto" and structure.found:
        return ensemble_if_it_gains(geometric, settings, feedback, gain)
    return Learned.uncorrected(geometric.alone)


def _calibrate(
    resection: Resection, view: View, learned: Learned, *_: object
) -> TerrainUncertainty:
    base, correction = learned.plain.fit, None
    if learned.field:
        correction = estimate_uncertainty(
            base.sample, base.geometry, learned.held_out, learned.field
        )
    # The noise's prior has lighter tails than Student's t, so it counts for some degrees.
    factor = f_quantile(0.05, max(resection.adjusted.spare, 4)) / CHI2_95
    return TerrainUncertainty(
        factor * resection.adjusted.covariance,
        resection.dem_error,
        _DEM_REACH * view.surface.cell,
        Noise(factor * resection.noise.source, factor * resection.noise.ground),
        correction,
    )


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
