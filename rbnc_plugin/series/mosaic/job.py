"""`mosaic`: many sheets, each resampled once, straight into one raster."""

from __future__ import annotations

import math
import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from functools import cache, partial
from numbers import Real
from pathlib import Path
from typing import Any

from osgeo import gdal

from ...assess.footprints import Footprint, write_footprints
from ...base.errors import RbncError, about_sheet
from ...base.feedback import DEFAULT_FEEDBACK, Feedback, listed
from ...base.threads import in_threads
from ...base.units import rounded
from ...coordinates.crs import to_wkt
from ...coordinates.source_view import defined_crs
from ...engine.settings import Settings
from ...model.model import Model
from ...raster.bands import copy_meaning, holds_classes
from ...raster.canvas import Layout, canvas
from ...raster.colours import Colours
from ...raster.formats import Format
from ...raster.grid import Grid
from ...raster.resample import PICKING, choose_resampling
from ...raster.web import format_crs, format_grid
from ...runtime.blas import single_threaded_blas
from ...runtime.output import PathLike, check_output, joined
from ...runtime.raster_file import open_raster, reading
from ...runtime.scratch import scratch_folder
from ...sheet.sheet import Sheet
from ...vector.writer import pick_driver
from ..adjust import MAX_SHEETS
from .balance import gains_of
from .models import Given, ModelSource, given_sheets
from .outline import touches
from .painting import Painting
from .pieces import Piece, Survey, check_overlap, common_grid, extent_in, ranks, side_by_side

_DARKEST_PAPER = 10_000  # of 65,535, and above any height in metres


