"""The one way to name a raster: GDAL's name for it, with what its layer in QGIS says about it."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from typing import Any

from ..base.errors import RbncError

Ranges = Sequence[tuple[float, float]]  # each from and to, both included

_PAGE = re.compile(r"(PDF|GTIFF_DIR):(?P<number>\d+):(?P<file>.+)", re.DOTALL)


class RasterName(str):
    """A path, or any other name that GDAL opens, with the settings under which QGIS shows it.

    It is a `str`, so that it serves wherever a path does, and `os.fspath` keeps its settings.
    """

    open_options: tuple[str, ...] = ()  # such as "DPI=300"
    crs: str | None = None  # WKT in place of the file's; "" for none at all
    nodata: tuple[Ranges, ...] | None = None  # for each band, in place of the file's

    @property
    def page(self) -> tuple[str, int]:
        """The file and the page's number from 1, for "PDF:2:atlas.pdf". Else the name and 1."""
        found = _PAGE.fullmatch(self)
        return (found["file"], int(found["number"])) if found else (str(self), 1)

    def renamed(self, name: str) -> RasterName:
        """Another raster under the same settings, such as the file's next page."""
        other = RasterName(name)
        vars(other).update(vars(self))
        return other


def raster_name(source: Any) -> RasterName:
    """The name of a raster.

    source: a path, a layer's source such as "map.pdf|option:DPI=300", a `QgsRasterLayer` or a
    `Sheet`.
    """
    if hasattr(source, "providerType"):
        return _of_layer(source)
    if isinstance(source := os.fspath(source), RasterName):
        return source
    # QGIS has already handed any credentials to GDAL.
    path, *settings = re.split(r"\|(?=option:|credential:)", source)
    name = RasterName(path)
    name.open_options = tuple(
        setting.removeprefix("option:") for setting in settings if setting.startswith("option:")
    )
    return name


def _of_layer(layer: Any) -> RasterName:
    if layer.providerType() != "gdal":
        raise RbncError(
            f"The layer {layer.name()} is not a raster file. Export it as a GeoTIFF first."
        )
    name, provider, crs = raster_name(layer.source()), layer.dataProvider(), layer.crs()
    if not layer.isValid():
        return name  # opening it gives GDAL's reason
    if crs != provider.crs():
        name.crs = crs.toWkt(crs.WKT_PREFERRED)
    bands = range(1, layer.bandCount() + 1)
    if any(_nodata_changed(provider, band) for band in bands):
        name.nodata = tuple(_nodata(provider, band) for band in bands)
    return name


def _nodata_changed(provider: Any, band: int) -> bool:
    switched_off = provider.sourceHasNoDataValue(band) and not provider.useSourceNoDataValue(band)
    return bool(switched_off or provider.userNoDataValues(band))


def _nodata(provider: Any, band: int) -> Ranges:
    ranges = [(values.min(), values.max()) for values in provider.userNoDataValues(band)]
    if provider.sourceHasNoDataValue(band) and provider.useSourceNoDataValue(band):
        value = provider.sourceNoDataValue(band)
        ranges.insert(0, (value, value))
    return ranges
