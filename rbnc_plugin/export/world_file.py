"""A world file, which puts an image in place without touching it."""

from __future__ import annotations

import os
from collections.abc import Iterable
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import crs_name, spatial_reference
from ..coordinates.raster_source import raster_frame, refuse_other_raster
from ..model.model import PIXEL_TOLERANCE, Model
from ..runtime.gdal_state import gdal_errors
from ..runtime.output import PathLike, staged
from ..runtime.raster_file import open_raster, raster_files
from ..runtime.raster_names import raster_name
from ..runtime.sidecars import world_file_endings
from .affine import AffineParameters

_IMAGES = [
    ".tif",
    ".tiff",
    ".jpg",
    ".jpeg",
    ".png",
    ".gif",
    ".bmp",
    ".jp2",
    ".j2k",
    ".webp",
    ".sid",
    ".ecw",
]
ENDINGS = (
    ".wld",
    *dict.fromkeys(e for image in _IMAGES for e in world_file_endings(Path("a" + image))),
)


def write_world_file(
    model: Model,
    output: Path,
    source: Any,
    tolerance: float | None,
    inputs: Iterable[PathLike | None],
    feedback: Feedback,
) -> AffineParameters:
    """Write it, and the CRS into the .aux.xml of the image `source`, if that lies beside it."""
    frame, image = model.frame, None
    if frame.kind == "map" and frame.geotransform is None:
        raise RbncError("This model was not fitted on an image's pixels. Export it as .vrt.")
    if source is not None:
        size, image = _check_image(model, source, output)
        frame = replace(frame, size=size)
    affine = AffineParameters.closest(model, frame.bounds or model.bounds)
    usual = PIXEL_TOLERANCE * (frame.pixel_size or 1) * model.ground_scale
    affine.refuse_beyond(tolerance or usual, "A world file")
    # Its six lines are the steps along a row and down a column, and the first pixel's centre.
    centre, *neighbours = frame.from_pixels(np.array([[0.5, 0.5], [1.5, 0.5], [0.5, 1.5]]))
    lines = (
        *((np.array(neighbours) - centre) @ affine.matrix.T).ravel(),
        *affine.offset + affine.matrix @ centre,
    )
    text = "".join(f"{np.format_float_positional(value, trim='0')}\n" for value in lines)
    with staged(output, inputs) as draft:
        draft.write_text(text, "ascii")
        if model.crs and image:
            _write_crs(Path(f"{image}.aux.xml"), model.crs)
    if model.crs and not image:
        feedback.warn(f"A world file holds no CRS. Give the image {crs_name(model.crs)} yourself.")
    return affine


def _check_image(model: Model, source: Any, output: Path) -> tuple[tuple[int, int], Path | None]:
    """The image's size, and its path if the world file lies beside it and will be heeded."""
    image, dataset = Path(raster_name(source)), open_raster(source)
    frame = raster_frame(dataset)
    size = dataset.RasterXSize, dataset.RasterYSize
    by_older_output = output.exists() and any(map(output.samefile, raster_files(dataset)))
    # With an older output in use, the image no longer looks as it did to the fit.
    refuse_other_raster(model.frame, replace(model.frame, size=size) if by_older_output else frame)
    if (
        os.path.realpath(image.parent) != os.path.realpath(output.parent)
        or image.stem != output.stem
    ):
        return size, None
    if output.suffix.lower() not in (".wld", *world_file_endings(image)):
        name = image.with_suffix([*world_file_endings(image), ".wld"][0]).name
        raise RbncError(f"The world file of {image.name} must be named {name}.")
    if not by_older_output and (frame.geotransform or dataset.GetGCPCount()):
        raise RbncError(
            f"{image.name} has georeferencing of its own, which programs would prefer to a world "
            "file. Export the model as .vrt."
        )
    return size, image


def _write_crs(path: Path, crs: str) -> None:
    """Into the .aux.xml that GDAL, QGIS and ArcGIS read. All else in it stays."""
    axes = ",".join(map(str, spatial_reference(crs).GetDataAxisToSRSAxisMapping()))
    element = f'<SRS dataAxisToSRSAxisMapping="{axes}">{escape(crs)}</SRS>'
    older = path.read_text("utf-8", "replace") if path.exists() else "<PAMDataset/>"
    with gdal_errors(f"Cannot add the CRS to {path}"):
        tree = gdal.ParseXMLString(older)
        roots = [node for node in (tree, *tree[2:]) if node[:2] == [gdal.CXT_Element, "PAMDataset"]]
        if not roots:
            raise RbncError(f"Cannot add the CRS to {path}, which another program wrote.")
        kept = [node for node in roots[0] if not (isinstance(node, list) and node[1] == "SRS")]
        text = gdal.SerializeXMLTree([*kept, gdal.ParseXMLString(element)])
    with staged(path) as draft:
        draft.write_text(text, "utf-8")
