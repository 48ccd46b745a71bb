"""The fitted mapping: a sequence of stages, and its numerical inverse."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol

import numpy as np

from ..base.arrays import (
    Array,
    Mapping,
    blockwise,
    determinants,
    jacobians,
    lengths,
    solve_pairs,
    squared_distances,
)
from ..base.bounds import Bounds, grid_over
from .geometric import Geometry
from .neighbours import spread_out

_NEWTON_STEPS = 60
_RESTARTS = 4
_SQUEEZED, _AROUND = 0.55, 1.5  # folds lie within so many coarse cells of areas that shrink so


class Stage(Protocol):
    """One step of the way from the source to the plane of the fit."""

    def apply(self, positions: Array, source: Array) -> Array:
        """Move the (n, 2) `positions` that the earlier stages have made of `source`."""


@dataclass(frozen=True, eq=False)
class Correction:
    """A stage that adds a learnt shift, which is a function of the source position.

    Before the geometric model it shifts in the source, and after it in the target. In an oblique
    photo a pixel covers ever more ground towards the horizon, while distortion stays alike in
    pixels: that is why the default correction comes first.
    """

    shift: Mapping

    def apply(self, positions: Array, source: Array) -> Array:
        return positions + self.shift(source)


@dataclass(frozen=True, eq=False)
class Transform:
    """Stages that are applied in turn. Exactly one of them is a `Geometry`."""

    stages: tuple[Stage, ...]
    anchors: Array  # source positions spread over the control points

    @classmethod
    def over(cls, source: Array, geometry: Geometry) -> Transform:
        """The geometric model alone, anchored at the control points `source`."""
        return cls((geometry,), source[spread_out(source, 128)])

    def preceded_by(self, stage: Stage) -> Transform:
        return replace(self, stages=(stage, *self.stages))

    def followed_by(self, stage: Stage) -> Transform:
        return replace(self, stages=(*self.stages, stage))

    def with_shifts(self, change: Callable[[Correction], Mapping]) -> Transform:
        """The same, with each correction's shift replaced by what `change` returns for it."""
        stages = (
            Correction(change(stage)) if isinstance(stage, Correction) else stage
            for stage in self.stages
        )
        return replace(self, stages=tuple(stages))

    @property
    def geometry(self) -> Geometry:
        return next(stage for stage in self.stages if isinstance(stage, Geometry))

    @property
    def corrected(self) -> bool:
        """Whether there is more than the geometric model."""
        return len(self.stages) > 1

    def in_source(self, stage: Stage) -> bool:
        """Whether a stage comes before the geometric model, and so works in source units."""
        return self.stages.index(stage) < self.stages.index(self.geometry)

    @property
    def scale(self) -> float:
        """The control points' RMS radius in the source."""
        return float(self.geometry.source_scaling.scale[0])

    def __call__(self, source: Array) -> Array:
        positions = source
        with np.errstate(all="ignore"):
            for stage in self.stages:
                positions = stage.apply(positions, source)
        return positions

    def jacobian(self, source: Array) -> Array:
        return jacobians(self, source, self.scale)

    @cached_property
    def orientation(self) -> float:
        """The sign of the Jacobian's determinant, where the model does not fold."""
        slopes = jacobians(self.geometry, self.anchors, self.scale)
        return -1.0 if np.nanmedian(determinants(slopes)) < 0 else 1.0

    def upright(self, source: Array) -> Array:
        """Where the mapping has an answer and is not turned over."""
        return determinants(self.jacobian(source)) * self.orientation > 0

    def folds(self, bounds: Bounds, nodes: int = 64) -> Array:
        """The nodes of a grid over `bounds` at which the mapping turns over."""
        # Around a fold the correction squeezes areas, which a coarse look finds far sooner.
        coarse = np.vstack([grid_over(bounds, nodes // 4 + 1, nodes // 4 + 1), self.anchors])
        plain = determinants(jacobians(self.geometry, coarse, self.scale)) * self.orientation
        areas = determinants(self.jacobian(coarse)) * self.orientation
        squeezed = coarse[~(areas > _SQUEEZED * np.abs(plain))]
        if not len(squeezed):
            return squeezed
        grid, cell = grid_over(bounds, nodes, nodes), 4 * bounds.size / nodes + 1e-9 * self.scale
        gaps = squared_distances(*((xy - bounds.middle) / cell for xy in (grid, squeezed)))
        grid = grid[gaps.min(axis=1) < _AROUND**2]
        return grid[determinants(self.jacobian(grid)) * self.orientation <= 0]

    def inverse(self, target: Array, start: Array | None = None) -> Array:
        """Solve self(source) = target; NaN where there is no answer.

        Where `start` gives no first guess, the geometric model's inverse serves. Where that fails
        or ends on the back of a fold, start again from the control points that land nearest.
        """
        with np.errstate(all="ignore"):
            rough = self.geometry.rough_inverse(target)
            start = rough if start is None else np.where(np.isnan(start), rough, start)
            source, upright = self._newton(target, start)
            for rank in range(min(_RESTARTS, len(self.anchors))):
                rows = np.flatnonzero(~upright & np.isfinite(target).all(axis=1))
                if len(rows):
                    again, good = self._newton(target[rows], self._anchor(target[rows], rank))
                    better = good | np.isnan(source[rows, 0])
                    source[rows[better]], upright[rows] = again[better], good
        return source

    def _anchor(self, target: Array, rank: int) -> Array:
        scaling = self.geometry.target_scaling
        landed = scaling.apply(self(self.anchors))

        def pick(block: Array) -> Array:
            return np.argpartition(squared_distances(block, landed), rank, axis=1)[:, rank]

        return self.anchors[blockwise(pick, scaling.apply(target), len(landed))]

    def _newton(self, target: Array, start: Array) -> tuple[Array, Array]:
        """Damped Newton steps. Returns the solutions, and which lie on the unfolded layer."""
        solution, upright = np.full(target.shape, np.nan), np.zeros(len(target), bool)
        rows = np.flatnonzero(np.isfinite(start).all(axis=1))
        source, goal = start[rows], target[rows]
        values, stride = self(source), np.ones(len(rows))
        for _ in range(_NEWTON_STEPS):
            if not len(rows):
                break
            slopes = jacobians(self, source, self.scale, values)
            step = solve_pairs(slopes, goal - values)
            # Convergence is quadratic, so this last small step leaves next to no error.
            done = lengths(step) < 1e-6 * self.scale
            solution[rows[done]] = (source + step)[done]
            upright[rows[done]] = determinants(slopes[done]) * self.orientation > 0
            going = ~done & np.isfinite(step).all(axis=1) & (stride > 1e-3)
            rows, stride = rows[going], stride[going]
            source, goal, values, step = source[going], goal[going], values[going], step[going]
            trial = source + stride[:, None] * step
            reached = self(trial)
            closer = lengths(goal - reached) < lengths(goal - values)
            source[closer], values[closer] = trial[closer], reached[closer]
            stride = np.where(closer, np.minimum(1, 2 * stride), stride / 4)
        return solution, upright
