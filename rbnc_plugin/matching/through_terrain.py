"""Matching again, with the reference draped over a DEM and seen as the camera sees it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from osgeo import gdal, gdal_array

from ..base.arrays import Array, Mapping, determinants, jacobians, propagate
from ..base.feedback import Feedback
from ..base.sampling import bilinear
from ..model.fitting import fit
from .alignment import Alignment
from .attempt import Match, attempt
from .chance import ChanceTest
from .overlay import Overlap, interpolation
from .picture import Picture, level_for
from .raster import Raster
from .result import control_points
from .starts import Start

_PASSES = 4
_MOST_PIXELS, _MOST_RAYS = 6_000_000, 150_000  # of a view
_STRIP = 256  # rows of a view that are sampled at once


def through_terrain(
    match: Match, image: Raster, reference: Raster, dem: Any, count: int, feedback: Feedback
) -> Match | None:
    """Fit a camera, match to its view, and repeat while that gains. None if the DEM is no help."""
    best, pictures = None, match.alignment
    for done in range(_PASSES):
        part = feedback.part(1 - 0.5**done, 1 - 0.5 ** (done + 1))
        points = control_points(match.matches, image, reference, None)
        model = fit(points, dem=dem, feedback=part.part(0, 0.2).muted())
        if model.terrain is None:
            break
        to_pixels = reference.from_map(model.crs)

        def guide(xy: Array, model: Any = model, to_pixels: Mapping = to_pixels) -> Array:
            return to_pixels(model.forward(image.frame.from_pixels(xy)))

        seen = replace(pictures, guide=guide)
        if seen.overlap is None:
            break
        view = DrapedReference.of(seen.overlap, seen.reference, guide, part.part(0.2, 0.4))
        alignment = Alignment(seen.image, view.picture, view.from_image)
        start = Start("the camera", alignment, ChanceTest(framed=False), rough=True)
        found = attempt(start, count, part.part(0.4, 1))
        if found is None:
            break
        found = view.in_reference(found, seen)
        grown = best is None or len(found.matches) > 1.1 * len(best.matches)
        best = match = found
        if not grown:
            break
    return best


@dataclass(frozen=True, eq=False)
class DrapedReference:
    """The reference on a grid over the image, with `step` of the image's pixels to one of its."""

    origin: Array
    step: float
    spacing: int  # of its pixels, between the rays that were followed to the ground
    nodes: Array  # (2, rows, columns): where those rays land in the reference
    picture: Picture

    @classmethod
    def of(
        cls, overlap: Overlap, reference: Picture, guide: Mapping, feedback: Feedback
    ) -> DrapedReference:
        origin, spans = np.floor(overlap.box[0]), np.ptp(overlap.box, axis=0)
        # In perspective the foreground is finer than the middle, so the view errs on the fine side.
        finest = level_for(0.6 / overlap.scale)
        step = 2.0 ** max(finest, np.ceil(np.log2(spans.prod() / _MOST_PIXELS) / 2))
        columns, rows = np.ceil(spans / step).astype(int)
        spacing = max(int(np.ceil(np.sqrt(columns * rows / _MOST_RAYS))), 2)
        across, down = interpolation(columns, spacing), interpolation(rows, spacing)
        x, y = (np.arange(weights.shape[1]) * spacing + 0.5 for weights in (across, down))
        rays = origin + step * np.dstack(np.meshgrid(x, y))
        nodes = guide(rays.reshape(-1, 2)).T.reshape(2, len(y), len(x))
        wide = np.clip(np.nan_to_num(nodes, nan=-1e12), -1e12, 1e12) @ across.T
        level, strips = int(level_for(step * overlap.scale)), []
        for top in range(0, rows, _STRIP):
            feedback.step(top / rows)
            strips.append(reference.sample(level, (down[top : top + _STRIP] @ wide)[:, None])[0])
        values = gdal_array.OpenArray(np.concatenate(strips))
        raster = Raster.of(gdal.GetDriverByName("MEM").CreateCopy("", values), "the view")
        return cls(origin, step, spacing, nodes, Picture(raster, feedback.part(1, 1)))

    def from_image(self, pixels: Array) -> Array:
        return (pixels - self.origin) / self.step

    def to_reference(self, pixels: Array) -> Array:
        last = np.subtract(self.nodes.shape[:0:-1], 1)
        x, y = np.clip((pixels - 0.5) / self.spacing, 0, last).T
        return np.column_stack([bilinear(axis, x, y) for axis in self.nodes])

    def in_reference(self, match: Match, seen: Alignment) -> Match:
        """A match to this view, as one to the reference. `seen` is the alignment that made it."""
        matches, within = match.matches, match.alignment.guide
        target = self.to_reference(matches.target)
        slopes = jacobians(self.to_reference, matches.target, 1e6, target)  # over one pixel
        scale = np.sqrt(np.abs(determinants(slopes)))
        covariance = propagate(slopes, matches.covariance)
        matches = replace(
            matches, target=target, covariance=covariance, pixel=matches.pixel * scale
        )
        # Where the view jumps from a roof to the ground behind it, a match has no one place.
        stretch = np.sqrt((slopes**2).sum(axis=(1, 2)) / 2)
        sound = (stretch < 2 * np.nanmedian(stretch)) & (scale > 0.3 * stretch)

        def guide(xy: Array) -> Array:
            return seen.guide(self.origin + self.step * within(xy))

        return replace(match, matches=matches.take(sound), alignment=replace(seen, guide=guide))
