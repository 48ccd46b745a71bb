"""Finding blunders. A blunder disagrees with its neighbours; distortion does not."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, as_complex, lengths
from ...base.feedback import Feedback
from ..geometric import Undetermined
from ..geometric.choice import base_of_correction
from ..geometric.polynomial import monomials
from ..geometric.rows import ONE_ROW, in_a_row
from ..geometric.similarity import on_a_line
from ..geometric.validation import source_residuals
from ..neighbours import nearest
from ..networks.collocation import QUICK
from ..networks.field import FEWEST, learn_field
from ..sample import Sample
from ..scaling import Scaling
from ..transform import Transform
from .outliers import Verdict, consensus, find_outliers, jury, worst

# Against the median score. Gaussian noise passes k medians with probability 2^(-k²).
SUSPECT = 3.0
OUTLYING = 5.0
GROSS = 12.0
LARGE = 6.0  # against the mean error: a smaller fault may be the noise's own long tail
WILD = 8.0  # times the median error of a robust affine fit
NEIGHBOURS = 8


@dataclass(frozen=True, eq=False)
class Screening:
    shifts: Array  # (n, 2): each point's error, in the source
    sizes: Array  # its length in the target, over the point's own deviation if given
    scores: Array  # its length over the deviation that is expected at that place
    absurd: Array  # it misses by half its distance from the others, and by more than their radius


def screen(sample: Sample, trusted: Array, feedback: Feedback) -> Screening:
    """Test every point against the `trusted` ones, itself left out."""
    inliers = sample.take(trusted)
    if len(inliers) < FEWEST or on_a_line(inliers.source) or on_a_line(inliers.target):
        raise Undetermined("Too few points are left to test the others with.")
    if in_a_row(inliers) and not on_a_line(sample.source, ONE_ROW):
        raise Undetermined("A row of points cannot test those beside it.")
    geometry = base_of_correction(inliers)
    feedback.step(0)
    residuals = source_residuals(sample, geometry)
    feedback.step(0)
    field = learn_field(residuals.take(np.flatnonzero(trusted)), QUICK, feedback)
    shifts, variances, others = residuals.values.copy(), np.empty(len(sample)), ~trusted
    shifts[trusted] -= field.held_out
    variances[trusted] = field.variances
    if others.any():
        shifts[others] -= field.network(sample.source[others])
        variances[others] = field.variances_at(sample.source[others], residuals.noise[others])

    slopes = np.nan_to_num(Transform((geometry,), inliers.source).jacobian(sample.source))
    sizes = lengths((slopes @ shifts[..., None])[..., 0])
    scores = lengths(shifts) / np.sqrt(variances + 1e-300) * (sizes > sample.precision)
    unit = Scaling.round(inliers.source)
    reach = np.maximum(lengths(unit.apply(sample.source)) / 2, 1) * unit.scale[0]
    deviations = np.nan_to_num(sample.deviations(geometry), nan=1)
    return Screening(shifts, sizes / deviations, scores, lengths(shifts) > reach)


def find_blunders(sample: Sample, feedback: Feedback) -> Array:
    """A mask of the blunders among many points, which are tested against their neighbours."""
    count = len(sample)
    neighbours, most = nearest(sample.source, NEIGHBOURS), count // 3

    def test(aside: Array, told: Feedback) -> Verdict:
        trial = screen(sample, ~aside, told)
        scores, fresh = trial.scores, np.where(aside, 0, trial.scores)
        usual = np.median(scores[~aside])
        # Many points know their own noise, so a blunder among them must stand out at once.
        if not aside.any() and scores.max() < (OUTLYING if count > 100 else SUSPECT + 0.5) * usual:
            return Verdict(aside)
        # Of neighbours that stand out, only the worst joins the suspects in one round.
        suspects = (scores > SUSPECT * usual) & (aside | (fresh >= fresh[neighbours].max(axis=1)))
        return Verdict(_outliers(trial, aside, neighbours), worst(scores * suspects, most))

    # The first suspects are typing errors and swapped axes, which would wreck any least squares.
    terms = monomials(sample.source - np.median(sample.source, axis=0), 1)
    target = as_complex(sample.target - np.median(sample.target, axis=0))
    misses, median = consensus(terms, target, jury(sample.source))
    wild = worst(misses - WILD * median - np.median(np.abs(target)) / 20, most)
    return find_outliers(wild, test, feedback)


def _outliers(trial: Screening, aside: Array, neighbours: Array) -> Array:
    """Of those set aside, the ones that are far out, by local standards too, and alone in it."""
    usual = np.median(trial.scores[~aside])
    local = np.maximum(usual, np.median(trial.scores[neighbours], axis=1))
    large = trial.sizes > LARGE * trial.sizes[~aside].mean()
    far = trial.scores > local * np.where(large, OUTLYING, GROSS)

    own, others = trial.shifts[:, None], trial.shifts[neighbours]
    along, size = (own * others).sum(axis=2), lengths(own)
    alike = (along > 0.3 * size**2) & (along > 0.8 * size * lengths(others))
    alike &= along < 3 * size**2
    return aside & (trial.absurd | far & (alike.sum(axis=1) < 2))
