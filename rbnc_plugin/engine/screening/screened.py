"""The points that a fit goes on with, and the way back to those that were given."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, Mapping
from ...base.errors import RbncError
from ...base.feedback import Feedback
from ..sample import Sample
from .repeats import merge_repeats


@dataclass(frozen=True, eq=False)
class Screened:
    """Arrays have a row for each point that was given."""

    given: Sample
    keep: Array  # a mask of those that are never set aside
    sample: Sample  # one point for each place, without blunders
    rows: Array  # each point's row in `sample`, or -1 if it was set aside
    blunders: Array  # a mask
    conflicts: tuple[tuple[int, int], ...]  # a point left out, and the one kept at its place

    @property
    def aside(self) -> Array:
        """A mask of the blunders and the points that lost a conflict."""
        return self.rows < 0

    @property
    def one_a_place(self) -> Array:
        """The indices of the fitted points, with only the first of any that were merged."""
        return np.flatnonzero(~self.aside)[np.unique(self.rows[~self.aside], return_index=True)[1]]

    def for_each_given(self, values: Array) -> Array:
        """Spread values that belong to the rows of `sample`; NaN for points set aside."""
        spread = values[self.rows]
        spread[self.aside] = np.nan
        return spread

    def held_out(self, mapping: Mapping, held_out: Array) -> Array:
        """Where each given point lands unseen, from where the rows of `sample` do.

        Points set aside were never seen. Merged ones lie a hair from their place's mean.
        """
        offsets = (mapping(self.sample.source) - held_out)[self.rows]
        return mapping(self.given.source) - np.where(self.aside[:, None], 0, offsets)


def screen_points(
    given: Sample,
    keep: Array,
    find_blunders: Callable[[Sample, Feedback], Array],
    feedback: Feedback,
    prepare: Callable[[Sample], Sample] = lambda sample: sample,
) -> Screened:
    """Merge repeated points, then set blunders aside, but none that the mask `keep` marks."""
    repeats = merge_repeats(given, keep, feedback.part(0, 0.1))
    one_place = len(repeats.merged) < 2 or not np.ptp(given.target, axis=0).any()
    if one_place and (given.scene.placement is None or len(repeats.merged) > 1):
        raise RbncError("The control points all mark one place; a fit needs at least two places.")
    merged = prepare(repeats.merged)
    blunders = find_blunders(merged, feedback.part(0.1, 1))
    blunders[repeats.places[keep]] = False

    row_of_place = np.full(len(blunders), -1)
    row_of_place[~blunders] = np.arange((~blunders).sum())
    rows = row_of_place[repeats.places]
    rows[[left_out for left_out, _ in repeats.conflicts]] = -1
    sample = merged.without(blunders)
    return Screened(given, keep, sample, rows, blunders[repeats.places], repeats.conflicts)
