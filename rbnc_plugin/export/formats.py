"""`export_model`: the file's ending picks the format."""

from __future__ import annotations

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..base.bounds import Bounds
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.units import rounded
from ..coordinates.axes import pipeline
from ..coordinates.triangulation import quoted_path
from ..model.model import Model
from ..raster.warp import warp_raster
from ..runtime.blas import single_threaded_blas
from ..runtime.output import PathLike, staged
from ..runtime.vrt import image_named_like
from ..vector.route import covered
from .affine import WORLD_FILES, AffineParameters, write_world_file
from .ntv2 import shift_grid
from .tinshift import Mesh


@single_threaded_blas()
def export_model(
    model: Model,
    output: PathLike,
    *,
    source: Any = None,
    tolerance: float | None = None,
    margin: float = 0.25,
    inputs: Iterable[PathLike] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> str:
    """Write a model in a format that others read, and return the PROJ pipeline that applies it.

    model: The model. A rigid, similarity or affine one gives a pipeline of one step.
    output: Its ending picks the format: .json for a mesh of PROJ's, .gsb for an NTv2 grid, .txt for
        an affine model's parameters, and .vrt or a world file's, such as .jgw or .wld, to put an
        image in place without resampling it. A VRT has no pipeline, and gives "".
    source: That image, as a path or a QGIS layer. By default the one that is named like `output`.
    tolerance: How far the file may stray from the model, in the unit of its errors. By default a
        quarter of the mean error, and for a VRT or a world file 0.05 pixels.
    margin: How far a mesh or a grid reaches beyond the source raster and the control points, as a
        share of their longer side.
    inputs: Files that must not be replaced.
    feedback: Takes the progress and the log, and can cancel.
    """
    if not ((tolerance is None or 0 < tolerance < math.inf) and 0 <= margin <= 10):
        raise RbncError(
            "The tolerance must be above 0 and the margin from 0 to 10, not "
            f"{tolerance} and {margin}."
        )
    if model.terrain:
        raise RbncError(
            "The formats of other programs cannot follow a DEM, and this model was fitted with "
            "one. Warp the image or transform the layer with it instead."
        )
    path = Path(output)
    ending = path.suffix.lower()
    with np.errstate(all="ignore"):
        if ending in _WRITERS:
            with staged(path, inputs) as draft:
                content, steps = _WRITERS[ending](
                    model, path, covered(model, margin), tolerance, feedback
                )
                draft.write_bytes(content)
                feedback.step(1)
            return steps
        if ending in WORLD_FILES:
            source = source or image_named_like(path, required=False)
            return write_world_file(model, path, source, tolerance, inputs, feedback).pipeline()
    if ending != ".vrt":
        raise RbncError(
            f"A model cannot be exported as '{path.name}'. End the name in .json (PROJ), .gsb "
            "(NTv2), .txt (parameters), .vrt, or as a world file does, such as .tfw or .wld."
        )
    pixel = (model.frame.pixel_size or 1) * model.ground_scale
    warp_raster(
        model,
        source or image_named_like(path),
        path,
        tolerance=tolerance and tolerance / pixel,
        inputs=inputs,
        feedback=feedback,
    )
    return ""


def _mesh(
    model: Model, path: Path, bounds: Bounds, tolerance: float | None, feedback: Feedback
) -> tuple[bytes, str]:
    tolerance = tolerance or _default_tolerance(model)
    mesh, affine = (
        Mesh.of(model, bounds, tolerance, feedback),
        AffineParameters.closest(model, bounds),
    )
    if affine.exact:
        feedback.info("The model is affine, so its pipeline needs no file.")
        return mesh.content(parameters=affine.parameters()), affine.pipeline()
    summary = f"The mesh has {len(mesh.triangles):,} triangles"
    _tell(summary, mesh.stray, tolerance, model, feedback)
    step = f"+proj=tinshift +file={quoted_path(path)}"
    return mesh.content(), pipeline([step], model.frame.crs, model.crs)


def _grid(
    model: Model, path: Path, bounds: Bounds, tolerance: float | None, feedback: Feedback
) -> tuple[bytes, str]:
    if "," in str(path.absolute()):
        raise RbncError(f"PROJ cannot open a grid with a comma in its path, as {path} would be.")
    tolerance = tolerance or _default_tolerance(model)
    grid = shift_grid(model, bounds, tolerance, feedback)
    summary = "The grid has {1:,} × {0:,} nodes".format(*grid.shifts.shape)
    _tell(summary, grid.stray, tolerance, model, feedback)
    return grid.content(), grid.pipeline(quoted_path(path))


def _parameters(
    model: Model, path: Path, bounds: Bounds, tolerance: float | None, feedback: Feedback
) -> tuple[bytes, str]:
    affine = AffineParameters.closest(model, covered(model, 0))
    affine.refuse_beyond(tolerance or _default_tolerance(model), "A list of parameters")
    return affine.text().encode(), affine.pipeline()


# Each gives the file's content and its pipeline.
_WRITERS = {".json": _mesh, ".gsb": _grid, ".txt": _parameters}


def _default_tolerance(model: Model) -> float:
    """An error that is unknown, or mere rounding, gives no measure; the source's size does."""
    size = model.source_radius * model.ground_scale
    if model.accuracy.mean_error > 1e-8 * size:
        return model.accuracy.mean_error / 4
    return min(1e-5 * size, 0.05 * (model.frame.pixel_size or math.inf) * model.ground_scale)


def _tell(summary: str, stray: float, tolerance: float, model: Model, feedback: Feedback) -> None:
    if stray > tolerance:
        feedback.warn(
            f"{summary} and follows the model only to {rounded(stray)} {model.unit}, not to "
            f"{rounded(tolerance)}: a finer one would be too large."
        )
    else:
        feedback.info(f"{summary} and follows the model to {rounded(tolerance)} {model.unit}.")
