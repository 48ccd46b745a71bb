"""The noise of each seam's ties. Some seams are matched finely, and others clicked or drawn."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..arrays import Array
from .estimate import Estimate
from .sheet import Sheet

PRIOR_EQUATIONS = 4  # the weight of "these ties are as noisy as we thought"


def with_seam_noises(sheets: list[Sheet], estimates: list[Estimate]) -> tuple[list[Sheet], float]:
    """One step of variance component estimation, and the largest factor by which it changed any."""
    seam_of = _seams(sheets)
    seams = seam_of[np.concatenate([estimate.sheet.used_ties for estimate in estimates])]
    shares = np.vstack([estimate.tie_noise_shares for estimate in estimates])
    found, expected = (np.bincount(seams, share, seam_of.max() + 1) for share in shares.T)
    factors = (PRIOR_EQUATIONS + found) / (PRIOR_EQUATIONS + expected)

    def updated(sheet: Sheet) -> Sheet:
        own = np.append(np.ones(len(sheet.control)), factors[seam_of[sheet.ties]])
        return replace(sheet, noises=sheet.noises * own)

    return list(map(updated, sheets)), float(np.exp(np.abs(np.log(factors)).max()))


def _seams(sheets: list[Sheet]) -> Array:
    """For each tie, a number that stands for the first and the last sheet that it is on."""
    ends = np.zeros((max(sheet.ties.max() for sheet in sheets) + 1, 2), int)
    for index, sheet in enumerate(sheets):
        ends[sheet.ties, 1] = index
    for index, sheet in reversed(list(enumerate(sheets))):
        ends[sheet.ties, 0] = index
    return np.unique(ends @ [len(sheets), 1], return_inverse=True)[1]
