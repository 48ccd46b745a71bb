"""Warping through a DEM."""

import logging
import re
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from hillside import (
    CRS,
    MIDDLE,
    SIZE,
    Photo,
    clicks,
    hills,
    miss,
    scanner,
    wall,
    write_dem,
    write_scene,
)
from osgeo import gdal
from rasters import Result, own_coordinates, warped, write
from rbnc.rbnc_plugin.coordinates.crs import reprojection
from rbnc.rbnc_plugin.model.terrain import Terrain

COORDINATES = np.indices(SIZE[::-1], dtype=np.float32)[::-1] + 0.5


@pytest.fixture
def image(tmp_path):
    return own_coordinates(tmp_path / "photo.tif", *SIZE)


def interior(pixels):
    return ((pixels > 3) & (pixels < np.subtract(SIZE, 3))).all(axis=-1)


def errors(result, model, to_target=lambda xy: xy):
    """In pixels, for each output pixel that is shown, away from the image's edge."""
    wanted = model.inverse(to_target(result.centres[result.shown])) * (1, -1)
    return np.hypot(*(result.planes[:2, result.shown].T - wanted).T)[interior(wanted)]


def buckled(xy, heights):
    source = Photo(tilt=15)(xy, heights)
    return source + 2 * np.sin(source[:, ::-1] / 60)


@pytest.mark.parametrize(
    ("sensor", "count", "cell", "crs"),
    [
        (Photo(tilt=20, barrel=0.15), 12, 5.0, None),
        (Photo(), 12, 15.0, None),
        (scanner, 12, 5.0, "EPSG:4326"),
        (buckled, 100, 5.0, None),
    ],
    ids=["drone", "nodes between cells", "in degrees", "with a correction"],
)
def test_each_pixel_comes_from_where_the_model_says(image, sensor, count, cell, crs):
    dem = write_dem(image.with_name("dem.tif"), cell=cell)
    model = rbnc.fit(clicks(sensor, count, noise=0.1), dem=dem)
    result = warped(model, image, crs=crs)
    assert model.corrected == (sensor is buckled)
    assert np.quantile(errors(result, model, reprojection(crs or CRS, CRS)), 0.999) < 0.05
    # Nothing of the image is missing.
    drawn = np.histogram2d(*result.planes[:2, result.shown], (30, 20), [(0, 600), (0, 400)])[0]
    assert drawn.min() > 50


@pytest.mark.parametrize("resolution", [None, 0.4])
def test_ground_behind_a_wall_is_transparent(image, caplog, resolution):
    photo = Photo(tilt=50, swing=0)
    dem = write_dem(image.with_name("dem.tif"), wall, cell=4.0)
    model = rbnc.fit(clicks(photo, 12, wall, noise=0.05), dem=dem)
    extent = (*(MIDDLE + np.array([-100, 0])), *(MIDDLE + np.array([100, 400])))
    with caplog.at_level(logging.INFO):
        result = warped(model, image, resolution=resolution, extent=extent)
    (east, north), (_, camera_north, camera_up) = (
        np.moveaxis(result.centres - MIDDLE, -1, 0),
        photo.position,
    )
    below, to_edge = camera_up - 500 - 10 * np.sin(east / 150), MIDDLE[1] + 138 - camera_north
    shadow_ends = 138 + to_edge * 60 / (below - 60)
    assert not result.shown[(north > 141) & (north < shadow_ends - 4)].any()
    assert result.shown[(north < 135) | (north > shadow_ends + 4)].all()
    share = int(re.search(r"(\d+) % of the ground in view is hidden", caplog.text)[1])
    assert share == pytest.approx(100 * (1 - result.shown.mean()), abs=3)


def test_ground_off_the_dem_is_transparent(image, caplog):
    def holed(xy):
        return np.where(np.hypot(*(xy - MIDDLE - 30).T) < 50, np.nan, hills(xy))

    dem = write_dem(image.with_name("dem.tif"), holed, cell=10.0, reach=350)
    model = rbnc.fit(clicks(Photo(swing=0), 25), dem=dem)
    result = warped(model, image, resolution=1)
    has_height = np.isfinite(model.terrain.heights(result.centres.reshape(-1, 2)))
    assert not result.shown.ravel()[~has_height].any()
    middle = np.abs(result.centres - MIDDLE).max(axis=-1) < 240
    assert result.shown[middle & (np.hypot(*(result.centres - MIDDLE - 30).T).T > 70)].all()
    assert result.frame.bounds[0] <= MIDDLE[0] - 350 < result.frame.bounds[0] + 30
    assert errors(result, model).max() < 0.1
    assert re.search(r"2\d % of the image shows ground outside the DEM", caplog.text)


def test_a_photo_with_sky_gives_a_sensible_size(image):
    photo = Photo(tilt=78, swing=0, distance=700)
    dem = write_dem(image.with_name("dem.tif"), cell=25.0, reach=9000)
    model = rbnc.fit(clicks(photo, 14), dem=dem)
    result = warped(model, image)
    assert np.isnan(model.forward([300, -2])).all()
    assert result.shown.mean() > 0.05 and result.shown.size < 40 * SIZE[0] * SIZE[1]
    sample = result.centres[result.shown][::97]
    assert model.terrain.visible(sample).mean() > 0.97


