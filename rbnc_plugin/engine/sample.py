"""The points of one fit, and their division into splits."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, jacobians, lengths, propagate
from ..base.bounds import Bounds
from .scaling import Scaling

LEAVE_ONE_OUT_UP_TO = 20
SPLITS = 10
DRAWN_WITHIN = {3: 1e-4, 4: 5e-4}  # of their radius, by the count of points


@dataclass(frozen=True, eq=False)
class Scene:
    """What is known of the source, apart from the points."""

    bounds: Bounds | None = None  # of the image
    camera: bool = False  # whether a camera took it
    corner_tolerance: float | None = None  # if the points are corners, which are to be met
    typed: bool = False  # whether the targets are printed values, and no clicks
    round_corners: bool = False  # whether they are as round as those of a sheet in a series
    raster: bool = False  # whether the source is known to have pixels
    placement: Array | None = None  # of a georeferenced image: target = source @ this + a shift
    thinned: bool = False  # whether blunders were set aside, which may leave a line
    mirror_chance: float = 0.2  # bare arrays often count rows downwards


@dataclass(frozen=True, eq=False)
class Sample:
    """Control points, with their targets in the plane of the fit."""

    source: Array
    target: Array
    target_covariance: Array | None = None
    source_covariance: Array | None = None
    kept: Array | None = None  # a mask of the points that are no mistakes, by the user's word
    scene: Scene = Scene()

    def __len__(self) -> int:
        return len(self.source)

    @property
    def weighted(self) -> bool:
        return self.target_covariance is not None or self.source_covariance is not None

    @property
    def precision(self) -> float:
        """Residuals below this are rounding error."""
        return float(1e-9 * self.target.std(axis=0).max() + 1e-15 * np.abs(self.target).max())

    @property
    def trusted(self) -> Array:
        """`kept`, always as a mask."""
        return np.zeros(len(self), bool) if self.kept is None else self.kept

    @cached_property
    def image_scaling(self) -> Scaling:
        """From the points' centroid, in the radius that points spread over the image would have."""
        points = Scaling.round(self.source)
        if self.scene.bounds is None:
            return points
        left, bottom, right, top = self.scene.bounds
        radius = np.hypot(right - left, top - bottom) / 4
        most = 10 * points.scale if self.scene.placement is None else np.inf
        return Scaling(points.origin, np.clip(radius, points.scale * (len(self) > 1), most))

    @cached_property
    def drawn_to_scale(self) -> bool:
        """Whether three or four points match a similarity too well for clicks on a scan.

        Such are the vertices of a plan. They test the similarity, few as they are.
        """
        if self.scene.raster or len(self) not in DRAWN_WITHIN:
            return False
        unit, goal = (Scaling.round(xy).apply(xy) @ [1, 1j] for xy in (self.source, self.target))
        misses = (goal - hand * np.vdot(hand, goal) / len(self) for hand in (unit, unit.conj()))
        return bool(min(np.abs(one).max() for one in misses) < DRAWN_WITHIN[len(self)])

    def take(self, which: Array) -> Sample:
        """The points picked by an array of indices or a mask."""
        if which.dtype == bool and which.all():
            return self
        arrays = {name: rows for name, rows in vars(self).items() if isinstance(rows, np.ndarray)}
        picked: dict[str, Any] = {name: rows[which] for name, rows in arrays.items()}
        return replace(self, scene=replace(self.scene, corner_tolerance=None), **picked)

    def without(self, blunders: Array) -> Sample:
        """Less the points in a mask. It is made once, so that its explanations are too."""
        if not blunders.any():
            return self
        if (key := blunders.tobytes()) not in self._thinned:
            thinned = self.take(~blunders)
            self._thinned[key] = replace(thinned, scene=replace(thinned.scene, thinned=True))
        return self._thinned[key]

    @cached_property
    def _thinned(self) -> dict[bytes, Sample]:
        return {}

    def covariance(self, mapping: Mapping) -> Array:
        """(n, 2, 2) of each residual: C_target + J C_source Jᵀ, or identity if neither is given."""
        total = np.zeros((len(self), 2, 2))
        if self.target_covariance is not None:
            total += self.target_covariance
        if self.source_covariance is not None:
            slopes = jacobians(mapping, self.source, float(self.source.std(axis=0).max()))
            total += propagate(slopes, self.source_covariance)
        return total if self.weighted else total + np.eye(2)

    def deviations(self, mapping: Mapping) -> Array:
        """Each residual's standard deviation, against the median one, and at least a twentieth."""
        deviations = np.sqrt(np.trace(self.covariance(mapping), axis1=1, axis2=2))
        return np.maximum(deviations / np.nanmedian(deviations), 0.05)


def shuffled(source: Array, rng: np.random.Generator) -> Array:
    """Each point's place in a random order.

    Places are dealt by distance from the centroid, which neither the points' order nor a shift,
    turn or scaling changes.
    """
    radii = lengths(Scaling.round(source).apply(source)).round(6)
    return rng.permutation(len(source))[np.lexsort((*source.T, radii)).argsort()]


def assign_splits(source: Array, rng: np.random.Generator, splits: int | None = None) -> Array:
    """Each point's split: ten of them, or one a point when points are few."""
    count = len(source)
    return shuffled(source, rng) % (splits or (count if count <= LEAVE_ONE_OUT_UP_TO else SPLITS))
