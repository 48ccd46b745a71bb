"""First positions for the tie points, and which sheets are held at all.

Positions are complex numbers, so that a similarity is w = a z + b. Two points hold a sheet.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, as_pairs
from ..screening.outliers import consensus, jury

THIRD_OFF = 0.1  # of their radius: three points that miss a similarity by more have a mistake


@dataclass(frozen=True, eq=False)
class SheetMarks:
    """What is marked on one sheet."""

    source: Array  # of its control points
    target: Array
    ties: dict[int, complex]  # each tie's source position


def place_ties(
    sheets: Sequence[SheetMarks], known: dict[int, complex], scale: float | None
) -> dict[int, tuple[complex, complex]]:
    """Add the other ties to `known`. Returns a and b for each sheet that is held, by its index.

    `scale` is the usual size of a, if that is known.
    """
    sheets_of: dict[int, list[int]] = {}
    for index, sheet in enumerate(sheets):
        for tie in sheet.ties:
            sheets_of.setdefault(tie, []).append(index)

    def spread(
        positions: dict[int, complex], start: Iterable[int], among: set[int], on_the_ground: bool
    ) -> dict[int, tuple[complex, complex]]:
        """Place sheet after sheet by the ties so far. Returns each one's similarity."""
        placed, queue = {}, list(start)
        for index in queue:
            if index in placed or index not in among:
                continue
            sheet = sheets[index]
            pairs = [(at, positions[tie]) for tie, at in sheet.ties.items() if tie in positions]
            if on_the_ground:
                pairs += zip(sheet.source, sheet.target)
            if similarity := _similarity(pairs, scale if on_the_ground else 1.0):
                a, b = placed[index] = similarity
                for tie in sheet.ties.keys() - positions.keys():
                    positions[tie] = a * sheet.ties[tie] + b
                    queue.extend(sheets_of[tie])
        return placed

    loose = set(range(len(sheets)))
    best_known_first = sorted(loose, key=lambda index: -len(sheets[index].source))
    held = spread(known, best_known_first, loose, True)
    loose -= held.keys()

    # Sheets with a point each, or none, may still hold each other as one block.
    untried = set(loose)
    while untried:
        first = min(untried)
        local = dict(sheets[first].ties)
        beside = [index for tie in local for index in sheets_of[tie]]
        block = spread(local, beside, loose, False)
        untried -= {first, *block}
        pairs = [(at, known[tie]) for tie, at in local.items() if tie in known]
        for index, (a, b) in block.items():
            pairs += zip(a * sheets[index].source + b, sheets[index].target)
        if block and (similarity := _similarity(pairs, scale)):
            a, b = similarity
            known.update({tie: a * at + b for tie, at in local.items() if tie not in known})
            held.update(spread(known, sorted(loose), loose, True))
            loose -= held.keys()
            untried = set(loose)
    return held


def _similarity(
    pairs: list[tuple[complex, complex]], scale: float | None
) -> tuple[complex, complex] | None:
    """Least squares on the points that agree with the best two. None if they mark one place."""
    z, w = np.array(pairs, complex).reshape(-1, 2).T
    if len(z) > 3:
        terms = np.column_stack([np.ones(len(z)), z - z.mean()])
        misses, median = consensus(terms, w - w.mean(), jury(as_pairs(z)))
        agree = misses <= 8 * median + 1e-9 * np.abs(w - w[0]).max()
        z, w = z[agree], w[agree]
    elif len(z) == 3:
        agree = _agreeing_of_three(z, w, scale)
        z, w = z[agree], w[agree]
    if len({*z}) < 2 or len({*w}) < 2:
        return None
    a = np.vdot(z - z.mean(), w - w.mean()) / np.vdot(z - z.mean(), z - z.mean())
    return complex(a), complex(w.mean() - a * z.mean())


def _agreeing_of_three(z: Array, w: Array, scale: float | None) -> Array:
    """A mask. Three have no majority, but the sheets of a series are of one scale."""
    with np.errstate(all="ignore"):
        factors = (np.roll(w, 1) - np.roll(w, 2)) / (np.roll(z, 1) - np.roll(z, 2))  # without each
        misses = np.abs(np.roll(w, 1) + factors * (z - np.roll(z, 1)) - w)
        errors = np.nan_to_num(np.abs(np.log(np.abs(factors) / (scale or np.nan))), nan=np.inf)
    mistaken = not (misses <= THIRD_OFF * w.std()).any() and errors.min() < THIRD_OFF
    return np.arange(3) != (errors.argmin() if mistaken else -1)
