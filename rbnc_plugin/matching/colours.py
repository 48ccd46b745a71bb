"""The mix of each raster's colours that shows most of the other.

Land and sea on a map often differ in hue alone, so that a grey copy loses the coast.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..base.arrays import Array, Mapping
from ..base.bounds import bounds_of, grid_over
from ..raster.patches import Window
from ..raster.picture_reader import PictureReader
from .picture import weighted_sum
from .raster import Raster

_PROBES = 64  # along each side of the image
_RIDGE = 0.003  # of the bands' variance: a mix that is fainter than this is mostly noise
_LEAST, _GAIN = 0.5, 0.2  # the mixes' correlation, and its lead over that of the grey values


def telling_mixes(image: Raster, reference: Raster, guide: Mapping) -> tuple[Raster, Raster] | None:
    """Both with weights for their bands, by canonical correlation; None if grey does as well."""
    if len(image.bands) == len(reference.bands) == 1:
        return None
    ours = grid_over(image.bounds, _PROBES, _PROBES)
    if image.frame.mask is not None:
        ours = ours[image.frame.mask.contains(image.frame.from_pixels(ours))]
    theirs = guide(ours)
    inside = ((theirs > 0) & (theirs < reference.size)).all(axis=1)
    if inside.sum() < 4 * _PROBES:
        return None
    colours = np.vstack([_colours(image, ours[inside]), _colours(reference, theirs[inside])])
    colours = colours[:, np.isfinite(colours).all(axis=0)]
    if colours.shape[1] < 4 * _PROBES:
        return None
    split, covariance = len(image.bands), np.cov(colours)
    own = covariance[:split, :split], covariance[split:, split:]
    cross, grey = covariance[:split, split:], own[0].sum() * own[1].sum()
    if not grey > 0:
        return None
    whiten = [
        np.linalg.inv(np.linalg.cholesky(side + _RIDGE * np.trace(side) * np.eye(len(side))))
        for side in own
    ]
    left, correlations, right = np.linalg.svd(whiten[0] @ cross @ whiten[1].T)
    if correlations[0] < max(_LEAST, abs(cross.sum()) / np.sqrt(grey) + _GAIN):
        return None
    return replace(image, mix=left[:, 0] @ whiten[0]), replace(reference, mix=right[0] @ whiten[1])


def _colours(raster: Raster, positions: Array) -> Array:
    """(bands, n), from a thumbnail of the box around the positions. Nodata is NaN."""
    low, high = bounds_of(positions).corners
    low = np.minimum(low.astype(int), raster.size - 1)
    span = np.clip(np.ceil(high - low), 1, raster.size - low).astype(int)
    size = np.minimum(span, 2 * _PROBES)
    window = Window(*low.tolist(), *span.tolist())
    columns, rows = np.minimum((positions - low) / span * size, size - 1).astype(int).T
    readers = (PictureReader(raster.dataset, [number]) for number in raster.bands)
    planes = [each.grey(window, weighted_sum, size.tolist(), averaged=False) for each in readers]
    return np.array(planes, float)[:, rows, columns]
