"""A rigid, similarity or affine model as its six parameters, and as a world file."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal

from ..base.arrays import Array, closest_affine, lengths
from ..base.bounds import Bounds, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..base.units import rounded
from ..coordinates.axes import northing_first, pipeline
from ..coordinates.crs import crs_name, spatial_reference
from ..coordinates.raster_source import raster_frame, refuse_other_raster
from ..model.model import PIXEL_TOLERANCE, Model
from ..runtime.gdal_state import gdal_errors
from ..runtime.output import PathLike, staged
from ..runtime.raster_file import open_raster, raster_files
from ..runtime.raster_names import raster_name
from ..runtime.sidecars import world_file_endings

_ROUNDING = 1e-9  # of the control points' radius


@dataclass(frozen=True)
class AffineParameters:
    """target = offset + matrix @ source, easting first."""

    model: Model
    offset: Array
    matrix: Array
    miss: float  # its greatest distance from the model, in error units

    @classmethod
    def closest(cls, model: Model, bounds: Bounds) -> AffineParameters:
        """The one that follows `model` best over a box in the source."""
        source = np.vstack([grid_over(bounds, 33, 33), model.points.source[model.used]])
        offset, matrix = closest_affine(source, model.forward(source))
        misses = lengths(model.residuals_at(source, offset + source @ matrix.T))
        return cls(model, offset, matrix, float(np.where(np.isnan(misses), np.inf, misses).max()))

    @property
    def exact(self) -> bool:
        return self.miss <= _ROUNDING * self.model.source_radius * self.model.ground_scale + 1e-7

    def refuse_beyond(self, tolerance: float, what: str) -> None:
        """Raise if it strays further than `tolerance`. `what` would hold it, as "A world file"."""
        if self.exact or self.miss <= tolerance:
            return
        model, pixel = self.model, self.model.frame.pixel_size
        miss = "without limit, as the image shows a horizon"
        if math.isfinite(self.miss):
            pixels = f" ({rounded(self.miss / model.ground_scale / pixel)} px)" if pixel else ""
            miss = f"by up to {rounded(self.miss)} {model.unit}{pixels}"
        raise RbncError(
            f"{what} holds only an affine model, which would miss this one {miss}. Choose another "
            "format, give a larger tolerance, or fit again with the method 'geometric' and the "
            "geometric model 'affine'."
        )

    def pipeline(self) -> str:
        """One step: the CRSs' official orders of axes are part of its matrix."""
        rows, columns = (
            [1, 0] if northing_first(crs) else [0, 1]
            for crs in (self.model.crs, self.model.frame.crs)
        )
        values = *self.offset[rows].tolist(), *self.matrix[rows][:, columns].ravel().tolist()
        names = "xoff", "yoff", "s11", "s12", "s21", "s22"
        return pipeline([" ".join(["+proj=affine", *map("+{}={!r}".format, names, values)])])

    def parameters(self) -> dict[str, Any]:
        """The six numbers, and the same as scales, a rotation and a shear."""
        (a, b), (d, e) = self.matrix.tolist()
        c, f = self.offset.tolist()
        scale_x, area = math.hypot(a, d), a * e - b * d
        return {
            "formula": "X = a x + b y + c; Y = d x + e y + f",
            **dict(zip("abcdef", (a, b, c, d, e, f))),
            "scale_x": scale_x,
            "scale_y": area / scale_x,  # below zero in a mirror image
            "rotation_degrees": math.degrees(math.atan2(d, a)),
            "shear": round((a * b + d * e) / area, 12) + 0.0,
        }

    def text(self) -> str:
        """The parameters for a reader."""
        model, frame = self.model, self.model.frame
        source = "column and minus row, from the image's top-left corner"
        if frame.kind != "pixel":
            source = crs_name(frame.crs) if frame.crs else "the source's own coordinates"
        return "\n".join(
            [
                model.summary(),
                "",
                f"Source x, y: {source}",
                f"Target X, Y: {crs_name(model.crs) if model.crs else 'no CRS'}, easting first",
                *(f"{name}: {value}" for name, value in self.parameters().items()),
                "The rotation is anticlockwise, from the source's x axis to the target's X axis.",
                *([] if self.exact else [f"They add up to {rounded(self.miss)} {model.unit}."]),
                "",
                f"PROJ: {self.pipeline()}",
                "",
            ]
        )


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
WORLD_FILES = (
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
    if image.suffix.lower() == ".webp" and int(gdal.VersionInfo()) < 3_120_000:
        raise RbncError("Before version 3.12, GDAL reads no world file of a WebP. Export a .vrt.")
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