def test_a_mask_and_a_picture(tmp_path):
    image = write(tmp_path / "photo.tif", np.full((3, 400, 600), 200, np.uint8))
    model = rbnc.fit(clicks(Photo(tilt=20), 12), dem=write_dem(tmp_path / "dem.tif", cell=20.0))
    result = warped(model, image, mask=[(100, -100), (400, -100), (400, -300), (100, -300)])
    x, y = model.inverse(result.centres.reshape(-1, 2)).T
    inside = (x > 100) & (x < 400) & (y < -100) & (y > -300)
    assert (inside != result.shown.ravel()).mean() < 0.001
    assert (result.planes[:3, result.shown] == 200).all()


def test_what_cannot_be_done_is_refused(image):
    dem = write_dem(image.with_name("dem.tif"))
    model = rbnc.fit(clicks(Photo(), 10), dem=dem)
    for name, options, words in (
        ("dem.tif", {}, "input"),
        ("out.vrt", {}, "cannot follow a DEM"),
        ("out.tif", {"extent": (0, 0, 100, 100)}, "outside the image"),
    ):
        with pytest.raises(rbnc.RbncError, match=words):
            warped(model, image, name, **options)


def against_gdalwarp(scene, dem, folder):
    """How far apart, in pixels, the two orthoimages of a scene of its own coordinates are."""
    model = rbnc.fit(rbnc.read_gcps(scene), dem=dem)
    rbnc.warp_raster(model, scene, folder / "ours.tif")
    ours = Result(folder / "ours.tif")
    gdal.Warp(
        str(folder / "peer.tif"),
        str(scene),
        rpc=True,
        transformerOptions=[f"RPC_DEM={dem}"],
        dstSRS=model.crs,
        outputBounds=ours.frame.bounds,
        width=ours.frame.size[0],
        height=ours.frame.size[1],
        resampleAlg="bilinear",
        errorThreshold=0,
        dstNodata=np.nan,
        warpOptions=["XSCALE=1", "YSCALE=1"],
    )
    peer = Result(folder / "peer.tif")
    assert (ours.shown != peer.shown).mean() < 0.01
    return np.hypot(*(ours.planes - peer.planes)[:, ours.shown & peer.shown])


def test_rpcs_alone_agree_with_gdalwarp(tmp_path):
    scene = write_scene(tmp_path / "scene.tif", COORDINATES)
    assert against_gdalwarp(scene, write_dem(tmp_path / "dem.tif"), tmp_path).max() < 0.05


def test_a_real_scenes_rpcs_agree_with_gdalwarp(real_data, tmp_path):
    real = gdal.Open(str(real_data / "terrain/satellite-qb2-rpc.tif"))
    scene = own_coordinates(
        tmp_path / "scene.tif",
        real.RasterXSize,
        real.RasterYSize,
        edit=lambda dataset: dataset.SetMetadata(real.GetMetadata("RPC"), "RPC"),
    )
    assert against_gdalwarp(scene, real_data / "terrain/baviaans-dem.tif", tmp_path).max() < 0.05


@pytest.mark.parametrize("count", [1, 3, 8])
def test_points_correct_the_rpcs(tmp_path, count):
    scene = write_scene(tmp_path / "scene.tif", COORDINATES, shift=(9, -6))
    dem, alone = write_dem(tmp_path / "dem.tif"), rbnc.read_gcps(scene)
    model = rbnc.fit(clicks(scanner, count, noise=0.2, frame=alone.frame), dem=dem)
    assert model.findings.geometry == "rpc"
    assert miss(model, scanner) < 0.4 < 10 < miss(rbnc.fit(alone, dem=dem), scanner)
    model.save(tmp_path / "model.json")
    loaded, source = rbnc.load(tmp_path / "model.json", dem=dem), [[50, -60], [500, -300]]
    assert np.array_equal(loaded.forward(source), model.forward(source))
    assert np.abs(model.inverse(model.forward(source)) - source).max() < 1e-6


def test_a_model_that_folds_is_not_inverted_pixel_by_pixel(tmp_path, monkeypatch):
    def creased(xy, heights):
        source = Photo()(xy, heights)
        return source + 45 * np.sin(source[:, ::-1] / 30) * (np.abs(source[:, :1] - 150) < 150)

    points, scale = clicks(creased, 300, noise=0.1), 3
    size = scale * SIZE[0], scale * SIZE[1]
    points = replace(points, source=scale * points.source, frame=replace(points.frame, size=size))
    model = rbnc.fit(points, dem=write_dem(tmp_path / "dem.tif"), find_blunders=False)
    assert len(model.folds)
    inverted, uncorrect = [], Terrain.uncorrect

    def counted(terrain, projected):
        inverted.append(len(projected))
        assert sum(inverted) < size[0] * size[1] / 20
        return uncorrect(terrain, projected)

    monkeypatch.setattr(Terrain, "uncorrect", counted)
    assert warped(model, own_coordinates(tmp_path / "photo.tif", *size)).shown.mean() > 0.3
