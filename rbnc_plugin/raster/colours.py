"""One layout of bands for sheets that may be grey, in a palette or RGB."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from osgeo import gdal

from ..base.arrays import Array
from ..base.errors import RbncError
from .bands import Bands, widest_type


@dataclass(frozen=True)
class Contents:
    """What a sheet's values mean."""

    bands: Bands
    palette: bytes  # red, green, blue and alpha for each value, if there is one
    scaling: tuple[tuple[float, float], ...]  # each band's scale and offset

    @classmethod
    def of(cls, dataset: gdal.Dataset) -> Contents:
        bands, table = Bands.of(dataset), dataset.GetRasterBand(1).GetColorTable()
        entries = [*map(table.GetColorEntry, range(table.GetCount()))] if table else []
        each = map(dataset.GetRasterBand, bands.numbers)
        scaling = tuple((band.GetScale() or 1, band.GetOffset() or 0) for band in each)
        return cls(bands, np.array(entries).astype(np.uint8).tobytes(), scaling)

    @property
    def table(self) -> Array:
        """(4, values): the palette."""
        return np.frombuffer(self.palette, np.uint8).reshape(-1, 4).T

    @property
    def is_picture(self) -> bool:
        plain = all(each == (1, 0) for each in self.scaling) and len(self.bands.numbers) in (1, 3)
        return plain and self.bands.dtype in (np.uint8, np.uint16)

    @property
    def is_grey(self) -> bool:
        return len(self.bands.numbers) == 1 and bool((self.table[:3] == self.table[0]).all())

    def __str__(self) -> str:
        text = f"{len(self.scaling)} band(s) of {gdal.GetDataTypeName(self.bands.data_type)}"
        if self.palette:
            text += " in a palette"
        if self.scaling[0] != (1, 0):
            text += " with the scale {:g} and the offset {:g}".format(*self.scaling[0])
        return text


@dataclass(frozen=True)
class Colours:
    """The mosaic's bands, and the way there from each sheet's."""

    bands: Bands
    recoloured: bool  # if so, values are brightnesses; else they are the sheets' own

    @classmethod
    def of(
        cls, sheets: dict[str, Contents], are_values: Callable[[], bool], blended: bool
    ) -> Colours:
        """`sheets` gives each one's contents by its name. `are_values`: none is a picture."""
        kinds = list(dict.fromkeys(sheets.values()))
        looks = {(len(each.bands.numbers), each.bands.bits, each.palette) for each in kinds}
        palettes = any(each.palette for each in kinds)
        depths_differ = len({each.bands.data_type for each in kinds}) > 1 and not are_values()
        mixed = len(looks) > 1 or depths_differ or (blended and palettes)
        if mixed and all(each.is_picture for each in kinds):
            return cls(_picture_bands(kinds), True)
        (first, like), *others = sheets.items()
        for name, other in others:
            if (other.scaling, other.palette) != (like.scaling, like.palette):
                raise RbncError(
                    f"{first} has {like}, but {name} has {other}. They cannot share one raster."
                )
        return cls(_value_bands([each.bands for each in kinds]), False)

    def converted(self, planes: Array, contents: Contents) -> Array:
        """A sheet's drawn `planes`, which end with alpha, as the mosaic holds them."""
        own, bands = contents.bands, self.bands
        if self.recoloured:
            return _as_picture(planes, contents, bands)
        if (own.dtype, repr(own.nodata), own.opaque) == (
            bands.dtype,
            repr(bands.nodata),
            bands.opaque,
        ):
            return planes
        result = planes.astype(bands.dtype)
        result[-1] = planes[-1] * (bands.opaque / own.opaque) + 0.5 * (bands.dtype.kind != "f")
        holes = planes[-1] == 0
        if bands.nodata is not None and own.nodata is not None:
            holes = holes | (planes[:-1] == own.nodata)
        np.copyto(result[:-1], bands.blank(1, 1)[:-1], where=holes)
        return result


def _picture_bands(kinds: list[Contents]) -> Bands:
    deep = all(each.bands.dtype == np.uint16 and not each.palette for each in kinds)
    data_type, opaque = (gdal.GDT_UInt16, 65535) if deep else (gdal.GDT_Byte, 255)
    if all(each.is_grey for each in kinds):
        return Bands((1,), data_type, opaque=opaque)
    return Bands((1, 2, 3), data_type, colours="rgb", opaque=opaque)


def _value_bands(kinds: list[Bands]) -> Bands:
    """A nodata value stays only if all have it: on another sheet it may be a true value."""
    bands = kinds[0]
    if len({(each.data_type, each.signed_byte, each.bits) for each in kinds}) > 1:
        types = [gdal.GDT_Int16 if each.signed_byte else each.data_type for each in kinds]
        data_type = widest_type(*types)
        opaque = 65535 if data_type == gdal.GDT_UInt16 else 255
        bands = replace(bands, data_type=data_type, signed_byte=False, bits=None, opaque=opaque)
    if len({repr(each.nodata) for each in kinds}) > 1:
        bands = replace(bands, source_nodata=())
    return replace(
        bands,
        source_alpha=next(filter(None, (each.source_alpha for each in kinds)), None),
        source_mask=any(each.source_mask for each in kinds),
    )


def _as_picture(planes: Array, contents: Contents, bands: Bands) -> Array:
    count, full = len(bands.numbers), contents.bands.opaque
    if not contents.palette and (len(planes), full) == (count + 1, bands.opaque):
        return planes
    result = np.empty((count + 1, *planes.shape[1:]), bands.dtype)
    if contents.palette:
        colours = contents.table.take(planes[0], axis=1, mode="clip")
        result[:-1], result[-1] = colours[:count], colours[3] * (planes[-1] > 0)
        return result
    if full != bands.opaque:
        planes = np.minimum(planes * np.float32(bands.opaque / full) + 0.5, bands.opaque)
    result[:-1], result[-1] = planes[:-1], planes[-1]
    return result
