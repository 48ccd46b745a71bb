"""Control points and the raster or layer that they were picked on."""

import json

import numpy as np
import pytest
import rbnc
from gcp_samples import (
    PIXELS,
    SOURCE,
    TARGET,
    TEXTS,
    annotation,
    image,
    listening,
    points_text,
    saved,
)
from numpy.testing import assert_allclose, assert_array_equal
from osgeo import gdal
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.sheet.reading import placed_on, sheet_or_frame

NORTH_UP = 500000, 2, 0, 5200000, 0, -2
ROTATED = 500000, 1.6, 1.2, 5200000, 1.2, -1.6


def on_source(points, source, *feedback):
    return placed_on(points, sheet_or_frame(source), *feedback)


def on_map(geotransform):
    return np.array([gdal.ApplyGeoTransform(geotransform, *pixel) for pixel in PIXELS.tolist()])


@pytest.mark.parametrize("geotransform", [NORTH_UP, ROTATED])
def test_points_on_a_georeferenced_raster_are_map_coordinates(tmp_path, geotransform):
    sheet, source = image(tmp_path / "a.tif", geotransform=geotransform), on_map(geotransform)
    saved(tmp_path / "a.tif.points", points_text(source, source + 5).replace("source", "pixel"))
    points = rbnc.read_gcps(sheet)
    assert_array_equal(points.source, source)
    assert (points.frame.kind, points.frame.geotransform) == ("map", geotransform)
    assert_allclose(rbnc.fit(points).forward(source + 9), source + 14, atol=1e-6, rtol=0)


@pytest.mark.parametrize("name", ["table.csv", "links.txt", "gdal.txt", "iiif.json"])
def test_formats_in_pixels_go_through_the_geotransform(tmp_path, name):
    sheet = image(tmp_path / "a.tif", geotransform=ROTATED)
    points = rbnc.read_gcps(saved(tmp_path / name, TEXTS[name][0]), sheet)
    assert_allclose(points.source, on_map(ROTATED), atol=1e-8, rtol=0)


def test_a_scans_points_are_refused_on_its_georeferenced_output(tmp_path):
    saved(tmp_path / "a.tif.points", points_text())
    with pytest.raises(rbnc.RbncError, match="already georeferenced"):
        rbnc.read_gcps(image(tmp_path / "a.tif", geotransform=NORTH_UP))


def test_positive_rows_are_read_as_rows_with_their_covariance(tmp_path):
    log, feedback = listening()
    given = rbnc.ControlPoints.of(PIXELS, TARGET, source_sigma=[[[2, 1], [1, 3]]])
    points = on_source(given, image(tmp_path / "a.tif"), feedback)
    assert_array_equal(points.source, SOURCE)
    assert points.source_covariance[0].tolist() == [[2, -1], [-1, 3]]
    assert "read as rows" in log[0]


@pytest.mark.parametrize("source", [SOURCE + 5000, SOURCE * 2, PIXELS * 1.3, -PIXELS])
def test_points_that_miss_the_image(tmp_path, source):
    with pytest.raises(rbnc.RbncError, match="miss the image"):
        on_source(rbnc.ControlPoints.of(source, TARGET), image(tmp_path / "a.tif"))


def test_points_past_the_edge_and_disabled_points_are_ordinary(tmp_path):
    log, feedback = listening()
    source = [[-3, 2], [404, 2], [404, -303], [-3, -303], [900, -100], [1e6, 1e6], [1e6, 2e6]]
    given = rbnc.ControlPoints.of(source, source, enabled=np.arange(7) < 5)
    assert on_source(given, image(tmp_path / "a.tif"), feedback).source.tolist() == source
    assert log == ["Control points that lie well outside the image: 5."]


@pytest.mark.parametrize("source", [TARGET, SOURCE, PIXELS])
def test_a_raster_with_only_gcps_takes_its_warped_view_or_its_pixels(tmp_path, source):
    sheet = image(tmp_path / "a.tif", gcps=True)
    points = on_source(rbnc.ControlPoints.of(source, TARGET + 5), sheet)
    assert_allclose(points.source, SOURCE, atol=1e-6)
    assert_array_equal(on_source(points, sheet).source, points.source)


def test_a_resized_copy_is_refused_if_the_file_states_the_size(tmp_path):
    path = saved(tmp_path / "a.json", json.dumps(annotation()))
    with pytest.raises(rbnc.RbncError, match=r"400 × 300.*800 × 600"):
        rbnc.read_gcps(path, image(tmp_path / "a.tif", (800, 600)))


@pytest.mark.parametrize("crs, kind", [("EPSG:25832", "map"), (None, "unknown")])
def test_a_vector_source_lends_its_crs_and_flips_nothing(tmp_path, crs, kind):
    table = saved(tmp_path / "a.csv", "WKT,id\nPOINT (1 2),1\n")
    gdal.VectorTranslate(str(tmp_path / "a.gpkg"), str(table), dstSRS=crs, reproject=False)
    points = on_source(rbnc.ControlPoints.of(PIXELS, TARGET), tmp_path / "a.gpkg")
    assert_array_equal(points.source, PIXELS)
    assert (points.frame.kind, bool(points.frame.crs)) == (kind, bool(crs))


@pytest.mark.parametrize("kind", ["pixel", "unknown"])
def test_rows_are_rows_in_the_frame_of_a_model_that_saw_no_image(tmp_path, kind):
    path = saved(tmp_path / "check.txt", TEXTS["gdal.txt"][0])
    assert_array_equal(rbnc.read_gcps(path, SourceFrame(kind)).source, SOURCE)
