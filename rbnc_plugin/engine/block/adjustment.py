"""The adjustment: each sheet is a geometric model plus a Gaussian process, joined at the ties."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from .block import Block
from .distortion import USUAL, Distortion
from .equations import TiedSheet
from .estimate import Estimate
from .mistakes import without_mistakes

MOST_STEPS = 12
MOST_SCREENINGS = 5
MOST_WEIGHINGS = 3
UNEVEN = 2.5  # a seam whose variance is off by less is as good as the others
EXACT = 3e-5  # radii, or some hundredths of a pixel
ROUGHLY, FINELY = 0.03, 0.002  # a Gauss-Newton step of so many radii leaves an error of its square


@dataclass(frozen=True, eq=False)
class Adjustment:
    estimates: list[Estimate]
    ground: Array  # (ties, 2): their targets
    factor: float  # for all variances


def adjust(
    sheets: list[TiedSheet], ground: Array, steps: Array, screening: bool, feedback: Feedback
) -> Adjustment:
    """`ground` holds first guesses of the ties' targets; `steps` are small lengths on its axes.

    `screening` says whether mistakes are looked for.
    """
    # 1. Close the seams roughly, and set mistakes aside. They must not bend the geometries.
    watch = feedback.part(0, 0)
    for _ in range(MOST_SCREENINGS):
        estimates, closed = _settled(Block(sheets, ground, steps, watch), USUAL, ROUGHLY)
        improved = [estimate.improved for estimate in estimates]
        block = Block(improved, closed, steps, watch)
        if not screening or (screened := without_mistakes(block, estimates)) is None:
            break
        sheets = [replace(sheet, used=one.used) for sheet, one in zip(sheets, screened)]

    # 2. Learn how the series is distorted and how noisy each seam is, and then how rough each
    # sheet is against the others.
    watch = feedback.part(0.6, 0.6)
    for _ in range(MOST_WEIGHINGS):
        distortion = block.distortion()
        estimates, ground = block.solve(distortion)
        sheets, change = with_seam_noises([estimate.improved for estimate in estimates], estimates)
        # Where the usual tie is exact, a seam that does not close shows a rough sheet, not noise.
        if change < UNEVEN or distortion.tie_noise < EXACT:
            sheets = [estimate.improved for estimate in estimates]
            break
        block = Block(sheets, ground, steps, watch)
    sheets = [replace(sheet, roughness=one.roughness) for sheet, one in zip(sheets, estimates)]
    block = Block(sheets, ground, steps, watch)

    # 3. Solve for good.
    estimates, ground = _settled(block, distortion, FINELY)
    return Adjustment(estimates, ground, _calibration(estimates))


def _settled(block: Block, distortion: Distortion, least: float) -> tuple[list[Estimate], Array]:
    """Take Gauss-Newton steps until no coefficient changes by `least`."""
    for _ in range(MOST_STEPS):
        estimates, ground = block.solve(distortion)
        if max(np.abs(estimate.step).max() for estimate in estimates) < least:
            break
        sheets = [estimate.improved for estimate in estimates]
        block = Block(sheets, ground, block.steps, block.feedback)
    return estimates, ground


def _calibration(estimates: list[Estimate]) -> float:
    """Allow for the deviations having been chosen to suit these very control points."""
    tested = sum(int(one.tested[: len(one.sheet.control)].sum()) for one in estimates)
    return 1.2 + 12 / np.clip(tested, 2, 100)


PRIOR_EQUATIONS = 4  # the weight of "these ties are as noisy as we thought"


def with_seam_noises(
    sheets: list[TiedSheet], estimates: list[Estimate]
) -> tuple[list[TiedSheet], float]:
    """One step of variance component estimation, and the largest factor by which it changed any."""
    seam_of = _seams(sheets)
    seams = seam_of[np.concatenate([estimate.sheet.used_ties for estimate in estimates])]
    shares = np.vstack([estimate.tie_noise_shares for estimate in estimates])
    found, expected = (np.bincount(seams, share, seam_of.max() + 1) for share in shares.T)
    factors = (PRIOR_EQUATIONS + found) / (PRIOR_EQUATIONS + expected)

    def updated(sheet: TiedSheet) -> TiedSheet:
        own = np.append(np.ones(len(sheet.control)), factors[seam_of[sheet.ties]])
        return replace(sheet, noises=sheet.noises * own)

    return list(map(updated, sheets)), float(np.exp(np.abs(np.log(factors)).max()))


def _seams(sheets: list[TiedSheet]) -> Array:
    """For each tie, a number that stands for the first and the last sheet that it is on."""
    ends = np.zeros((max(sheet.ties.max() for sheet in sheets) + 1, 2), int)
    for index, sheet in enumerate(sheets):
        ends[sheet.ties, 1] = index
    for index, sheet in reversed(list(enumerate(sheets))):
        ends[sheet.ties, 0] = index
    return np.unique(ends @ [len(sheets), 1], return_inverse=True)[1]
