"""A reference without pixels of its own, such as tiles or vectors, drawn where it is needed."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from osgeo import gdal, gdal_array

from ..base.arrays import Array, determinants, jacobians
from ..base.bounds import Bounds
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import reprojection
from .raster import Raster
from .rough import Rough, probes_over

MOST_PIXELS = 9_000_000  # of a drawing: some 170 tiles of 256 pixels
_OVERVIEW_PIXELS = 3_000_000  # of a whole layer, in which an image without a start is sought
_LEAST_SIDE, _MOST_SIDE = 64, 6000
_MARGIN, _VAGUE_MARGIN = 0.12, 0.6  # of the image's size, on each side: how far off a start may be


class Drawable(ABC):
    """A map layer that can be drawn at any scale, in its own CRS."""

    name: str
    crs: str | None  # WKT
    extent: Bounds
    has_pixels: bool = False  # it is a raster, and ends at its extent
    pixel_sizes: tuple[float, ...] = ()  # those of its zoom levels, if it has any

    def features(self) -> Any:
        """A vector layer's source of features, for this thread. None for any other layer."""
        return None

    @abstractmethod
    def draw(self, bounds: Bounds, size: tuple[int, int], feedback: Feedback) -> Array:
        """(4, rows, columns) bytes: red, green, blue and opacity. Raises if nothing can be had."""


def drawing_for(layer: Drawable, image: Raster, rough: Rough | None, feedback: Feedback) -> Raster:
    """The layer around the image's rough place and about as fine as the image; or all of it."""
    whole = layer.extent.corners
    if not (np.isfinite(whole).all() and (whole[1] > whole[0]).all() and np.ptp(whole) < 1e15):
        raise RbncError(f"The layer {layer.name} is empty, so nothing can be matched to it.")
    if rough is None:
        box, pixel, most = whole, 0.0, _OVERVIEW_PIXELS
    else:
        (box, pixel), most = _footprint(layer, image, rough), MOST_PIXELS
        if (box[0] >= whole[1]).any() or (box[1] <= whole[0]).any():
            raise RbncError(
                f"By {rough.origin}, the image lies outside the layer {layer.name}. Check the CRS, "
                "or give three or more control points that lie on it."
            )
        if layer.has_pixels:  # QGIS would round the layer's edge to a pixel, and so stretch it
            box = box.clip(*whole)
    spans = box[1] - box[0]
    finest = max(np.sqrt(spans.prod() / most), spans.max() / _MOST_SIDE)
    if allowed := [size for size in layer.pixel_sizes if size >= finest]:
        wanted = max(pixel, finest)
        pixel = min(allowed, key=lambda size: abs(np.log(size / wanted)))
    else:
        pixel = max(pixel, finest)
    # On the layer's own grid, tiles need no resampling. Exactly on it, rounding is erratic.
    corner = np.array([whole[0, 0] + pixel / 16, whole[1, 1] - pixel / 16])
    low, high = np.ceil((box[0] - corner) / pixel), np.floor((box[1] - corner) / pixel)
    low, size = corner + low * pixel, (high - low).astype(int)
    if size.min() < _LEAST_SIDE:
        raise RbncError(f"The layer {layer.name} is too coarse, or shows too little of the image.")
    (left, bottom), (right, top) = low, low + size * pixel
    feedback.info(f"Drawing the layer {layer.name} at {size[0]:,} x {size[1]:,} pixels.")
    colours = layer.draw(Bounds(left, bottom, right, top), (int(size[0]), int(size[1])), feedback)
    return _as_raster(colours, (left, pixel, 0, top, 0, -pixel), layer)


def _footprint(layer: Drawable, image: Raster, rough: Rough) -> tuple[Array, float]:
    """The (2, 2) corners of a box around the image, and its pixels' size, in the layer's CRS."""
    onward = reprojection(rough.crs, layer.crs) if rough.crs and layer.crs else np.asarray
    probes = probes_over(image)
    landed = onward(rough.to_map(probes))
    slopes = jacobians(lambda xy: onward(rough.to_map(xy)), probes, 1e5, landed)
    sizes = np.sqrt(np.abs(determinants(slopes)))
    if not np.isfinite(sizes).any():
        raise RbncError(f"By {rough.origin}, the image has no place in the CRS of {layer.name}.")
    pixel = float(np.nanmedian(sizes))
    landed = landed[sizes < 4 * pixel]  # ground near a horizon is too coarse to match
    margin = (_VAGUE_MARGIN if rough.vague else _MARGIN) * np.ptp(landed, axis=0).mean()
    return np.array([landed.min(axis=0) - margin, landed.max(axis=0) + margin]), pixel


def _as_raster(colours: Array, geotransform: tuple[float, ...], layer: Drawable) -> Raster:
    colours = colours.copy()
    colours[3] = np.where(colours[3], 255, 0)
    dataset = gdal.GetDriverByName("MEM").CreateCopy("", gdal_array.OpenArray(colours))
    dataset.GetRasterBand(4).SetColorInterpretation(gdal.GCI_AlphaBand)
    dataset.SetGeoTransform(geotransform)
    if layer.crs:
        dataset.SetProjection(layer.crs)
    return Raster.of(dataset, layer.name)
