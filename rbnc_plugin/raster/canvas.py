"""Writing a raster block by block, so that a failure leaves an older output whole."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import spatial_reference
from ..runtime.gdal_state import gdal_errors, gdal_options
from ..runtime.output import PathLike, staged
from ..runtime.sidecars import claimed_by_others, world_file_endings
from .bands import Bands, widest_type
from .copying import INTERNAL_MASK, confirm_room, copy_draft, refuse_unknown_options
from .formats import Format
from .geopackage import fill_table
from .grid import Grid
from .patches import Window
from .png import write_png
from .web import colour_table, coloured, padded_grid, write_pyramid

_DRAFT = Format("GTiff", {"COMPRESS": "NONE", "SPARSE_OK": "YES"})
_READ_WORLD_FILES = ("PNG", "JPEG", "GIF", "BMP", "WEBP")


@dataclass(frozen=True)
class Layout:
    """All about an output but its pixels."""

    grid: Grid
    crs: str | None
    bands: Bands
    file_format: Format
    describe: Callable[[gdal.Dataset], object]  # gives a new dataset its names and colours
    classes: bool = False  # whether values are labels, of which an overview may make no new ones

    @property
    def transparency(self) -> str:
        return self.bands.transparency(self.file_format.takes_alpha)

    @property
    def is_picture(self) -> bool:
        """Whether it is 8 bits of grey or of red, green and blue, with alpha."""
        bands = self.bands
        plain = bands.data_type == gdal.GDT_Byte and not (bands.signed_byte or bands.bits)
        coloured = len(bands.numbers) in (1, 3) and bands.colours != "palette"
        return plain and coloured and bands.nodata is None and self.transparency == "alpha"

    def as_picture(self) -> Layout:
        picture = Bands((1, 2, 3), gdal.GDT_Byte, colours="rgb")
        return replace(self, bands=picture, describe=lambda dataset: None)

    def options(self, file_format: Format) -> list[str]:
        bands = self.bands
        layout = {
            "PHOTOMETRIC": {"rgb": "RGB", "palette": "PALETTE"}.get(bands.colours, "MINISBLACK")
        }
        if bands.bits:
            layout["NBITS"] = str(bands.bits)
        if bands.signed_byte:
            layout["PIXELTYPE"] = "SIGNEDBYTE"
        if len(bands.numbers) > 4:
            layout["INTERLEAVE"] = "BAND"
        if file_format.driver == "COG":
            layout = {"RESAMPLING": "NEAREST" if self.classes else "AVERAGE"}
        smooth = not bands.bits and bands.colours != "palette"
        predictor = {"f": 3, "c": 1}.get(bands.dtype.kind, 2 if bands.dtype.itemsize < 8 else 1)
        return file_format.creation_options(predictor if smooth else 1, layout)


class Canvas:
    """An open GeoTIFF. It holds the only reference, since dropping that is what closes a file."""

    def __init__(self, path: Path, layout: Layout, file_format: Format, complaint: str) -> None:
        self._layout, self._complaint = layout, complaint
        grid, bands = layout.grid, layout.bands
        count = len(bands.numbers) + (layout.transparency == "alpha")
        with gdal_errors(complaint) as warnings, gdal_options(**INTERNAL_MASK):
            self._dataset = gdal.GetDriverByName("GTiff").Create(
                str(path),
                grid.columns,
                grid.rows,
                count,
                bands.data_type,
                layout.options(file_format),
            )
            refuse_unknown_options(warnings)
            self._prepare()

    def _prepare(self) -> None:
        layout, count = self._layout, self._dataset.RasterCount
        self._dataset.SetGeoTransform(layout.grid.geotransform)
        if layout.crs:
            self._dataset.SetSpatialRef(spatial_reference(layout.crs))
        if layout.transparency == "alpha":
            self._dataset.GetRasterBand(count).SetColorInterpretation(gdal.GCI_AlphaBand)
        for number in range(1, count + 1) if layout.bands.nodata is not None else ():
            self._dataset.GetRasterBand(number).SetNoDataValue(layout.bands.nodata)
        layout.describe(self._dataset)
        if layout.transparency == "mask":
            self._dataset.CreateMaskBand(gdal.GMF_PER_DATASET)

    def write(self, block: Window, planes: Array) -> None:
        """`planes` holds the bands and then alpha, which is left out if nodata serves."""
        count, corner = self._dataset.RasterCount, block[:2]
        values = (
            planes[:count].astype(np.uint8) if self._layout.bands.signed_byte else planes[:count]
        )
        with gdal_errors(self._complaint):
            self._dataset.WriteArray(values, *corner)
            written = [self._dataset.GetRasterBand(number + 1) for number in range(count)]
            if self._layout.transparency == "mask":
                written.append(written[0].GetMaskBand())
                written[-1].WriteArray((planes[-1] != 0) * np.uint8(255), *corner)
            for band in written:
                band.FlushCache()  # or GDAL's cache would fill with finished blocks

    def close(self) -> None:
        with gdal_errors(self._complaint):
            dataset, self._dataset = self._dataset, None
            if hasattr(dataset, "Close"):  # from GDAL 3.8, even if an error's frames refer to it
                dataset.Close()
            del dataset


class _PictureCanvas(Canvas):
    """A draft in red, green, blue and alpha, whatever the bands. A pyramid's has a clear margin."""

    def __init__(self, path: Path, layout: Layout, file_format: Format, complaint: str) -> None:
        bands, count = layout.bands, len(layout.bands.numbers)
        described = gdal.GetDriverByName("MEM").Create("", 1, 1, count, bands.data_type)
        layout.describe(described)
        self._table, self._opaque = colour_table(bands, described, complaint), bands.opaque
        pyramid = layout.file_format.pyramid
        grid = padded_grid(layout.file_format, layout.grid) if pyramid else layout.grid
        corner = grid.to_pixels(layout.grid.to_map(np.zeros(2)))
        self._left, self._top = np.rint(corner).astype(int).tolist()
        super().__init__(path, replace(layout.as_picture(), grid=grid), file_format, complaint)

    def write(self, block: Window, planes: Array) -> None:
        moved = block._replace(column=block.column + self._left, row=block.row + self._top)
        super().write(moved, coloured(planes, self._table, self._opaque))


