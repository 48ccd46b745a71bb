"""Finding wrong ties and control points, by how far the whole adjustment misses each left out."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback
from ..screening.outliers import Verdict, find_outliers, worst
from .block import Block
from .distortion import Distortion
from .equations import TiedSheet
from .estimate import Estimate

TRIMMED = 0.1  # the share of each sheet's points that has no say in what errors are usual
OUTLYING = 8.0  # deviations. Trimming shrinks them, and real distortion has long tails.
HARMLESS = 2e-3  # radii, or about two pixels of a scan: no smaller miss is a mistake


def without_mistakes(block: Block, estimates: list[Estimate]) -> list[TiedSheet] | None:
    """The sheets with the worst mistakes set aside, or None if there is none.

    A mistake inflates the deviations and hides behind them, so those come from a block without
    the points that do worst in `estimates`.
    """
    trimmed = block.with_sheets([one.sheet.without(_doubtful(one)) for one in estimates])
    distortion, least = trimmed.distortion(), HARMLESS / OUTLYING
    distortion = replace(
        distortion,
        point_noise=max(distortion.point_noise, least),
        tie_noise=max(distortion.tie_noise, least),
    )
    usual = [_usual_score(one) for one in trimmed.solve(distortion)[0]]
    ends = np.cumsum([sheet.used.sum() for sheet in block.sheets])

    def without(aside: Array) -> list[TiedSheet]:
        return list(map(TiedSheet.without, block.sheets, np.split(aside, ends[:-1])))

    def test(aside: Array, _: Feedback) -> Verdict:
        rest, outliers = block.with_sheets(without(aside)) if aside.any() else block, aside.copy()
        outliers[~aside] = _worst_mistakes(rest, distortion, usual)
        return Verdict(outliers)

    outliers = find_outliers(np.zeros(ends[-1], bool), test, block.feedback, ends[-1])
    return without(outliers) if outliers.any() else None


def _doubtful(estimate: Estimate) -> Array:
    """The worst of its control points, and the worst of its ties."""
    sheet, order = estimate.sheet, np.argsort(-np.nan_to_num(estimate.scores))
    tested = order[estimate.tested[order]]
    is_tie = tested >= sheet.used[: len(sheet.control)].sum()
    return np.concatenate(
        [rows[: int(np.ceil(TRIMMED * len(rows)))] for rows in (tested[is_tie], tested[~is_tie])]
    )


def _usual_score(estimate: Estimate) -> float:
    """Above 1 for a sheet that is rougher than the series."""
    scores = estimate.scores[estimate.tested]
    return max(float(np.median(scores)), 1) if len(scores) else 1.0


def _worst_mistakes(block: Block, distortion: Distortion, usual: list[float]) -> Array:
    """A mask of all used points. A mistake casts doubt on those around it, so the worst counts."""
    found = []
    for estimate, score in zip(block.solve(distortion)[0], usual):
        sheet = estimate.sheet
        keep = np.append(sheet.keep, np.zeros(len(sheet.ties), bool))[sheet.used]
        wrong = ~keep & (estimate.scores > OUTLYING * score) & (lengths(estimate.misses) > HARMLESS)
        found.append(np.where(wrong, estimate.scores, 0))
    highest = [(scores.max(initial=0), index) for index, scores in enumerate(found)]
    return np.concatenate(
        [
            worst(scores, int(all(own >= highest[index] for index in neighbours)))
            for scores, own, neighbours in zip(found, highest, block.dissection.neighbours)
        ]
    )
