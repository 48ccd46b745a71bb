"""Matching from one start: grey values first, then edges, and the tests that a match must pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.feedback import Feedback
from .alignment import Alignment
from .chance import ChanceTest
from .edge_matches import edge_matches
from .guide import FEWEST
from .repeats import best_rival
from .rounds import Rounds, apart
from .starts import Start
from .windows import Matches

GOOD_SHARE = 0.5  # of the windows with detail: with so many matched, edges are not needed
_SPARSE, _NEARLY_ALL = 0.15, 0.85  # of the windows that there is room for; of those with detail
_AS_GOOD, _BETTER = 0.92, 1.04  # another period's fit over the match's own
_SUSPECT = 0.85  # the same for a correlation, above which that period is looked into
_ROOM = 16  # pixels of an overlay that a match of edges keeps clear of one of grey values
_NEAR = 6  # pixels
_MOVES = 4  # from period to period


@dataclass(frozen=True, eq=False)
class Match:
    matches: Matches
    alignment: Alignment  # its guide follows the matches
    by_edges: int = 0  # how many of the matches
    ambiguous: bool = False  # another period of a repeating pattern fits as well
    rival: float = 0  # how well the best other period fits, against this one


def attempt(start: Start, count: int, feedback: Feedback) -> Match | None:
    """None if what matches from this start could be chance, or only a frame that both share."""
    return at_best_period(start, lambda one, told: _match(one, count, told), _SUSPECT, feedback)


def at_best_period(
    start: Start,
    match_from: Callable[[Start, Feedback], Match | None],
    suspect: float,
    feedback: Feedback,
) -> Match | None:
    """The match from this start, or from another period of a pattern if that fits better."""
    match = match_from(start, feedback)
    done = feedback.part(1, 1)
    for _ in range(_MOVES):
        if match is None:
            return None
        ratio, rival = best_rival(match.alignment, suspect, done)
        if ratio < _BETTER:
            return replace(match, ambiguous=start.ambiguous or ratio > _AS_GOOD, rival=ratio)
        start = replace(start, alignment=replace(start.alignment, guide=rival))
        match = match_from(start, done)
    return match and replace(match, ambiguous=True, rival=1)


def _match(start: Start, count: int, feedback: Feedback) -> Match | None:
    grey = None
    if start.precise:
        grey = _by_grey_values(start.alignment, start.test, count, feedback)
        if grey and _suffices(grey, count):
            return grey
        feedback = feedback.part(1, 1)
    aligned = (grey or start).alignment.glanced()[1].sharpened(feedback.part(0, 0.2))
    if not start.test.passes(aligned.evidence):
        return grey if grey and grey.matches.share >= GOOD_SHARE / 2 else None
    grey = grey or _by_grey_values(aligned, start.test, count, feedback.part(0.2, 0.8))
    if grey and _suffices(grey, count):
        return grey
    return _with_edges(grey, aligned, count, feedback.part(0.8, 1))


def _suffices(grey: Match, count: int) -> bool:
    """Not if many windows fail; nor if some do and few had detail, as along a lone coast."""
    matches, overlap = grey.matches, grey.alignment.overlap
    room = (overlap.side / 2**overlap.finest_level / 32) ** 2 if overlap else 0
    sparse = len(matches) < _SPARSE * min(count, room)
    return matches.share >= (_NEARLY_ALL if sparse else GOOD_SHARE)


def _with_edges(
    grey: Match | None, aligned: Alignment, count: int, feedback: Feedback
) -> Match | None:
    """Fill the gaps between too few matches of grey values, which are the more precise."""
    plane = grey and ground_plane(grey.matches, gradual=aligned.evidence.slight)
    if aligned.evidence.slight and not plane:
        return None
    if plane:
        aligned = replace(aligned, guide=plane)
    edges = edge_matches(aligned, count, feedback)
    if edges is None:
        return grey
    if grey is None or _biased(grey.matches, edges, aligned):
        return Match(edges, aligned, len(edges))
    precise = grey.matches
    if plane:
        precise, edges = on_plane(precise, plane), on_plane(edges, plane)
    gaps = edges.take(apart(edges.source, precise.source, _ROOM * aligned.step))
    joined = precise.joined(gaps)
    tried = round(len(joined) / max(edges.share, precise.share))
    return Match(replace(joined, tried=tried), aligned, len(gaps))


def _biased(grey: Matches, edges: Matches, aligned: Alignment) -> bool:
    """Grey values put a drawn line beside the border that it stands for, and edges do not."""
    by_grey, by_edges = (
        np.median(lengths(some.target - aligned.guide(some.source))) for some in (grey, edges)
    )
    return bool(by_grey > max(2 * by_edges, np.median(edges.pixel)))


def _by_grey_values(
    start: Alignment, test: ChanceTest, count: int, feedback: Feedback
) -> Match | None:
    rounds = Rounds(start.image, start.reference, start.guide)
    matches = rounds.run(count, feedback)
    if matches is None:
        return None
    for alignment in replace(start, guide=rounds.guide).tested():
        if test.passes(alignment.evidence):
            return Match(matches, alignment)
    # Matches that keep to a guide which has passed the test need not pass it again.
    strayed = np.median(lengths(matches.target - start.guide(matches.source)) / matches.pixel)
    return Match(matches, start) if test.passes(start.evidence) and strayed < _NEAR else None


_ON_PLANE = 2.0  # pixels of a match's window
_CLEAR = 5.0  # the same, for a match that clearly stands off the plane
_TRIALS = 300


def ground_plane(matches: Matches, *, gradual: bool = False) -> Mapping | None:
    """An affine mapping that half of the matches lie on, if the rest stand clear of it.

    Hills and warped paper leave a plane gradually, so they give None, unless that is allowed.
    """
    middle = matches.source.mean(axis=0)

    def design(xy: Array) -> Array:
        return np.column_stack([np.ones(len(xy)), xy - middle])

    rows = design(matches.source)
    picks = np.random.default_rng(0).integers(len(matches), size=(_TRIALS, 3))
    trials = np.linalg.pinv(rows[picks]) @ matches.target[picks]
    misses = lengths(rows @ trials - matches.target) / matches.pixel
    miss = misses[np.minimum(misses, _ON_PLANE).sum(axis=1).argmin()]
    for _ in range(2):
        on = miss < _ON_PLANE
        if on.sum() < max(FEWEST, len(matches) / 2):
            return None
        coefficients = np.linalg.lstsq(rows[on], matches.target[on], rcond=None)[0]
        miss = lengths(rows @ coefficients - matches.target) / matches.pixel
    clear, off = (miss > _CLEAR).sum(), (miss > _ON_PLANE).sum()
    return (lambda xy: design(xy) @ coefficients) if gradual or clear > 0.7 * off > 0 else None


def on_plane(matches: Matches, plane: Mapping) -> Matches:
    return matches.take(lengths(plane(matches.source) - matches.target) < _ON_PLANE * matches.pixel)
