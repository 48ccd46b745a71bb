"""A mosaic's models, footprints and formats, and what it refuses."""

import os
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, along, flat, joined, sheet
from hillside import MIDDLE, SIZE, Photo, clicks, hills, write_dem
from osgeo import gdal, ogr
from rasters import Result, fitted, tilted, write


@pytest.fixture
def pair(tmp_path):
    return [sheet(tmp_path / f"{name}.tif", x) for name, x in (("west", 0), ("=east", 100))]


def moved(model, east):
    points = replace(model.points, target=model.points.target + np.array([east, 0]))
    return rbnc.fit(points, settings=model.settings)


def left_edges(footprints):
    return [round(each.outline.bounds[0] - ORIGIN[0]) for each in footprints]


def test_a_model_comes_from_the_folder_or_beside_the_image_or_from_its_points(tmp_path):
    (tmp_path / "scans/box").mkdir(parents=True)
    images = []
    for name in ("box/a", "b", "c"):
        image, model = sheet(tmp_path / f"scans/{name}.tif", 0)
        images.append(image)
        rbnc.write_gcps(moved(model, 200).points, f"{image}.points")
        if name != "c":
            moved(model, 100).save(image.with_suffix(".rbnc.json"))
    model.save(tmp_path / "models/box/a.rbnc.json")
    found = rbnc.mosaic(images, tmp_path / "out.tif", models=tmp_path / "models")
    assert left_edges(found) == [0, 100, 200]
    assert Result(tmp_path / "out.tif").shown[1:-1, 1:-1].all()
    found = rbnc.mosaic(images, tmp_path / "out.tif", models={"a": moved(model, 300)})
    assert left_edges(found) == [300, 100, 200]


def test_one_model_file_cannot_serve_two_images(tmp_path):
    image, model = sheet(tmp_path / "a.tif", 0)
    other, _ = sheet(tmp_path / "a.tiff", 100)
    model.save(tmp_path / "a.rbnc.json")
    with pytest.raises(rbnc.RbncError, match="could belong to"):
        rbnc.mosaic([image, other], tmp_path / "out.tif")


def test_a_georeferenced_raster_stays_in_place_and_claims_no_accuracy(pair, tmp_path):
    place = ORIGIN[0] + 200, 1, 0, ORIGIN[1], 0, -1
    planes = np.full((80, 50), 9, np.uint8)
    done = write(tmp_path / "done.tif", planes, geotransform=place, crs="EPSG:32632")
    last = rbnc.mosaic([*pair, done], tmp_path / "out.tif")[-1]
    assert along(Result(tmp_path / "out.tif"), [200.5, 249.5]) == [9, 9]
    assert np.isnan([last.mean_error, last.expected]).all() and last.points == 0


@pytest.mark.parametrize("ending", ["gpkg", "shp", "csv"])
def test_footprints_hold_each_sheets_outline_and_error(pair, tmp_path, ending):
    noise = np.random.default_rng(0).normal(0, 0.3, (9, 2))
    sheets = {
        image: rbnc.fit(replace(model.points, target=model.points.target + noise))
        for image, model in pair
    }
    rbnc.mosaic(sheets, tmp_path / "out.tif", footprints=tmp_path / f"index.{ending}")
    dataset = ogr.Open(str(tmp_path / f"index.{ending}"))
    features = list(dataset.GetLayer())
    assert [each["sheet"] for each in features] == [
        "west",
        "'=east" if ending == "csv" else "=east",
    ]
    for feature, model in zip(features, sheets.values()):
        assert float(feature["mean_error"]) == pytest.approx(model.accuracy.mean_error)
        assert float(feature["pixel_size"]) == pytest.approx(1, abs=0.02)
        assert feature.GetGeometryRef().GetArea() == pytest.approx(8000, rel=0.02)
        assert not feature["seam_error"] and int(feature["points"]) == model.used.sum()


@pytest.mark.parametrize("name", ["a.cog.tif", "a.mbtiles", "a.kmz", "a.png", "t/{z}/{x}/{y}.png"])
def test_formats(pair, tmp_path, name):
    rbnc.mosaic(pair, tmp_path / name)
    if "{z}" in name:
        assert len({tile.parts[-3] for tile in tmp_path.glob("t/*/*/*.png")}) > 1
        return
    box = np.tile(ORIGIN, 2) + np.array([3, -77, 197, -3])
    back = gdal.Warp("", str(tmp_path / name), format="MEM", dstSRS="EPSG:32632", outputBounds=box)
    assert back.ReadAsArray().min() > 100


def test_mosaic_and_footprints_share_a_geopackage(pair, tmp_path):
    path = tmp_path / "series.gpkg"
    rbnc.mosaic(pair, path, footprints=f"{path}|layername=index")
    dataset = gdal.OpenEx(str(path))
    assert dataset.RasterXSize == 200 and dataset.GetLayer("index").GetFeatureCount() == 2


