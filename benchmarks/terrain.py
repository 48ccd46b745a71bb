"""Orthoimages beside Orthority's and gdalwarp's: the same pixel size, bilinear and deflated."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal
from rbnc.rbnc_plugin.coordinates.crs import reprojection, spatial_reference
from rbnc.rbnc_plugin.coordinates.raster_source import raster_frame
from rbnc.rbnc_plugin.coordinates.rpcs import rpc_metadata
from rbnc.rbnc_plugin.runtime.raster_file import open_raster

from .harness import Bench, require
from .photos import check_warp, write_photo
from .table import Measure, Row

_CRS = "EPSG:32632"
_MIDDLE = np.array([500_000.0, 5_400_000.0])
_GROUND, _CAMERA = 500.0, 5500.0  # metres; at the first, the photo is 6 km wide
_FOCAL = 5 / 6  # of its width
_REACH = 4200  # of the DEM, in metres


def frame(bench: Bench) -> Iterator[Row]:
    """Ours includes the fit to ten points; the peers are given the camera."""
    width, dem = _width(bench, 6000), _write_dem(bench.folder / "dem.tif", 24)
    photo, output = _write_frame(bench.folder / "photo.tif", width), bench.folder / "out.tif"
    ways = [bench.python(_orthorectify, photo, dem, output)]
    model = rbnc.fit(rbnc.read_gcps(photo), dem=dem)
    check_warp(model, photo, output)
    ways += bench.algorithm("rbnc:georeferenceraster", INPUT=photo, DEM=dem, OUTPUT=output)
    check_warp(model, photo, output)
    peers = {"gdalwarp -rpc": _gdalwarp(bench, photo, dem, output)}
    if program := shutil.which(os.environ.get("OTY", "oty")):
        peers["oty frame"] = _orthority(bench, program, photo, dem, output)
    else:
        print("Orthority is left out: put its `oty` on the PATH, or name it in the variable OTY.")
    for name, peer in peers.items():
        for ours in ways:
            yield Row(f"Fit and orthorectify {_megapixels(width)}", ours, name, peer, faster=2)


def memory(bench: Bench) -> Iterator[Row]:
    """Four times the image; and a DEM of 200 million cells in place of 50 million."""
    output = bench.folder / "out.tif"

    def run(width: int, cell: float) -> Measure:
        photo = _write_frame(bench.folder / "photo.tif", _width(bench, width))
        dem = _write_dem(bench.folder / "dem.tif", cell / bench.size**0.5)
        return replace(bench, repeats=1).python(_orthorectify, photo, dem, output)

    for job, small, large in (
        (f"Orthorectify {_megapixels(_width(bench, 24_000))}", (12_000, 24), (24_000, 24)),
        (
            f"Orthorectify on a DEM of {196 * bench.size:.0f} million cells",
            (6000, 1.2),
            (6000, 0.6),
        ),
    ):
        quarter = run(*small)
        limit = round(1.25 * quarter.megabytes)
        yield Row(job, run(*large), "a quarter of it", quarter, time=4.4, megabytes=limit)


def _width(bench: Bench, full: int) -> int:
    return round(full * bench.size**0.5 / 4) * 4


def _megapixels(width: int) -> str:
    return f"{width**2 * 0.75e-6:,.0f} megapixels"


def _heights(east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """Hills with 500 m of relief and slopes of up to 35°, at metres from the middle."""
    waves = (150, 900, 1100), (70, 310, 270), (25, 95, 120), (6, 37, 31)
    return _GROUND + sum(size * np.sin(east / a + size) * np.cos(north / b) for size, a, b in waves)


def _write_dem(path: Path, cell: float) -> Path:
    along = np.arange(-_REACH + cell / 2, _REACH, cell)
    driver, side = gdal.GetDriverByName("GTiff"), len(along)
    dem = driver.Create(str(path), side, side, 1, gdal.GDT_Float32, ["TILED=YES"])
    dem.SetGeoTransform((_MIDDLE[0] - _REACH, cell, 0, _MIDDLE[1] + _REACH, 0, -cell))
    dem.SetSpatialRef(spatial_reference(_CRS))
    for row in range(0, side, 256):
        dem.GetRasterBand(1).WriteArray(_heights(along, -along[row : row + 256, None]), 0, row)
        dem.FlushCache()
    return path


def _pixels(metres: np.ndarray, heights: np.ndarray, width: int) -> np.ndarray:
    """GDAL's (pixel, line) in a photo that looks straight down on the middle, north up."""
    return width * (_FOCAL * metres * (1, -1) / (_CAMERA - heights[:, None]) + (1 / 2, 3 / 8))


