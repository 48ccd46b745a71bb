"""What a raster's bands hold, and how the output keeps their meaning and their transparency."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from osgeo import gdal, gdal_array

from ..base.arrays import Array
from .patches import Window

_RGB = [gdal.GCI_RedBand, gdal.GCI_GreenBand, gdal.GCI_BlueBand]
_STALE = (
    "STATISTICS_",
    "EXIF_",
    "TIFFTAG_XRES",
    "TIFFTAG_YRES",
    "TIFFTAG_RES",
    "AREA_OR_POINT",
    "NODATA_VALUES",
)
_MOST_CLASSES = 64


@dataclass(frozen=True)
class Bands:
    """The bands that hold values. An alpha band is not among them."""

    numbers: tuple[int, ...]
    data_type: int  # GDAL's
    signed_byte: bool = False  # before GDAL 3.7 this is a byte with a note
    bits: int | None = None  # if fewer than the type has
    colours: Literal["rgb", "palette", "other"] = "other"
    source_nodata: tuple[float | None, ...] = ()
    source_alpha: int | None = None  # the band's number
    source_mask: bool = False
    opaque: int = 255  # the alpha of a solid pixel

    @classmethod
    def of(cls, dataset: gdal.Dataset) -> Bands:
        every = [dataset.GetRasterBand(number + 1) for number in range(dataset.RasterCount)]
        meanings = [band.GetColorInterpretation() for band in every]
        alpha = len(every) if len(every) > 1 and meanings[-1] == gdal.GCI_AlphaBand else None
        bands = every[:-1] if alpha else every
        data_type = widest_type(*(band.DataType for band in bands))
        structure = bands[0].GetMetadata("IMAGE_STRUCTURE")
        name = gdal.GetDataTypeName(data_type)
        bits = int(structure["NBITS"]) if "NBITS" in structure and "Float" not in name else None
        palette = bands[0].GetColorTable() is not None
        # A PNG's transparent colour is a mask: a pixel that shares only its red value is no hole.
        flags = bands[0].GetMaskFlags()
        keyed = flags == gdal.GMF_PER_DATASET | gdal.GMF_NODATA
        return cls(
            tuple(range(1, len(bands) + 1)),
            data_type,
            structure.get("PIXELTYPE") == "SIGNEDBYTE",
            bits,
            "palette" if palette else "rgb" if meanings[:3] == _RGB else "other",
            tuple(None if keyed else _nodata(band) for band in bands),
            alpha,
            keyed or flags == gdal.GMF_PER_DATASET,
            2**bits - 1 if bits else {"UInt16": 65535, "Int16": 32767, "Int8": 127}.get(name, 255),
        )

    @property
    def dtype(self) -> np.dtype:
        """The type in which pixels are resampled."""
        if self.signed_byte:
            return np.dtype(np.int16)
        return np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(self.data_type))

    @property
    def nodata(self) -> float | None:
        """The output's. GeoTIFF has one value for all bands."""
        declared = [value for value in self.source_nodata if value is not None]
        return declared[0] if declared else math.nan if self.dtype.kind == "f" else None

    def blank(self, rows: int, columns: int) -> Array:
        """(bands + 1, rows, columns) with alpha last, that show nothing.

        A grey or colour picture's bytes lie pixel by pixel, as they are drawn and as GDAL writes.
        """
        count = len(self.numbers) + 1
        if count in (2, 4) and self.dtype == np.uint8:
            planes = np.zeros((rows, columns, count), self.dtype).transpose(2, 0, 1)
        else:
            planes = np.zeros((count, rows, columns), self.dtype)
        if self.nodata:
            with np.errstate(all="ignore"):
                planes[:-1] = np.array(self.nodata).astype(self.dtype)
        return planes

    def transparency(self, alpha_allowed: bool) -> Literal["alpha", "mask", "nodata"]:
        """How the output marks what lies outside the image."""
        if self.nodata is not None and not self.source_alpha and not self.source_mask:
            return "nodata"
        # GDAL takes an alpha band for a mask only after one or three unsigned bands.
        picture = self.dtype in (np.uint8, np.uint16) and len(self.numbers) in (1, 3)
        wanted = self.source_alpha or (picture and self.colours != "palette" and not self.bits)
        return "alpha" if wanted and alpha_allowed else "mask"