@single_threaded_blas()
def mosaic(
    sheets: Any,
    output: PathLike,
    *,
    footprints: PathLike | None = None,
    blend: float = 0,
    balance: bool = False,
    overlap: str = "middle",
    masks: Mapping[Any, Any] | None = None,
    models: PathLike | Mapping[str, Model] | None = None,
    dem: Any = None,
    gcp_crs: Any = None,
    settings: Settings | None = None,
    crs: Any = None,
    extent: Any = None,
    extent_crs: Any = None,
    resolution: Any = None,
    resampling: str | None = None,
    creation_options: Any = None,
    driver: str | None = None,
    inputs: Iterable[PathLike | None] = (),
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> list[Footprint]:
    """Write many sheets as one raster, each cut to its mask, and return their footprints.

    sheets: `{image: model}`, or a list of images or of (image, model). An image is a path or a
        QGIS raster layer, and a model is a `Model` or its file. An image without one stands for
        every map on it. Each takes <stem>.rbnc.json, from `models` or from beside it, unless that
        is another's or its points have changed since. Failing that, its points are fitted.
    output: The raster to write, in any format that `warp_raster` writes but a VRT.
    footprints: A vector file for the sheets' outlines and errors.
    blend: Where sheets overlap, one fades into the other over so many pixels of the output.
    balance: Whether to even out brightness and colour between the sheets. It changes values.
    overlap: With "middle", sheets meet halfway across an overlap, but a much finer one lies on
        top. With "first" or "last", the one that is listed so lies on top.
    masks: `{image: mask}`, in place of the masks that are saved beside the images or in the
        models. Each is as in `warp_raster`.
    models: A folder of model files, such as the output of `georeference_folder`; or models
        by the images' stems, as `adjust_images` gives them.
    dem: The terrain, for the fits and for model files that were fitted with it.
    gcp_crs: For the fits: the CRS of control points that name none.
    settings: For the fits.
    crs: The output's; by default that of the first sheet.
    extent: (x min, y min, x max, y max); by default all sheets.
    extent_crs: That of `extent`; by default the output's.
    resolution: A pixel's size in map units, or its width and height; by default the finest sheet's.
    resampling: One of GDAL's names; by default bilinear, or nearest for classes.
    creation_options: GDAL's, as a list, a dictionary or one string.
    driver: GDAL's name of the format; by default the file's ending tells.
    inputs: Further files that the outputs must not replace.
    feedback: Takes the progress and the log, and can cancel.
    """
    given = given_sheets(sheets, masks)
    _check_options(given, models, blend, overlap)
    file_format = Format.of(output, driver, creation_options)
    protected = [*(os.fspath(each.image) for each in given), *inputs]
    folder = check_outputs(output, file_format, footprints, protected)
    source = ModelSource(dem, models, to_wkt(gcp_crs), settings)
    surveyed = 0.3 if any(each.model is None for each in given) else 0.15
    with ExitStack() as stack:
        scratch = stack.enter_context(scratch_folder(folder))
        found, crs = _survey(given, source, scratch, file_format, crs, feedback.part(0, surveyed))
        protected += [file for sheet in found for file in sheet.files]
        check_outputs(output, file_format, footprints, protected)
        extent = extent_in(crs, extent, to_wkt(extent_crs))
        found = side_by_side(found, crs, extent)
        grid = format_grid(file_format, common_grid(found, extent, resolution))
        found = _within(found, grid, feedback)
        colours, resampling, may_mix = _treatment(
            found, resampling, bool(blend or balance), feedback
        )
        feedback.info(
            f"The mosaic of {len(found):,} sheet(s) has {grid.columns:,} × {grid.rows:,} pixels of "
            f"{rounded(grid.pixel_width)} map units, resampled by the method '{resampling}'."
        )
        gains, blend = None, float(blend * may_mix)
        if balance and may_mix:
            gains = gains_of(found, source, crs, colours, feedback.part(surveyed, surveyed))
        painting = Painting(
            found, ranks(found, overlap), source, grid, crs, colours, resampling, blend, gains
        )
        result = [sheet.footprint for sheet in found]
        stack.enter_context(joined())
        if footprints:
            write_footprints(result, footprints, protected, feedback)
        _write(painting, output, file_format, protected, scratch, feedback.part(surveyed, 1))
    return result


@single_threaded_blas()
def footprints_of(
    sheets: Any, file_format: Format | None, crs: Any, dem: Any, feedback: Feedback
) -> list[Footprint]:
    """What `mosaic` would return for `sheets` that all have models, but nothing is drawn."""
    found, crs = _survey(given_sheets(sheets), ModelSource(dem), None, file_format, crs, feedback)
    return [sheet.footprint for sheet in side_by_side(found, crs, None)]


def _survey(
    given: list[Given],
    source: ModelSource,
    scratch: Path | None,
    file_format: Format | None,
    crs: Any,
    feedback: Feedback,
) -> tuple[list[Piece], str | None]:
    """The pieces, and the output's CRS."""
    chosen = defined_crs(to_wkt(crs))
    with about_sheet(os.fspath(given[0].image)):
        first = source.maps_of(given[0], Sheet.of(given[0].image), feedback.without_progress())
    known = source.opened(first[0].model or "").crs
    crs = (format_crs(file_format, chosen, known) if file_format else chosen) or known
    survey = Survey(source, crs, bool(chosen), len(given), scratch)
    found = in_threads(survey.pieces, [*first, *given[1:]], feedback)
    return [piece for pieces in found for piece in pieces], crs


def _check_options(given: list[Given], models: Any, blend: Any, overlap: str) -> None:
    if not 0 < len(given) <= MAX_SHEETS:
        raise RbncError(f"A mosaic takes 1 to {MAX_SHEETS:,} sheets, not {len(given):,}.")
    if not isinstance(models, (Mapping, type(None))) and not os.path.isdir(models):
        raise RbncError(f"There is no folder {models}.")
    check_blend(blend)
    check_overlap(overlap)


def check_blend(blend: Any) -> None:
    if not (isinstance(blend, Real) and 0 <= float(blend) < math.inf):
        raise RbncError(f"The blend is a width in pixels, of zero or more, not {blend!r}.")


def check_outputs(
    output: PathLike, file_format: Format, footprints: PathLike | None, inputs: list[Any]
) -> Path:
    """Raise if they cannot be written. Gives a folder for scratch files, on the mosaic's disk."""
    if file_format.driver == "VRT":
        raise RbncError("A mosaic cannot be a VRT, which holds no pixels. End the name in .tif.")
    raster = check_output(file_format.address(output), inputs, file_format.kind)
    if footprints:
        pick_driver(footprints, None)
        layer = check_output(footprints, inputs, "vector")
        if (layer.path, layer.table.lower()) == (raster.path, raster.table.lower()):
            raise RbncError(f"The mosaic and its footprints are both named {output}. Rename one.")
    return next(folder for folder in (raster.path, *raster.path.parents) if folder.is_dir())


def _within(sheets: list[Piece], grid: Grid, feedback: Feedback) -> list[Piece]:
    inside = [sheet for sheet in sheets if touches(sheet.outline, grid.bounds)]
    if not inside:
        raise RbncError("The extent lies outside all sheets. Check the extent and its CRS.")
    if len(inside) < len(sheets):
        feedback.info(f"{len(sheets) - len(inside):,} sheet(s) lie outside the extent.")
    return inside


def _treatment(
    sheets: list[Piece], asked: str | None, mixing: bool, feedback: Feedback
) -> tuple[Colours, str, bool]:
    """The bands and the resampling that suit the sheets, and whether they may get new values."""
    are_classes = cache(lambda: all(map(_holds_classes, sheets)))
    contents = {str(sheet.image): sheet.contents for sheet in sheets}
    colours = Colours.of(contents, lambda: are_classes() or _are_measures(sheets), mixing)
    if colours.recoloured:
        kind = "RGB" if colours.bands.colours == "rgb" else "grey"
        feedback.info(f"The sheets' colours are brought together as {kind}.")
    resampling = choose_resampling(asked, colours.bands, are_classes, feedback)
    if mixing and asked in (None, "auto") and not colours.recoloured and are_classes():
        feedback.warn(
            "The sheets hold classes, which a blend would mix, so there is none, and no balance. "
            "If they are pictures, choose a resampling."
        )
        mixing = False
    return colours, resampling, mixing


def _are_measures(sheets: list[Piece]) -> bool:
    """Whether sheets of 8 and 16 bits hold such values as heights. Paper is far brighter."""
    for sheet in sheets:
        if len((bands := sheet.contents.bands).numbers) > 1:
            return False
        if bands.data_type == gdal.GDT_UInt16:
            with about_sheet(sheet.image), reading(sheet.image):
                dataset = open_raster(sheet.image)
                values = dataset.GetRasterBand(1).ReadAsArray(buf_xsize=64, buf_ysize=64)
            if values[values != bands.nodata].max(initial=0) > _DARKEST_PAPER:
                return False
    return True


def _holds_classes(sheet: Piece) -> bool:
    with about_sheet(sheet.image), reading(sheet.image):
        return holds_classes(open_raster(sheet.image), sheet.contents.bands)


def _write(
    painting: Painting,
    output: PathLike,
    file_format: Format,
    inputs: list[Any],
    scratch: Path,
    feedback: Feedback,
) -> None:
    colours, sheets = painting.colours, painting.sheets
    classes = painting.resampling in PICKING and not colours.recoloured
    describe = partial(_describe, sheets[0], colours)
    layout = Layout(painting.grid, painting.crs, colours.bands, file_format, describe, classes)
    drawn = 1.0 if file_format.direct else 0.6
    with canvas(output, layout, inputs, feedback.part(drawn, 1)) as opened:
        shown = painting.paint(opened, scratch, feedback.part(0, drawn))
    if hidden := [sheet.footprint.sheet for at, sheet in enumerate(sheets) if at not in shown]:
        feedback.warn(
            f"The mosaic shows nothing of {len(hidden):,} sheet(s), which are empty or lie under "
            f"others: {listed(hidden)}."
        )


def _describe(first: Piece, colours: Colours, dataset: gdal.Dataset) -> None:
    """The bands mean what the first sheet's do. Its notes on itself are left behind."""
    if not colours.recoloured:
        copy_meaning(open_raster(first.image), dataset, first.contents.bands)
        dataset.SetMetadata({})
