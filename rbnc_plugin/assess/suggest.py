"""Where further control points would help most, and where a new one's other end should lie."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Integral

import numpy as np

from ..base.arrays import Array, Mapping, lengths, propagate
from ..base.bounds import Bounds, bounds_of, cell_counts, grid_over
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.frame import SourceFrame
from ..engine.accuracy import CHI2_95, radius_95
from ..engine.neighbours import spread_out
from ..model.model import Model
from ..runtime.blas import single_threaded_blas

MAX_SUGGESTIONS = 100
_CANDIDATES = 600
_RIM = 0.03  # of an image's shorter side: a feature at the very edge cannot be picked


@dataclass(frozen=True, eq=False)
class Suggestions:
    """Places for new control points, the most useful first."""

    source: Array  # (n, 2)
    target: Array  # (n, 2): where the model puts them now
    radius: Array  # (n,): the 95 % error radius there now, in error units; NaN if unknown
    gain: Array  # (n,): the share of the model's own error that this and the earlier points remove

    def __len__(self) -> int:
        return len(self.source)


@single_threaded_blas()
def suggest_points(
    model: Model,
    count: int = 10,
    *,
    extent: Bounds | None = None,
    within: Mapping | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> Suggestions:
    """Pick `count` places in the model's bounds.

    model: Its covariance tells where it is least sure.
    count: How many places.
    extent: A box in the target, (x min, y min, x max, y max), that confines them.
    within: A function that tells which of (n, 2) target positions are allowed.
    feedback: Receives the progress and the log, and can cancel.

    One at a time, each is the candidate whose measurement would take most from the variance
    summed over all candidates. With P the model's joint covariance and N a new point's noise,
    measuring at c turns P into P - P[:, c] (P[c, c] + N)⁻¹ P[c, :].
    """
    if not isinstance(count, Integral) or not 1 <= count <= MAX_SUGGESTIONS:
        raise RbncError(f"Ask for 1 to {MAX_SUGGESTIONS} points, not {count!r}.")
    source, cell = _candidates(model, extent, within)
    joint, noise = _in_source_units(
        model if model.has_covariance else model.with_unit_noise(), source
    )
    # A second point beside the first would test nothing that the model has not foreseen.
    spacing = 0.5 * cell * np.sqrt(len(source) / count)
    start, free, picks, left = np.trace(joint), np.ones(len(source), bool), [], []
    while len(picks) < count and free.any():
        feedback.step(len(picks) / count)
        pick = int(np.argmax(np.where(free, _benefits(joint, noise), -np.inf)))
        axes = slice(2 * pick, 2 * pick + 2)
        joint -= joint[:, axes] @ np.linalg.solve(joint[axes, axes] + noise[pick], joint[axes])
        free &= lengths(source - source[pick]) > spacing
        picks.append(pick)
        left.append(np.trace(joint) / start)
    gain = 1 - np.sqrt(np.clip(left, 0, 1))
    feedback.info(
        f"Measuring these {len(picks)} points should cut the model's own error by about "
        f"{100 * gain[-1]:.0f} %. The noise of picking a point stays as it is."
    )
    picked = source[picks]
    return Suggestions(picked, model.forward(picked), radius_95(model.covariance(picked)), gain)


def _candidates(model: Model, extent: Bounds | None, within: Mapping | None) -> tuple[Array, float]:
    """Cell centres over the area, and a cell's side. A second pass makes up for cells cut off."""
    bounds = model.bounds
    if model.frame.size:
        bounds = bounds.widened(-_RIM * bounds.size.min())
    if extent is not None:
        from ..raster.grid import checked_extent  # all else here needs no GDAL

        extent = checked_extent(extent)
        corners = model.inverse(grid_over(extent, 9, 9))
        if np.isfinite(corners).all():
            bounds = bounds_of(np.clip(corners, bounds[:2], bounds[2:]))
    total = _CANDIDATES
    for _ in range(2):
        counts = cell_counts(bounds, total)
        cell = np.subtract(bounds[2:], bounds[:2]) / counts
        centres = grid_over((*(bounds[:2] + cell / 2), *(bounds[2:] - cell / 2)), *counts)
        wanted, target = model.usable(centres), model.forward(centres)
        if extent is not None:
            wanted &= ((target >= extent[:2]) & (target <= extent[2:])).all(axis=1)
        if within is not None and wanted.any():
            wanted[wanted] = within(target[wanted])
        total = round(total * _CANDIDATES / max(wanted.sum(), _CANDIDATES / 30))
    if not wanted.any():
        raise RbncError("The area of interest lies outside the area that the model covers.")
    return centres[wanted][spread_out(centres[wanted], 2 * _CANDIDATES)], float(cell.max())


def _in_source_units(model: Model, source: Array) -> tuple[Array, Array]:
    """The (2n, 2n) joint covariance, and the (n, 2, 2) noise of a new point.

    In ground units, the far edge of an oblique photo would outweigh all the rest.
    """
    count = len(source)
    back = np.linalg.pinv(model.ground_jacobian(model.forward(source)) @ model.jacobian(source))
    joint = model.joint_covariance(source)
    noise = propagate(back, model.covariance(source) - joint[range(count), :, range(count)])
    joint = np.einsum("aij,ajbk,blk->aibl", back, joint, back, optimize=True)
    joint = joint.reshape(2 * count, -1)
    return joint, noise + 1e-9 * np.diagonal(joint).mean() * np.eye(2)


def _benefits(joint: Array, noise: Array) -> Array:
    """For each candidate c, the trace of (P[c, c] + N)⁻¹ P[c, :] P[:, c]."""
    count = len(noise)
    rows = joint.reshape(count, 2, -1)
    own = joint.reshape(count, 2, count, 2)[range(count), :, range(count)]
    return np.trace(np.linalg.solve(own + noise, rows @ rows.transpose(0, 2, 1)), axis1=1, axis2=2)


_CELL = 6  # pixels
_FAINT = 0.15  # of the contrast in the picture's busy cells


def detail_test(grey: Array, frame: SourceFrame) -> Mapping:
    """A function that tells which of (n, 2) positions lie off blank paper, margins and open sea.

    grey: (rows, columns) of a small picture, which `frame` places.
    """
    rows, columns = np.maximum(np.array(grey.shape) // _CELL, 1)
    size = rows * _CELL, columns * _CELL
    padded = np.pad(grey, ((0, _CELL), (0, _CELL)), "edge")[: size[0], : size[1]]
    contrast = padded.reshape(rows, _CELL, columns, _CELL).std(axis=(1, 3))
    busy = contrast >= max(_FAINT * np.quantile(contrast, 0.95), 1e-3 * contrast.max())

    def test(xy: Array) -> Array:
        cells = np.nan_to_num(frame.to_pixels(xy) // _CELL, nan=-1)
        inside = ((cells >= 0) & (cells < (columns, rows))).all(axis=1)
        across, down = np.where(inside[:, None], cells, 0).astype(int).T
        return inside & busy[down, across]

    return test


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
