"""The default method's steps that go by evidence: they weigh explanations and do not pick one."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...base.arrays import Array, determinants, jacobians, lengths, solve_pairs
from ..evidence.distortion import LABELS, texture_table
from ..evidence.explanation import Explanation, explain, explain_under
from ..evidence.linearised import shifted
from ..evidence.priors import KINDS, PHOTO, PLACED, SCAN
from ..geometric import Affine, Geometry, Projective, Similarity, Undetermined
from ..geometric.choice import UNTESTABLE, Choice, GeometricFit, fitted, refuse_a_line
from ..geometric.rows import ONE_STREET, all_but_one_in_a_row, in_a_row
from ..geometric.similarity import on_a_line
from ..geometric.validation import Validated
from ..sample import Sample
from ..scaling import Scaling
from ..transform import Transform
from ..uncertainty.expected import expected_error
from ..uncertainty.posterior import Posterior
from .method import Learned

# The share that a plain fit may add to the expected squared error: where the points speak for
# distortion, and where they do not.
AS_GOOD, AS_GOOD_FOR_NOISE = 0.01, 0.06


def weigh_geometry(sample: Sample) -> GeometricFit:
    """The richest plain fit that the likeliest kind of image allows, and the explanation."""
    # Two points would do, so more that are clicked along one street must not end the fit.
    along_one_street = on_a_line(sample.source, ONE_STREET) and on_a_line(sample.target, ONE_STREET)
    line_will_do = sample.scene.thinned or sample.scene.placement is not None
    if not line_will_do and (on_a_line(sample.source, 1e-6) or not along_one_street):
        refuse_a_line(sample)
    if geometry := _through_corners(sample):
        explanation = explain(sample, (PHOTO,) if isinstance(geometry, Projective) else KINDS)
        choice = _choice(sample, geometry, "it is the simplest that meets the corners")
        return GeometricFit.of(choice, explanation, final=True)
    explanation = explain(sample)
    if sample.drawn_to_scale:
        choice = _choice(sample, Similarity.fit(sample), "the source is drawn to scale")
        return GeometricFit.of(choice, explanation, final=True)
    kind, geometry = explanation.best.kind, _plain_fits(explanation)[-1]
    choice = _choice(sample, geometry, _reason(explanation))
    just_fixed = type(geometry) is kind.model and len(sample) == kind.model.minimum
    return GeometricFit.of(choice, explanation, final=just_fixed and kind not in (SCAN, PLACED))


def _reason(explanation: Explanation) -> str:
    return f"the points are best explained as those of {explanation.best.kind.label}"


def _through_corners(sample: Sample) -> Geometry | None:
    """The simplest model that meets the corners of a sheet or a photo, if such they are."""
    tolerance = sample.scene.corner_tolerance
    if tolerance is None:
        return None
    limit = tolerance * Scaling.round(sample.target).scale[0]
    for geometry in fitted(sample, Similarity, Affine, Projective):
        if lengths(geometry(sample.source) - sample.target).max() <= limit:
            return geometry
    return None


def weigh_correction(geometric: GeometricFit) -> Learned:
    """The mean of the explanations, unless a plain fit is to stay or does as well."""
    plain, explanation = geometric.plain, geometric.explanation
    if explanation is None:  # the user has named the geometric model
        explanation = explain_under(plain.fit.sample, plain.geometry)
        return _mean_or_plain(explanation, [plain.geometry], "as asked")
    if geometric.final:
        return _uncorrected(
            plain, explanation, "It leaves nothing to learn, so there is no correction."
        )
    return _mean_or_plain(explanation, _plain_fits(explanation), _reason(explanation))


def _uncorrected(plain: Choice, explanation: Explanation, note: str) -> Learned:
    sample, learned = explanation.sample, Learned.uncorrected(plain, note)
    if sample.weighted and 2 * len(sample) == len(plain.geometry.coefficients):
        return learned  # with nothing to spare, given deviations are propagated as they are
    return replace(learned, uncertainty=expected_error(explanation))


def _mean_or_plain(explanation: Explanation, fits: list[Geometry], reason: str) -> Learned:
    """The first of the plain `fits` that does as well as the mean, or else the mean."""
    sample, mean = explanation.sample, explanation.mean
    expected, doubts = expected_error(explanation), explanation.mistakes
    added = _excesses(fits, mean, expected, explanation.probes)
    exact = [lengths(fit(sample.source) - sample.target).max() <= sample.precision for fit in fits]
    spare = [len(sample) > fit.minimum for fit in fits]
    as_good = (added <= _tolerated_excess(explanation)) | np.logical_and(exact, spare)
    nearest = -1 if explanation.best.kind.needs_camera else added.argmin()
    plain = _choice(sample, fits[as_good.argmax() if as_good.any() else nearest], reason)
    if as_good.any():
        note = "It does as well as the average of all plausible fits, so there is no correction."
        return replace(_uncorrected(plain, explanation, note), doubts=doubts)

    best = explanation.best
    held_out = sample.target - (best.problem.slopes @ best.misses[..., None])[..., 0]
    note = "The points leave room for distortion, so plausible fits were averaged by evidence."
    return Learned(
        mean,
        _if_testable(held_out),
        plain,
        _members(explanation),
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
    count, held_out = len(sample), sample.target - misses
    tested = sample.drawn_to_scale and isinstance(geometry, Similarity)
    fit = Validated(sample, geometry, np.arange(count), (None,) * count)
    return Choice.of(fit, reason, held_out if tested else _if_testable(held_out))


def _if_testable(held_out: Array) -> Array:
    return held_out if len(held_out) > UNTESTABLE else np.full(held_out.shape, np.nan)


def _members(explanation: Explanation) -> tuple[tuple[str, float], ...]:
    """The parts of the correction, each with the weight of the hypotheses that it leads."""
    factors = texture_table()[2]
    leads = (factors > 0) & (np.cumsum(factors[:, ::-1] > 0, axis=1)[:, ::-1] == 1)
    shares = explanation.best.weights.sum(axis=(1, 2)) @ leads + 1e-300
    shares[shares < 0.01 * shares.sum()] = 0
    return tuple((label, float(one / shares.sum())) for label, one in zip(LABELS, shares) if one)


def _plain_fits(explanation: Explanation) -> list[Geometry]:
    """The least-squares fits that are no richer than the likeliest kind, simplest first."""
    sample, geometry = explanation.sample, explanation.best.problem.geometry
    mirrored = bool(determinants(explanation.best.problem.slopes[0]) < 0)
    fits = [shifted(sample)] if explanation.best.kind is PLACED else []
    with suppress(Undetermined):
        fits.append(Similarity.handed(sample, mirrored).fit_from_start(sample))
        if not in_a_row(sample):
            fits.append(Affine.fit(sample))
        if isinstance(geometry, Projective) and not all_but_one_in_a_row(sample):
            fits.append(Projective.fit(sample))
    return fits


def _tolerated_excess(explanation: Explanation) -> float:
    noise_alone = explanation.best.weights[0].sum()
    return AS_GOOD_FOR_NOISE if noise_alone >= texture_table()[0][0] else AS_GOOD


def _excesses(fits: list[Geometry], mean: Transform, expected: Posterior, probes: Array) -> Array:
    """The squared error that each of the `fits` adds to that of the `mean`, as a share of it."""
    placed = mean(probes)
    probes, placed = (xy[np.isfinite(placed[:, 0])] for xy in (probes, placed))
    slopes = jacobians(mean.geometry, probes, mean.scale)
    gaps = solve_pairs(slopes, np.array([fit(probes) for fit in fits]) - placed)
    total = np.einsum("nii->", expected.in_source(probes, noise=True))
    return np.nan_to_num((gaps**2).sum(axis=(1, 2)) / total, nan=np.inf)
