"""Warps beside gdalwarp, on the same output grid, bilinear and with the same compression."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame
from rbnc.rbnc_plugin.runtime.raster_file import open_raster

from .harness import Bench, require
from .photos import check_warp, control_points, scan_points, write_photo
from .table import Measure, Row

_PLAIN = "COMPRESS=NONE"
_DEFLATED = "-co COMPRESS=DEFLATE -co ZLEVEL=1 -co PREDICTOR=2 -co NUM_THREADS=ALL_CPUS"  # as ours
_SCANS = {"JPEG": "jpg", "PNG": "png", "striped TIFF": "tif"}
_SPLINE, _AFFINE = "-tps -multi -et 0.125", "-order 1 -multi"


def warp(bench: Bench) -> Iterator[Row]:
    width = _width(bench, 6000)
    photo, output = write_photo(bench.folder / "photo.tif", width), bench.folder / "out.tif"
    for count, faster in ((313, 4), (2000, 15)):
        job = f"Warp {_megapixels(width)} RGB, {count:,} points"
        model, saved = _fitted(bench, width, count)
        ways = list(_warps(bench, model, saved, photo, output, _PLAIN))
        spline, affine = (_gdalwarp(bench, model, photo, output, how) for how in (_SPLINE, _AFFINE))
        for ours in ways:
            yield Row(job, ours, f"gdalwarp {_SPLINE}", spline, faster=faster)
            yield Row(job, ours, f"gdalwarp {_AFFINE}", affine, time=1.1)
        if count == 313:
            for ours, plain in zip(_warps(bench, model, saved, photo, output, ""), ways):
                yield Row(f"{job}, default compression", ours, "uncompressed", plain)


def georeference(bench: Bench) -> Iterator[Row]:
    width = _width(bench, 12_000)
    photo, output = write_photo(bench.folder / "photo.tif", width), bench.folder / "out.tif"
    rbnc.write_gcps(control_points(width, 313), f"{photo}.points")
    model = rbnc.fit(rbnc.read_gcps(photo))
    ways = [bench.python(_georeference, photo, output, _PLAIN)]
    check_warp(model, photo, output)
    parameters = {"INPUT": photo, "OUTPUT": output, "CREATION_OPTIONS": _PLAIN}
    for ours in bench.algorithm("rbnc:georeferenceraster", **parameters):
        check_warp(model, photo, output)
        ways.append(ours)
    spline = _gdalwarp(bench, model, photo, output, _SPLINE)
    for ours in ways:
        job = f"Fit, validate and warp {_megapixels(width)}, 313 points"
        yield Row(job, ours, f"gdalwarp {_SPLINE}", spline, faster=3)


def five_points(bench: Bench) -> Iterator[Row]:
    """The commonest job, from reading the points to the default output, in the usual formats."""
    rows = []
    # A small job takes less time than loading its code, which a session does only once.
    for width, warm in ((1632, True), (6832, False)):
        for name in _SCANS:
            rows += (new := _five_points(replace(bench, warm=warm), _width(bench, width), name))
            yield from new
    for through in ("Python", "Processing"):
        ours, peer = zip(*((row.ours, row.peer) for row in rows if row.ours.through == through))
        yield Row("Their geometric mean", _mean(ours), rows[0].peer_name, _mean(peer), faster=1.3)


def _five_points(bench: Bench, width: int, name: str) -> list[Row]:
    photo, output = bench.folder / f"photo.{_SCANS[name]}", bench.folder / "out.tif"
    gdal.Translate(str(photo), str(write_photo(bench.folder / "tiled.tif", width)))
    rbnc.write_gcps(scan_points(width), f"{photo}.points")
    model = rbnc.fit(rbnc.read_gcps(photo))
    ways = [bench.python(_georeference, photo, output, "")]
    check_warp(model, photo, output)
    for ours in bench.algorithm("rbnc:georeferenceraster", INPUT=photo, OUTPUT=output):
        check_warp(model, photo, output)
        ways.append(ours)
    affine = _gdalwarp(bench, model, photo, output, f"{_AFFINE} {_DEFLATED}")
    job = f"Fit and warp {_megapixels(width)} of {name}, 5 points, compressed"
    return [Row(job, ours, f"gdalwarp {_AFFINE}", affine, faster=1) for ours in ways]


def _mean(measures: Sequence[Measure]) -> Measure:
    figures = [(each.seconds, each.cpu_seconds, each.megabytes) for each in measures]
    return Measure(measures[0].through, *np.exp(np.log(figures).mean(axis=0)))


def gigapixel(bench: Bench) -> Iterator[Row]:
    results = []
    for width in (_width(bench, 11_548), _width(bench, 36_516)):
        photo, output = write_photo(bench.folder / "photo.tif", width), bench.folder / "out.tif"
        model, saved = _fitted(bench, width, 313)
        results.append(list(_warps(bench, model, saved, photo, output, _PLAIN)))
    for tenth, ours in zip(*results):
        yield Row(
            f"Warp {_megapixels(width)}", ours, "a tenth of it", tenth, time=11, megabytes=1000
        )


def quality(bench: Bench) -> Iterator[Row]:
    width = _width(bench, 6000)
    photo, output = write_photo(bench.folder / "photo.tif", width), bench.folder / "out.tif"
    for count in (313, 2000):
        model, saved = _fitted(bench, width, count)
        peer = bench.python(_warp, saved, photo, output, _PLAIN)
        ways = [bench.python(_quality, saved, output)]
        _check_quality(model, output)
        ways += bench.algorithm("rbnc:qualitymap", MODEL=saved, OUTPUT=output)
        _check_quality(model, output)
        for ours in ways:
            job = f"Quality map, {count:,} points"
            yield Row(job, ours, f"our warp of {_megapixels(width)}", peer, time=1)


def _width(bench: Bench, full: int) -> int:
    return round(full * bench.size**0.5 / 4) * 4


def _megapixels(width: int) -> str:
    return f"{width**2 * 0.75e-6:,.0f} megapixels"


def _fitted(bench: Bench, width: int, count: int) -> tuple[rbnc.Model, Path]:
    model, saved = rbnc.fit(control_points(width, count)), bench.folder / "model.json"
    model.save(saved)
    return model, saved


def _warps(
    bench: Bench, model: rbnc.Model, saved: Path, photo: Path, output: Path, options: str
) -> Iterator[Measure]:
    ours = bench.python(_warp, saved, photo, output, options)
    check_warp(model, photo, output)
    yield ours
    parameters = {"INPUT": photo, "MODEL": saved, "OUTPUT": output, "CREATION_OPTIONS": options}
    for ours in bench.algorithm("rbnc:warpraster", **parameters):
        check_warp(model, photo, output)
        yield ours


def _gdalwarp(bench: Bench, model: rbnc.Model, photo: Path, like: Path, how: str) -> Measure:
    """The library behind the command, with every core and the grid of our own output."""
    pixels = model.frame.to_pixels(model.points.source)
    gcps = [gdal.GCP(*target, 0, *pixel) for target, pixel in zip(model.points.target, pixels)]
    tied = str(bench.folder / "tied.vrt")
    gdal.Translate(tied, str(photo), format="VRT", GCPs=gcps, outputSRS=model.crs)
    frame = raster_frame(open_raster(like))
    grid = "-te {} {} {} {} -ts {} {}".format(*frame.bounds or (), *frame.size or ())
    options = (
        f"{how} {grid} -r bilinear -dstalpha -wo NUM_THREADS=ALL_CPUS -co TILED=YES -overwrite"
    )
    return bench.python(_gdal_warp, str(bench.folder / "peer.tif"), tied, options)


def _check_quality(model: rbnc.Model, output: Path) -> None:
    from rbnc.rbnc_plugin.engine.accuracy import radius_95

    result = open_raster(output)
    columns, rows = raster_frame(result).to_pixels(model.points.target).astype(int).T
    ratios = result.ReadAsArray()[0, rows, columns] / radius_95(
        model.covariance(model.points.source)
    )
    require(np.nanmedian(np.abs(ratios - 1)) < 0.05, "The quality map's radii are not the model's.")


def _warp(saved: Path, photo: Path, output: Path, options: str) -> None:
    rbnc.warp_raster(rbnc.load(saved), photo, output, creation_options=options)


def _georeference(photo: Path, output: Path, options: str) -> None:
    rbnc.warp_raster(rbnc.fit(rbnc.read_gcps(photo)), photo, output, creation_options=options)


def _quality(saved: Path, output: Path) -> None:
    rbnc.quality_map(rbnc.load(saved), output)


def _gdal_warp(output: str, source: str, options: str) -> None:
    gdal.Warp(output, source, options=options)
