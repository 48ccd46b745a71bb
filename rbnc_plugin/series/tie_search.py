"""The search for ties over a whole series."""

from __future__ import annotations

from collections import Counter
from itertools import combinations, count
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..engine.neighbours import spread_out
from ..model.fitting import fit
from ..model.points import ControlPoints
from ..runtime.optional import require
from .adjust import first_placements
from .corners import edge_ties
from .first_models import SheetFits
from .overlaps import (
    fills_overlap,
    is_well_placed,
    matched_ties,
    meet_already,
    neighbouring_pairs,
    overlap_of,
)
from .seams import EDGE, OVERLAP
from .ties import Ties

WELL_TIED = 9  # of the user's ties, between two sheets
BLIND_TRIES = 6  # placed images, the nearest in the list, against which a loose one is matched
_TIES_A_SEAM, _TIES_A_SHEET = 150, 240  # that are kept; the time grows with the cube of the second
_SEAMS = 6  # with so many, a sheet needs no more


def _share(rough: ControlPoints | None) -> float:
    """The size of an overlap."""
    return float(np.ptp(rough.source, axis=0).prod()) if rough else 0


class TieSearch:
    def __init__(
        self,
        images: dict[str, Any],
        sheets: dict[str, ControlPoints],
        given: Ties,
        fits: SheetFits,
        feedback: Feedback,
    ) -> None:
        self._images, self._sheets, self._feedback = images, sheets, feedback
        self._dem = fits.dem
        self._models = first_placements(sheets, given, fits, feedback.part(0, 0.1))
        self._given = given
        # A seam that the user has tied needs no second set of ties, as from an earlier run.
        self._tied = Counter(
            frozenset(pair) for marks in given.values() for pair in combinations(marks, 2)
        )
        self._ties: dict[str, dict[str, Array]] = {}
        self._tie_at: dict[tuple[Any, ...], str] = {}
        self._numbers = count(1)
        self._seams: Counter[str] = Counter()
        self._overlaps: Counter[str] = Counter()

    def find(self, overlaps: bool, corners: bool) -> dict[str, dict[str, Array]]:
        """New ties, with ids such as "overlap 3" and "edge 12"."""
        if overlaps:
            self._place_loose_images()
        pairs = [
            pair
            for pair in neighbouring_pairs(self._models)
            if self._tied[frozenset(pair)] < WELL_TIED
        ]
        roughs = {pair: self._rough(*pair) for pair in pairs if overlaps}
        self._overlaps.update(name for pair, rough in roughs.items() if rough for name in pair)
        # In a block of photos each overlaps dozens of others, of which the nearest are enough.
        pairs.sort(key=lambda pair: -_share(roughs.get(pair)) * (self._most(*pair) > _SEAMS))
        unmatched, seams, needless = [], Counter[str](), 0
        for done, (name, other) in enumerate(pairs):
            watch = self._feedback.part(*[0.1 + 0.9 * done / len(pairs)] * 2)
            watch.step(0)
            first, second, rough = (
                self._models[name],
                self._models[other],
                roughs.get((name, other)),
            )
            if rough and (min(seams[name], seams[other]) >= _SEAMS or meet_already(first, second)):
                needless += 1
                continue
            if rough and self._tie_overlap(name, other, rough, watch):
                seams.update((name, other))
            elif (
                not (corners and self._add(EDGE, name, other, *edge_ties(first, second))) and rough
            ):
                unmatched.append(f"{name} and {other}")
        self._feedback.info(
            f"Found {len(self._ties)} ties: in {self._seams[OVERLAP]} overlaps, and along "
            f"{self._seams[EDGE]} edges of masks."
        )
        if needless:
            self._feedback.info(f"In {needless} overlaps the sheets are held well without more.")
        if unmatched:
            self._feedback.warn(
                f"These sheets overlap but do not match there: {'; '.join(unmatched[:10])}"
                f"{' and more' if len(unmatched) > 10 else ''}. Give ties for them, or check "
                "their control points."
            )
        return self._ties

    def _rough(self, name: str, other: str) -> ControlPoints | None:
        self._feedback.step(0.1)
        return overlap_of(self._models[name], self._models[other])

    def _most(self, name: str, other: str) -> int:
        """The overlaps of the sheet that has more."""
        return max(self._overlaps[name], self._overlaps[other], 1)

    def _tie_overlap(self, name: str, other: str, rough: ControlPoints, feedback: Feedback) -> bool:
        """A narrow overlap of unlike drawings may match only one way round."""
        if self._add(OVERLAP, name, other, *self._match(name, other, rough, feedback)):
            return True
        back = overlap_of(self._models[other], self._models[name])
        return back is not None and self._add(
            OVERLAP, other, name, *self._match(other, name, back, feedback)
        )

    def _match(
        self, name: str, other: str, rough: ControlPoints | None, feedback: Feedback
    ) -> tuple[Array, Array]:
        require("scipy", "Finding ties where sheets overlap")
        mask = self._sheets[other].frame.mask
        sure = rough is not None and all(is_well_placed(self._models[one]) for one in (name, other))
        images = self._images[name], self._images[other]
        ours, theirs = matched_ties(*images, rough, sure, mask, feedback)
        share = _TIES_A_SHEET // min(self._most(name, other), 2 * _SEAMS)
        some = spread_out(ours, min(share, _TIES_A_SEAM))
        return ours[some], theirs[some]

    def _place_loose_images(self) -> None:
        """Give each loose image a first model, from a placed one that it matches."""
        place, tried = {name: index for index, name in enumerate(self._images)}, set()
        watch, placed_more = self._feedback.part(0.1, 0.1), True
        while placed_more:
            placed_more = False
            for name in (name for name in self._images if name not in self._models):
                nearest = sorted(self._models, key=lambda other: abs(place[other] - place[name]))
                for other in nearest[:BLIND_TRIES]:
                    if (name, other) not in tried and self._place_by(name, other, watch):
                        placed_more = True
                        break
                    tried.add((name, other))

    def _place_by(self, name: str, other: str, feedback: Feedback) -> bool:
        source, on_other = self._match(name, other, None, feedback)
        model = self._models[other]
        target = model.forward(on_other)
        landed = np.isfinite(target).all(axis=1)
        points = ControlPoints.of(
            source[landed], target[landed], model.crs, frame=self._sheets[name].frame
        )
        try:
            placed = fit(points, dem=self._dem, feedback=feedback.muted())
        except Cancelled:
            raise
        except RbncError:  # no matches, or too few
            return False
        if not fills_overlap(source, placed, model):
            return False
        self._models[name] = placed
        return True

    def _new_id(self, kind: str) -> str:
        return next(tie for n in self._numbers if (tie := f"{kind} {n}") not in self._given)

    def _add(self, kind: str, name: str, other: str, ours: Array, theirs: Array) -> bool:
        """Marks at the same position on a sheet are one tie, as at the corner of four sheets."""
        for marks in zip(ours, theirs):
            keys = [(sheet, *at.round(3).tolist()) for sheet, at in zip((name, other), marks)]
            known = [self._tie_at[key] for key in keys if key in self._tie_at]
            tie = known[0] if known else self._new_id(kind)
            joined = self._ties.setdefault(tie, {})
            for same in set(known) - {tie}:
                joined.update(self._ties.pop(same))
            joined.update(zip((name, other), marks))
            self._tie_at.update(
                {(sheet, *at.round(3).tolist()): tie for sheet, at in joined.items()}
            )
        self._seams[kind] += len(ours) > 0
        return len(ours) > 0
