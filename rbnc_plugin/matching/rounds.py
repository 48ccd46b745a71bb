"""Coarse to fine: match windows through a guide, drop false matches, refit the guide, repeat."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial import cKDTree

from ..base.arrays import Array, Mapping, lengths
from ..base.feedback import Feedback
from .guide import FEWEST, agreeing, fit_guide, in_one_piece
from .overlay import Overlap
from .picture import Picture
from .windows import Matches, Windows

_SMALL = 32  # pixels across the windows that only improve the guide
_GUIDE_COUNT = 250
_REPEATS = 8
_SETTLED = 0.75  # pixels of a level: nine matches in ten lie closer to a guide that has converged
_MOST = 0.85  # of the windows
_ALIKE = 0.6  # the usual quality of matches between rasters that look alike
_VAGUEST = 0.4  # pixels of a level: a match with a larger deviation may be off by a whole one
_BLANK = 1e-10  # a picture's corner measure that is mere rounding
_DEPTH = 2  # coarser levels tried where the last round finds only blur or noise


@dataclass
class Rounds:
    """The matching of two pictures from one start."""

    image: Picture
    reference: Picture
    guide: Mapping  # from the image's (pixel, line) to the reference's; each round improves it

    def run(self, count: int, feedback: Feedback) -> Matches | None:
        """About `count` matches over the overlap, or None if the rasters do not match there."""
        overlap = Overlap.of(self.image, self.reference, self.guide)
        if overlap is None:
            return None
        finest = overlap.finest_level
        coarsest = max(int(np.log2(overlap.side / (4 * _SMALL))), finest)
        level, alike = coarsest, False
        while level > finest or level == coarsest:
            share = 0.5 / (coarsest - finest + 1)
            part = feedback.part((coarsest - level) * share, (coarsest - level + 1) * share)
            wanted = _GUIDE_COUNT * 2 // 3 if alike else _GUIDE_COUNT
            matches = self._settle(level, _SMALL, wanted, 0, part)
            alike = matches is not None and _look_alike(matches)
            # A guide from many matches that fill the overlap is good enough to skip a level.
            level -= 2 if matches and len(matches) > _MOST * wanted else 1
        side = overlap.side / 2**finest
        # Larger windows average more noise away, so they grow with the room between them.
        size = _SMALL * (1 + int(side > 8 * _SMALL) + int(side > 3 * _SMALL * np.sqrt(count)))
        return self._settle(finest, size, count, _DEPTH, feedback.part(0.5, 1))

    def _settle(
        self, level: int, size: int, count: int, depth: int, feedback: Feedback
    ) -> Matches | None:
        """Repeat a round while it gains ground: each one leads the guide further out."""
        matches = None
        for repeat in range(_REPEATS):
            part = _ever_less(feedback, repeat)
            latest = self._round(level, size, count, depth, part)
            if latest is None:
                break
            moved = lengths(latest.target - self.guide(latest.source)) / latest.pixel
            grown = len(latest) > 1.05 * len(matches or ())
            if np.quantile(moved, 0.9) < _SETTLED:
                done = latest.share > _MOST or not grown
            else:  # relief can keep it moving for ever
                done = repeat > 1 and not grown
            matches = latest
            done |= not depth and _look_alike(latest) and np.quantile(moved, 0.9) < _SMALL / 10
            if not (done and depth):
                self.guide = fit_guide(
                    latest.source, latest.target, part.part(1, 1), latest.deviation
                )
            if done:
                break
        return matches

    def _round(
        self, level: int, size: int, count: int, depth: int, feedback: Feedback
    ) -> Matches | None:
        """Match at `level`, and fill the gaps from up to `depth` coarser levels."""
        overlap = Overlap.of(self.image, self.reference, self.guide)
        if overlap is None:
            return None
        sites, matches = overlap.sites(size << level, count), None
        room = 0.6 * overlap.spacing(size << level, count)
        for deeper in range(depth + 1):
            windows = Windows.at(sites, level + deeper, size, self.guide, self.reference)
            if not len(windows.corners):
                break
            found = windows.match(self.image, self.reference, _ever_less(feedback, deeper))
            found = replace(found, pixel=found.pixel / 2**deeper)  # held to the same standard
            if matches is not None:
                blank = self.image.corners_at(found.source) < _BLANK
                new = apart(found.source, matches.source, room) & ~blank
                found = matches.joined(found.take(new))
            matches, size = found, min(size, 2 * _SMALL)
            sites = sites[apart(sites, matches.source, room)]
        return None if matches is None else _sound(matches, self.guide)


def _look_alike(matches: Matches) -> bool:
    return matches.share > _MOST and bool(np.median(matches.quality) > _ALIKE)


def _sound(matches: Matches, guide: Mapping) -> Matches | None:
    """Those that are sharp and agree with their neighbours, if they are enough."""
    if len(matches) < FEWEST:
        return None
    deviation, expected = matches.deviation / matches.pixel, guide(matches.source)
    sound = deviation < max(_VAGUEST, 2 * np.median(deviation))
    sound &= agreeing(matches.source, matches.target - expected, matches.pixel)
    if sound.sum() >= FEWEST:
        sound[sound] = in_one_piece(expected[sound], matches.target[sound], matches.pixel[sound])
    return matches.take(sound) if sound.sum() >= FEWEST else None


def apart(positions: Array, others: Array, room: float) -> Array:
    """Which positions lie farther than `room` from all the others."""
    return cKDTree(others).query(positions)[0] > room


def _ever_less(feedback: Feedback, attempt: int) -> Feedback:
    """Progress for one of an unknown number of attempts, of which the first is usually the last."""
    return feedback.part(1 - 0.2**attempt, 1 - 0.2 ** (attempt + 1))
