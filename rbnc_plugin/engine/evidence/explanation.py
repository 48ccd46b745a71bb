"""Which kind of image explains the points best."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from ...base.arrays import Array, determinants, jacobians, lengths, solve_pairs
from ...base.bounds import grid_over
from ..geometric import Geometry, Undetermined
from ..geometric.projective import triangle_areas
from ..geometric.rows import in_a_row
from ..networks.restraint import Ensemble, Hull
from ..sample import Sample
from ..transform import Correction, Transform
from .hypotheses import Weighed, log_sum, weigh_hypotheses
from .linearised import Linearised, linearise, starts
from .priors import CAMERA_ODDS, HORIZON_ODDS, KINDS, PLACED, SCAN, WIDE_LENS, ImageKind, turn_odds

# Between these counts of points, the weighed explanations hand their say over to validation.
HANDOVER = 40, 60
TRUSTED_RADIUS = 1.5  # in the image's radii. Within as much again, the correction levels off.
CONTENDER = 0.2  # of the likeliest kind's probability: one with less is never taken


@dataclass(frozen=True, eq=False)
class Explanation:
    sample: Sample
    kinds: tuple[Weighed, ...]

    @cached_property
    def probes(self) -> Array:
        """Positions over the image or, if its size is unknown, around the points."""
        if self.sample.scene.bounds:
            return grid_over(self.sample.scene.bounds, 6, 6)
        rings = np.outer([0.5, 1.1, 1.6], np.exp(2j * np.pi * np.arange(12) / 12))
        return self.sample.image_scaling.undo(rings.view(float).reshape(-1, 2))

    @cached_property
    def best(self) -> Weighed:
        """The kind with the least expected logarithm of its error, whichever kind is true.

        A mean of a scan and a photo would suit neither. And of two that are about as likely, the
        one that leaves less unexplained has more to win.
        """
        shares, scaling = self.shares, self.sample.image_scaling
        likely = np.flatnonzero(shares >= CONTENDER * shares.max())
        if len(likely) == 1:
            return self.kinds[likely[0]]
        kinds, radius = [self.kinds[place] for place in likely], scaling.scale[0]
        placed = np.array([one.mean(self.probes) for one in kinds])
        losses = np.zeros(len(kinds))
        for share, one, true in zip(shares[likely], kinds, placed):
            slopes = jacobians(one.geometry, self.probes, radius) * radius
            gaps = np.fmin(lengths(solve_pairs(slopes, placed - true)), 3)  # 3 beyond a horizon
            losses += share * np.log(gaps**2 + (4 * one.roughness) ** 2).mean(axis=1)
        return kinds[int(losses.argmin())]

    @cached_property
    def mean(self) -> Transform:
        """Over the hypotheses of the `best` kind of image."""
        scaling = self.sample.image_scaling
        disc = Hull.disc(scaling.origin, TRUSTED_RADIUS * scaling.scale[0])
        correction = Correction(Ensemble((self.best.network,), np.ones(1), disc, 1.0))
        return Transform.over(self.sample.source, self.best.geometry).preceded_by(correction)

    @property
    def evidence(self) -> float:
        return log_sum(np.array([one.evidence for one in self.kinds]))

    @property
    def shares(self) -> Array:
        """Each kind's probability."""
        return np.exp(np.array([one.evidence for one in self.kinds]) - self.evidence)

    @property
    def mistakes(self) -> Array:
        """(n,): the probability that each point is a mistake."""
        return self.shares @ np.array([one.mistakes for one in self.kinds])


def say_of_evidence(count: int) -> float:
    """From 1, where points are too few to speak for themselves, to 0."""
    return float(np.interp(count, HANDOVER, (1, 0)))


def explain(sample: Sample, kinds: tuple[ImageKind, ...] = KINDS) -> Explanation:
    """Weigh the `kinds` of image that so many points can tell."""
    if in_a_row(sample):
        kinds = (PLACED, SCAN) if PLACED in kinds else (SCAN,)
    weighed = [
        one
        for kind in kinds
        if kind.fewest <= len(sample) <= kind.most and _promising(kind, sample)
        for one in _weigh_kind(kind, sample)
    ]
    if not weighed:
        raise Undetermined("The control points contradict each other: no image lies like that.")
    return Explanation(sample, tuple(weighed))


