"""A real scan in each output format, beside gdalwarp and then GDAL's own writer of that format."""

from __future__ import annotations

import json
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal

from .harness import Bench, require
from .table import Row

_SCAN, PAIR = "soi-63p14-1918.jpg", ("soi-72p15-1924.jpg", "soi-72p16-1924.jpg")
_ENDINGS = {
    "PNG": "png",
    "GeoPackage": "gpkg",
    "MBTiles": "mbtiles",
    "XYZ tiles": "tiles",
    "KMZ": "kmz",
}
_AFFINE = "-order 1 -multi -dstalpha -wo NUM_THREADS=ALL_CPUS -co TILED=YES -overwrite"
_DEFLATED = "-co COMPRESS=DEFLATE -co ZLEVEL=1 -co PREDICTOR=2 -co NUM_THREADS=ALL_CPUS"  # as ours
_WRITING = {
    ".gpkg": "-co TILE_FORMAT=PNG",
    ".mbtiles": "-co RESAMPLING=NEAREST",
    ".kmz": "-of KMLSUPEROVERLAY -co FORMAT=PNG",
}
_LIKE_SIZE = 1.15


def formats(bench: Bench) -> Iterator[Row]:
    if not (scan := with_corners(bench.folder, _SCAN)):
        return
    for name, ending in _ENDINGS.items():
        if ending == "tiles" and not hasattr(gdal, "Run"):  # GDAL's tiler came with 3.11
            continue
        output, theirs = bench.folder / f"out.{ending}", bench.folder / f"peer.{ending}"
        ways = [bench.python(_georeference, scan, output, None)]
        ways += bench.algorithm("rbnc:georeferenceraster", INPUT=scan, OUTPUT=output)
        like = output.with_suffix(".mbtiles") if ending == "tiles" else output
        peer = bench.python(_warp_and_convert, _tied(scan), _grid_of(like), theirs)
        sizes = _megabytes(output), _megabytes(theirs)
        require(sizes[0] < _LIKE_SIZE * sizes[1], f"Our {name} is too large: {sizes} MB.")
        for ours in ways:
            job = f"A real scan as {name}, {sizes[0]:.0f} MB"
            yield Row(job, ours, f"gdalwarp and GDAL's writer, {sizes[1]:.0f} MB", peer, faster=2)


def cubic(bench: Bench) -> Iterator[Row]:
    if scan := with_corners(bench.folder, _SCAN):
        ours = bench.python(_georeference, scan, output := bench.folder / "out.tif", "cubic")
        how = f"{_AFFINE} {_DEFLATED} {_grid_of(output)} -r cubic"
        peer = bench.python(_warp, bench.folder / "peer.tif", _tied(scan), how)
        yield Row("A real scan, cubic", ours, "gdalwarp -order 1 -r cubic", peer, faster=1.3)


def two_sheets(bench: Bench) -> Iterator[Row]:
    (folder := bench.folder / "scans").mkdir()
    if all(scans := [with_corners(folder, name) for name in PAIR]):
        ours = bench.python(_series, folder, bench.folder / "placed")
        peer = bench.python(plain_warps, scans, bench.folder / "out.tif")
        job = "Two real sheets with frames, adjustment, mosaic and report"
        yield Row(job, ours, "their two plain warps", peer, time=5)


def with_corners(folder: Path, name: str) -> Path | None:
    """A copy of a real sheet, with its corners as points. None without the data."""
    sheets = Path(os.environ.get("RBNC_DATA", ""), "sheets")
    if not sheets.exists():
        return None
    truth = json.loads((sheets / "truth.json").read_text())[name]
    west, south, east, north = truth["degrees"]
    corners = [(west, north), (east, north), (east, south), (west, south)]
    points = rbnc.ControlPoints.of(np.array(truth["neatline"]) * (1, -1), corners, 4326)
    rbnc.write_gcps(points, folder / f"{name}.points")
    return Path(shutil.copyfile(sheets / name, folder / name))


def _tied(scan: Path) -> str:
    points, tied = rbnc.read_gcps(scan), f"{scan.with_suffix('')}-tied.vrt"
    gcps = [gdal.GCP(*target, 0, x, -y) for target, (x, y) in zip(points.target, points.source)]
    gdal.Translate(tied, str(scan), format="VRT", GCPs=gcps, outputSRS="EPSG:4326")
    return tied


def _grid_of(raster: Path) -> str:
    """As gdalwarp's options."""
    facts = gdal.Info(str(raster), format="json")
    corners = facts["cornerCoordinates"]
    extent = " ".join(map(str, [*corners["lowerLeft"], *corners["upperRight"]]))
    crs = 3857 if raster.suffix == ".mbtiles" else 4326
    return "-t_srs EPSG:{} -te {} -ts {} {}".format(crs, extent, *facts["size"])


def _megabytes(path: Path) -> float:
    files = path.rglob("*.png") if path.is_dir() else [path]
    return sum(file.stat().st_size for file in files) / 1e6


def _georeference(scan: Path, output: Path, resampling: str | None) -> None:
    rbnc.warp_raster(rbnc.fit(rbnc.read_gcps(scan)), scan, output, resampling=resampling)


def plain_warps(scans: list[Path], output: Path) -> None:
    for scan in scans:
        rbnc.warp_raster(rbnc.fit(rbnc.read_gcps(scan)), scan, output, mask=False)


def _series(folder: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    for mask in folder.glob("*.mask.geojson"):
        mask.unlink()
    whole = {"mosaic": output / "mosaic.tif", "report": output / "series.html"}
    rows = rbnc.georeference_folder(folder, output, find_masks=True, adjust=True, **whole)
    require(all(row.footprint for row in rows), "A sheet was not placed.")


def _warp(output: Path, source: str, options: str) -> None:
    gdal.Warp(str(output), source, options=options)


def _warp_and_convert(source: str, grid: str, output: Path) -> None:
    """With GDAL's defaults, but for PNG tiles in a GeoPackage or a KMZ."""
    _warp(draft := output.with_name("draft.tif"), source, f"{_AFFINE} {grid} -r bilinear")
    if output.suffix == ".tiles":
        shutil.rmtree(output, ignore_errors=True)
        same = {"resampling": "nearest", "overview_resampling": "average", "skip_blank": True}
        gdal.Run("raster", "tile", input=str(draft), output=str(output), min_zoom=0, **same)
        return
    output.unlink(missing_ok=True)
    result = gdal.Translate(str(output), str(draft), options=_WRITING.get(output.suffix, ""))
    if output.suffix == ".mbtiles":
        result.BuildOverviews("AVERAGE", [2, 4, 8, 16, 32])
