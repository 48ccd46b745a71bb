"""COG, MBTiles, XYZ tiles and KMZ, read back with GDAL or as a web map would."""

import json
import posixpath
import re
import zipfile
from xml.etree import ElementTree

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from osgeo import gdal
from rasters import Result, fitted, turned, warped, write
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.raster.tiles import halved

WORLD = 2 * np.pi * 6_378_137
TILE_12 = WORLD / 2**12
SPOT = np.array([[616.0, -216.0]])  # the middle of a red square on a grey sheet
XYZ = "{z}/{x}/{y}.png"


@pytest.fixture
def image(tmp_path):
    planes = np.full((3, 500, 900), 200, np.uint8)
    planes[1:, 184:248, 584:648] = 0
    return write(tmp_path / "sheet.tif", planes)


@pytest.fixture
def model(image):
    return fitted(image, turned(20))


@pytest.fixture(params=["python", "processing"])
def warp(request, model, image, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)  # where GDAL saves the statistics of a loaded MBTiles layer

    def warp(name, creation_options=None):
        if request.param == "python":
            return rbnc.warp_raster(
                model, image, tmp_path / name, creation_options=creation_options
            )
        model.save(saved := tmp_path / "model.json")
        given = {"INPUT": image, "MODEL": saved, "OUTPUT": tmp_path / name}
        given["CREATION_OPTIONS"] = creation_options
        return request.getfixturevalue("run")("warpraster", load=True, **given)["OUTPUT"]

    return warp


def spot_in(model, crs):
    return reprojection(model.crs, to_wkt(crs))(model.forward(SPOT))[0]


def red_centre(planes):
    """(column, row) of the red square's centre of mass, and its area in pixels."""
    red = (planes[0].astype(float) - planes[1]) * planes[-1] / (200 * 255)
    return (np.indices(red.shape)[::-1] + 0.5).reshape(2, -1) @ red.ravel() / red.sum(), red.sum()


def test_a_cog_has_overviews_and_classes_gain_no_values(warp, image, tmp_path):
    classes = np.random.default_rng(0).choice(np.array([10, 50, 90], np.uint8), (500, 900))
    write(image, classes)
    warp("sheet.cog.tif")
    result = Result(tmp_path / "sheet.cog.tif")
    assert result.dataset.GetMetadataItem("LAYOUT", "IMAGE_STRUCTURE") == "COG"
    assert set(np.unique(result.band.GetOverview(0).ReadAsArray())) == {0, 10, 50, 90}


def test_mbtiles_show_the_spot_in_its_place_at_each_zoom_level(warp, model, tmp_path):
    warp("sheet.mbtiles")
    path = str(tmp_path / "sheet.mbtiles")
    facts = gdal.Open(path).GetMetadata()
    assert (facts["maxzoom"], int(facts["minzoom"]) <= 7) == ("16", True)  # 2 m at 49° north
    for zoom in range(12, 17):
        # Within the file's own bounds, GDAL would round a coarse level's corner to whole pixels.
        box = (np.floor(spot_in(model, 3857) / TILE_12) + np.array([[0], [1]])).ravel() * TILE_12
        bounds = map("{}={!r}".format, ("MINX", "MINY", "MAXX", "MAXY"), (box + 1e-6).tolist())
        options = [f"ZOOM_LEVEL={zoom}", *bounds] if zoom < 16 else []
        level = gdal.OpenEx(path, open_options=options)
        pixel, _area = red_centre(level.ReadAsArray())
        place = gdal.ApplyGeoTransform(level.GetGeoTransform(), *pixel)
        assert place == pytest.approx(spot_in(model, 3857), abs=0.1 * WORLD / 256 / 2**zoom)


def test_xyz_tiles_are_where_a_web_map_asks_for_them(warp, model, tmp_path):
    assert warp(f"tiles/{XYZ}") in (None, f"{tmp_path}/tiles/")
    facts = json.loads((tmp_path / "tiles/tiles.json").read_text())
    west, south, east, north = facts["bounds"]
    longitude, latitude = spot_in(model, 4326)
    assert west < longitude < east < west + 0.1 and south < latitude < north
    assert facts["minzoom"] <= 7 and facts["tiles"] == [XYZ]
    for zoom in range(facts["minzoom"], facts["maxzoom"] + 1):
        pixel = (spot_in(model, 3857) * (1, -1) / WORLD + 0.5) * 256 * 2**zoom
        (x, y), (column, row) = np.divmod(pixel.astype(int), 256)
        tile = gdal.Open(str(tmp_path / "tiles" / XYZ.format(z=zoom, x=x, y=y))).ReadAsArray()
        assert tile[-1].any()
        if zoom >= 12:
            assert tile[:3, row, column].tolist() == [200, 0, 0]
            assert tile[0][tile[-1] > 0].min() >= 199  # no dark fringe from outside the sheet


