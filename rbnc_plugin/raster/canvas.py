"""Writing a raster block by block, so that a failure leaves an older output whole."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from osgeo import gdal

from ..coordinates.crs import spatial_reference
from ..engine.arrays import Array
from ..engine.errors import RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..runtime.gdal_errors import gdal_errors
from ..runtime.gdal_options import gdal_options
from ..runtime.output import PathLike, staged
from ..runtime.sidecars import claimed_by_others, world_file_endings
from .bands import Bands, widest_type
from .formats import Format
from .grid import Grid
from .patches import Window

_DRAFT = Format("GTiff", {"COMPRESS": "NONE", "SPARSE_OK": "YES"})
_READ_WORLD_FILES = ("PNG", "JPEG", "GIF", "BMP", "WEBP")
_INTERNAL_MASK = {"GDAL_TIFF_INTERNAL_MASK": "YES"}  # the default only in newer releases


@dataclass(frozen=True)
class Layout:
    """All about an output but its pixels."""

    grid: Grid
    crs: str | None
    bands: Bands
    file_format: Format
    describe: Callable[[gdal.Dataset], object]  # gives a new dataset its names and colours

    @property
    def transparency(self) -> str:
        return self.bands.transparency(self.file_format.takes_alpha)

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
        smooth = not bands.bits and bands.colours != "palette"
        predictor = {"f": 3, "c": 1}.get(bands.dtype.kind, 2 if bands.dtype.itemsize < 8 else 1)
        return file_format.creation_options(predictor if smooth else 1, layout)


class Canvas:
    """An open GeoTIFF. It holds the only reference, since dropping that is what closes a file."""

    def __init__(self, path: Path, layout: Layout, file_format: Format, complaint: str) -> None:
        self._layout, self._complaint = layout, complaint
        grid, bands = layout.grid, layout.bands
        count = len(bands.numbers) + (layout.transparency == "alpha")
        with gdal_errors(complaint) as warnings, gdal_options(**_INTERNAL_MASK):
            self._dataset = gdal.GetDriverByName("GTiff").Create(
                str(path),
                grid.columns,
                grid.rows,
                count,
                bands.data_type,
                layout.options(file_format),
            )
            _refuse_unknown_options(warnings)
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
            self._dataset = None


@contextmanager
def canvas(
    path: PathLike, layout: Layout, inputs: Iterable[PathLike | None], feedback: Feedback
) -> Iterator[Canvas]:
    """Yield a canvas that becomes the file `path`. `feedback` covers the copy to another format."""
    complaint, file_format = f"Cannot write {os.fspath(path)}", layout.file_format
    if file_format.driver == "VRT":
        raise RbncError(f"{complaint}: a VRT holds no pixels of its own. End the name in .tif.")
    with staged(file_format.address(path), inputs, "raster", feedback.part(1, 1)) as target:
        if file_format.direct:
            with _painted(target, layout, file_format, complaint) as opened:
                yield opened
        else:
            scratch = target.parent.parent
            _try_format(scratch / f"trial{target.suffix}", layout, complaint, feedback)
            with _painted(scratch / "draft", layout, _DRAFT, complaint) as opened:
                yield opened
            _copy(scratch / "draft", target, layout, complaint, feedback)
            (scratch / "draft").unlink()
            _outrank_world_file(Path(os.path.realpath(path)), target, layout)


def _outrank_world_file(final: Path, target: Path, layout: Layout) -> None:
    """An a.wld that stays, since it serves a.jpg, would place a.png too. But a.pgw comes first."""
    shared = [file for file in map(final.with_suffix, (".wld", ".WLD")) if file.exists()]
    if layout.file_format.driver in _READ_WORLD_FILES and claimed_by_others(final, shared):
        left, width, _, top, _, height = layout.grid.geotransform
        numbers = width, 0, 0, height, left + width / 2, top + height / 2
        for ending in world_file_endings(final)[:1]:
            target.with_suffix(ending).write_text("".join(f"{float(n)!r}\n" for n in numbers))


@contextmanager
def _painted(path: Path, layout: Layout, file_format: Format, complaint: str) -> Iterator[Canvas]:
    opened = Canvas(path, layout, file_format, complaint)
    try:
        yield opened
    except BaseException:
        with suppress(RbncError):
            opened.close()
        raise
    opened.close()
    _confirm_room(path)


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
        del copy
    if not count:
        return
    data_type, mask_flags = first
    bands = layout.bands
    if widest_type(data_type, bands.data_type) != data_type or count < len(bands.numbers):
        raise RbncError(
            f"{complaint}: {layout.file_format.driver} cannot hold {len(bands.numbers)} band(s) of "
            f"{gdal.GetDataTypeName(bands.data_type)}. Write a GeoTIFF instead."
        )
    if mask_flags == gdal.GMF_ALL_VALID:
        feedback.warn(
            f"In {layout.file_format.driver}, the outside of this image is not transparent."
        )


def _copy(draft: Path, target: Path, layout: Layout, complaint: str, feedback: Feedback) -> None:
    reached = 0.0

    def going_on(fraction: float, *_: object) -> bool:
        nonlocal reached
        reached = max(reached, fraction)  # some drivers count twice
        feedback.progress(reached)
        return not feedback.cancelled()

    driver = gdal.GetDriverByName(layout.file_format.driver)
    options = layout.options(layout.file_format)
    try:
        with gdal_errors(complaint) as warnings, gdal_options(**_INTERNAL_MASK):
            if not driver.CreateCopy(str(target), gdal.Open(str(draft)), 0, options, going_on):
                raise RbncError(f"{complaint} as {driver.ShortName}: {gdal.GetLastErrorMsg()}")
            _refuse_unknown_options(warnings)
    finally:
        feedback.step(reached)  # GDAL calls cancelling a failure
    _confirm_room(target)


def _confirm_room(path: Path) -> None:
    """GDAL can miss that its last write, on closing, met a full disk. So try a little more."""
    if path.is_file():
        with path.open("ab", buffering=0) as file:
            size = file.tell()
            for _ in range(2):  # the first may be cut short without an error
                file.write(bytes(8192))
            file.truncate(size)


def _refuse_unknown_options(warnings: list[str]) -> None:
    for warning in warnings:
        if "creation option" in warning:
            raise RbncError(f"Check the creation options. GDAL says: {warning}")
