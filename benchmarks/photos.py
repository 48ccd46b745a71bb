"""Photos of any size with control points, and the check that a warp of one is right."""

from __future__ import annotations

from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame
from rbnc.rbnc_plugin.raster.patches import Window
from rbnc.rbnc_plugin.runtime.raster_file import open_raster

from .harness import require

_TILE = 1024


def write_photo(path: Path, width: int) -> Path:
    """A 4:3 RGB GeoTIFF. Its detail falls off as 1/f, so that it compresses like a real photo."""
    random = np.random.default_rng(0)
    frequency = np.hypot(np.fft.fftfreq(_TILE)[:, None], np.fft.rfftfreq(_TILE)) + 1 / _TILE
    fields = np.fft.irfft2(np.fft.rfft2(random.normal(size=(4, _TILE, _TILE))) / frequency**1.2)
    colours = fields[3] + 0.3 * fields[:3]
    tile = np.clip(128 + 45 * colours / colours.std(), 0, 255).astype(np.uint8)
    options = ["TILED=YES", "PHOTOMETRIC=RGB", "BIGTIFF=IF_SAFER"]
    whole = Window(0, 0, width, width * 3 // 4)
    photo = gdal.GetDriverByName("GTiff").Create(str(path), *whole[2:], 3, gdal.GDT_Byte, options)
    for window in whole.tiles(_TILE):
        photo.WriteArray(tile[:, : window.rows, : window.columns], *window[:2])
        photo.FlushCache()
    return path


def control_points(width: int, count: int) -> rbnc.ControlPoints:
    """Random points on the demo's creased page, photographed `width` pixels wide, 0.5 px off."""
    from rbnc.scripts.creased_page import CRS, Photo  # this loads QGIS

    random, photo = np.random.default_rng(count), Photo(width)
    source = random.uniform((0, -photo.height), (width, 0), (count, 2))
    frame = SourceFrame("pixel", size=(width, photo.height))
    clicked = source + random.normal(0, 0.5, source.shape)
    return rbnc.ControlPoints.of(clicked, photo.truth(source), CRS, frame=frame)


def scan_points(width: int) -> rbnc.ControlPoints:
    """Five clicks on a flat scan that lies 7° off north, each a little off."""
    places = np.array([[0.1, 0.12], [0.88, 0.08], [0.92, 0.9], [0.08, 0.85], [0.5, 0.45]])
    source = places * (width, -width * 3 / 4)
    clicked = source + np.random.default_rng(0).normal(0, width / 700, source.shape)
    cosine, sine = np.cos(np.radians(7)), np.sin(np.radians(7))
    target = 2 * source @ np.array([[cosine, sine], [-sine, cosine]]) + (500_000, 5_400_000)
    return rbnc.ControlPoints.of(clicked, target, "EPSG:32632")


def check_warp(model: rbnc.Model, photo: Path, output: Path) -> None:
    """At random places, the output must hold the photo's colour where the model says."""
    source, result = open_raster(photo), open_raster(output)
    frame, random = raster_frame(result), np.random.default_rng(0)
    pixels = random.integers(0, frame.size, (400, 2))
    true = model.frame.to_pixels(model.inverse(frame.from_pixels(pixels + 0.5)))
    downwards = np.argsort(true[:, 1])  # a JPEG or PNG is decoded anew for each step back
    pixels, true = pixels[downwards], true[downwards]
    depth = np.minimum(true, model.frame.size - true).min(axis=1)
    errors = []
    for pixel, place, inside in zip(pixels.tolist(), true - 0.5, depth):
        *colour, alpha = result.ReadAsArray(*pixel, 1, 1).ravel()
        if inside > 1:
            require(alpha == 255, f"{output.name} has a hole at {pixel}.")
            across, down = ([1 - share, share] for share in place % 1)
            square = source.ReadAsArray(*np.floor(place).astype(int).tolist(), 2, 2)
            errors.append(np.abs(square @ across @ down - colour).mean())
        elif not inside > -1:
            require(alpha == 0, f"{output.name} is not transparent at {pixel}.")
    # Rounding alone gives 0.25, and a shift of a tenth of a pixel 0.5.
    require(len(errors) > 100 and np.mean(errors) < 0.4, f"{output.name} is off: {np.mean(errors)}")