def test_a_rerun_replaces_its_own_tiles_and_nothing_else(model, image, tmp_path):
    folder = tmp_path / "site"
    folder.mkdir()
    (folder / "index.html").write_text("the user's page")
    for resolution in (8, 32):
        rbnc.warp_raster(model, image, folder / XYZ, resolution=resolution)
    assert max(int(level.name) for level in folder.glob("[0-9]*")) == 13
    assert (folder / "index.html").exists() and not list(folder.glob(".rbnc-????????"))
    (folder / "13/notes.txt").write_text("the user's notes")
    with pytest.raises(rbnc.RbncError, match=r"would delete .*notes\.txt"):
        rbnc.warp_raster(model, image, folder / XYZ)
    (folder / ".rbnc-files").unlink()
    with pytest.raises(rbnc.RbncError, match="no part of an older output"):
        rbnc.warp_raster(model, image, folder / XYZ, resolution=32)
    assert (folder / "13/notes.txt").exists()


def test_gdal_reads_our_kmz_as_it_reads_its_own(warp, tmp_path):
    warp("ours & more.kmz")
    warp("gdal.kmz", creation_options="FORMAT=PNG")
    ours, theirs = (gdal.Open(str(tmp_path / name)) for name in ("ours & more.kmz", "gdal.kmz"))
    assert ours.GetGeoTransform() == pytest.approx(theirs.GetGeoTransform(), abs=1e-6)
    assert ours.GetRasterBand(1).GetOverviewCount() == theirs.GetRasterBand(1).GetOverviewCount()
    assert np.array_equal(ours.ReadAsArray(), theirs.ReadAsArray())
    with zipfile.ZipFile(tmp_path / "ours & more.kmz") as archive:
        for name in (name for name in archive.namelist() if name.endswith(".kml")):
            for link in ElementTree.fromstring(archive.read(name)).iterfind(".//{*}href"):
                assert archive.read(posixpath.normpath(posixpath.join(name, "..", link.text)))


@pytest.mark.parametrize("options", [None, "FORMAT=PNG"])
def test_a_kmz_shows_the_spot_in_its_place_at_each_level(warp, model, tmp_path, options):
    warp("sheet.kmz", creation_options=options)
    found, path = {}, tmp_path / "sheet.kmz"
    with zipfile.ZipFile(path) as archive:
        for name in (name for name in archive.namelist() if name.endswith(".png")):
            planes = gdal.Open(f"/vsizip/{path}/{name}").ReadAsArray()
            text = archive.read(name.replace(".png", ".kml")).decode().split("<LatLonBox>")[1]
            box = {side: float(edge) for side, edge in re.findall(r"<(\w+)>([-\d.]+)<", text)[:4]}
            if (planes[0] > planes[1]).any():
                pixel, area = red_centre(planes)
                size = box["east"] - box["west"], box["south"] - box["north"]
                place = (box["west"], box["north"]) + pixel / planes.shape[:0:-1] * size
                found.setdefault(name.split("/")[0], []).append((place, area))
    assert sorted(found) == ["0", "1", "2"]
    for parts in found.values():
        places, areas = zip(*parts)
        assert np.average(places, 0, areas) == pytest.approx(spot_in(model, 4326), abs=5e-6)


@pytest.mark.parametrize("kind", ["palette", "one bit", "grey"])
def test_tiles_show_a_single_band_in_its_colours(model, image, kind):
    def paint(dataset):
        table = gdal.ColorTable()
        table.SetColorEntry(1, (10, 120, 30, 255))
        dataset.GetRasterBand(1).SetColorTable(table)

    how = {"palette": {"edit": paint}, "one bit": {"options": ["NBITS=1"]}, "grey": {}}[kind]
    write(image, np.ones((500, 900), np.uint8), **how)
    result = warped(model, image, "sheet.mbtiles", resolution=16)
    colour = {"palette": [10, 120, 30], "one bit": [255] * 3, "grey": [1] * 3}[kind]
    assert result.at([spot_in(model, 3857)]).tolist() == [[*colour, 255]]
    assert not result.shown.all()


def test_what_tiles_cannot_hold_is_refused(model, image, tmp_path):
    for name, options, cause in (
        ("a.mbtiles", {"crs": 32632}, "always in EPSG:3857"),
        ("a.kml", {}, r"must end in \.kmz"),
        ("{z}/{y}/{x}.png", {}, "For a folder of tiles"),
    ):
        with pytest.raises(rbnc.RbncError, match=cause):
            rbnc.warp_raster(model, image, tmp_path / name, **options)
    with pytest.raises(rbnc.RbncError, match="Give the control points a CRS"):
        warped(fitted(image, turned(20), None), image, "a.kmz")
    write(image, np.ones((500, 900), np.float32))
    with pytest.raises(rbnc.RbncError, match="Write a COG"):
        warped(model, image, "a.mbtiles")
    assert list(tmp_path.iterdir()) == [image]


@settings(max_examples=50, deadline=None, derandomize=True)
@given(arrays(np.uint8, (4, 4, 6), elements=st.sampled_from([0, 1, 90, 254, 255])))
def test_a_coarser_level_takes_no_colour_from_what_is_transparent(planes):
    squares = planes.reshape(4, 2, 2, 3, 2).astype(float)
    alpha, half = squares[3].sum(axis=(1, 3)), halved(planes).astype(float)
    colours = (squares[:3] * squares[3]).sum(axis=(2, 4))
    assert np.abs(half[3] - alpha / 4).max() <= 0.5
    assert (np.abs(half[:3] * alpha - colours) <= alpha / 2).all()
