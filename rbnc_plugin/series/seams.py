"""Seams whose ties are wrong as a whole. They bear each other out, so no single one stands out."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from ..base.arrays import Array, lengths
from ..base.units import distance
from ..engine.accuracy import radius_95
from ..model.model import Model
from .first_models import radius_of
from .ties import SheetTies

OVERLAP, EDGE = "overlap", "edge"  # the ids of found ties are these words and a number
# In a sheet's radius:
MISMATCH = 0.03  # by so much, neighbours that were drawn apart may differ beyond their errors
DRIFT = 0.1  # the same, if one of them has only been placed roughly, by its ties
CLICK = 0.003  # a person's tie may differ from found ones by so much


def found_by(tie: Hashable) -> str | None:
    """`OVERLAP` or `EDGE`; None for a person's tie. The id tells, also in a table of ties."""
    match = re.fullmatch(rf"({OVERLAP}|{EDGE}) \d+", str(tie))
    return match[1] if match else None


@dataclass(frozen=True, eq=False)
class Seam:
    """The ties of one origin that two sheets share."""

    sheets: tuple[int, int]
    found_by: str | None
    numbers: Array
    marks: Array  # (2, k, 2): on each sheet
    gaps: Array  # (k, 2): from where the first sheet puts them to where the second does


def wrong_seams(
    names: Sequence[Hashable],
    firsts: Sequence[Model | None],
    ties: Sequence[SheetTies],
    ids: Sequence[Hashable],
) -> list[tuple[Seam, str]]:
    """Each seam to leave out, with the reason for the user."""
    models = {index: model for index, model in enumerate(firsts) if model}
    seams = list(_seams(models, ties, ids))
    by_hand = {seam.sheets: seam for seam in seams if not seam.found_by}
    wrong = []
    for seam in seams:
        pair = [models[index] for index in seam.sheets]
        between = "between sheets {} and {}".format(*(names[index] for index in seam.sheets))
        if _too_far_apart(seam, pair):
            gap = distance(float(np.nanmedian(lengths(seam.gaps))), pair[0].unit)
            reason = f"join places {gap} apart, and were left out. Do they name the right sheets?"
            wrong.append((seam, f"The {len(seam.numbers)} ties {between} {reason}"))
        elif seam.found_by and seam.sheets in by_hand:
            own = by_hand[seam.sheets]
            if not _too_far_apart(own, pair) and _outranked(seam, own, radius_of(pair[0])):
                advice = " Check the two masks." if seam.found_by == EDGE else ""
                reason = f"contradict your own, and were left out.{advice}"
                wrong.append((seam, f"The ties that were found {between} {reason}"))
    return wrong


def _seams(
    models: dict[int, Model], ties: Sequence[SheetTies], ids: Sequence[Hashable]
) -> Iterator[Seam]:
    rows_of: dict[int, list[tuple[int, int]]] = defaultdict(list)
    for index in models:
        for row, number in enumerate(ties[index].numbers.tolist()):
            rows_of[number].append((index, row))
    shared: dict[tuple[int, int, str | None], list[tuple[int, int]]] = defaultdict(list)
    for number, sightings in rows_of.items():
        for (first, row), (second, other_row) in combinations(sightings, 2):
            shared[first, second, found_by(ids[number])].append((row, other_row))
    for (first, second, origin), pairs in shared.items():
        rows, other_rows = np.transpose(pairs)
        marks = np.array([ties[first].source[rows], ties[second].source[other_rows]])
        gaps = models[first].residuals_at(marks[0], models[second].forward(marks[1]))
        yield Seam((first, second), origin, ties[first].numbers[rows], marks, gaps)


def _too_far_apart(seam: Seam, pair: list[Model]) -> bool:
    """Whether most of the ties, and two at least, are beyond any error of the two sheets."""
    share = DRIFT if any(model.tie_count for model in pair) else MISMATCH
    far = lengths(seam.gaps) > share * min(map(radius_of, pair))
    if far.any():
        # A sheet that was placed by its ties would excuse them with the error that they cause.
        own = [(model, marks) for model, marks in zip(pair, seam.marks) if not model.tie_count]
        squares = sum(radius_95(model.covariance(marks)) ** 2 for model, marks in own)
        far &= lengths(seam.gaps) > 2 * np.sqrt(squares)
    return bool(far.sum() > max(len(far) / 2, 1))


def _outranked(found: Seam, own: Seam, radius: float) -> bool:
    """Whether a person's ties contradict the found ones. One alone does not outrank a match."""
    known = np.isfinite(found.gaps[:, 0])
    if not known.any() or (found.found_by == OVERLAP and len(own.numbers) < 2):
        return False
    marks, gaps = found.marks[0][known], found.gaps[known]
    middle, usual = marks.mean(axis=0), gaps.mean(axis=0)
    trend = np.linalg.lstsq(marks - middle, gaps - usual, rcond=0.05)[0]  # none across an edge
    scatter = np.median(lengths(gaps - usual - (marks - middle) @ trend))
    misses = lengths(own.gaps - usual - (own.marks[0] - middle) @ trend)
    return bool((misses > max(4 * scatter, CLICK * radius)).mean() > 0.5)
