"""Masks: what they keep, the forms in which they come, and their file beside the image."""

import json
import zipfile

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal, ogr
from rasters import write
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.coordinates.mask import Mask
from rbnc.rbnc_plugin.coordinates.mask_input import as_mask

SHELL = [(10, -10), (90, -10), (90, -70), (10, -70)]
HOLE = [(30, -30), (50, -30), (50, -50)]
HOLED = Mask.of([[SHELL, HOLE]])
FRAME = SourceFrame("pixel", size=(100, 80))
SPOTS = np.random.default_rng(0).uniform((0, -80), (100, 0), (500, 2))
GEOTRANSFORM = (500_000, 2, 0, 5_400_000, 0, -2)


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "sheet ü.tif", np.ones((80, 100), np.uint8))


def star(seed, count):
    rng = np.random.default_rng(seed)
    angles = 2 * np.pi * (np.arange(count) + rng.uniform(0, 0.9, count)) / count
    return (50, -40) + rng.uniform(15, 45, (count, 1)) * np.c_[np.cos(angles), np.sin(angles)]


@given(st.integers(0, 1000), st.integers(6, 60))
def test_a_mask_keeps_what_ogr_says_it_contains(seed, count):
    mask = Mask.of([[star(seed, count), [(48, -38), (53, -39), (50, -44)]], [star(seed, 7) + 45]])
    parts = ogr.CreateGeometryFromWkt(mask.wkt)
    points = [ogr.CreateGeometryFromWkt(f"POINT ({x} {y})") for x, y in SPOTS[:100]]
    expected = [any(part.Contains(point) for part in parts) for point in points]
    assert mask.contains(SPOTS[:100]).tolist() == expected
    assert mask.densified(0.7).contains(SPOTS[:100]).tolist() == expected


def test_a_position_on_a_shared_edge_belongs_to_one_neighbour():
    corners = np.array([[0, 0], [4, 0], [4, 4], [0, 4]])
    tiles = [Mask.of([[corners + np.array([x, y])]]) for x in (0, 4) for y in (0, 4)]
    nodes = np.indices((7, 7)).reshape(2, -1).T + 1.0
    assert (sum(tile.contains(nodes) for tile in tiles) == 1).all()
    assert not HOLED.contains(np.full((1, 2), np.nan)).any()


def test_every_form_gives_the_same_mask(tmp_path):
    (tmp_path / "a.geojson").write_text(json.dumps(HOLED.__geo_interface__))
    gdal.VectorTranslate(str(tmp_path / "a.gpkg"), str(tmp_path / "a.geojson"), layerName="keep")
    for form in (
        [SHELL, HOLE],
        [[np.array(SHELL), [*HOLE, HOLE[0]]]],
        HOLED.wkt,
        HOLED.__geo_interface__,
        ogr.CreateGeometryFromWkt(HOLED.wkt),
        tmp_path / "a.geojson",
        f"{tmp_path / 'a.gpkg'}|layername=keep",
    ):
        assert np.array_equal(as_mask(form, FRAME).contains(SPOTS), HOLED.contains(SPOTS))
    assert len(as_mask([HOLE, np.add(HOLE, (30, 0))], FRAME).polygons) == 2
    assert as_mask(np.array(SHELL), FRAME).bounds == (10, -70, 90, -10)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.abs(SHELL), "y is minus the row"),
        (SHELL[:2], "three corners"),
        ([(1, -1), (np.nan, -5), (7, -7)], "three corners"),
        ({"type": "LineString", "coordinates": SHELL}, "holds a LineString"),
        ("POLYGON ((1 2, 3", "well-known text"),
        ("no such file.gpkg", "no such file.gpkg"),
        (7, "list of"),
        ([10, -70, 90, -10], "list of"),
    ],
)
def test_a_wrong_mask_names_the_cause(given, cause):
    with pytest.raises(rbnc.RbncError, match=cause):
        as_mask(given, FRAME)


def test_a_layer_in_another_crs_is_reprojected_onto_a_georeferenced_image(tmp_path):
    frame = SourceFrame("map", to_wkt(32632), (100, 80), GEOTRANSFORM)
    in_utm = frame.take_mask(HOLED, FRAME)
    in_degrees = in_utm.mapped(reprojection("EPSG:32632", "EPSG:4326"))
    (tmp_path / "a.geojson").write_text(json.dumps(in_degrees.__geo_interface__))
    assert as_mask(tmp_path / "a.geojson", frame).bounds == pytest.approx(in_utm.bounds, abs=0.01)


def test_a_saved_mask_comes_back_and_can_be_removed(image):
    assert rbnc.read_mask(image) is None
    path = rbnc.save_mask(image, [SHELL, HOLE])
    assert path.name == "sheet ü.tif.mask.geojson"
    assert rbnc.read_mask(image).wkt == HOLED.wkt == as_mask(path, FRAME).wkt
    rbnc.save_mask(image, None)
    assert not path.exists()


def test_a_saved_mask_stays_on_its_pixels_when_the_image_gains_a_world_file(image):
    rbnc.save_mask(image, HOLED)
    image.with_suffix(".tfw").write_text("2\n0\n0\n-2\n500001\n5399999\n")
    assert rbnc.read_mask(image).bounds == (500_020, 5_399_860, 500_180, 5_399_980)


def test_a_saved_mask_that_no_longer_serves_is_named(image):
    path = rbnc.save_mask(image, HOLED)
    write(image, np.ones((40, 50), np.uint8))
    with pytest.raises(rbnc.RbncError, match="100 × 80 pixels, but this one has 50 × 40"):
        rbnc.read_mask(image)
    for content in (path.read_text()[:60], "[1]", '{"type": "Polygon", "coordinates": [[1]]}'):
        path.write_text(content)
        with pytest.raises(rbnc.RbncError, match=r"Cannot use the mask .*mask\.geojson"):
            rbnc.read_mask(image)


def test_each_raster_in_an_archive_has_its_own_mask(image, tmp_path):
    with zipfile.ZipFile(tmp_path / "scans.zip", "w") as archive:
        for name in ("a.tif", "b.tif"):
            archive.write(image, name)
    first, second = (f"/vsizip/{tmp_path / 'scans.zip'}/{name}.tif" for name in "ab")
    assert rbnc.save_mask(first, HOLED).parent == tmp_path
    assert (rbnc.read_mask(first).wkt, rbnc.read_mask(second)) == (HOLED.wkt, None)
