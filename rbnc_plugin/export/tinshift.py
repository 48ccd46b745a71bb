"""A model as a PROJ `tinshift` file, which GDAL and PROJ apply without the plugin."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, determinants, lengths
from ..base.bounds import Bounds, grid_over
from ..base.feedback import Feedback
from ..base.units import rounded
from ..coordinates.triangulation import TESTS, tinshift_file, triangulate
from ..engine.lattice import Lattice
from ..model.model import SMEAR, Model
from ..vector.route import stride_of

MAX_TRIANGLES = 1_000_000  # about 60 MB; PROJ reads up to 100
_AIM = 0.7  # of the tolerance, since a triangle is tested at four positions only


@dataclass(frozen=True)
class Mesh:
    """Triangles that follow a model."""

    source: Array  # (n, 2) vertices
    target: Array
    triangles: Array  # (k, 3) indices
    stray: float  # the furthest that they were seen from the model, in its error units
    description: str

    @classmethod
    def of(cls, model: Model, bounds: Bounds, tolerance: float, feedback: Feedback) -> Mesh:
        """Over `bounds` in the source, and within `tolerance` if `MAX_TRIANGLES` allows it."""
        source, triangles, stray = _mesh(model, bounds, tolerance, feedback)
        target = _stepwise(model.forward, source, feedback.part(0.8, 0.95))
        description = f"{model.verdict()} This mesh adds up to {rounded(stray)} {model.unit}."
        return cls(source, target, triangles, stray, description)

    def content(self, **further: Any) -> bytes:
        """The file, with `further` keys."""
        return tinshift_file(
            self.source, self.target, self.triangles, description=self.description, **further
        )


def _mesh(
    model: Model, bounds: Bounds, tolerance: float, feedback: Feedback
) -> tuple[Array, Array, float]:
    """Source positions, triangles, and the furthest that they were seen to stray."""
    rough = 0.02 * tolerance / model.ground_scale
    quick = model.interpolated(bounds, rough, feedback=feedback.part(0, 0))
    judge = _Judge.of(quick, bounds)
    longest = np.subtract(bounds[2:], bounds[:2]).max()
    side = max(4 * stride_of(model), longest / 200) if quick.corrected else longest / 16

    def too_coarse(corners: Array) -> Array:
        stray = _stepwise(judge.stray, corners, feedback.part(0.3, 0.3))
        # Triangles that reach too near a horizon are split a little, to lose less with them.
        large = lengths(corners[:, 0] - corners[:, 1]) > longest / 200
        return np.where(np.isnan(stray), large, stray > _AIM * tolerance)

    source, triangles = triangulate(bounds, side, too_coarse, MAX_TRIANGLES)
    stray = _stepwise(judge.stray, source[triangles], feedback.part(0.5, 0.8))
    used, corners = np.unique(triangles[~np.isnan(stray)].ravel(), return_inverse=True)
    return source[used], corners.reshape(-1, 3), float(np.nanmax(stray))


@dataclass(frozen=True)
class _Judge:
    model: Model
    largest: float  # target area for a unit of source area
    to_ground: Mapping  # the ground Jacobian's four numbers, at source positions

    @classmethod
    def of(cls, model: Model, bounds: Bounds) -> _Judge:
        inside, measured = (
            np.abs(determinants(model.jacobian(xy)))
            for xy in (grid_over(model.bounds, 32, 32), model.points.source[model.used])
        )
        usual = np.nanmedian(inside)
        smear = 2 * SMEAR if inside.max() <= (2 * SMEAR) ** 2 * usual else SMEAR

        def exact(source: Array) -> Array:
            return model.ground_jacobian(model.forward(source)).reshape(-1, 4)

        allowed = 0.01 * np.nanmedian(np.abs(exact(model.anchors)).max(axis=1))
        to_ground = Lattice.fit(exact, bounds, allowed, uses=20_000)
        return cls(model, max(smear**2 * usual, 2 * np.nanmax(measured)), to_ground)

    def stray(self, corners: Array) -> Array:
        """How far each triangle strays from the model on the ground; NaN if it is of no use."""
        positions = np.concatenate([corners, TESTS @ corners], axis=1)
        landed = self.model.forward(positions.reshape(-1, 2)).reshape(positions.shape)
        offsets = TESTS @ landed[:, :3] - landed[:, 3:]
        to_ground = self.to_ground(positions[:, -1]).reshape(-1, 2, 2)
        stray = lengths(offsets @ to_ground.swapaxes(1, 2)).max(axis=1)
        before, after = (determinants(xy[:, 1:3] - xy[:, :1]) for xy in (corners, landed))
        return np.where(np.abs(after / before) <= self.largest, stray, np.nan)


def _stepwise(function: Mapping, rows: Array, feedback: Feedback) -> Array:
    parts = np.array_split(rows, len(rows) // 8192 + 1)
    results = []
    for index, part in enumerate(parts):
        feedback.step(index / len(parts))
        results.append(function(part))
    return np.concatenate(results)
