"""What a photo's tags say about the camera that took it."""

from __future__ import annotations

import re

import numpy as np
from osgeo import gdal

_FILM_DIAGONAL = np.hypot(36, 24)  # millimetres
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # in each FocalPlaneResolutionUnit


def focal_length(dataset: gdal.Dataset) -> float | None:
    """In pixels of the raster, which may be a resized copy. None if the tags do not tell."""
    tags, diagonal = _tags(dataset), np.hypot(dataset.RasterXSize, dataset.RasterYSize)

    def number(name: str) -> float:
        return next(iter(_numbers(tags, name)), 0.0)

    if number("FocalLengthIn35mmFilm") > 0:
        return float(number("FocalLengthIn35mmFilm") / _FILM_DIAGONAL * diagonal)
    unit = _MILLIMETRES.get(int(number("FocalPlaneResolutionUnit")), 25.4)
    taken = np.hypot(number("PixelXDimension"), number("PixelYDimension")) or diagonal
    pixels = number("FocalLength") * number("FocalPlaneXResolution") / unit * diagonal / taken
    return float(pixels) if pixels > 0 else None


def gps_position(dataset: gdal.Dataset) -> tuple[float, float, float | None] | None:
    """The camera's WGS 84 longitude and latitude, and its altitude in metres if that is given."""
    tags, degrees = _tags(dataset), []
    for name, negative in ("GPSLongitude", "W"), ("GPSLatitude", "S"):
        parts = _numbers(tags, name)[:3]
        sign = -1 if tags.get(f"EXIF_{name}Ref", "").startswith(negative) else 1
        degrees.append(sign * sum(part / 60**place for place, part in enumerate(parts)))
    if not any(degrees):  # a camera without a fix writes zeros
        return None
    below = tags.get("EXIF_GPSAltitudeRef", "").endswith("1")
    altitudes = [-value if below else value for value in _numbers(tags, "GPSAltitude")]
    return degrees[0], degrees[1], altitudes[0] if altitudes else None


def _tags(dataset: gdal.Dataset) -> dict[str, str]:
    """A JPEG has them in the default domain, and a TIFF in either."""
    return {**(dataset.GetMetadata("EXIF") or {}), **dataset.GetMetadata()}


def _numbers(tags: dict[str, str], name: str) -> list[float]:
    """GDAL writes fractions in brackets, such as "(24) (40) (49.0009)"."""
    text = str(tags.get(f"EXIF_{name}", ""))
    return [float(word) for word in re.findall(r"\d{1,12}(?:\.\d+)?(?:e[+-]?\d\d?)?", text)]