def copy_where(planes: Array, others: Array, pixels: Array) -> None:
    """Give `planes` the values of `others` at the marked `pixels`, quickly in either layout."""
    if pixels.all():
        planes[...] = others
        return
    for plane, other in zip(planes, others):
        np.copyto(plane, other, where=pixels)


def widest_type(*types: int) -> int:
    """GDAL's type that holds the values of all these. GDAL's own function needs version 3.5."""
    if len(set(types)) == 1:
        return types[0]  # also for complex integers, which numpy lacks
    widest = np.result_type(*map(gdal_array.GDALTypeCodeToNumericTypeCode, types))
    return gdal_array.NumericTypeCodeToGDALTypeCode(widest.type) or gdal.GDT_Float64


def holds_classes(dataset: gdal.Dataset, bands: Bands) -> bool:
    """Whether values are labels, between which nothing may be interpolated."""
    band = dataset.GetRasterBand(1)
    if bands.colours == "palette" or bands.bits == 1 or band.GetCategoryNames():
        return True
    if len(bands.numbers) > 1 or bands.dtype.kind not in "iu":
        return False
    if band.GetMetadataItem("LAYER_TYPE") == "thematic":
        return True
    # Most class rasters do not say so. They have few values, or many in flat patches.
    tiles = Window(0, 0, band.XSize, band.YSize).tiles(256)
    picks = np.unique(np.linspace(0, len(tiles) - 1, 23).astype(int))
    samples, seen = [], np.empty(0, bands.dtype)
    for pick in picks:
        sample = band.ReadAsArray(*tiles[pick]).ravel()
        samples.append(sample[sample != bands.nodata])
        seen = np.union1d(seen, samples[-1])[: _MOST_CLASSES + 1]
        if len(seen) > _MOST_CLASSES and bands.dtype.itemsize == 1:
            return False  # reading on would decode a grey scan twice
    values = np.concatenate(samples)
    return len(seen) <= _MOST_CLASSES or bool(np.mean(values[1:] == values[:-1]) > 0.8)


def copy_meaning(source: gdal.Dataset, output: gdal.Dataset, bands: Bands) -> None:
    """Give the output the names, colours, units and notes of the source and its bands."""
    output.SetMetadata(_lasting(source))
    for number in (*bands.numbers, *filter(None, [bands.source_alpha])):
        if number > output.RasterCount:
            continue
        old, new = source.GetRasterBand(number), output.GetRasterBand(number)
        new.SetMetadata(_lasting(old))
        for aspect, default in (
            ("Description", ""),
            ("UnitType", ""),
            ("Scale", None),  # without one, GDAL 3.3 drops the offset
            ("Offset", 0),
            ("ColorTable", None),
            ("CategoryNames", None),
            ("DefaultRAT", None),
            ("ColorInterpretation", new.GetColorInterpretation()),
        ):
            value = getattr(old, f"Get{aspect}")()
            if value is not None and value != default:
                getattr(new, f"Set{aspect}")(value)


def _nodata(band: gdal.Band) -> float | None:
    """The declared value, unless the band's type cannot hold it."""
    value = band.GetNoDataValue()
    dtype = np.dtype(gdal_array.GDALTypeCodeToNumericTypeCode(band.DataType))
    if value is None or dtype.kind not in "iu":
        return value
    signed_byte = band.GetMetadataItem("PIXELTYPE", "IMAGE_STRUCTURE") == "SIGNEDBYTE"
    limits = np.iinfo(np.int8 if signed_byte else dtype)
    return value if limits.min <= value <= limits.max and value == int(value) else None


def _lasting(item: gdal.MajorObject) -> dict[str, str]:
    return {key: text for key, text in item.GetMetadata().items() if not key.startswith(_STALE)}
