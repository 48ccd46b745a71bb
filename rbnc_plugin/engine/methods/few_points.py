"""The default method's steps for few points, which weigh explanations and do not pick one."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, lengths, solve_pairs
from ..evidence.blend import blend, excesses, members, plain_fits, tolerated_excess
from ..evidence.explanation import Explanation, explain, explain_under
from ..evidence.priors import KINDS, PHOTO, SCAN
from ..geometric import Affine, Geometry, Projective, Similarity
from ..geometric.choice import UNTESTABLE, Choice, GeometricFit, fitted, refuse_a_line
from ..geometric.similarity import on_a_line
from ..geometric.validation import Validated
from ..sample import Sample
from ..scaling import Scaling
from ..uncertainty.expected import expected_error
from .method import Learned


@dataclass(frozen=True, eq=False)
class WeighedFit(GeometricFit):
    """Few points cannot tell geometry from distortion, so the two are weighed together."""

    learned: Learned


def weigh_geometry_and_correction(sample: Sample) -> WeighedFit:
    # Two points would do, so more that are clicked along one street must not end the fit.
    along_one_street = on_a_line(sample.source, 0.05) and on_a_line(sample.target, 0.05)
    if on_a_line(sample.source, 1e-6) or not along_one_street:
        refuse_a_line(sample)
    learned = _through_corners(sample) or _weighed(explain(sample))
    return WeighedFit(learned.plain, learned.plain, learned.plain, learned)


def _through_corners(sample: Sample) -> Learned | None:
    """The simplest model that meets the corners of a sheet or a photo, if such they are."""
    tolerance = sample.scene.corner_tolerance
    if tolerance is None:
        return None
    limit = tolerance * Scaling.round(sample.target).scale[0]
    for geometry in fitted(sample, Similarity, Affine, Projective):
        if lengths(geometry(sample.source) - sample.target).max() <= limit:
            explanation = explain(sample, (PHOTO,) if isinstance(geometry, Projective) else KINDS)
            plain = _choice(sample, geometry, "it is the simplest that meets the corners")
            return _uncorrected(plain, explanation, "So there is no correction.")
    return None


def _weighed(explanation: Explanation) -> Learned:
    kind, fits = explanation.best.kind, plain_fits(explanation)
    reason = f"the points are best explained as those of {kind.label}"
    sample = explanation.sample
    if kind is not SCAN and type(fits[-1]) is kind.model and len(sample) == kind.model.minimum:
        note = "It takes all the points to fix it, so there is no correction."
        return _uncorrected(_choice(sample, fits[-1], reason), explanation, note)
    return _mean_or_plain(explanation, fits, reason)


def _uncorrected(plain: Choice, explanation: Explanation, note: str) -> Learned:
    sample, learned = explanation.sample, Learned.uncorrected(plain, note)
    if sample.weighted and 2 * len(sample) == len(plain.geometry.coefficients):
        return learned  # with nothing to spare, given deviations are propagated as they are
    return replace(learned, uncertainty=expected_error(explanation))


def weigh_correction(choice: Choice) -> Learned:
    """Under a geometric model that the user has named."""
    explanation = explain_under(choice.fit.sample, choice.geometry)
    return _mean_or_plain(explanation, [choice.geometry], "as asked")


def _mean_or_plain(explanation: Explanation, fits: list[Geometry], reason: str) -> Learned:
    """The first of the plain `fits` that does as well as the mean, or else the mean."""
    sample, mean = explanation.sample, blend(explanation)
    expected, doubts = expected_error(explanation), explanation.mistakes
    added = excesses(fits, mean, expected, explanation.probes)
    as_good = added <= tolerated_excess(explanation)
    nearest = -1 if explanation.best.kind.needs_camera else added.argmin()
    plain = _choice(sample, fits[as_good.argmax() if as_good.any() else nearest], reason)
    if as_good.any():
        note = "It does as well as the average of all plausible fits, so there is no correction."
        return replace(_uncorrected(plain, explanation, note), doubts=doubts)

    best = explanation.best
    held_out = sample.target - (best.problem.slopes @ best.misses[..., None])[..., 0]
    note = "So few points leave room for distortion, so plausible fits were averaged by evidence."
    return Learned(
        mean,
        _if_testable(held_out),
        plain,
        members(explanation),
        (note,),
        uncertainty=expected,
        doubts=doubts,
    )


def _choice(sample: Sample, geometry: Geometry, reason: str) -> Choice:
    """Left out, a point misses by (I - H)⁻¹ times its residual, where H is its leverage."""
    given, design = sample.covariance(geometry), geometry.design(sample.source)
    hat = design @ geometry.coefficient_covariance(sample.source, given) @ design.swapaxes(1, 2)
    rest = np.eye(2) - hat @ np.linalg.inv(given)
    misses = solve_pairs(rest, sample.target - geometry(sample.source))
    misses[np.linalg.det(rest) < 1e-9] = np.nan  # the other points do not fix the model
    count = len(sample)
    fit = Validated(sample, geometry, np.arange(count), (None,) * count)
    return Choice.of(fit, reason, _if_testable(sample.target - misses))


def _if_testable(held_out: Array) -> Array:
    return held_out if len(held_out) > UNTESTABLE else np.full(held_out.shape, np.nan)
