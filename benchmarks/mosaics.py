"""Mosaics beside gdalwarp with a spline and a cutline for each sheet, on the same output grid."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame
from rbnc.rbnc_plugin.runtime.raster_file import open_raster

from .harness import Bench, require
from .photos import write_photo
from .table import Measure, Row

_PLAIN = "COMPRESS=NONE"
_SPLINE = "-tps -multi -et 0.125"
_COLLAR = 0.05  # of a scan's width and height, on each side


def beside_gdalwarp(bench: Bench) -> Iterator[Row]:
    width = round(1000 * bench.size**0.5) * 4
    images, output = _series(bench.folder, 4, 3, width, 30), bench.folder / "out.tif"
    ways = list(_mosaics(bench, images, output))
    peer = _gdalwarp(bench, images, output)
    for ours in ways:
        job = f"Mosaic of 12 sheets of {width**2 * 0.75e-6:.0f} megapixels, 30 points each"
        yield Row(job, ours, f"gdalwarp {_SPLINE} -cutline", peer, faster=2)


def thousand_sheets(bench: Bench) -> Iterator[Row]:
    columns, output = max(round(50 * bench.size), 2), bench.folder / "out.tif"
    few, many = (
        list(_mosaics(bench, _series(bench.folder / str(rows), columns, rows, 1000, 6), output))
        for rows in (2, 20)
    )
    for tenth, ours in zip(few, many):
        job, limit = f"Mosaic of {20 * columns:,} sheets", round(1.25 * tenth.megabytes)
        yield Row(job, ours, "a tenth of them", tenth, time=11, megabytes=limit)


def _series(folder: Path, columns: int, rows: int, width: int, count: int) -> list[Path]:
    """Scans with their masks and models, each askew and with a distortion of its own."""
    folder.mkdir(exist_ok=True)
    photo, random = write_photo(folder / "photo.tif", width), np.random.default_rng(0)
    size, images = np.array([width, -width * 3 // 4]), []
    frame = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    for place in np.ndindex(columns, rows):
        images.append(image := folder / "sheet {} {}.tif".format(*place))
        os.link(photo, image)
        shares = random.uniform(0, 1, (count, 2))
        shares[:4] = frame
        turn, waves = random.normal(0, 0.01), random.normal(0, 3, (2, 2))
        source = (_COLLAR + shares * (1 - 2 * _COLLAR)) * size
        source += (source - size / 2) @ [[0, turn], [-turn, 0]]
        source += np.sin(shares @ waves) * width / 1000 + random.normal(0, 0.3, shares.shape)
        target = 2 * (shares + place) * size * (1 - 2 * _COLLAR) + (400_000, 5_400_000)
        points = rbnc.ControlPoints.of(
            source, target, 32632, frame=raster_frame(open_raster(image))
        )
        rbnc.fit(points).save(image.with_suffix(".rbnc.json"))
        rbnc.save_mask(image, source[:4])
    return images


def _mosaics(bench: Bench, images: list[Path], output: Path) -> Iterator[Measure]:
    yield bench.python(_mosaic, images, output)
    _check(images, output)
    parameters = {"INPUT": [*map(str, images)], "OUTPUT": output, "CREATION_OPTIONS": _PLAIN}
    yield bench.processing("rbnc:mosaic", **parameters)
    _check(images, output)


def _check(images: list[Path], output: Path) -> None:
    """Away from the seams, the output must hold each sheet's colour where its model says."""
    result, random, errors = open_raster(output), np.random.default_rng(0), []
    frame = raster_frame(result)
    for image in images[:: -(-len(images) // 12)]:
        model, source = rbnc.load(image.with_suffix(".rbnc.json")), open_raster(image)
        inside = model.frame.from_pixels(random.uniform(0.15, 0.85, (20, 2)) * model.frame.size)
        pixels = np.floor(frame.to_pixels(model.forward(inside))).astype(int)
        places = model.frame.to_pixels(model.inverse(frame.from_pixels(pixels + 0.5))) - 0.5
        for pixel, place in zip(pixels.tolist(), places):
            across, down = ([1 - share, share] for share in place % 1)
            square = source.ReadAsArray(*np.floor(place).astype(int).tolist(), 2, 2)
            colour = result.ReadAsArray(*pixel, 1, 1).ravel()[:3]
            errors.append(np.abs(square @ across @ down - colour).mean())
    require(np.mean(errors) < 0.4, f"{output.name} is off: {np.mean(errors)}")


def _gdalwarp(bench: Bench, images: list[Path], like: Path) -> Measure:
    for image in images:
        model, mask = rbnc.load(image.with_suffix(".rbnc.json")), rbnc.read_mask(image)
        pixels = model.frame.to_pixels(model.points.source)
        gcps = [gdal.GCP(*target, 0, *pixel) for target, pixel in zip(model.points.target, pixels)]
        tied = str(image.with_suffix(".vrt"))
        gdal.Translate(tied, str(image), format="VRT", GCPs=gcps, outputSRS=model.crs)
        crs = {"type": "name", "properties": {"name": "EPSG:32632"}}
        cutline = {**mask.mapped(model.forward).__geo_interface__, "crs": crs}
        image.with_suffix(".geojson").write_text(json.dumps(cutline))
    frame = raster_frame(open_raster(like))
    grid = "-te {} {} {} {} -ts {} {}".format(*frame.bounds or (), *frame.size or ())
    return bench.python(_gdal_mosaic, images, str(bench.folder / "peer.tif"), grid)


def _mosaic(images: list[Path], output: Path) -> None:
    rbnc.mosaic(images, output, creation_options=_PLAIN)


def _gdal_mosaic(images: list[Path], path: str, grid: str) -> None:
    """The library behind the command, with every core. The output stays open between sheets."""
    output, first = None, f"{grid} -dstalpha -co TILED=YES -overwrite".split()
    for image in images:
        options = f"{_SPLINE} -r bilinear -wo NUM_THREADS=ALL_CPUS -wo SKIP_NOSOURCE=YES".split()
        options += ["-cutline", str(image.with_suffix(".geojson"))]
        tied = str(image.with_suffix(".vrt"))
        if output is None:
            output = gdal.Warp(path, tied, options=[*options, *first])
        else:
            gdal.Warp(output, tied, options=options)