def explain_under(sample: Sample, geometry: Geometry) -> Explanation:
    """Weigh only what a given geometric model leaves, with all of its coefficients free."""
    kind = ImageKind(geometry.label, type(geometry), ())
    return Explanation(
        sample, (weigh_hypotheses(kind, Linearised.at(geometry, kind, sample), sample),)
    )


def _promising(kind: ImageKind, sample: Sample) -> bool:
    """Among more points, a kind that fits hardly better than a scan is not worth weighing."""
    if kind in (SCAN, PLACED) or len(sample) < 12 or not (scans := _problems(SCAN, sample)):
        return True
    stretched = lengths(scans[0].departures[4:]) > SCAN.departures[-1].stretch
    if not kind.needs_camera:
        return bool(stretched)
    left = np.linalg.norm(scans[0].misses)

    def gains(kind: ImageKind, share: float) -> bool:
        return any(np.linalg.norm(one.misses) < share * left for one in _problems(kind, sample))

    return gains(WIDE_LENS, 0.8) and gains(kind, 0.75)  # the freest camera speaks for all at first


@lru_cache(maxsize=32)
def _problems(kind: ImageKind, sample: Sample) -> tuple[Linearised, ...]:
    problems = []
    for start in starts(kind, sample):
        with suppress(Undetermined, np.linalg.LinAlgError), np.errstate(all="ignore"):
            problems.append(linearise(kind, sample, start))
    return tuple(problems)


@lru_cache(maxsize=32)  # the choice of a plane, the search for mistakes and the fit all ask
def _weigh_kind(kind: ImageKind, sample: Sample) -> tuple[Weighed, ...]:
    weighed = []
    for problem in _problems(kind, sample):
        with suppress(Undetermined, np.linalg.LinAlgError), np.errstate(all="ignore"):
            one = weigh_hypotheses(kind, problem, sample)
            if _strays(one, sample):
                one = weigh_hypotheses(kind, Linearised.at(one.geometry, kind, sample), sample)
            if np.isfinite(one.evidence) and np.isfinite(one.mean(sample.source)).all():
                weighed.append(replace(one, evidence=one.evidence + np.log(_odds(one, sample))))
    return tuple(weighed)


def _strays(one: Weighed, sample: Sample) -> bool:
    """Whether the mean geometry lies too far from where the problem was made linear."""
    problem = one.problem
    moved = one.geometry(sample.source) - problem.geometry(sample.source)
    linear = (problem.design @ (one.departures - problem.departures)).reshape(-1, 2, 1)
    error = lengths((np.linalg.solve(problem.slopes, moved[..., None]) - linear)[..., 0])
    return not error.max() < 0.1 * one.level


def _odds(one: Weighed, sample: Sample) -> float:
    """What the image itself says for or against an explanation."""
    scene, geometry = sample.scene, one.problem.geometry
    mirrored = determinants(one.problem.slopes[0]) < 0
    odds = scene.mirror_chance if mirrored else 1 - scene.mirror_chance
    if one.kind is PLACED:
        return 1.0
    if scene.placement is not None:
        slope = np.median(one.problem.slopes, axis=0).T / sample.image_scaling.scale[0]
        change = np.linalg.solve(scene.placement, slope) - np.eye(2)
        odds *= turn_odds(float(np.sqrt((change**2).sum() / 2)))
    if one.kind.needs_camera and len(sample) == 4:
        # Whoever rectifies a photo from four points spreads them, since a thin triangle among
        # them makes the perspective wild.
        areas = np.abs(triangle_areas(sample.source))
        odds *= max(min(areas.min() / (0.5 * areas.max()), 1), 1e-3) ** 2
    if one.kind.needs_camera and scene.camera:
        return odds * CAMERA_ODDS
    if scene.bounds and np.isnan(geometry(grid_over(scene.bounds, 2, 2))).any():
        return odds * HORIZON_ODDS
    return odds
