"""The output's file format: which driver, with which creation options."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import gdal

from ..base.errors import RbncError
from ..runtime.destination import Kind, split_address
from ..runtime.output import PathLike
from .bands import Bands

KMZ, XYZ_TILES = "KMLSUPEROVERLAY", "XYZ tiles"  # the second is ours, and no driver of GDAL
_TILE_NAMES = re.compile(r"\{z\}[/\\]\{x\}[/\\]\{y\}\.\w+$")
_NEEDED_ENDINGS = {KMZ: "kmz", "MBTiles": "mbtiles"}
_TILE_FORMATS = {"png": "PNG", "jpg": "JPEG", "webp": "WEBP"}
_WEB_TILES = {"RESAMPLING": "NEAREST", "ZLEVEL": "3"}  # the draft already has the tiles' pixels
# Endings that several drivers claim, or none.
_USUAL = {"": "GTiff", "tif": "GTiff", "tiff": "GTiff", "img": "HFA", "nc": "netCDF", "cog": "COG"}
_USUAL["tiles"] = XYZ_TILES
PUBLISHING = "TITLE", "ATTRIBUTION", "BASE_URL"  # creation options of our own, for web tiles
_NO_FILE_OF_PIXELS = ("MEM", "GTI")
_LOSSLESS = {  # for whole numbers
    "GPKG": {"TILE_FORMAT": "PNG"},
    "JP2OpenJPEG": {"QUALITY": "100", "REVERSIBLE": "YES"},
    KMZ: {"FORMAT": "PNG"},
    "MBTiles": _WEB_TILES,
    XYZ_TILES: _WEB_TILES,
    "WEBP": {"LOSSLESS": "YES"},
}
# A third of the time, for a seventh more bytes. Without loss, the quality is only the effort.
_QUICK_WEBP = {"LOSSLESS": "YES", "METHOD": "1", "QUALITY": "25"}
_LAYOUT = ("TILED", "BLOCKXSIZE", "BLOCKYSIZE", "COPY_SRC_OVERVIEWS")


@dataclass(frozen=True)
class Format:
    driver: str
    options: Mapping[str, str]  # the user's

    @classmethod
    def of(cls, path: PathLike, driver: str | None = None, options: Any = None) -> Format:
        """`options` is a mapping, a list of "KEY=VALUE", or one string of them."""
        file, table = split_address(path)
        ending = "cog" if file.lower().endswith(".cog.tif") else Path(file).suffix[1:].lower()
        if _TILE_NAMES.search(file):
            if ending not in _TILE_FORMATS:
                raise RbncError(f"Tiles cannot be written as .{ending}. End the name in .png.")
            return cls(XYZ_TILES, {"TILE_FORMAT": _TILE_FORMATS[ending], **parsed_options(options)})
        if (driver or _USUAL.get(ending)) == XYZ_TILES and "{z}" not in file:
            return cls(XYZ_TILES, {"TILE_FORMAT": "PNG", **parsed_options(options)})
        if "{z}" in file:
            raise RbncError(f"For a folder of tiles, end {file} in {{z}}/{{x}}/{{y}}.png.")
        name = driver or _USUAL.get(ending) or _driver_for(ending)
        found = gdal.GetDriverByName(name)
        if found is None or not _writes_rasters(found):
            raise RbncError(f"GDAL cannot write a raster as '{name}'. Try GTiff, COG, PNG or GPKG.")
        if (needed := _NEEDED_ENDINGS.get(found.ShortName, ending)) != ending:
            raise RbncError(f"In the format {found.ShortName}, {file} must end in .{needed}.")
        chosen = parsed_options(options)
        if found.ShortName == "GPKG":
            chosen.pop("APPEND_SUBDATASET", None)  # a GeoPackage's other tables always stay
            chosen.setdefault("RASTER_TABLE", table or Path(file).stem)
        elif "APPEND_SUBDATASET" in chosen or table:
            raise RbncError("Only a GeoPackage takes more rasters. Write a file of its own.")
        return cls(found.ShortName, chosen)

    def __post_init__(self) -> None:
        if self.pyramid and self.options.get("BLOCKSIZE", "256") != "256":
            raise RbncError("Web tiles are 256 pixels wide. Leave out the option BLOCKSIZE.")

    def address(self, path: PathLike) -> PathLike:
        """The output's name with any table, as GDAL opens it; or the tiles' folder."""
        if self.driver == XYZ_TILES:
            return _TILE_NAMES.sub("", os.fspath(path)) or "."
        if self.driver != "GPKG":
            return path
        return f"GPKG:{split_address(path)[0]}:{self.options['RASTER_TABLE']}"

    @property
    def kind(self) -> Kind:
        return "folder" if self.driver == XYZ_TILES else "raster"

    @property
    def pyramid(self) -> bool:
        """Whether it holds tiles of a picture at many zoom levels."""
        return self.driver in ("MBTiles", XYZ_TILES, KMZ)

    @property
    def direct(self) -> bool:
        """Whether blocks go straight to the file. Others are copied from a temporary GeoTIFF."""
        return self.driver == "GTiff" and not any(key in self.options for key in _LAYOUT)

    @property
    def is_plain_png(self) -> bool:
        """Whether it holds PNG, with no option that only GDAL's encoder has."""
        options = self.options.keys() - {"RASTER_TABLE", "TILE_FORMAT", *PUBLISHING}
        as_png = self.options.get("TILE_FORMAT", "PNG").upper() == "PNG"
        return self.driver in ("PNG", "GPKG", "MBTiles", XYZ_TILES, KMZ) and as_png and not options

    @property
    def takes_alpha(self) -> bool:
        return self.driver != "JPEG" and self.options.get("PHOTOMETRIC", "").upper() != "YCBCR"

    def needs_colours(self, bands: Bands) -> bool:
        """Whether one band of bytes looks the same in this format only as red, green and blue."""
        if len(bands.numbers) != 1 or bands.data_type != gdal.GDT_Byte or bands.signed_byte:
            return False
        indexed = bands.colours == "palette" or bands.bits is not None
        return self.driver == "WEBP" or (indexed and self.driver in ("JPEG", "GPKG"))

    def creation_options(self, predictor: int, layout: Mapping[str, str]) -> list[str]:
        """The user's options on top of our defaults. `layout` is for a GeoTIFF or a COG."""
        defaults = {"BIGTIFF": "IF_SAFER", "NUM_THREADS": "ALL_CPUS", "COMPRESS": "DEFLATE"}
        if self.options.get("COMPRESS", "DEFLATE").upper() == "DEFLATE":
            # Higher levels cost more than the warp, for a few per cent of the size.
            cog = self.driver == "COG"
            defaults["LEVEL" if cog else "ZLEVEL"] = "1"
            defaults["PREDICTOR"] = ("NO", "YES")[predictor > 1] if cog else str(predictor)
        if self.driver == "GTiff":
            defaults.update(layout, TILED="YES")
        elif self.driver == "COG":
            defaults.update(layout)
        elif self.driver == "WEBP" and not self.options:
            defaults = _QUICK_WEBP
        else:
            defaults = {} if predictor == 3 else _LOSSLESS.get(self.driver, {})
        options = {**defaults, **self.options}
        return [f"{key}={value}" for key, value in options.items() if key not in PUBLISHING]


