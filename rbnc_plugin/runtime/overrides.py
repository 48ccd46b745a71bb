"""A raster under the CRS and nodata values that the user gave its layer, as a VRT in memory."""

from __future__ import annotations

from html import escape

import numpy as np
from osgeo import gdal, gdal_array

from .raster_names import Ranges, RasterName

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
