"""The source frame: what a model's source coordinates mean."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from ..base.arrays import Array
from ..base.bounds import Bounds, bounds_of
from .mask import Mask
from .photo_tags import PhotoTags

Geotransform = tuple[float, float, float, float, float, float]
PIXEL_GEOTRANSFORM: Geotransform = (0.0, 1.0, 0.0, 0.0, 0.0, -1.0)  # (column, -row)


@dataclass(frozen=True, eq=False)
class SourceFrame:
    """Source coordinates are the layer's own, as QGIS shows them.

    They are (column, -row) from the top-left pixel's outer corner in a "pixel" frame, and map
    coordinates in a "map" frame. The other fields are filled where the fit saw them.
    """

    kind: Literal["pixel", "map", "unknown"] = "unknown"
    crs: str | None = None  # WKT, in a map frame
    size: tuple[int, int] | None = None  # a raster's columns and rows
    geotransform: Geotransform | None = None  # a raster's, in a map frame
    # QGIS shows a raster without a geotransform warped by its embedded GCPs, or else by its RPCs.
    # These take positions in that view back to pixels.
    view_gcps: Array | None = None  # rows of (pixel, line, x, y)
    view_crs: str | None = None
    rpcs: Array | None = None  # see `rpcs.py`
    focal_length: float | None = None  # in pixels, by a photo's tags
    mask: Mask | None = None  # the part that matters
    # Where a photo was taken, which may be private and so is in no model file.
    tags: PhotoTags | None = field(default=None, metadata={"saved": False})

    @property
    def shown_warped(self) -> bool:
        """Whether QGIS shows the raster in other coordinates than these."""
        return self.kind == "pixel" and (self.view_gcps is not None or self.rpcs is not None)

    def take_mask(self, mask: Mask, other: SourceFrame) -> Mask:
        """`mask`, which is in the frame `other` of the same image, in this frame."""
        if other.geotransform == self.geotransform:
            return mask
        return mask.mapped(lambda xy: self.from_pixels(other.to_pixels(xy)))

    def inheriting_mask(self, other: SourceFrame) -> SourceFrame:
        """This frame with its own mask, or else with that of the frame `other` of its image."""
        if self.mask is not None or other.mask is None:
            return self
        return replace(self, mask=self.take_mask(other.mask, other))

    def _affine(self) -> tuple[Array, Array]:
        rows = np.reshape(self.geotransform or PIXEL_GEOTRANSFORM, (2, 3))
        return rows[:, 0], rows[:, 1:]

    def from_pixels(self, pixels: Array) -> Array:
        """GDAL's (pixel, line) to source coordinates."""
        origin, matrix = self._affine()
        return pixels @ matrix.T + origin

    def to_pixels(self, source: Array) -> Array:
        """Source coordinates to GDAL's (pixel, line)."""
        origin, matrix = self._affine()
        return (source - origin) @ np.linalg.inv(matrix).T

    @property
    def pixel_size(self) -> float | None:
        """The shorter side of a pixel in source units, or None if the source has no pixels."""
        if self.kind != "pixel" and self.geotransform is None:
            return None
        return float(np.linalg.norm(self._affine()[1], axis=0).min())

    @property
    def bounds(self) -> Bounds | None:
        """The box around the raster in source coordinates, if its size is known."""
        if self.size is None:
            return None
        return bounds_of(self.from_pixels(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * self.size))
