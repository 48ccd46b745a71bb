"""A quick fit that says how far each point lies from where the others put it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback
from ..geometric import Affine, Undetermined
from ..geometric.choice import plausible_bases
from ..geometric.similarity import on_a_line
from ..geometric.validation import source_residuals
from ..networks.collocation import QUICK
from ..networks.field import FEWEST, learn_field
from ..sample import Sample
from ..scaling import Scaling
from ..transform import Transform


@dataclass(frozen=True, eq=False)
class Screening:
    shifts: Array  # (n, 2): each point's error, in the source
    sizes: Array  # its length in the target, over the point's own deviation if given
    scores: Array  # its length over the deviation that is expected at that place
    absurd: Array  # it misses by half its distance from the others, and by more than their radius
    spare: int  # equations beyond those that the geometric model takes


def screen(sample: Sample, trusted: Array, feedback: Feedback) -> Screening:
    """Test every point against the `trusted` ones, itself left out."""
    inliers = sample.take(trusted)
    if len(inliers) < FEWEST or on_a_line(inliers.source) or on_a_line(inliers.target):
        raise Undetermined("Too few points are left to test the others with.")
    geometry = (plausible_bases(inliers) or [Affine.fit(inliers)])[-1]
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
    spare = 2 * len(inliers) - len(geometry.coefficients)
    unit = Scaling.round(inliers.source)
    reach = np.maximum(lengths(unit.apply(sample.source)) / 2, 1) * unit.scale[0]
    deviations = np.nan_to_num(sample.deviations(geometry), nan=1)
    return Screening(shifts, sizes / deviations, scores, lengths(shifts) > reach, spare)