def _write_frame(path: Path, width: int) -> Path:
    """The photo, with ten control points beside it."""
    random = np.random.default_rng(0)
    places = [(x, y) for x in (-2500, 0, 2500) for y in (-1800, 0, 1800)] + [(1200, 900)]
    metres = places + random.uniform(-200, 200, (10, 2))
    source = _pixels(metres, _heights(*metres.T), width) * (1, -1) + random.normal(0, 0.5, (10, 2))
    rbnc.write_gcps(rbnc.ControlPoints.of(source, metres + _MIDDLE, _CRS), f"{path}.points")
    return write_photo(path, width)


def _orthorectify(photo: Path, dem: Path, output: Path) -> None:
    rbnc.warp_raster(rbnc.fit(rbnc.read_gcps(photo), dem=dem), photo, output)


def _rpcs(width: int) -> np.ndarray:
    """The same camera as RPCs: quadratics over the depth, in longitude, latitude and height."""
    random = np.random.default_rng(0)
    metres, z = random.uniform(-_REACH, _REACH, (200, 2)), random.uniform(-1, 1, 200)
    longitude, latitude = reprojection(_CRS, "EPSG:4326")(_MIDDLE[None])[0]
    x, y = (reprojection(_CRS, "EPSG:4326")(metres + _MIDDLE) - (longitude, latitude)).T / 0.05
    depth = np.zeros(20)
    depth[[0, 3]] = 1, -500 / (_CAMERA - _GROUND)
    goals = (_pixels(metres, _GROUND + 500 * z, width) - 0.5) / width * (1 + depth[3] * z[:, None])
    terms = np.column_stack([1 + 0 * x, x, y, z, x * y, x * z, y * z, x * x, y * y])
    samples, lines = np.pad(np.linalg.lstsq(terms, goals, rcond=None)[0].T, ((0, 0), (0, 11)))
    scalars = [0, 0, latitude, longitude, _GROUND, width, width, 0.05, 0.05, 500]
    return np.concatenate([scalars, lines, depth, samples, depth])


def _gdalwarp(bench: Bench, photo: Path, dem: Path, like: Path) -> Measure:
    """The library behind the command, with every core and the grid of our own output."""
    tied, peer = str(bench.folder / "tied.vrt"), bench.folder / "peer.tif"
    scene = gdal.Translate(tied, str(photo), format="VRT")
    scene.SetMetadata(rpc_metadata(_rpcs(scene.RasterXSize)), "RPC")
    del scene
    ours = raster_frame(open_raster(like))
    options = "-te {} {} {} {} -ts {} {}".format(*ours.bounds or (), *ours.size or ()).split()
    options += ["-rpc", "-to", f"RPC_DEM={dem}", "-t_srs", _CRS, "-r", "bilinear", "-dstalpha"]
    options += ["-multi", "-wo", "NUM_THREADS=ALL_CPUS", "-overwrite"]
    for option in (
        "TILED=YES",
        "COMPRESS=DEFLATE",
        "PREDICTOR=2",
        "ZLEVEL=1",
        "NUM_THREADS=ALL_CPUS",
    ):
        options += ["-co", option]
    measure = bench.python(_gdal_warp, str(peer), tied, options)
    _compare(like, peer)
    return measure


def _gdal_warp(output: str, source: str, options: list[str]) -> None:
    gdal.Warp(output, source, options=options)


def _orthority(bench: Bench, program: str, photo: Path, dem: Path, like: Path) -> Measure:
    """The whole command, without its default overviews."""
    width, height = raster_frame(open_raster(photo)).size or (0, 0)
    inner, outer = bench.folder / "camera.yaml", bench.folder / "position.csv"
    inner.write_text(
        f"camera:\n  type: pinhole\n  im_size: [{width}, {height}]\n  focal_len: {_FOCAL}\n"
    )
    outer.write_text(
        "filename,x,y,z,omega,phi,kappa\nphoto.tif,{},{},{},0,0,0\n".format(*_MIDDLE, _CAMERA)
    )
    words = ["frame", "-d", dem, "-ip", inner, "-ep", outer, "-c", _CRS, "-od", bench.folder, "-o"]
    words += ["-r", raster_frame(open_raster(like)).pixel_size, "-i", "bilinear", "-di", "bilinear"]
    whole = bench.command(program, *words, "-cm", "deflate", "-nbo", photo)
    _compare(like, bench.folder / "photo_ORTHO.tif")
    return whole


def _compare(ours: Path, peer: Path) -> None:
    """Both must show the same in the middle, or they did not do the same job."""
    box = (*(_MIDDLE - 1500), *(_MIDDLE + 1500))
    first, second = (
        gdal.Warp(
            "",
            str(path),
            format="MEM",
            outputBounds=box,
            width=300,
            height=300,
            resampleAlg="average",
        )
        .ReadAsArray()[0]
        .ravel()
        for path in (ours, peer)
    )
    require(np.corrcoef(first, second)[0, 1] > 0.98, f"{peer.name} and our orthoimage differ.")
