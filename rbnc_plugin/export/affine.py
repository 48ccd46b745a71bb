"""A rigid, similarity or affine model as its six parameters."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..base.arrays import Array, closest_affine, lengths
from ..base.bounds import Bounds, grid_over
from ..base.errors import RbncError
from ..base.units import rounded
from ..coordinates.crs import crs_name
from ..model.model import Model
from .pipelines import northing_first, pipeline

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
