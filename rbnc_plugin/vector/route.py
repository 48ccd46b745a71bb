"""The way that a layer's positions take: into the model's source frame, and out of it.

A route follows from the model and the layer's CRS, never from the layer's size.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array, Mapping, jacobians, lengths
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import in_crs, reprojection, same_crs
from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import SourceView, defined_crs, layer_view, shown_view, unchanged
from ..model.model import Model
from .lattices import Lattices

_BENDING_SHARE = 0.9  # of the model's tolerance; the rest is the lattices', and a margin
_MANY_POINTS = 500  # with more, fine lattices of the inverse, at ten forwards, take too long


@dataclass(frozen=True, eq=False)
class Route:
    """output = from_source(to_source(position)). Lengths and bounds are in source units."""

    model: Model
    inverse: bool
    view: SourceView  # in which the layer's coordinates are read
    to_source: Mapping  # each of the two is `Lattices`, or `unchanged`
    from_source: Mapping
    forward: Mapping  # the model's, as `Lattices`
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
        """(n, 2, 2) derivatives, by steps far longer than the lattices' error and than rounding."""
        step = max(10 * self.tolerance, self.stride / 1000)
        return jacobians(mapping, source, 1e6 * step, values)

    def bending(self, given: Array, source: Array) -> Array:
        """(n - 1,) bool: whether the line from each position to the next may need more vertices."""
        bending = np.zeros(len(given) - 1, bool)
        for stage, xy in ((self.to_source, given), (self.from_source, source)):
            if isinstance(stage, Lattices):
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
    return _around(np.vstack([model.points.source[model.used], model.bounds.corners]), margin)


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
        box = _around(seen, 0.1) if len(seen) > 1 else covered(model, 0)
        share = 0.1 if inverse and len(points) > _MANY_POINTS else 0.01
        to_source = Lattices(to_source, box, tolerance, seen, feedback, of_output=True, share=share)
    shown = shown_view(model.frame).from_source if inverse else None
    if shown is not None and shown is not unchanged:
        shown = Lattices(shown, covered(model, 0), tolerance, points, feedback)
    forward = Lattices(model.forward, covered(model, 0), tolerance, points, feedback)
    stride, detailed = stride_of(model), covered(model, 0.25)
    return Route(
        model, inverse, view, to_source, shown or forward, forward, tolerance, stride, detailed
    )


def _around(points: Array, share: float) -> Bounds:
    """The box around the points, with a margin of `share` of its longer side."""
    bounds = bounds_of(points)
    return bounds.widened(share * bounds.size.max())


_ON, _FAR = 0.25, 1.0  # beyond the source, in lengths of its longer side
_SPECK = 0.01  # of the source's area


def refuse_moved(model: Model, inverse: bool, crs: str | None, sample: Array) -> None:
    """Raise if a layer labelled `crs`, with the (n, 2) positions `sample`, looks like a result.

    A model that moves things by less than their own extent gives no such sign.
    """
    sample = sample[np.isfinite(sample).all(axis=1)]
    if not len(sample):
        return
    crs, quiet = defined_crs(crs), DEFAULT_FEEDBACK.muted()
    from_source = from_map = np.full(len(sample), np.inf)
    with suppress(RbncError):  # the label may be one that leads nowhere
        from_source = _beyond(model, layer_view(model.frame, crs, sample, quiet).to_source(sample))
    with suppress(RbncError):
        target = in_crs(sample, crs, model.crs)
        from_map = _beyond(model, model.inverse(target))
    meant, other = (from_map, from_source) if inverse else (from_source, from_map)
    misfit = np.median(other) <= _ON and np.median(meant) > _FAR
    where = "({:.10g}, {:.10g})".format(*sample[0])
    if inverse and misfit:
        raise RbncError(
            f"The layer already lies on the source: its positions, such as {where}, are far from "
            "where the model places it on the map. Turn off 'Inverse' to take it to the map."
        )
    if not inverse and (misfit or _degrees_among_pixels(model, crs, from_map)):
        raise RbncError(
            f"The layer is already georeferenced: its positions, such as {where}, lie where the "
            "model places its source on the map. Use the layer that was traced on the source, "
            "not a result, or choose 'Inverse' to take this one back."
        )


def _degrees_among_pixels(model: Model, crs: str | None, from_map: Array) -> bool:
    """Degrees also pass for pixels near a corner, but no tracing keeps to so small a speck."""
    if not (crs and model.crs) or model.frame.kind == "map" or model.frame.shown_warped:
        return False
    if np.mean(from_map <= _ON) < 0.9:
        return False
    placed = reprojection(model.crs, crs)(model.forward(grid_over(model.bounds, 5, 5)))
    area = np.prod(np.subtract(model.bounds[2:], model.bounds[:2]))
    return bool(np.ptp(placed, axis=0).prod() < _SPECK * area)


def _beyond(model: Model, source: Array) -> Array:
    """How far each position lies outside the source's box, in lengths of its longer side."""
    low, high = model.bounds.corners
    distances = lengths(source - np.clip(source, low, high)) / (high - low).max()
    return np.where(np.isnan(distances), np.inf, distances)
