"""Drawing blocks of the output. Each patch is resampled in memory, through its nodes."""

from __future__ import annotations

import threading
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..runtime.gdal_state import gdal_errors
from ..runtime.raster_file import CacheLimit, name_of, reading
from .bands import Bands, copy_where
from .bilinear import MAX_BANDS, draw_bilinear
from .cutline import Cutline
from .geolocation import allowed_shortcut, warp_patch
from .locator import Locator
from .ortho import OrthoLocator
from .patches import Patch, Window, patches

KERNEL_RADII = {"bilinear": 1, "cubic": 2, "cubicspline": 2, "lanczos": 3}
_PATCH_BYTES = 24 << 20
_SMALL_BYTES = 12 << 20  # reading more at once would keep the other threads waiting


class Reader:
    """Reads windows of a raster for several threads, one at a time."""

    def __init__(self, dataset: gdal.Dataset, bands: Bands) -> None:
        self.dataset, self.bands = dataset, bands
        self._lock, self._cache = threading.Lock(), CacheLimit(dataset, megabytes=256)
        self._all = Window(0, 0, dataset.RasterXSize, dataset.RasterYSize)
        self._whole: Array | None = None
        self._failure: Exception | None = None

    def load(self) -> None:
        """Read a small raster whole, which decoders do fastest. The first `read` does it too."""
        pixel_bytes = len(self.bands.numbers) * self.bands.dtype.itemsize
        with self._lock:
            if self._failure:  # a second try may get made-up rows from GDAL's cache
                raise self._failure
            small = self._all.columns * self._all.rows * pixel_bytes <= _SMALL_BYTES
            if not small or self._whole is not None:
                return
            try:
                with reading(name_of(self.dataset), whole=self.dataset):
                    whole = self._from_file(self._all)
            except Exception as error:
                self._failure = error
                raise
            whole.flags.writeable = False
            self._whole = whole

    def read(self, window: Window) -> Array:
        """(bands, rows, columns), and one plane more for alpha if any pixel is not solid.

        It may be read-only.
        """
        self.load()
        if self._whole is not None:
            planes = self._whole[(slice(None), *window.within(self._all))]
        else:
            with self._lock, reading(name_of(self.dataset)):
                planes = self._from_file(window)
        count = len(self.bands.numbers)
        return planes if (planes[count:] != self.bands.opaque).any() else planes[:count]

    def _from_file(self, window: Window) -> Array:
        bands, count = self.bands, len(self.bands.numbers)
        transparent = bool(bands.source_mask or bands.source_alpha)
        planes = np.empty((count + transparent, window.rows, window.columns), bands.dtype)
        numbers = [*bands.numbers, *filter(None, [bands.source_alpha])]
        self.dataset.ReadAsArray(*window, buf_obj=planes[: len(numbers)], band_list=numbers)
        if bands.source_mask:
            shown = self.dataset.GetRasterBand(1).GetMaskBand().ReadAsArray(*window) > 0
            planes[-1] = shown * (planes[-1] if bands.source_alpha else bands.opaque)
        self._cache.enforce()
        if bands.signed_byte:
            planes[:count] = planes[:count].astype(np.int8)
        return planes


