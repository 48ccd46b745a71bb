"""Refusing a layer that is already where the model would take it."""

from __future__ import annotations

from contextlib import suppress

import numpy as np

from ..coordinates.crs import reprojection
from ..coordinates.source_view import defined_crs, layer_view
from ..engine.arrays import Array, grid_over, lengths
from ..engine.errors import RbncError
from ..engine.feedback import DEFAULT_FEEDBACK
from ..model.model import Model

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
        target = reprojection(crs, model.crs)(sample) if crs and model.crs else sample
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
    low, high = np.reshape(model.bounds, (2, 2))
    distances = lengths(source - np.clip(source, low, high)) / (high - low).max()
    return np.where(np.isnan(distances), np.inf, distances)
