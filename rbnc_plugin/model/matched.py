"""What is special about a model whose control points come from image matching."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..engine.arrays import lengths
from ..engine.uncertainty.gaps import across_gaps
from .model import Model


def with_gaps(model: Model) -> Model:
    """The same model, with wider errors where rough ground did not match."""
    points = model.points
    if points.quality is None or points.target_covariance is None or model.uncertainty is None:
        return model
    rows = np.flatnonzero(model.used & np.isfinite(model.residuals[:, 0]))
    rows = rows[points.quality[rows] > 0]
    if not len(rows):
        return model
    source = points.source[rows]
    deviations = np.sqrt(np.trace(points.target_covariance[rows], axis1=1, axis2=2))
    roughness = np.median(lengths(model.residuals[rows])) / np.median(deviations)
    misses = lengths(model.plane.from_target(points.target[rows]) - model.plain(source))
    relief = float(np.sqrt(np.nanmean(misses**2)))
    return replace(model, uncertainty=across_gaps(model.uncertainty, source, roughness, relief))