@contextmanager
def canvas(
    path: PathLike, layout: Layout, inputs: Iterable[PathLike | None], feedback: Feedback
) -> Iterator[Canvas]:
    """Yield a canvas that becomes the output `path`. `feedback` covers the copy to another format.

    Take the layout's CRS from `web.format_crs`, and its grid from `web.format_grid`.
    """
    complaint, file_format = f"Cannot write {os.fspath(path)}", layout.file_format
    if file_format.driver == "VRT":
        raise RbncError(f"{complaint}: a VRT holds no pixels of its own. End the name in .tif.")
    address = file_format.address(path)
    with staged(address, inputs, file_format.kind, feedback.part(1, 1)) as target:
        draft = target.parent.with_name("draft")
        if file_format.direct:
            with _painted(Canvas(target, layout, file_format, complaint), target) as opened:
                yield opened
        elif file_format.pyramid:
            with _painted(_PictureCanvas(draft, layout, _DRAFT, complaint), draft) as opened:
                yield opened
            write_pyramid(
                draft, target, Path(address), file_format, layout.grid, complaint, feedback
            )
        else:
            recoloured = file_format.needs_colours(layout.bands)
            held = layout.as_picture() if recoloured else layout
            _try_format(
                trial := draft.with_name(f"trial{target.suffix}"), held, complaint, feedback
            )
            kind = _PictureCanvas if recoloured else Canvas
            with _painted(kind(draft, layout, _DRAFT, complaint), draft) as opened:
                yield opened
            if file_format.is_plain_png and held.is_picture:
                _encode(draft, trial, target, held, complaint, feedback)
            else:
                _copy(draft, target, held, complaint, feedback)
            _outrank_world_file(Path(os.path.realpath(path)), target, layout)
        draft.unlink(missing_ok=True)


def _outrank_world_file(final: Path, target: Path, layout: Layout) -> None:
    """An a.wld that stays, since it serves a.jpg, would place a.png too. But a.pgw comes first."""
    shared = [file for file in map(final.with_suffix, (".wld", ".WLD")) if file.exists()]
    if layout.file_format.driver in _READ_WORLD_FILES and claimed_by_others(final, shared):
        left, width, _, top, _, height = layout.grid.geotransform
        numbers = width, 0, 0, height, left + width / 2, top + height / 2
        for ending in world_file_endings(final)[:1]:
            target.with_suffix(ending).write_text("".join(f"{float(n)!r}\n" for n in numbers))


@contextmanager
def _painted(opened: Canvas, path: Path) -> Iterator[Canvas]:
    try:
        yield opened
    except BaseException:
        with suppress(RbncError):
            opened.close()
        raise
    opened.close()
    confirm_room(path)


def _try_format(trial: Path, layout: Layout, complaint: str, feedback: Feedback) -> None:
    """Write a few pixels, so that a format that cannot hold the bands is refused at once."""
    sample = replace(layout, grid=replace(layout.grid, columns=64, rows=64))
    draft = trial.with_name("sample")
    Canvas(draft, sample, _DRAFT, complaint).close()
    _copy(draft, trial, sample, complaint, DEFAULT_FEEDBACK)
    with gdal_errors(complaint):
        copy = gdal.Open(str(trial))
        count = copy.RasterCount  # none in netCDF, which makes each band a raster of its own
        first = count and (copy.GetRasterBand(1).DataType, copy.GetRasterBand(1).GetMaskFlags())
        values = range(1, min(count, len(layout.bands.numbers)) + 1)
        meanings = [copy.GetRasterBand(number).GetColorInterpretation() for number in values]
        del copy
    if not count:
        return
    data_type, mask_flags = first
    bands = layout.bands
    # Some formats take a second or a fourth band for transparency, and JPEG's 16 bits hold 12.
    too_few = count < len(bands.numbers) or gdal.GCI_AlphaBand in meanings
    data_type = gdal.GDT_Byte if layout.file_format.driver == "JPEG" else data_type
    if too_few or widest_type(data_type, bands.data_type) != data_type:
        raise RbncError(
            f"{complaint}: {layout.file_format.driver} cannot hold {len(bands.numbers)} band(s) of "
            f"{gdal.GetDataTypeName(bands.data_type)}. Write a GeoTIFF instead."
        )
    if mask_flags == gdal.GMF_ALL_VALID:
        feedback.warn(
            f"In {layout.file_format.driver}, the outside of this image is not transparent."
        )


def _encode(
    draft: Path, trial: Path, target: Path, layout: Layout, complaint: str, feedback: Feedback
) -> None:
    """GDAL writes all but the pixels."""
    if layout.file_format.driver == "PNG":
        write_png(draft, trial, target, complaint, feedback)
        return
    Canvas(blank := draft.with_name("blank"), layout, _DRAFT, complaint).close()
    _copy(blank, target, layout, complaint, feedback.part(0, 0.2))
    table = layout.file_format.options["RASTER_TABLE"]
    fill_table(draft, target, table, layout.grid, complaint, feedback.part(0.2, 1))


def _copy(draft: Path, target: Path, layout: Layout, complaint: str, feedback: Feedback) -> None:
    file_format = layout.file_format
    copy_draft(draft, target, file_format.driver, layout.options(file_format), complaint, feedback)
