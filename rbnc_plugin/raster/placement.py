"""Where a model puts a raster's pixels in the output's CRS, and the way back."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.bounds import bounds_of, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import reprojection, same_crs, to_wkt, world_width
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..coordinates.source_view import SourceView, defined_crs, layer_view, unchanged
from ..coordinates.suspicious_points import check_sources
from ..model.model import Model

_MARGIN = 0.1  # around control points that came without an image
_SURROUNDINGS = 0.16  # of the image's size: Newton's method goes there too
_OUTLINE_STEP, _OUTLINE_NODES = 2, 500_000  # pixels between a mask's samples; and their limit
_EVALUATIONS = 5_000_000  # by Newton's method on a fine lattice over the output


@dataclass(frozen=True, eq=False)
class Placement:
    """The chain pixel, source, target, output. Pixels are GDAL's (pixel, line)."""

    model: Model
    frame: SourceFrame  # the raster's own
    view: SourceView  # from that frame to the model's
    crs: str | None  # the output's
    to_output: Mapping = unchanged
    to_target: Mapping = unchanged

    @classmethod
    def of(cls, model: Model, frame: SourceFrame, crs: Any, feedback: Feedback) -> Placement:
        view = SourceView()
        if model.frame.kind == "map" and (model.frame.geotransform is None or frame.crs):
            view = layer_view(model.frame, frame.crs, np.empty((0, 2)), feedback)
        placement = cls(model, frame, view, defined_crs(to_wkt(crs)) or model.crs)
        if model.frame.size is None and not model.frame.kind == frame.kind == "map":
            placement._refuse_distant_points()
        if placement.crs is None or (model.crs and same_crs(placement.crs, model.crs)):
            return placement
        if model.crs is None:
            feedback.warn("The model has no CRS, so its targets are taken to be in the output's.")
            return placement
        targets = placement.forward(placement.mesh(25).reshape(-1, 2))
        there, back = reprojection(model.crs, placement.crs), reprojection(placement.crs, model.crs)
        return replace(
            placement,
            to_output=_unwrapped(there, placement.crs, there(targets)),
            to_target=_unwrapped(back, model.crs, targets),
        )

    @classmethod
    def around(cls, model: Model, side: int) -> Placement:
        """An imagined image, `side` pixels long, of the source raster or around the points."""
        frame = model.frame
        if frame.size is None:
            left, bottom, right, top = model.bounds
            margin = _MARGIN * max(right - left, top - bottom)
            corner = np.array([left - margin, top + margin])
            edges = np.diag([right - left + 2 * margin, bottom - top - 2 * margin])
        else:
            corner, *ends = frame.from_pixels(np.vstack([np.zeros(2), np.diag(frame.size)]))
            edges = ends - corner
        counts = np.ceil(side * lengths(edges) / lengths(edges).max())
        x, y = np.column_stack([corner, edges.T / counts]).tolist()
        imagined = SourceFrame(
            "map", None, (int(counts[0]), int(counts[1])), (*x, *y), mask=frame.mask
        )
        return cls(model, imagined, SourceView(), model.crs)

    @cached_property
    def mask(self) -> Mask | None:
        """The frame's mask, in pixels."""
        return self.frame.mask and self.frame.mask.mapped(self.frame.to_pixels)

    def mask_outline(self) -> Array:
        """Pixel positions along the mask's rings, a few pixels apart, where on the image."""
        if self.mask is None:
            return np.empty((0, 2))
        length = sum(lengths(ring - np.roll(ring, 1, axis=0)).sum() for ring in self.mask.rings)
        pixels = self.mask.densified(max(_OUTLINE_STEP, length / _OUTLINE_NODES)).vertices
        return pixels[((pixels >= 0) & (pixels <= self.size)).all(axis=1)]

    @property
    def size(self) -> Array:
        return np.array(self.frame.size, dtype=float)

    def source(self, pixels: Array) -> Array:
        return self.view.to_source(self.frame.from_pixels(pixels))

    def pixels(self, source: Array) -> Array:
        return self.frame.to_pixels(self.view.from_source(source))

    def forward(self, pixels: Array) -> Array:
        return self.to_output(self.model.forward(self.source(pixels)))

    def inverse(self, output: Array, near: Array | None = None) -> Array:
        """`near` may give a first guess in pixels for each position, or NaN."""
        start = None if near is None else self.source(near)
        return self.pixels(self.model.inverse(self.to_target(output), start))

    def turned_over(self, pixels: Array) -> Array:
        """(n,) bool: the pixels on the back of a fold."""
        return self.model.turned_over(self.source(pixels))

    def mesh(self, nodes: int) -> Array:
        """(nodes, nodes, 2) pixel positions over the whole image, row by row."""
        return grid_over((0, 0, self.size[0], self.size[1]), nodes, nodes).reshape(nodes, nodes, 2)

    def outline(self, nodes: int) -> Array:
        """Pixel positions along the image's four edges."""
        along, still = np.linspace(0, 1, nodes), np.zeros(nodes)
        edges = (along, still), (along, still + 1), (still, along), (still + 1, along)
        return np.hstack([np.stack(edge) for edge in edges]).T * self.size

    def control_pixels(self) -> Array:
        """The fitted points that lie on the image."""
        pixels = self.pixels(self.model.points.source[self.model.used])
        return pixels[((pixels >= 0) & (pixels <= self.size)).all(axis=1)]

    def interpolated(self, tolerance: float, feedback: Feedback) -> Placement:
        """The same with the model's correction on a lattice, within `tolerance` pixels."""
        source = self.source(self.mesh(9).reshape(-1, 2))
        source = source[np.isfinite(source).all(axis=1)]
        middle, *beside = self.source(self.size / 2 + np.array([[0, 0], [1, 0], [0, 1]]))
        quick = self.model.interpolated(
            bounds_of(source),
            tolerance * float(lengths(beside - middle).min()),
            margin=_SURROUNDINGS,
            uses=_EVALUATIONS,
            probes=self.source(self.control_pixels()),
            feedback=feedback,
        )
        return replace(self, model=quick)

    def _refuse_distant_points(self) -> None:
        """The one check that is left if the fit never saw its raster."""
        check_sources(self.frame, self.model.points.source[self.model.used])
        image = bounds_of(self.source(self.outline(2)))
        points = bounds_of(self.model.points.source[self.model.used])
        if np.greater(image[:2], points[2:]).any() or np.less(image[2:], points[:2]).any():
            span = "x {0:.10g} to {2:.10g} and y {1:.10g} to {3:.10g}".format
            raise RbncError(
                f"The model's control points lie at {span(*points)}, but this raster covers "
                f"{span(*image)}. Source coordinates are (column, -row) on an image without "
                "georeferencing, and map coordinates on any other."
            )


def _unwrapped(mapping: Mapping, crs: str, landed: Array) -> Mapping:
    """`mapping`, running on past the edge of the world where the positions `landed` cross it."""
    turn, eastings = world_width(crs), np.sort(landed[np.isfinite(landed[:, 0]), 0])
    if turn is None or not len(eastings):
        return mapping
    # Cut the globe in the widest gap. A world map keeps the cut that it has.
    gaps = np.diff(eastings, prepend=eastings[-1] - turn)
    widest = int(np.argmax(gaps)) if gaps.max() > turn / 12 else 0
    middle, northing = eastings[widest] + (turn - gaps[widest]) / 2, np.nanmedian(landed[:, 1])

    def unwrapped(xy: Array) -> Array:
        moved = mapping(xy)
        # Mercator has no poles, but rounding lets newer versions of PROJ put them six turns away.
        moved = np.where(np.abs(moved[:, 1:] - northing) > turn, np.nan, moved)
        return moved - np.round((moved[:, :1] - middle) / turn) * (turn, 0)

    return unwrapped
