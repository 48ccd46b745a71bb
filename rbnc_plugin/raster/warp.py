"""`warp_raster`: a raster through a model, block by block on all cores."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import closing
from functools import partial
from typing import Any

from osgeo import gdal

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..base.threads import in_order, meanwhile
from ..base.units import rounded
from ..model.model import PIXEL_TOLERANCE, Model
from ..runtime.blas import single_threaded_blas
from ..runtime.output import PathLike, check_output, staged
from ..runtime.raster_file import open_raster, reading
from ..sheet.inputs import files_of
from ..sheet.sheet import Sheet
from .bands import Bands, copy_meaning, holds_classes
from .belonging import STAMP, refuse_unless_applicable, stamp_of
from .blocks import block_side, reading_order
from .canvas import Canvas, Layout, canvas
from .cutline import Cutline, masked_frame
from .formats import Format
from .grid import Grid, choose_grid
from .locator import LATTICE_TOLERANCE
from .ortho import located, report_gaps
from .patches import Window
from .placement import Placement
from .resample import PICKING, Painter, Reader, choose_resampling
from .virtual import VirtualWarp
from .web import format_crs, format_grid


@single_threaded_blas()
def warp_raster(
    model: Model,
    source: Any,
    output: PathLike,
    *,
    crs: Any = None,
    extent: Any = None,
    resolution: Any = None,
    mask: Any = None,
    resampling: str | None = None,
    creation_options: Any = None,
    driver: str | None = None,
    tolerance: float | None = None,
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write the raster `source`, georeferenced by `model`, to the file `output`.

    model: Fitted on this raster, or on one of the same size. If that one was georeferenced, the
        model serves any raster of the same place.
    source: A path, or a QGIS raster layer with its open options, CRS and nodata values.
    output: The file to write, or a folder of web tiles as "tiles/{z}/{x}/{y}.png". A .vrt
        puts the image in place and writes no pixels.
    crs: The output's; by default the model's.
    extent: (x min, y min, x max, y max) in that CRS; by default all that is kept of the image.
    resolution: A pixel's size in that CRS, or its width and height; by default the image's own.
    mask: The part to keep, as polygons in source coordinates: a `Mask`, a list of corners or of
        rings, a geometry, a vector file or a QGIS layer. By default the mask that is saved beside
        the image, or else the model's. False keeps the whole image.
    resampling: One of GDAL's names; by default bilinear, or nearest for classes.
    creation_options: GDAL's, as a list, a dictionary or one string.
    driver: GDAL's name of the format; by default the file's ending tells.
    tolerance: For a VRT, how far it may stray from the model, in source pixels; by default 0.05.
    inputs: Further files that the output must not replace.
    feedback: Takes the progress and the log, and can cancel.
    """
    sheet = Sheet.of(source, dataset := open_raster(source))
    source, inputs = sheet.image, [*files_of(sheet, model, mask), *inputs]
    file_format = Format.of(output, driver, creation_options)
    if (virtual := file_format.driver == "VRT") and model.terrain:
        raise RbncError("A VRT cannot follow a DEM, nor leave hidden ground out. Write a GeoTIFF.")
    check_output(file_format.address(output), inputs, file_format.kind)
    crs = format_crs(file_format, crs, model.crs)
    refuse_unless_applicable(model, sheet.frame, dataset)
    with reading(source):
        bands = Bands.of(dataset)
        are_classes = partial(holds_classes, dataset, bands)
        resampling = choose_resampling(resampling, bands, are_classes, feedback)

    def place() -> tuple[Placement, Grid]:
        kept = masked_frame(sheet, model, mask, feedback)
        placement = Placement.of(model, kept, crs, feedback)
        grid = choose_grid(placement, extent, resolution, feedback)
        return placement, format_grid(file_format, grid)

    if virtual:
        placement, grid = place()
        vrt = VirtualWarp(
            source, dataset, output, placement, tolerance or PIXEL_TOLERANCE, feedback
        )
        whole = extent is None and resolution is None and placement.frame.mask is None
        with staged(output, inputs, "raster") as draft:
            if not (whole and vrt.by_geotransform(draft)):
                vrt.warped(draft, grid, bands, resampling)
        return

    def describe(result: gdal.Dataset) -> None:
        copy_meaning(dataset, result, bands)
        if model.frame.geotransform:
            result.SetMetadataItem(STAMP, stamp_of(model))

    reader = Reader(open_raster(source), bands)  # a dataset serves one thread at a time
    with meanwhile(reader.load):
        placement, grid = place()
        feedback.info(
            f"The output has {grid.columns:,} × {grid.rows:,} pixels of "
            f"{rounded(grid.pixel_width)} map units, resampled by the method '{resampling}'."
        )
        layout = Layout(grid, placement.crs, bands, file_format, describe, resampling in PICKING)
        drawn = 1.0 if file_format.direct else 0.6
        with canvas(output, layout, inputs, feedback.part(drawn, 1)) as opened:
            _draw(opened, reader, placement, grid, resampling, feedback.part(0, drawn))


def _draw(
    opened: Canvas,
    reader: Reader,
    placement: Placement,
    grid: Grid,
    resampling: str,
    feedback: Feedback,
) -> None:
    watch = feedback.without_progress()
    if terrain := placement.model.terrain:
        report_gaps(placement, terrain, grid, feedback)
    placement, locator = located(placement, grid, LATTICE_TOLERANCE, watch)
    tiles = Window(0, 0, grid.columns, grid.rows).tiles(block_side(reader.bands))
    blocks = [tiles[index] for index in reading_order(tiles, locator)]
    painter = Painter(reader, locator, resampling, watch, Cutline.of(placement, grid))
    with closing(in_order(painter.draw, blocks, None)) as results:
        for done, (block, planes) in enumerate(zip(blocks, results), 1):
            if planes is not None:
                opened.write(block, planes)
            feedback.step(done / len(blocks))
