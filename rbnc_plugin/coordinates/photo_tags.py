"""What a photo's EXIF and XMP tags say about its lens, and about where its camera was."""

from __future__ import annotations

import math
import re
from dataclasses import dataclass
from datetime import datetime, timedelta
from numbers import Real
from typing import TYPE_CHECKING

from ..base.errors import RbncError

if TYPE_CHECKING:
    from osgeo import gdal

GPS_CRS = "EPSG:4326"
_FILM_DIAGONAL = math.hypot(36, 24)  # millimetres
_MILLIMETRES = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}  # in each FocalPlaneResolutionUnit


@dataclass(frozen=True)
class PhotoTags:
    """Metres and degrees. What the tags do not tell is NaN."""

    longitude: float
    latitude: float
    altitude: float = math.nan  # by GPS
    height: float = math.nan  # above the place of take-off
    heading: float = math.nan  # of the image's top, clockwise from north
    dip: float = math.nan  # of the optical axis below the horizon, by a gimbal
    edited: bool = False  # saved again later, perhaps turned, with the heading left as it was

    @classmethod
    def of(cls, dataset: gdal.Dataset) -> PhotoTags | None:
        """None without a position."""
        tags, degrees = _exif(dataset), []
        for name, negative in ("GPSLongitude", "W"), ("GPSLatitude", "S"):
            parts = _numbers(tags, name)[:3]
            sign = -1 if tags.get(f"EXIF_{name}Ref", "").startswith(negative) else 1
            degrees.append(sign * sum(part / 60**place for place, part in enumerate(parts)))
        longitude, latitude = degrees
        if not any(degrees) or abs(longitude) > 180 or abs(latitude) > 89:  # no fix gives zeros
            return None
        sign = -1 if tags.get("EXIF_GPSAltitudeRef", "").endswith("1") else 1
        altitude = sign * next(iter(_numbers(tags, "GPSAltitude")), math.nan)
        xmp = "".join(dataset.GetMetadata_List("xml:XMP") or ())
        height = _property(xmp, "RelativeAltitude")
        return cls(longitude, latitude, altitude, height, *_aim(xmp), _was_edited(tags))

    def missing(self, has_dem: bool) -> list[str]:
        """What else they would have to tell, to place the photo by themselves."""
        above_ground = self.height > 0 or (has_dem and math.isfinite(self.altitude))
        known = {
            "height above the ground": above_ground,
            "heading": math.isfinite(self.heading),
            "pitch": math.isfinite(self.dip),
        }
        return [name for name, told in known.items() if not told]


def focal_length(dataset: gdal.Dataset) -> float | None:
    """In pixels of the raster, which may be a resized copy. None if the tags do not tell."""
    tags, diagonal = _exif(dataset), math.hypot(dataset.RasterXSize, dataset.RasterYSize)

    def number(name: str) -> float:
        return next(iter(_numbers(tags, name)), 0.0)

    if number("FocalLengthIn35mmFilm") > 0:
        return number("FocalLengthIn35mmFilm") / _FILM_DIAGONAL * diagonal
    unit = _MILLIMETRES.get(int(number("FocalPlaneResolutionUnit")), 25.4)
    taken = math.hypot(number("PixelXDimension"), number("PixelYDimension")) or diagonal
    pixels = number("FocalLength") * number("FocalPlaneXResolution") / unit * diagonal / taken
    return pixels if pixels > 0 else None


def in_pixels(focal_length: float | None, dpi: float | None) -> float | None:
    """A focal length that the user gave: in millimetres with a scan's `dpi`, or else in pixels."""
    for name, value in ("focal length", focal_length), ("scan's resolution", dpi):
        if value is not None and not (isinstance(value, Real) and 0 < float(value) < math.inf):
            raise RbncError(f"The {name} must be a number above zero, not {value!r}.")
    return focal_length and focal_length * (dpi / 25.4 if dpi else 1)


def _aim(xmp: str) -> tuple[float, float]:
    """The heading and the dip."""
    yaw, pitch, roll = (_property(xmp, f"Gimbal{axis}Degree") for axis in ("Yaw", "Pitch", "Roll"))
    if math.isnan(yaw) or yaw == pitch == 0:  # a gimbal that reports nothing may write zeros
        return _property(xmp, "Yaw", "FlightYawDegree"), -pitch or math.nan
    # Looking straight down, a roll of 180° and a turn of 180° are one and the same.
    return (yaw + 180 * (abs(roll) > 90)) % 360, -pitch


def _was_edited(tags: dict[str, str]) -> bool:
    """A viewer that turns a photo notes when it saved it. A camera saves within seconds."""
    try:
        saved, taken = (
            datetime.strptime(tags.get(f"EXIF_{name}", ""), "%Y:%m:%d %H:%M:%S")
            for name in ("DateTime", "DateTimeOriginal")
        )
    except ValueError:
        return False
    return saved - taken > timedelta(minutes=1)


def _exif(dataset: gdal.Dataset) -> dict[str, str]:
    """A JPEG has them in the default domain, and a TIFF in either."""
    return {**(dataset.GetMetadata("EXIF") or {}), **dataset.GetMetadata()}


def _numbers(tags: dict[str, str], name: str) -> list[float]:
    """GDAL writes fractions in brackets, such as "(24) (40) (49.0009)"."""
    text = str(tags.get(f"EXIF_{name}", ""))
    return [float(word) for word in re.findall(r"\d{1,12}(?:\.\d+)?(?:e[+-]?\d\d?)?", text)]


def _property(xmp: str, *names: str) -> float:
    """The first of these that is there, as an attribute or as an element."""
    for name in names:
        if found := re.search(rf""":{name}(?:=["']|>)\s*([+-]?\d{{1,6}}(?:\.\d+)?)""", xmp):
            return float(found[1])
    return math.nan
