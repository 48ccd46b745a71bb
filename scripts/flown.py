"""Made-up drone photos of rolling ground, with tags, for tests and benchmarks."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from osgeo import gdal, gdal_array

from ..rbnc_plugin.base.arrays import Array
from ..rbnc_plugin.base.sampling import bilinear
from ..rbnc_plugin.coordinates.crs import in_crs, to_wkt

CRS, ORIGIN = "EPSG:32632", np.array([500_000.0, 5_300_000.0])
_HEIGHT, _TAKE_OFF = 60.0, 400.0  # metres
_FOCAL, _LENS = 0.8, 0.03  # in the image's width; and the radial term
_STEPS = np.array([36.0, 18.0])  # metres between strips, and along one


@dataclass(frozen=True)
class MadeUpFlight:
    strips: int = 2
    each: int = 3  # photos in a strip
    width: int = 480  # pixels
    hills: float = 4.0  # metres
    gimbal: bool = True  # without one, the photos tilt, and the tags tell only the position
    gps: float = 0.5  # its standard deviation in metres
    pitch: float = -90.0
    seed: int = 0

    @property
    def size(self) -> Array:
        return np.array([self.width, self.width * 3 // 4])

    @cached_property
    def poses(self) -> Array:
        """(n, 6): metres east, north and up; and the yaw, pitch and roll in degrees."""
        strip, along = np.divmod(np.arange(self.strips * self.each), self.each)
        places = np.column_stack([strip, np.where(strip % 2, self.each - 1 - along, along)])
        aims = [180.0 * (strip % 2), self.pitch + 0 * strip, 0 * strip]
        planned = np.column_stack([places * _STEPS, _HEIGHT + 0 * strip, *aims])
        sways = [1, 1, 0.5, 2, 0.5, 0.5] if self.gimbal else [3, 3, 2, 15, 6, 6]
        return planned + np.random.default_rng(self.seed).normal(0, sways, planned.shape)

    def ground(self, xy: Array) -> Array:
        """Metres above the take-off."""
        return self.hills * np.sin(xy[..., 0] / 23 + 1) * np.cos(xy[..., 1] / 31)

    def landed(self, photo: int, pixels: Array) -> Array:
        """The true positions in `CRS` of (..., 2) columns and rows."""
        place, (yaw, pitch, roll) = self.poses[photo, :3], np.radians(self.poses[photo, 3:])
        ahead = np.array([np.sin(yaw) * np.cos(pitch), np.cos(yaw) * np.cos(pitch), np.sin(pitch)])
        right = np.array([np.cos(yaw), -np.sin(yaw), 0])
        down = np.cross(ahead, right)
        ahead, right = np.array([[np.cos(roll), np.sin(roll)], [-np.sin(roll), np.cos(roll)]]) @ [
            ahead,
            right,
        ]
        offsets = (pixels - self.size / 2) / (_FOCAL * self.width)
        rays = ahead + offsets * (1 + _LENS * (offsets**2).sum(axis=-1, keepdims=True)) @ [
            right,
            down,
        ]
        heights = np.zeros(pixels.shape[:-1])
        for _ in range(8):
            xy = place[:2] + rays[..., :2] * ((heights - place[2]) / rays[..., 2])[..., None]
            heights = self.ground(xy)
        return ORIGIN + xy

    def look(self, xy: Array) -> Array:
        """The ground's brightness at positions in `CRS`: patches of every size, down to a pixel."""
        noise, total = np.random.default_rng(0).normal(size=(1022, 1022)), np.zeros(xy.shape[:-1])
        for octave, patch in enumerate(150 / self.width * 2.0 ** np.arange(5)):
            x, y = np.moveaxis((xy - ORIGIN + 10 * octave) / patch % 1021, -1, 0)
            total += bilinear(noise, x, y)
        return (128 + 28 * total).clip(1, 255).astype(np.uint8)

    def write(self, folder: Path, enlarged: int = 1) -> list[Path]:
        """As JPEGs, with so many pixels along one of those that `landed` counts."""
        folder.mkdir(parents=True, exist_ok=True)
        paths = [folder / f"DJI_{photo:04}.JPG" for photo in range(len(self.poses))]
        nodes = np.dstack(np.meshgrid(*(np.arange(0, side + 4, 4) + 0.5 for side in self.size)))
        rows, columns = np.indices(tuple(self.size[::-1])) / 4
        errors = np.random.default_rng(self.seed + 1).normal(0, self.gps, (len(paths), 3))
        for photo, (path, pose) in enumerate(zip(paths, self.poses)):
            axes = np.moveaxis(self.landed(photo, nodes), -1, 0).copy()
            grey = self.look(np.dstack([bilinear(axis, columns, rows) for axis in axes]))
            picture = gdal_array.OpenArray(np.array([grey, grey, grey]))
            picture.SetMetadata(_exif(pose[:3] + errors[photo]))
            gdal.Translate(str(path), picture, width=enlarged * self.width, resampleAlg="cubic")
            if self.gimbal:
                yaw = 180 * (photo // self.each % 2)
                with_xmp(
                    path,
                    RelativeAltitude=_HEIGHT,
                    GimbalYawDegree=yaw,
                    GimbalPitchDegree=self.pitch,
                )
        return paths


def with_xmp(jpeg: Path, **properties: float) -> None:
    """Put a drone's properties before any that the file has."""
    listed = " ".join(f'drone-dji:{name}="{value:+.2f}"' for name, value in properties.items())
    packet = f"http://ns.adobe.com/xap/1.0/\0<x:xmpmeta><rdf:Description {listed}/></x:xmpmeta>"
    segment, content = b"\xff\xe1" + (len(packet) + 2).to_bytes(2, "big"), jpeg.read_bytes()
    jpeg.write_bytes(content[:2] + segment + packet.encode() + content[2:])


def _exif(place: Array) -> dict[str, str]:
    degrees = in_crs(ORIGIN + place[None, :2], to_wkt(CRS), to_wkt(4326))[0]
    east, north = (f"({d // 1}) ({d * 60 % 60 // 1}) ({d * 3600 % 60:.4f})" for d in degrees)
    tags = {
        "GPSLongitude": east,
        "GPSLongitudeRef": "E",
        "GPSLatitude": north,
        "GPSLatitudeRef": "N",
        "GPSAltitude": f"({_TAKE_OFF + place[2]:.2f})",
        "FocalLengthIn35mmFilm": "28",  # which is rounded
    }
    return {f"EXIF_{name}": value for name, value in tags.items()}