@dataclass(frozen=True, eq=False)
class Painter:
    reader: Reader
    locator: Locator | OrthoLocator
    resampling: str
    feedback: Feedback
    cutline: Cutline | None = None

    def draw(self, block: Window) -> Array | None:
        """(bands + 1, rows, columns) with alpha last, or None if the image is not in the block."""
        bands, planes = self.reader.bands, None
        most_pixels = _PATCH_BYTES // (len(bands.numbers) * bands.dtype.itemsize)
        locator = self.locator
        cut = locator.patches if isinstance(locator, OrthoLocator) else partial(patches, locator)
        for patch in cut(block, self._radius, most_pixels):
            self.feedback.step(0)
            kept = self.cutline.keeps(patch) if self.cutline else np.array(True)
            kept = kept if patch.seen is None else kept & patch.seen
            if not kept.any():
                continue
            drawn = self._draw_patch(patch)
            if not kept.all():
                copy_where(drawn, self._blank(Window(0, 0, 1, 1)), ~kept)
            if patch.window == block:
                return drawn
            planes = self._blank(block) if planes is None else planes
            planes[(slice(None), *patch.window.within(block))] = drawn
        return planes

    @property
    def _radius(self) -> int:
        return KERNEL_RADII.get(self.resampling, 1)

    def _blank(self, window: Window) -> Array:
        return self.reader.bands.blank(window.rows, window.columns)

    def _draw_patch(self, patch: Patch) -> Array:
        pixels = self.reader.read(patch.source)
        drawn = self._resample(pixels, patch)
        reach = self._radius * patch.shrink.max()
        widened = self.resampling in KERNEL_RADII and patch.shrink.max() > 1
        by_area = self.resampling not in ("near", *KERNEL_RADII)
        if not (widened or by_area) or (self.locator.depth(patch.nodes) >= reach).all():
            return drawn
        depth = self.locator.depth(self.locator.over(*patch.window.centres()))
        if by_area:  # GDAL spills over the image's edge, and leaves stray pixels beside a NaN
            missed = (depth >= 0) & (depth < reach) & (drawn[-1] == 0)
            if missed.any():  # GDAL 3.3 skips a pixel that has a corner off the image
                drawn = np.where(
                    missed, replace(self, resampling="near")._resample(pixels, patch), drawn
                )
            return np.where(depth >= 0, drawn, self._blank(patch.window))
        if (depth < reach).any():  # a wide kernel that overhangs would pull the picture inwards
            narrow = self._resample(pixels, replace(patch, shrink=np.ones(2)))
            return np.where(depth < reach, narrow, drawn)
        return drawn

    def _resample(self, pixels: Array, patch: Patch) -> Array:
        bands, drawn = self.reader.bands, self._blank(patch.window)
        count = len(bands.numbers)
        if self._is_plain_picture(pixels) and patch.shrink.max() == 1:
            draw_bilinear(drawn, pixels, patch)
            return drawn
        nodata = [bands.nodata if value is None else value for value in bands.source_nodata]
        if bands.nodata is None:
            self._warp(pixels, drawn, patch, None)
            return drawn
        holes = [np.isnan(band) | (band == value) for band, value in zip(pixels, nodata)]
        if np.isnan(bands.nodata) and not any(hole.any() for hole in holes):
            self._warp(pixels, drawn, patch, None)  # twice as fast
            return drawn
        pixels = np.require(pixels, requirements="W")
        for band, hole, value in zip(pixels, holes, nodata):
            band[hole] = value
        if len(set(map(repr, nodata))) == 1 and all((hole == holes[0]).all() for hole in holes):
            self._warp(pixels, drawn, patch, nodata[0])
            return drawn
        blank = drawn[-2:].copy()
        for index, value in enumerate(nodata):  # or GDAL would fill one band's holes from around
            single = blank.copy()
            self._warp(pixels[[index, *range(count, len(pixels))]], single, patch, value)
            drawn[index], drawn[-1] = single[0], np.maximum(drawn[-1], single[1])
        return drawn

    def _is_plain_picture(self, pixels: Array) -> bool:
        """Whether these are bytes without holes, to be resampled bilinearly."""
        bands = self.reader.bands
        whole = len(pixels) == len(bands.numbers) <= MAX_BANDS and bands.nodata is None
        eight_bits = pixels.dtype == np.uint8 and bands.opaque == 255
        return whole and eight_bits and self.resampling == "bilinear"

    def _warp(self, pixels: Array, drawn: Array, patch: Patch, nodata: float | None) -> None:
        bands = self.reader.bands
        options = {
            "XSCALE": 1 / patch.shrink[0],
            "YSCALE": 1 / patch.shrink[1],
            "SRC_ALPHA_MAX": bands.opaque,
            "DST_ALPHA_MAX": bands.opaque,
            "UNIFIED_SRC_NODATA": "YES",
            "NUM_THREADS": 1,
            # GDAL guesses from samples which pixels it needs; make it take all that it is given.
            "SAMPLE_GRID": "YES",
            "SAMPLE_STEPS": min(max(patch.nodes.shape), 130),
            "SOURCE_EXTRA": max(pixels.shape),
            "SRC_FILL_RATIO_HEURISTICS": "NO",
        }
        holed = len(pixels) == len(drawn)
        solid = not holed and nodata is None and (self.locator.depth(patch.nodes) > 0).all()
        drawn[-1] = bands.opaque if solid else 0
        with gdal_errors("Cannot resample the image"):
            warp_patch(
                drawn[:-1] if solid else drawn,
                pixels,
                patch,
                resampleAlg=self.resampling,
                srcAlpha=holed,
                dstAlpha=not solid,
                srcNodata=nodata,
                dstNodata=None if nodata is None else bands.nodata,
                errorThreshold=allowed_shortcut(patch),
                warpMemoryLimit=2000,
                warpOptions=[f"{key}={value}" for key, value in options.items()],
            )


PICKING = ("near", "mode", "max", "min", "med", "q1", "q3")  # these make no new values
RESAMPLINGS = (*PICKING, *KERNEL_RADII, "average", "rms", "sum")


def choose_resampling(
    asked: str | None, bands: Bands, are_classes: Callable[[], bool], feedback: Feedback
) -> str:
    """GDAL's name of the method. `are_classes` reads pixels, and is asked only if need be."""
    if asked in (None, "auto"):
        return "near" if are_classes() else "bilinear"
    name = str(asked).lower()
    name = "near" if name in ("nearest", "nearestneighbour") else name
    if name not in RESAMPLINGS:
        raise RbncError(f"The resampling must be one of {', '.join(RESAMPLINGS)}, not {asked!r}.")
    if bands.colours == "palette" and name not in PICKING:
        feedback.warn(f"'{name}' would mix a palette's numbers into wrong colours; using 'near'.")
        return "near"
    return name