def _writes_rasters(driver: gdal.Driver) -> bool:
    can = driver.GetMetadata()
    writes = "DCAP_CREATE" in can or "DCAP_CREATECOPY" in can
    return writes and "DCAP_RASTER" in can and driver.ShortName not in _NO_FILE_OF_PIXELS


def _driver_for(ending: str) -> str:
    for driver in map(gdal.GetDriver, range(gdal.GetDriverCount())):
        endings = (driver.GetMetadataItem("DMD_EXTENSIONS") or "").split()
        if ending in endings and _writes_rasters(driver):
            return str(driver.ShortName)
    raise RbncError(f"A warped image cannot be written as .{ending}. End the name in .tif.")


def parsed_options(options: Any) -> dict[str, str]:
    if isinstance(options, Mapping):
        options = [f"{key}={value}" for key, value in options.items()]
    elif isinstance(options, str):
        # QGIS separates them by bars, and people by spaces or commas.
        options = re.split(r"[|\s,;]+(?=\w+=)", options.strip("| \n"))
    parsed = {}
    for option in filter(None, options or ()):
        key, equals, value = str(option).partition("=")
        if not equals:
            raise RbncError(f"A creation option has the form KEY=VALUE, not '{option}'.")
        parsed[key.strip().upper()] = value.strip()
    return parsed
