"""A model as a PROJ `tinshift` file, which GDAL and PROJ apply without the plugin."""

from __future__ import annotations

import json
import math
import os
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from ..coordinates.crs import spatial_reference
from ..engine.accuracy import rounded
from ..engine.arrays import Array, Bounds, Mapping, determinants, grid_over, lengths
from ..engine.errors import RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..engine.lattice import Lattice
from ..model.area import SMEAR
from ..model.model import Model
from ..runtime.blas import single_threaded_blas
from ..runtime.output import PathLike, staged
from ..vector.route import covered, stride_of
from .mesh import triangulate

MAX_TRIANGLES = 1_000_000  # about 60 MB; PROJ reads up to 100
_AIM = 0.7  # of the tolerance, since a triangle is tested at four positions only
_TESTS = np.array([[3, 3, 0], [0, 3, 3], [3, 0, 3], [2, 2, 2]]) / 6  # barycentric


@single_threaded_blas()
def export_model(
    model: Model,
    output: PathLike,
    *,
    tolerance: float | None = None,
    margin: float = 0.25,
    inputs: Iterable[PathLike] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> str:
    """Write a triangle mesh that follows the model, and return the PROJ pipeline that applies it.

    It stays within `tolerance`, in the unit of the model's errors: by default a quarter of the
    mean error. It covers the source raster and the control points, with a `margin` of that share
    of their longer side. `inputs` are files that must not be replaced.
    """
    if not os.fspath(output).lower().endswith(".json"):
        raise RbncError(f"A model is exported as a PROJ file, so {output} must end in .json.")
    tolerance = _default_tolerance(model) if tolerance is None else tolerance
    if not (0 < tolerance < math.inf and 0 <= margin <= 10):
        raise RbncError(
            "The tolerance must be above 0 and the margin from 0 to 10, not "
            f"{tolerance} and {margin}."
        )
    with staged(output, inputs) as draft, np.errstate(all="ignore"):
        source, triangles, stray = _mesh(model, covered(model, margin), tolerance, feedback)
        target = _stepwise(model.forward, source, feedback.part(0.8, 0.95))
        draft.write_text(_document(model, source, target, triangles, stray), encoding="utf-8")
        feedback.step(1)
    summary = f"The mesh has {len(triangles):,} triangles and follows the model"
    if stray > tolerance:
        feedback.warn(
            f"{summary} only to {rounded(stray)} {model.unit}, not to {rounded(tolerance)}: "
            "a finer one would be too large for PROJ."
        )
    else:
        feedback.info(f"{summary} to {rounded(tolerance)} {model.unit}.")
    return _pipeline(model, output)


def _default_tolerance(model: Model) -> float:
    """An error that is unknown, or mere rounding, gives no measure; the source's size does."""
    size = model.source_radius * model.ground_scale
    if model.accuracy.mean_error > 1e-8 * size:
        return model.accuracy.mean_error / 4
    return min(1e-5 * size, 0.05 * (model.frame.pixel_size or math.inf) * model.ground_scale)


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
        positions = np.concatenate([corners, _TESTS @ corners], axis=1)
        landed = self.model.forward(positions.reshape(-1, 2)).reshape(positions.shape)
        offsets = _TESTS @ landed[:, :3] - landed[:, 3:]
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


def _document(model: Model, source: Array, target: Array, triangles: Array, stray: float) -> str:
    return json.dumps(
        {
            "file_type": "triangulation_file",
            "format_version": "1.0",
            "name": "RBNC Georeferencer model",
            "description": f"{model.verdict()} This mesh adds up to {rounded(stray)} {model.unit}.",
            "transformed_components": ["horizontal"],
            "vertices_columns": ["source_x", "source_y", "target_x", "target_y"],
            "triangles_columns": ["idx_vertex1", "idx_vertex2", "idx_vertex3"],
            "vertices": np.hstack([source, target]).tolist(),
            "triangles": triangles.tolist(),
        },
        separators=(",", ":"),
    )


def _pipeline(model: Model, path: PathLike) -> str:
    """The mesh is easting first, but GDAL expects a pipeline to keep each CRS's official order."""
    name = os.path.abspath(path)
    if any(letter.isspace() or letter in '";+' for letter in name):
        name = '"{}"'.format(name.replace('"', '""'))
    steps = [*_swap(model.frame.crs), f"+proj=tinshift +file={name}", *_swap(model.crs)]
    return " +step ".join(["+proj=pipeline", *steps])


def _swap(crs: str | None) -> list[str]:
    swapped = crs and spatial_reference(crs).GetDataAxisToSRSAxisMapping()[0] == 2
    return ["+proj=axisswap +order=2,1"] if swapped else []
