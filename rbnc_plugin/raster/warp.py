"""`warp_raster`: a raster through a model, block by block on all cores."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from osgeo import gdal

from ..coordinates.raster_source import raster_frame, refuse_other_raster
from ..engine.accuracy import rounded
from ..engine.arrays import Array
from ..engine.errors import RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..model.model import Model
from ..runtime.blas import single_threaded_blas
from ..runtime.output import PathLike, refuse_inputs
from ..runtime.raster_file import open_raster, raster_files, reading
from ..runtime.raster_names import raster_name
from .bands import Bands, copy_meaning, holds_classes
from .canvas import Layout, canvas
from .formats import Format
from .grid import Grid, choose_grid
from .locator import LATTICE_TOLERANCE, Locator
from .patches import Window
from .placement import Placement
from .resample import KERNEL_RADII, Painter, Reader

_PICKING = ("near", "mode", "max", "min", "med", "q1", "q3")  # these make no new values
RESAMPLINGS = (*_PICKING, *KERNEL_RADII, "average", "rms", "sum")
_BLOCK_BYTES = 8 << 20


@single_threaded_blas()
def warp_raster(
    model: Model,
    source: Any,
    output: PathLike,
    *,
    crs: Any = None,
    extent: Any = None,
    resolution: Any = None,
    resampling: str | None = None,
    creation_options: Any = None,
    driver: str | None = None,
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write the raster `source`, georeferenced by `model`, to the file `output`.

    `source` is a path or a QGIS raster layer.
    `extent` (x min, y min, x max, y max) and `resolution` (one size, or width and height) are in
    `crs`, by default the model's. `resampling` is one of GDAL's names; by default bilinear, or
    nearest for classes. `driver` is GDAL's name of the format, by default told by the file's
    ending. `inputs` names further files that the output must not replace.
    """
    source = raster_name(source)
    dataset = open_raster(source)
    inputs = [source, *raster_files(dataset), *inputs]
    refuse_inputs(output, inputs)
    frame, file_format = raster_frame(dataset), Format.of(output, driver, creation_options)
    refuse_other_raster(model.frame, frame)
    placement = Placement.of(model, frame, crs, feedback)
    grid = choose_grid(placement, extent, resolution, feedback)
    with reading(source):
        bands = Bands.of(dataset)
        resampling = _resampling(resampling, dataset, bands, feedback)
    feedback.info(
        f"The output has {grid.columns:,} × {grid.rows:,} pixels of {rounded(grid.pixel_width)} "
        f"map units, resampled by the method '{resampling}'."
    )
    layout = Layout(
        grid, placement.crs, bands, file_format, partial(copy_meaning, dataset, bands=bands)
    )
    drawn = 1.0 if file_format.direct else 0.6
    with canvas(output, layout, inputs, feedback.part(drawn, 1)) as opened:
        watch = replace(feedback, progress=lambda fraction: None)  # threads only look for a cancel
        locator = Locator.of(placement.hastened(LATTICE_TOLERANCE, watch), grid, watch)
        blocks = _blocks(grid, bands, locator)
        painter = Painter(Reader(dataset, bands), locator, resampling, watch)
        with closing(_drawn(painter, blocks)) as results:
            for done, (block, planes) in enumerate(zip(blocks, results), 1):
                if planes is not None:
                    opened.write(block, planes)
                feedback.step(drawn * done / len(blocks))


def _resampling(asked: str | None, dataset: gdal.Dataset, bands: Bands, feedback: Feedback) -> str:
    if asked in (None, "auto"):
        return "near" if holds_classes(dataset, bands) else "bilinear"
    name = str(asked).lower()
    name = "near" if name in ("nearest", "nearestneighbour") else name
    if name not in RESAMPLINGS:
        raise RbncError(f"The resampling must be one of {', '.join(RESAMPLINGS)}, not {asked!r}.")
    if bands.colours == "palette" and name not in _PICKING:
        feedback.warn(f"'{name}' would mix a palette's numbers into wrong colours; using 'near'.")
        return "near"
    return name


def _blocks(grid: Grid, bands: Bands, locator: Locator) -> list[Window]:
    """Whole tiles of the output, in the order of the source's rows, as files store them."""
    side = 1024
    while side > 256 and side**2 * len(bands.numbers) * bands.dtype.itemsize > _BLOCK_BYTES:
        side //= 2
    blocks = Window(0, 0, grid.columns, grid.rows).tiles(side)
    across, down = -(-grid.columns // side), -(-grid.rows // side)
    x, y = (side / 2 * (np.arange(2 * count) + 0.5) for count in (across, down))
    rows = locator.over(x, y)[..., 1].reshape(down, 2, across, 2)
    order = np.argsort(np.fmax.reduce(rows, axis=(1, 3)), axis=None, kind="stable")
    return [blocks[index] for index in order]


def _drawn(painter: Painter, blocks: list[Window]) -> Generator[Array | None]:
    """The blocks' pixels in order, drawn by a thread a core and only a few blocks ahead."""
    workers = os.cpu_count() or 1
    pending: deque[Future[Array | None]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for block in blocks:
            pending.append(pool.submit(painter.draw, block))
            if len(pending) > 2 * workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
