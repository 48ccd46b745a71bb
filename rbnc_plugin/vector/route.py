"""The way that a layer's positions take: into the model's source frame, and out of it.

A route follows from the model and the layer's CRS, never from the layer's size.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..coordinates.crs import same_crs
from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import SourceView, layer_view, shown_view, unchanged
from ..engine.arrays import Array, Bounds, Mapping, bounds_of, jacobians, lengths
from ..engine.feedback import Feedback
from ..model.model import Model
from .already_moved import refuse_moved
from .tiles import Tiles

_BENDING_SHARE = 0.9  # of the model's tolerance; the rest is the tiles', and a margin
_MANY_POINTS = 500  # with more, fine tiles of the inverse, which costs ten forwards, take too long


@dataclass(frozen=True, eq=False)
class Route:
    """output = from_source(to_source(position)). Lengths and bounds are in source units."""

    model: Model
    inverse: bool
    view: SourceView  # in which the layer's coordinates are read
    to_source: Mapping  # each of the two is `Tiles`, or `unchanged`
    from_source: Mapping
    forward: Mapping  # the model's, as `Tiles`
    tolerance: float  # how far a bent edge may stray
    stride: float  # the model has no detail that is narrower than this
    detailed: Bounds  # the model has no detail outside this

    def reads_like(self, other: Route) -> bool:
        """Whether two layers' coordinates mean the same, however each is labelled."""
        plain = [route.view.to_source is unchanged for route in (self, other)]
        if any(plain):
            return all(plain)
        mine, theirs = self.view.crs, other.view.crs
        return mine == theirs or bool(mine and theirs and same_crs(mine, theirs))

    def slopes(self, mapping: Mapping, source: Array, values: Array) -> Array:
        """(n, 2, 2) derivatives, by steps far longer than the tiles' error and than rounding."""
        step = max(10 * self.tolerance, self.stride / 1000)
        return jacobians(mapping, source, 1e6 * step, values)

    def bending(self, given: Array, source: Array) -> Array:
        """(n - 1,) bool: whether the line from each position to the next may need more vertices."""
        bending = np.zeros(len(given) - 1, bool)
        for stage, xy in ((self.to_source, given), (self.from_source, source)):
            if isinstance(stage, Tiles):
                straight = stage.straight(xy)
                bending |= lengths(xy[1:] - xy[:-1]) >= np.minimum(straight[:-1], straight[1:])
        return bending


def output_crs(model: Model, inverse: bool) -> str | None:
    return shown_view(model.frame).crs if inverse else model.crs


def stride_of(model: Model) -> float:
    """About a sixth of the distance between neighbouring control points."""
    return model.source_radius / float(np.clip(2.5 * np.sqrt(model.used.sum()), 8, 120))


def covered(model: Model, margin: float) -> Bounds:
    """The box around the source raster and the control points, with a share of it as margin."""
    corners = np.reshape(model.bounds, (2, 2))
    return _padded(np.vstack([model.points.source[model.used], corners]), margin)


def plan_route(
    model: Model, inverse: bool, crs: str | None, sample: Array, feedback: Feedback
) -> Route:
    """The route for a layer that is labelled `crs`, and has the (n, 2) positions `sample`."""
    refuse_moved(model, inverse, crs, sample)
    frame = SourceFrame("map", model.crs) if inverse else model.frame
    view = layer_view(frame, crs, sample, feedback)
    points, tolerance = model.points.source[model.used], _BENDING_SHARE * model.tolerance
    to_source = (lambda xy: model.inverse(view.to_source(xy))) if inverse else view.to_source
    if to_source is not unchanged:
        seen = view.from_source(model.forward(points) if inverse else points)
        seen = seen[np.isfinite(seen).all(axis=1)]
        box = _padded(seen, 0.1) if len(seen) > 1 else covered(model, 0)
        share = 0.1 if inverse and len(points) > _MANY_POINTS else 0.01
        to_source = Tiles(to_source, box, tolerance, seen, feedback, of_output=True, share=share)
    shown = shown_view(model.frame).from_source if inverse else None
    if shown is not None and shown is not unchanged:
        shown = Tiles(shown, covered(model, 0), tolerance, points, feedback)
    forward = Tiles(model.forward, covered(model, 0), tolerance, points, feedback)
    stride, detailed = stride_of(model), covered(model, 0.25)
    return Route(
        model, inverse, view, to_source, shown or forward, forward, tolerance, stride, detailed
    )


def _padded(points: Array, share: float) -> Bounds:
    """The box around the points, with a margin of `share` of its longer side."""
    corners = np.reshape(bounds_of(points), (2, 2))
    margin = share * (corners[1] - corners[0]).max()
    return bounds_of(corners + np.array([[-margin], [margin]]))
