"""Passing exactly through control points, by small bumps after any model.

A bump moves its own point and stops short of the next, so there are no equations to solve, and the
model stays as it was further away. Where a point has far to go and little room, several rounds of
bumps take it there. No round is steep enough to fold, so their sequence cannot fold either.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, lengths
from ...base.feedback import Feedback
from ..neighbours import nearest
from ..networks.bumps import Bumps
from ..sample import Sample
from ..screening.screened import Screened
from ..settings import Settings
from ..transform import Transform

# A bump's radius, as a share of the spacing of the points around it. Wider ones would spread a
# point's own noise: this adds about 2 % to the error elsewhere where the offsets are noise alone.
_REACH = 0.45
_HARM = 1.03  # by which bumps may raise the offsets of the points that they would cover
_ROOM = 6  # the least radius, in lengths of the shift; the slope is then 0.35
_STEEPEST = 0.6  # slope of a round, where bumps overlap; 1 could fold
_NARROWING = 0.7  # from round to round, of the bumps that move close points together
_ROUNDS, _LAST_ROUNDS = 80, 4  # the last are for the points that have room, come what may
_TURNS = np.exp(2j * np.pi * np.arange(8) / 8)
_PROBES = np.concatenate([_TURNS / 4, _TURNS / 2]).view(float).reshape(-1, 2)  # in radii


@dataclass(frozen=True, eq=False)
class Exactness:
    """A stage in the plane of the fit. Each round moves the positions that the last one left."""

    rounds: tuple[Bumps, ...]

    def apply(self, positions: Array, source: Array) -> Array:
        for bumps in self.rounds:
            positions = positions + bumps(positions)
        return positions


def exact_rows(screened: Screened, settings: Settings) -> Array:
    """A mask of the screened points that the settings ask to be met: none, the kept ones or all."""
    keep = screened.keep
    asked = keep if settings.exact == "keep" else np.full(len(keep), bool(settings.exact))
    return np.isin(np.arange(len(screened.sample)), screened.rows[asked])


def pass_through(
    transform: Transform, sample: Sample, chosen: Array, feedback: Feedback
) -> Transform:
    """`transform`, followed by a stage that takes the points in the mask `chosen` to their targets.

    Points that only a fold could take there are left short of them.
    """
    if not chosen.any():
        return transform
    landed = transform(sample.source)
    chosen = chosen & np.isfinite(landed + sample.target).all(axis=1)
    here, goals, rounds = landed[chosen], sample.target[chosen], []
    reach = (
        _REACH
        * _distances(np.where(np.isnan(sample.target), landed, sample.target), 4).mean(axis=1)[
            chosen
        ]
    )
    reach = _harmless(here, goals - here, reach)
    rounding = 4 * np.spacing(np.abs(sample.target).max())
    for number in range(_ROUNDS):
        feedback.step(number / _ROUNDS)
        shifts = np.where(lengths(goals - here)[:, None] > rounding, goals - here, 0)
        if not shifts.any():
            break
        bumps = _gentle(_round(here, shifts, reach, number))
        if not len(bumps.radii):
            break
        rounds.append(bumps)
        here = here + bumps(here)
    return transform.followed_by(Exactness(tuple(rounds))) if rounds else transform


def _harmless(here: Array, shifts: Array, reach: Array) -> Array:
    """The reach, cut down until the bumps would do little harm at each other's points."""
    sizes = lengths(shifts)
    for share in (1, 0.3, 0.1, 0.01):
        of_others = Bumps(here, np.maximum(share * reach, _ROOM * sizes), shifts)(here) - shifts
        if lengths(shifts - of_others).sum() <= _HARM * sizes.sum():
            return share * reach
    return 1e-4 * reach


def _round(here: Array, shifts: Array, reach: Array, number: int) -> Bumps:
    """Bumps for the points that lack room, or if all have enough, for all."""
    room = np.maximum(0.99 * _distances(here, 1).min(axis=1, initial=np.inf), 1e-9 * reach.max())
    needed = _ROOM * lengths(shifts)
    cramped = needed > room
    if not cramped.any() or number >= _ROUNDS - _LAST_ROUNDS:
        moving = (needed > 0) & ~cramped
        radii = np.minimum(np.maximum(reach, needed), room)
        return Bumps(here[moving], radii[moving], shifts[moving])
    # Wide bumps move close points together, and ever narrower ones then part them.
    centres, shifts, needed = here[cramped], shifts[cramped], needed[cramped]
    radii = np.maximum(needed * _NARROWING**number, room[cramped])
    overlap = Bumps(centres, radii, np.ones((len(radii), 1)))(centres)
    return Bumps(centres, radii, shifts * np.minimum(radii / needed, 1)[:, None] / overlap)


def _gentle(bumps: Bumps) -> Bumps:
    """The bumps, lowered around any place where they are too steep together."""
    shifts, radii = bumps.shifts, bumps.radii[:, None, None]
    probes = (bumps.centres[:, None] + radii * _PROBES).reshape(-1, 2)
    steps = np.repeat(1e-3 * bumps.radii, len(_PROBES))[:, None]
    while True:
        lowered = Bumps(bumps.centres, bumps.radii, shifts)
        by_x, by_y = (lowered(probes + steps * axis) - lowered(probes) for axis in np.eye(2))
        slopes = np.hypot(lengths(by_x), lengths(by_y)) / steps[:, 0]
        steep = slopes > _STEEPEST
        if not steep.any():
            return lowered
        # A bump has a part in it if its disc holds a steep probe.
        involved = np.zeros(len(shifts), bool)
        for probe in probes[steep]:
            involved |= lengths(bumps.centres - probe) < bumps.radii
        shifts = np.where(involved[:, None], 0.7 * shifts, shifts)


def _distances(points: Array, count: int) -> Array:
    """From each point to its nearest others: `count` of them, or as many as there are."""
    count = min(count, len(points) - 1)
    if not count:
        return np.empty((len(points), 0))
    return lengths(points[nearest(points, count)] - points[:, None])
