"""A raster as a pyramid of grey values, read in bounded memory.

Positions are GDAL's (pixel, line). A pixel of level k is 2**k raster pixels wide. Nodata is NaN.
"""

from __future__ import annotations

from functools import cached_property, partial

import numpy as np
from scipy import ndimage

from ..base.arrays import Array
from ..base.bounds import Bounds, grid_over
from ..base.feedback import Feedback
from ..base.sampling import between_rows, bilinear
from ..raster.patches import Window
from ..raster.picture_reader import PictureReader
from .raster import Raster

HELD_PIXELS = 12_000_000  # levels up to this size stay in memory; finer ones are read by window
_SKETCH_PIXELS = 750_000
_MASK_CELLS = 400  # along each side
_MOSTLY_OPAQUE = 192  # of 255


def level_for(step: Array | float) -> Array:
    """The level to sample at steps of so many pixels: it neither aliases much nor blurs much."""
    return np.floor(np.log2(np.maximum(step, 1)) + 0.3).astype(int)


class Picture:
    """The sum of a raster's bands, over all of it or over the pixels within `bounds`."""

    def __init__(
        self,
        raster: Raster,
        feedback: Feedback,
        bounds: Bounds | None = None,
        held_pixels: int = HELD_PIXELS,
    ) -> None:
        self._reader = PictureReader(raster.dataset, raster.bands, least_opacity=_MOSTLY_OPAQUE)
        self._mix, self.aspect = raster.mix, raster.aspect
        self._kept, self._whole = _kept_cells(raster), raster.size
        self.origin, end = (bounds or raster.bounds).corners.astype(int)
        self.size = end - self.origin
        self._finest_held = level = self.level_within(held_pixels)
        self._gain, read = 1.0, partial(self._read, level)
        self._held = [self._reader.in_strips(read, self.size >> level, 2**level, feedback)]
        # Values near 1 keep their fourth powers within the range of 32-bit numbers.
        self._gain /= float(np.nan_to_num(np.abs(self._held[0][::7, ::7])).max(initial=0)) or 1
        self._held[0] *= self._gain
        while self._held[-1].size:
            self._held.append(np.ascontiguousarray(_halved(self._held[-1])))

    def level_within(self, pixels: float) -> int:
        """The finest level that has no more than so many pixels."""
        return int(np.ceil(np.log2(max(self.size.prod() / pixels, 1)) / 2))

    def overview(self, level: int) -> Array:
        """All of a level of at most `HELD_PIXELS`. Past the last one, there is nothing."""
        return self._held[min(level - self._finest_held, len(self._held) - 1)]

    def has_data(self, positions: Array) -> Array:
        inside = (np.abs(positions - self.origin - self.size / 2) <= self.size / 2).all(axis=-1)
        return inside & ~np.isnan(self._glance(self._sketch, positions))

    @cached_property
    def data_area(self) -> float:
        """The number of pixels that are not nodata."""
        return float(self.size.prod() * np.isfinite(self._sketch).mean())

    def corners_at(self, positions: Array) -> Array:
        """How much detail that runs in two directions lies around (..., 2) positions."""
        return self._glance(self._corners, positions)

    @cached_property
    def _sketch(self) -> Array:
        return self.overview(self.level_within(_SKETCH_PIXELS))

    @cached_property
    def _corners(self) -> Array:
        """Förstner's measure: the structure tensor's determinant over its trace."""
        y, x = np.nan_to_num(np.gradient(self._sketch))
        xx, xy, yy = (ndimage.uniform_filter(term, 5) for term in (x * x, x * y, y * y))
        return (xx * yy - xy * xy) / (xx + yy + 1e-30)

    def _glance(self, sketch: Array, positions: Array) -> Array:
        at = (np.nan_to_num(positions) - self.origin) / 2 ** self.level_within(_SKETCH_PIXELS)
        at = np.clip(at, 0, np.subtract(sketch.shape[::-1], 1)).astype(int)
        return sketch[at[..., 1], at[..., 0]]

    def window(self, level: int, corner: Array, width: int) -> Array:
        """A square of a level's pixels from `corner`, which may lie outside."""
        values = np.full((width, width), np.nan, np.float32)
        start, end = np.maximum(corner, 0), np.minimum(corner + width, self.size >> level)
        if (end > start).all():
            inside = (
                self.overview(level)[start[1] : end[1], start[0] : end[0]]
                if self.holds(level)
                else self._read(level, Window(*start, *(end - start)))
            )
            (left, top), (right, bottom) = start - corner, end - corner
            values[top:bottom, left:right] = inside
        return values

    def holds(self, level: int) -> bool:
        """Whether a level is in memory. If so, several threads may sample it at once."""
        return level >= self._finest_held

    def sample(self, level: int, positions: Array) -> Array:
        """Bilinear values at the (2, n, rows, columns) positions of n small windows."""
        at = (positions - self.origin[:, None, None, None]) / 2**level - 0.5
        if self.holds(level):
            return bilinear(self.overview(level), *at)
        samples = []
        for one in at.swapaxes(0, 1):
            inside = np.clip(one.reshape(2, -1).T, 0, self.size >> level)
            corner = inside.min(axis=0).astype(int)
            values = self.window(level, corner, int((inside - corner).max()) + 2)
            samples.append(bilinear(values, *(one - corner[:, None, None])))
        return np.array(samples)

    def resampled(self, corner: Array, step: Array | float, size: Array) -> Array:
        """A grid of `size` columns and rows from `corner`, with `step` pixels to one of its own."""
        steps = np.broadcast_to(step, 2)
        level = int(level_for(np.sqrt(steps.prod())))
        x, y = (
            (start - origin + each * (np.arange(count) + 0.5)) / 2**level - 0.5
            for start, origin, each, count in zip(corner, self.origin, steps, size)
        )
        if self.holds(level):
            values = self.overview(level)
        else:
            first = np.floor([x[0], y[0]]).astype(int)
            x, y = x - first[0], y - first[1]
            values = self.window(level, first, int(max(x[-1], y[-1])) + 2)
        if not values.size:
            return np.full((len(y), len(x)), np.nan, np.float32)
        return between_rows(between_rows(values, y).T, x).T

    def _read(self, level: int, window: Window) -> Array:
        """A window of a level, from the raster itself."""
        start, size = np.reshape(window, (2, 2))
        fine = Window(*(self.origin + (start << level)).tolist(), *(size << level).tolist())
        total = self._reader.grey(fine, partial(weighted_sum, weights=self._mix), size.tolist())
        if self._kept is not None:
            cells = (
                (first + (np.arange(count) + 0.5) * 2**level) * _MASK_CELLS // whole
                for first, count, whole in zip(fine[:2], size, self._whole)
            )
            columns, rows = (along.astype(int) for along in cells)
            total[~self._kept[rows][:, columns]] = np.nan
        total *= self._gain
        return total


