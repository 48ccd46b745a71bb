"""Which geometric model to use."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback
from ..evidence.explanation import Explanation
from ..neighbours import spread_out
from ..sample import Sample, assign_splits
from ..settings import Settings
from . import MODELS, Affine, Geometry, Lens, Projective, Similarity, Undetermined
from .polynomial import Cubic, Quadratic
from .rows import all_but_one_in_a_row, in_a_row
from .similarity import on_a_line
from .validation import Validated

UNTESTABLE = 4  # so many points fix a projective fit, and leave nothing to test it with
JUDGED_ON = 400  # points, which are plenty to tell perspective and lenses by
_STRIP = 0.1  # of their length: the spread of points that lie along a strip


@dataclass(frozen=True, eq=False)
class Choice:
    fit: Validated
    held_out: Array  # where each point lands when it has no say in the fit, nor in the choice
    note: str

    @classmethod
    def of(cls, fit: Validated, reason: str, held_out: Array | None = None) -> Choice:
        note = f"The geometric model is {fit.geometry.label}: {reason}."
        return cls(fit, fit.held_out() if held_out is None else held_out, note)

    @property
    def geometry(self) -> Geometry:
        return self.fit.geometry


@dataclass(frozen=True, eq=False)
class GeometricFit:
    """The best geometric model depends on whether a correction will follow it."""

    alone: Choice  # the best if none does
    base: Choice  # the best under a correction
    plain: Choice  # `base` without a lens: its residuals are tested, and its errors reported
    explanation: Explanation | None = None  # if the evidence has a say in the correction
    final: bool = False  # whether it is to be left as it is

    @classmethod
    def of(
        cls, choice: Choice, explanation: Explanation | None = None, final: bool = False
    ) -> GeometricFit:
        return cls(choice, choice, choice, explanation, final)


def fit_geometry(sample: Sample, settings: Settings, feedback: Feedback) -> GeometricFit:
    """One model, whether a correction follows or not."""
    splits = assign_splits(sample.source, np.random.default_rng(settings.seed))
    choice = choose_geometry(sample, settings.geometry, splits, feedback)
    return GeometricFit.of(choice)


def fit_geometry_and_base(sample: Sample, settings: Settings, feedback: Feedback) -> GeometricFit:
    """Unless the settings name a model, also choose the one that best bears a correction."""
    geometric = fit_geometry(sample, settings, feedback.part(0, 0.6))
    if settings.geometry != "auto":
        return geometric
    alone, geometry = geometric.alone, base_of_correction(sample)
    fit = alone.fit
    if type(geometry) is not type(alone.geometry):
        fit = Validated.of(sample, geometry, fit.splits, feedback.part(0.6, 1))
    if isinstance(geometry, Lens):
        note = "The residuals are those of a lens, so its radial distortion is fitted too."
        return GeometricFit(alone, Choice(fit, fit.held_out(), note), alone)
    if isinstance(geometry, Projective):
        base = Choice.of(fit, "no simpler model does as well")
    else:
        base = Choice.of(fit, "the networks take up what little perspective there is")
    return GeometricFit(alone, base, base)


def fitted(sample: Sample, *models: type[Geometry]) -> list[Geometry]:
    """Those of the models that the points fix."""
    fits = []
    for model in models:
        with suppress(Undetermined):
            fits.append(model.fit(sample))
    return fits


def refuse_a_line(sample: Sample) -> None:
    for side, points in (("in the source", sample.source), ("on the map", sample.target)):
        if len(sample) > 2 and on_a_line(points):
            raise _on_one_line(side)


def _on_one_line(side: str) -> Undetermined:
    return Undetermined(
        f"The control points lie on one line {side}, so they say nothing across it. "
        "Add a point away from the line, or choose the similarity model."
    )


def choose_geometry(sample: Sample, name: str, splits: Array, feedback: Feedback) -> Choice:
    """The named model; or the projective one, unless validation or few points call for less."""
    if name not in ("similarity", "rigid"):
        refuse_a_line(sample)
    if name != "auto":
        return Choice.of(
            Validated.of(sample, MODELS[name].fit(sample), splits, feedback), "as asked"
        )
    feedback.step(0)
    if in_a_row(sample):
        raise _on_one_line("on the map")
    richer = (Affine,) if all_but_one_in_a_row(sample) else (Affine, Projective)
    fits = fitted(sample, Similarity, *richer)
    if len(sample) <= UNTESTABLE:
        untested = Validated(sample, fits[-1], splits, (None,) * len(sample))
        return Choice.of(untested, f"the most that these {len(sample)} points can fix")

    fits = [fit for fit in fits if not _refuted(sample, fit, fits[-1])]
    if on_a_line(sample.source, _STRIP):  # validation cannot see what perspective does beside it
        fits = [fit for fit in fits if not isinstance(fit, Projective)] or fits
    candidates = [Validated.of(sample, fit, splits, feedback) for fit in fits]
    landed = np.array([candidate.held_out() for candidate in candidates])
    errors = lengths(np.array([one.misses(at) for one, at in zip(candidates, landed)]))
    errors = np.maximum(np.nan_to_num(errors, nan=np.nan_to_num(errors).max()), sample.precision)
    totals = errors.sum(axis=1, keepdims=True)
    chosen = candidates[int(totals.argmin())]
    # Each point is scored with the model that the other points would choose.
    held_out = landed[(totals - errors).argmin(axis=0), np.arange(len(sample))]
    if isinstance(chosen.geometry, Projective):
        return Choice.of(chosen, "no simpler model does as well", held_out)
    return Choice.of(chosen, "more parameters do no better at points left out", held_out)


def _refuted(sample: Sample, simple: Geometry, full: Geometry) -> bool:
    """Whether an F test at 1 % finds the full model's extra parameters needed."""
    extra = len(full.coefficients) - len(simple.coefficients)
    spare = 2 * len(sample) - len(full.coefficients)
    ratio = min(full.misfit(sample) / simple.misfit(sample), 1)
    # The F distribution's tail is elementary for two and for four extra parameters.
    tail = ratio ** (spare / 2) * (1 + (extra == 4) * spare / 2 * (1 - ratio))
    return bool(tail < 0.01)


def base_of_correction(sample: Sample) -> Geometry:
    """The richest model that earns its place under a correction, or else the affine fit.

    Perspective terms fitted to rough distortion bend the image's corners the wrong way, whereas the
    networks' own trend takes up a slight perspective safely. So the projective model must halve the
    error. A lens must clearly beat a quadratic of as many parameters, and come near a cubic, which
    it would not if the distortion were no lens's.
    """
    whole, sample = sample, sample.take(spread_out(sample.source, JUDGED_ON))
    if all_but_one_in_a_row(whole):
        return Affine.fit(whole)
    models: list[type[Geometry]] = [Affine, Projective]
    if not on_a_line(sample.source, _STRIP):  # along a strip, a lens could pass for any wave
        models += [Quadratic, Cubic, Lens]
    fits = {type(fit): fit for fit in fitted(sample, *models)}

    def error(model: type[Geometry]) -> float:
        spare = 2 * len(sample) - len(fits[model].coefficients) if model in fits else 0
        return float(np.sqrt(fits[model].misfit(sample) / spare)) if spare > 0 else np.inf

    rivals = min(0.75 * error(Projective), 0.75 * error(Quadratic), 1.2 * error(Cubic))
    for model, limit in (Lens, rivals), (Projective, error(Affine) / 2):
        if error(model) < limit:
            with suppress(Undetermined):
                return fits[model] if len(whole) == len(sample) else fits[model].refit(whole)
    return Affine.fit(whole)
