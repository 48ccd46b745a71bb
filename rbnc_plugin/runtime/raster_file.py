"""The one way to open and read a raster."""

from __future__ import annotations

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal, gdal_array

from ..base.errors import RbncError
from .gdal_state import gdal_errors, gdal_options
from .raster_names import Ranges, RasterName, raster_name

_READ_FROM_THE_TOP = ("JPEG", "PNG", "GIF", "BIGGIF", "WEBP")


@contextmanager
def reading(what: str, whole: gdal.Dataset | None = None) -> Iterator[None]:
    """A block that opens or reads rasters, in which a file that ends early is an error.

    what: names them in a message.
    whole: a raster that the block reads all at once, which can be faster.
    """
    # GDAL's shortcut for whole PNGs, and older releases' JPEG reader, make up the missing rows.
    shortcut = whole is not None and _is_intact_png(name_of(whole))
    with (
        gdal_errors(f"Cannot read {what}") as warnings,
        gdal_options(GDAL_PNG_WHOLE_IMAGE_OPTIM="YES" if shortcut else "NO"),
    ):
        yield
    if any("premature end" in warning.lower() for warning in warnings):
        raise RbncError(f"Cannot read {what}: the file ends before the image does.")


def _is_intact_png(path: str) -> bool:
    """Whether every chunk, up to the last, has its checksum: length, type, content, CRC."""
    if not (path.lower().endswith(".png") and os.path.isfile(path)):
        return False
    content, start = memoryview(Path(path).read_bytes()), 8
    while True:
        end = start + 8 + int.from_bytes(content[start : start + 4], "big")
        if content[end : end + 4] != zlib.crc32(content[start + 4 : end]).to_bytes(4, "big"):
            return False
        if content[start + 4 : start + 8] == b"IEND":
            return True
        start = end + 4


class CacheLimit:
    """Bounds what reading a raster leaves in GDAL's block cache, which can grow to gigabytes.

    once: Whether no row is read again.
    """

    def __init__(self, dataset: gdal.Dataset, megabytes: int, *, once: bool = False) -> None:
        self._dataset, self._room, self._floor = dataset, megabytes << 20, gdal.GetCacheUsed()
        self._once = once

    def enforce(self) -> None:
        if driver_of(self._dataset) in _READ_FROM_THE_TOP:
            # A block that is dropped would cost a pass through the file, and so would a flush of
            # the whole dataset, which rewinds it.
            file = _file_behind(self._dataset)
            for number in range(file.RasterCount if self._once else 0):
                file.GetRasterBand(number + 1).FlushCache()
        elif gdal.GetCacheUsed() > self._floor + self._room:
            self._dataset.FlushCache()
            self._floor = gdal.GetCacheUsed()


def open_raster(source: Any) -> gdal.Dataset:
    """Open a raster for reading, with the options, CRS and nodata values of its layer.

    source: anything that `raster_name` takes.
    """
    name = raster_name(source)
    if name.startswith("IIIF:") and int(gdal.VersionInfo()) < 3_120_000:
        raise RbncError(
            f"GDAL {gdal.__version__} cannot open a IIIF image; that takes 3.12 or later. Download "
            "the image at its full size, and open the file."
        )
    with reading(f"{name} as a raster"):
        flags = gdal.OF_RASTER | gdal.OF_VERBOSE_ERROR
        dataset = gdal.OpenEx(str(name), flags, open_options=list(name.open_options))
        if dataset.RasterCount:
            shown = overridden(dataset, name)
            if shown is not dataset:
                shown.file_behind = dataset  # it has to stay open as long as its VRT
            return shown
        parts = [part for part, _description in dataset.GetSubDatasets()]
    if not parts:
        raise RbncError(f"{name} holds no image.")
    raise RbncError(f"{name} holds {len(parts)} rasters. Choose one, such as {parts[0]}")


def name_of(dataset: gdal.Dataset) -> str:
    """What to call an open raster in a message."""
    return str(_file_behind(dataset).GetDescription())


def driver_of(dataset: gdal.Dataset) -> str:
    return str(_file_behind(dataset).GetDriver().ShortName)


def raster_files(dataset: gdal.Dataset) -> list[str]:
    """The files on disk that hold the raster: sidecars, a mosaic's parts, or the archive."""
    files = []
    # Older releases list no file for a PDF's page.
    for name in _file_behind(dataset).GetFileList() or [raster_name(name_of(dataset)).page[0]]:
        inner = Path(re.sub(r"^(/vsi\w+/\{?)+|\}", "", name) if name.startswith("/vsi") else name)
        files += [str(path) for path in (inner, *inner.parents) if os.path.isfile(path)]
    return files