def test_frames_through_a_dem(tmp_path):
    """Each frame is white where it shows a square on the ground."""
    dem, images = write_dem(tmp_path / "dem.tif", cell=20), []
    square = MIDDLE + np.mgrid[-60:60:0.5, -60:60:0.5].reshape(2, -1).T
    for name, camera in (("a", Photo(tilt=20)), ("b", Photo(tilt=20, swing=200))):
        planes = np.full(SIZE[::-1], 50, np.uint8)
        columns, rows = (camera(square, hills(square)) * (1, -1)).astype(int).T
        planes[rows, columns] = 250
        images.append(write(tmp_path / f"{name}.tif", planes))
        rbnc.fit(clicks(camera, 12, noise=0.05), dem=dem).save(tmp_path / f"{name}.rbnc.json")
    with pytest.raises(rbnc.RbncError, match=r"a\.tif: .*fitted with a DEM"):
        rbnc.mosaic(images, tmp_path / "out.tif")
    rbnc.mosaic(images, tmp_path / "out.tif", dem=dem, blend=40, resampling="bilinear")
    result = Result(tmp_path / "out.tif")
    reach = np.abs(result.centres - MIDDLE).max(axis=-1)
    assert (result.planes[0][reach < 56] == 250).all()
    assert (result.planes[0][(reach > 64) & (reach < 200)] == 50).all()


def test_a_photo_with_a_horizon(tmp_path):
    image = write(tmp_path / "a.tif", np.full((300, 400), 80, np.uint8))
    model = fitted(image, tilted(-40), part=(0, 0.4, 1, 1), geometry="projective")
    (footprint,) = rbnc.mosaic([(image, model)], tmp_path / "out.tif")
    result = Result(tmp_path / "out.tif")
    inside = footprint.outline.contains(result.centres.reshape(-1, 2))
    assert (inside == result.shown.ravel()).mean() > 0.97


@pytest.mark.skipif(not os.path.isdir("/proc/self/fd"), reason="counts open files as Linux does")
def test_few_files_are_open_at_a_time(tmp_path, monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)  # each thread holds files of its own
    sheets = [sheet(tmp_path / f"{n}.tif", 20 * n, size=(20, 20), paint=flat(n)) for n in range(40)]
    before, counts = len(os.listdir("/proc/self/fd")), []
    feedback = rbnc.Feedback(lambda _: counts.append(len(os.listdir("/proc/self/fd"))))
    assert along(joined(sheets, feedback=feedback), range(10, 800, 20), 10) == list(range(40))
    assert max(counts) - before < 16


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"output": "west.tif"}, "would replace an input"),
        ({"output": "a.vrt"}, "cannot be a VRT"),
        ({"footprints": "west.tif.mask.geojson"}, "would replace an input"),
        ({"footprints": "a.nothing"}, "no vector files"),
        ({"output": "a.gpkg", "footprints": "a.gpkg"}, "both named"),
        ({"blend": -1}, "width in pixels"),
        ({"overlap": "top"}, "one of middle, first, last"),
        ({"masks": {"other.tif": False}}, "not among the sheets"),
        ({"models": "nowhere"}, "no folder nowhere"),
        ({"resolution": 1e-6}, "The limit is"),
        ({"sheets": []}, "1 to 10,000 sheets"),
        ({"sheets": "west.tif"}, "a list of images"),
        ({"sheets": ["west.tif"]}, "Sheet west.tif: It has neither a model"),
        ({"sheets": ["lost.tif"]}, "Cannot read lost.tif"),
    ],
)
def test_refusals_leave_nothing_behind(pair, tmp_path, monkeypatch, options, complaint):
    monkeypatch.chdir(tmp_path)
    before = sorted(tmp_path.iterdir())
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.mosaic(**{"sheets": pair, "output": "a.tif", **options})
    assert sorted(tmp_path.iterdir()) == before


def test_a_truncated_sheet_or_a_cancel_leaves_older_outputs_whole(pair, tmp_path):
    outputs = {"output": tmp_path / "out.tif", "footprints": tmp_path / "index.gpkg"}
    rbnc.mosaic(pair[:1], **outputs)
    before, progress = {path: path.read_bytes() for path in outputs.values()}, [0]
    with pytest.raises(rbnc.Cancelled):
        feedback = rbnc.Feedback(progress.append, lambda: progress[-1] > 0.5)
        rbnc.mosaic(pair, **outputs, feedback=feedback)
    os.truncate(pair[1][0], 9000)
    with pytest.raises(rbnc.RbncError, match=r"Sheet .*east.tif: Cannot read"):
        rbnc.mosaic(pair, **outputs)
    assert before == {path: path.read_bytes() for path in before}
    assert not list(tmp_path.glob(".rbnc*"))
