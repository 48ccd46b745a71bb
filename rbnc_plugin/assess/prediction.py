"""Where a model expects the other end of a new control point."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array
from ..engine.accuracy import CHI2_95
from ..model.model import Model

_ANGLES = np.linspace(0, 2 * np.pi, 49)


@dataclass(frozen=True, eq=False)
class Prediction:
    position: Array  # (2,)
    ellipse: Array  # (k, 2): a ring that holds the true position 19 times in 20; empty if unknown


def predict_target(model: Model, source: Array) -> Prediction | None:
    """For one source position, in the target. None beyond a horizon."""
    target = model.forward(source[None])
    if not np.isfinite(target).all():
        return None
    return _prediction(target[0], model.covariance(source[None]), model.ground_jacobian(target))


def predict_source(model: Model, target: Array) -> Prediction | None:
    """For one target position, in the source. None if it has no place there."""
    source = model.inverse(target[None])
    if not np.isfinite(source).all():
        return None
    to_ground = model.ground_jacobian(target[None]) @ model.jacobian(source)
    return _prediction(source[0], model.covariance(source), to_ground)


def _prediction(position: Array, covariance: Array, to_ground: Array) -> Prediction:
    if not np.isfinite(covariance + to_ground).all():
        return Prediction(position, np.empty((0, 2)))
    variances, axes = np.linalg.eigh(covariance[0])
    radii = np.sqrt(CHI2_95 * np.maximum(variances, 0))
    on_ground = axes * radii @ np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
    return Prediction(position, position + (np.linalg.pinv(to_ground[0]) @ on_ground).T)