def weighted_sum(colours: Array, weights: Array | None = None) -> Array:
    """Along the first axis. The three colours of a palette share their band's one weight."""
    factors = np.broadcast_to(1 if weights is None else weights, len(colours)).astype(np.float32)
    total = np.zeros(colours.shape[1:], np.float32)
    for factor, colour in zip(factors, colours):
        total += factor * colour
    return total


def _kept_cells(raster: Raster) -> Array | None:
    """Which cells of a grid over the raster have all four corners inside its mask."""
    if raster.frame.mask is None:
        return None
    right, bottom = raster.size - 0.5
    corners = grid_over((0.5, 0.5, right, bottom), _MASK_CELLS + 1, _MASK_CELLS + 1)
    kept = raster.frame.mask.contains(raster.frame.from_pixels(corners))
    kept = kept.reshape(_MASK_CELLS + 1, -1)
    return kept[1:, 1:] & kept[1:, :-1] & kept[:-1, 1:] & kept[:-1, :-1]


def _halved(values: Array) -> Array:
    """The next level. Scattered nodata must not grow with each halving, so it is averaged over."""
    missing = np.isnan(values)
    if not missing.any():
        return _binomial(values)
    weight = _binomial((~missing).astype(np.float32))
    return _binomial(np.where(missing, 0, values)) / np.where(weight > 0.6, weight, np.nan)


def _binomial(values: Array) -> Array:
    """Halve with the weights (1, 3, 3, 1) / 8; a plain mean would turn crop rows into moiré."""
    if min(values.shape) < 2:
        return values[: values.shape[0] // 2, : values.shape[1] // 2]
    for _axis in range(2):
        even, odd = values[:-1:2], values[1::2]
        halved = even + odd
        halved *= 3
        halved[1:] += odd[:-1]
        halved[:-1] += even[1:]
        halved[0] += even[0]
        halved[-1] += odd[-1]
        values = halved.T
    return values / 64