def pages_in(dataset: gdal.Dataset) -> list[str]:
    """The names of the later pages, if the raster is a PDF or a TIFF that was opened whole."""
    parts = []
    with suppress(RbncError), gdal_errors("No further page"):  # the first may still be whole
        parts = [name for name, _description in _file_behind(dataset).GetSubDatasets()]
    return [name for name in parts if raster_name(name).page[1] > 1]


def _file_behind(dataset: gdal.Dataset) -> gdal.Dataset:
    return getattr(dataset, "file_behind", dataset)


# GDAL interpolates a look-up table. Between neighbouring powers of two, that loses no digit.
_POWERS = 2.0 ** np.arange(-40, 128)
_NODES = np.concatenate([-_POWERS, [0], _POWERS])


def overridden(dataset: gdal.Dataset, name: RasterName) -> gdal.Dataset:
    """`dataset` as its layer shows it. The file is never changed."""
    placed = dataset.GetGeoTransform(can_return_null=True) is not None
    # QGIS may label a raw scan with the project's CRS, which means nothing.
    relabel = name.crs is not None and (
        placed or dataset.GetGCPCount() or dataset.GetMetadata("RPC")
    )
    if not relabel and name.nodata is None:
        return dataset
    view = gdal.GetDriverByName("VRT").CreateCopy("", dataset)
    if relabel and dataset.GetGCPCount() and not placed:
        view.SetGCPs(dataset.GetGCPs(), name.crs)
    elif relabel:
        view.SetProjection(name.crs)
    if name.nodata is not None:
        view.SetMetadataItem("NODATA_VALUES", None)
        # QGIS counts an alpha band of its own, where the file has a mask.
        for number, ranges in enumerate(name.nodata[: view.RasterCount], 1):
            _hide(view.GetRasterBand(number), ranges, name)
    return view


def _hide(band: gdal.Band, ranges: Ranges, name: RasterName) -> None:
    """Make the first value the band's nodata, and turn all the others into it."""
    dtype = np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType))
    ranges = _held_by(dtype, ranges)
    if not ranges:
        band.DeleteNoDataValue()
        return
    numbers = [(low, high) for low, high in ranges if not np.isnan(low)]
    nodata = numbers[0][0] if numbers else np.nan  # a look-up table cannot hold NaN
    band.SetNoDataValue(nodata)
    if set(numbers) <= {(nodata, nodata)} and len(numbers) in (0, len(ranges)):
        return
    pairs = (escape(option).partition("=") for option in name.open_options)
    options = "".join(f'<OOI key="{key}">{value}</OOI>' for key, _, value in pairs)
    source = f"""<ComplexSource>
        <SourceFilename shared="0">{escape(name)}</SourceFilename>
        <OpenOptions>{options}</OpenOptions>
        <SourceBand>{band.GetBand()}</SourceBand>
        {"<NODATA>nan</NODATA>" if dtype.kind == "f" else ""}
        <LUT>{_table(numbers, nodata, dtype)}</LUT>
    </ComplexSource>"""
    band.SetMetadataItem("source_0", source, "vrt_sources")


def _held_by(dtype: np.dtype, ranges: Ranges) -> Ranges:
    """The ranges in values that the type can hold. As in QGIS, an end that is NaN is open."""
    held = []
    for low, high in ranges:
        if np.isnan(low) and np.isnan(high):
            held += [(low, high)] if dtype.kind == "f" else []
            continue
        if dtype.kind in "iu":
            limits = np.iinfo(dtype)
            ends = np.fmax(np.ceil(low), limits.min), np.fmin(np.floor(high), limits.max)
        else:
            most = float(np.finfo(dtype).max)
            ends = dtype.type(np.fmax(low, -most)).real, dtype.type(np.fmin(high, most)).real
        if ends[0] <= ends[1]:
            held.append((float(ends[0]), float(ends[1])))
    return held


def _table(ranges: Ranges, nodata: float, dtype: np.dtype) -> str:
    """A look-up table that takes values in the ranges to `nodata`, and keeps all others."""
    lows, highs = np.array(ranges).T
    if dtype.kind == "f":
        with np.errstate(over="ignore"):
            below = np.nextafter(lows.astype(dtype), dtype.type(-np.inf))
            above = np.nextafter(highs.astype(dtype), dtype.type(np.inf))
    else:
        below, above = lows - 1, highs + 1
    nodes = np.unique(np.concatenate([_NODES, below, lows, highs, above]))
    nodes = nodes[np.isfinite(nodes)]
    hidden = ((nodes[:, None] >= lows) & (nodes[:, None] <= highs)).any(axis=1)
    pairs = zip(nodes.tolist(), np.where(hidden, nodata, nodes).tolist())
    return ",".join(f"{old!r}:{new!r}" for old, new in pairs)
