"""The way that a layer's positions take: into the model's source frame, and out of it."""

from __future__ import annotations

import threading
from dataclasses import dataclass, replace

import numpy as np

from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import layer_view, shown_view, unchanged
from ..engine.arrays import (
    Array,
    Bounds,
    Mapping,
    blockwise,
    bounds_of,
    grid_over,
    jacobians,
    lengths,
    solve_pairs,
)
from ..engine.feedback import Feedback
from ..engine.lattice import Lattice, accelerated
from ..model.model import Model
from .wkb import Shapes

LATTICE_FROM = 20_000  # positions; fewer are cheaper to compute exactly
# The model's tolerance is shared by the lattices, one or two, and the bending of edges.
_LATTICE_SHARE, _BENDING_SHARE = 0.26, 0.72
_SAMPLE = 100  # positions or edges by which a layer is judged
_REMEMBERED = 1_000_000  # positions, about 130 MB
_BLOCK_WIDTH = 8  # gives blocks of 8,192 positions, between which a job can be cancelled


@dataclass(frozen=True, eq=False)
class Route:
    """output = from_source(to_source(position)). Lengths and bounds are in source units."""

    model: Model  # with its correction on a lattice, in a large job
    inverse: bool
    to_source: Mapping
    from_source: Mapping
    tolerance: float  # how far a bent edge may stray
    stride: float  # the model has no detail that is narrower than this
    detailed: Bounds  # the model has no detail outside this
    busy: Bounds  # where features are expected, and lattices lie
    straight: float  # within `busy`, shorter edges are known not to bend

    def jacobian(self, source: Array, output: Array) -> Array:
        """(n, 2, 2): output units for each source unit."""
        return jacobians(self.from_source, source, self.model.transform.scale, output)


def output_crs(model: Model, inverse: bool) -> str | None:
    return shown_view(model.frame).crs if inverse else model.crs


def stride_of(model: Model) -> float:
    """About a sixth of the distance between neighbouring control points."""
    return model.transform.scale / float(np.clip(2.5 * np.sqrt(model.used.sum()), 8, 120))


def covered(model: Model, margin: float) -> Bounds:
    """The box around the source raster and the control points, with a share of it as margin."""
    corners = np.reshape(model.bounds, (2, 2))
    return _padded(np.vstack([model.points.source[model.used], corners]), margin)


def plan_route(
    model: Model, inverse: bool, crs: str | None, first: Shapes, batches: float, feedback: Feedback
) -> Route:
    """The route for a layer that is labelled `crs`, and holds about `batches` like the `first`."""
    xy = first.vertices[:, :2]
    frame = SourceFrame("map", model.crs) if inverse else model.frame
    view = layer_view(frame, crs, xy[:: len(xy) // _SAMPLE + 1], feedback)

    def entry(model: Model) -> Mapping:
        if inverse:
            return _repeatable(lambda xy: model.inverse(view.to_source(xy)))
        return view.to_source

    anchors, busy = model.points.source[model.used], covered(model, 0.1)
    uses = batches * (len(xy) + _probes(first, entry(model), stride_of(model)))
    direct = not inverse and view.to_source is unchanged
    allowed, large = _LATTICE_SHARE * model.tolerance / (1 if direct else 2), uses >= LATTICE_FROM
    if not inverse:
        steady = model.transform.with_shifts(lambda stage: _repeatable(stage.shift))
        model = replace(model, transform=steady)
    if large:
        quick = accelerated(
            model.transform, busy, allowed, probes=anchors, uses=uses, feedback=feedback
        )
        model = replace(model, transform=quick)
    to_source = entry(model)
    if large and to_source is not unchanged:
        seen = view.from_source(model.forward(anchors) if inverse else anchors)
        if len(seen := seen[np.isfinite(seen).all(axis=1)]):
            box = _padded(seen, 0.1)
            to_source = Lattice.fit(
                to_source, box, allowed, probes=seen, uses=uses, feedback=feedback
            )
    shown = shown_view(model.frame).from_source if inverse else unchanged
    plain = view.to_source is unchanged and shown is unchanged
    return Route(
        model,
        inverse,
        cancellable(to_source, feedback),
        cancellable(shown if inverse else model.forward, feedback),
        _BENDING_SHARE * model.tolerance,
        stride_of(model),
        covered(model, 0.25),
        busy,
        _straight_length(model, busy, feedback) if large and plain else 0.0,
    )


def _repeatable(mapping: Mapping) -> Mapping:
    """`mapping` with a memory, so that a vertex which neighbours share stays shared to the bit.

    The last bits of a matrix product depend on the batch that a row is in. A lattice's do not.
    """
    known: dict[complex, complex] = {}
    lock = threading.Lock()

    def apply(xy: Array) -> Array:
        keys = _as_complex(np.where(np.isfinite(xy), xy, np.inf))
        with lock, np.errstate(all="ignore"):
            if len(known) > _REMEMBERED:
                known.clear()
            if new := [key for key in dict.fromkeys(keys) if key not in known]:
                known.update(zip(new, _as_complex(mapping(_as_pairs(new)))))
            return _as_pairs([known[key] for key in keys])

    return apply


def _as_complex(xy: Array) -> list[complex]:
    return list(np.ascontiguousarray(xy).view(complex).ravel().tolist())


def _as_pairs(numbers: list[complex]) -> Array:
    return np.array(numbers, complex).view(float).reshape(-1, 2)


def _probes(shapes: Shapes, to_source: Mapping, stride: float) -> float:
    """Roughly how many positions it takes to find out how the edges bend."""
    some = shapes.edges[:: len(shapes.edges) // _SAMPLE + 1]
    ends = to_source(shapes.vertices[np.append(some, some + 1), :2]).reshape(2, -1, 2)
    strides = np.fmin(lengths(ends[1] - ends[0]) / stride, 200)
    return float((1 + 4 * strides).sum()) * len(shapes.edges) / max(len(some), 1)


def _straight_length(model: Model, bounds: Bounds, feedback: Feedback) -> float:
    """An edge of length L strays κL² / 8, either way; allow for four times the largest κ found."""
    step, forward = stride_of(model) / 2, cancellable(model.forward, feedback)
    probes = np.vstack([grid_over(bounds, 64, 64), model.transform.anchors])
    here = forward(probes)
    slopes, bends = jacobians(forward, probes, model.transform.scale, here), []
    for angle in np.arange(4) * np.pi / 4:
        aside = step * np.array([np.cos(angle), np.sin(angle)])
        second = forward(probes + aside) + forward(probes - aside) - 2 * here
        bends.append(lengths(solve_pairs(slopes, second)))
    worst = np.nan_to_num(bends, nan=np.inf).max()
    return step * float(np.sqrt(model.tolerance / max(worst / 2, model.tolerance)))


def _padded(points: Array, share: float) -> Bounds:
    """The box around the points, with a margin of `share` of its longer side."""
    corners = np.reshape(bounds_of(points), (2, 2))
    margin = share * (corners[1] - corners[0]).max()
    return bounds_of(corners + np.array([[-margin], [margin]]))


def cancellable(mapping: Mapping, feedback: Feedback) -> Mapping:
    """`mapping`, applied block by block with a look at the Cancel button before each."""

    def apply(block: Array) -> Array:
        feedback.step(0)
        return mapping(block)

    return mapping if mapping is unchanged else lambda xy: blockwise(apply, xy, _BLOCK_WIDTH)
