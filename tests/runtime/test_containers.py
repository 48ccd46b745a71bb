"""A GeoPackage is shared: an output replaces its own table there, and nothing else."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rbnc
from osgeo import gdal, ogr, osr
from rasters import Result, fitted, turned, warped, write
from vector_cases import read_layer, sheet_model, write_layer
from windows import lock_open_files

PHOTO = np.random.default_rng(0).integers(0, 256, (3, 60, 80), dtype=np.uint8)


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "photo.tif", PHOTO)


@pytest.fixture
def project(tmp_path):
    """With a vector layer, and a raster in a CRS of its own."""
    path = tmp_path / "project.gpkg"
    options = ["RASTER_TABLE=survey", "TILE_FORMAT=PNG"]
    place = {"geotransform": (0, 1, 0, 0, 0, -1), "crs": wkt("+proj=tmerc +lon_0=3")}
    write(path, PHOTO, driver="GPKG", options=options, **place)
    write_layer(path, ["POINT (1 2)"], name="wells")
    return path


@pytest.fixture(params=["python", "processing"])
def warp(request, image, tmp_path):
    def warp(output, model=None, options=None):
        model = model or fitted(image, turned(20))
        if request.param == "python":
            return rbnc.warp_raster(model, image, output, creation_options=options)
        model.save(saved := tmp_path / "model.json")
        given = {"INPUT": image, "MODEL": saved, "OUTPUT": output, "CREATION_OPTIONS": options}
        return request.getfixturevalue("run")("warpraster", **given)["OUTPUT"]

    return warp


def wkt(text):
    reference = osr.SpatialReference()
    reference.SetFromUserInput(text)
    return reference.ExportToWkt()


def rows(path, query):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def contents(path):
    return dict(rows(path, "SELECT table_name, data_type FROM gpkg_contents"))


def test_a_raster_joins_a_geopackage_and_a_rerun_replaces_only_it(warp, image, project):
    for degrees, crs in ((20, "EPSG:32632"), (50, "+proj=tmerc +lon_0=9 +x_0=500000")):
        model = fitted(image, turned(degrees), crs)
        address = warp(project, model) or f"GPKG:{project}:project"
        result, usual = Result(address), warped(model, image)
        np.testing.assert_array_equal(result.planes, usual.planes)
        assert result.frame.bounds == pytest.approx(usual.frame.bounds, abs=1e-6)
        assert result.dataset.GetSpatialRef().GetProjParm("central_meridian") == 9
    assert contents(project) == {"survey": "tiles", "wells": "features", "project": "tiles"}
    survey = Result(f"GPKG:{project}:survey")
    np.testing.assert_array_equal(survey.planes[:3], PHOTO)
    assert survey.dataset.GetSpatialRef().GetProjParm("central_meridian") == 3
    assert rows(project, "PRAGMA foreign_key_check") == []


def test_heights_join_a_geopackage_under_the_name_asked_for(warp, image, project):
    write(image, PHOTO[0] / np.float32(7))
    for _ in range(2):
        warp(project, options="RASTER_TABLE=heights")
    result, usual = Result(f"GPKG:{project}:heights"), warped(fitted(image, turned(20)), image)
    np.testing.assert_array_equal(result.planes[0][usual.shown], usual.planes[0][usual.shown])
    assert set(contents(project)) == {"survey", "wells", "heights"}


def test_a_raster_and_a_vector_table_never_replace_each_other(warp, tmp_path):
    wells = write_layer(tmp_path / "wells.gpkg", ["POINT (1 -2)"], name="wells")
    with pytest.raises(Exception, match="has a vector layer named 'wells'"):
        warp(wells)
    warp(scan := tmp_path / "scan.gpkg")
    with pytest.raises(rbnc.RbncError, match="has a raster layer named 'scan'"):
        rbnc.transform_vector(sheet_model(), wells, scan)
    assert (contents(wells), contents(scan)) == ({"wells": "features"}, {"scan": "tiles"})


def test_no_other_kind_of_file_replaces_a_geopackage(image, project):
    model = fitted(image, turned(20))
    with pytest.raises(rbnc.RbncError, match="holds layers"):
        rbnc.warp_raster(model, image, project, driver="GTiff")
    with pytest.raises(rbnc.RbncError, match="holds layers"):
        model.save(project)
    assert set(contents(project)) == {"survey", "wells"}


def test_a_cancel_at_the_last_moment_leaves_the_older_raster(image, project):
    rbnc.warp_raster(fitted(image, turned(20)), image, project)
    before, seen = rows(project, "SELECT * FROM project"), [0]
    late = rbnc.Feedback(seen.append, cancelled=lambda: seen[-1] >= 1)
    with pytest.raises(rbnc.Cancelled):
        rbnc.warp_raster(fitted(image, turned(50)), image, project, feedback=late)
    assert rows(project, "SELECT * FROM project") == before


def test_a_geopackage_that_is_open_takes_a_raster_on_windows(warp, tmp_path, monkeypatch, image):
    warp(output := tmp_path / "scan.gpkg")
    lock_open_files(monkeypatch)
    with output.open("rb"):
        warp(output, fitted(image, turned(0)))
    assert Result(output).frame.size == (80, 60)


def add_style(path, table, text):
    dataset = ogr.Open(str(path), 1)
    styles = dataset.CreateLayer("layer_styles", None, ogr.wkbNone)
    for name in ("f_table_name", "styleName", "styleQML", "useAsDefault"):
        styles.CreateField(ogr.FieldDefn(name, ogr.OFTInteger if "use" in name else ogr.OFTString))
    style = ogr.Feature(styles.GetLayerDefn())
    for place, value in enumerate((table, "default", text, 1)):
        style[place] = value
    styles.CreateFeature(style)


def test_other_layers_keep_their_styles_and_the_file_its_projects(project, tmp_path):
    traced = write_layer(tmp_path / "traced.gpkg", ["POINT (1 -2)"], name="roads")
    for path, table, text in ((project, "wells", "blue"), (traced, "roads", "red")):
        add_style(path, table, text)
        with closing(sqlite3.connect(path)) as database:
            database.execute(f"CREATE TABLE qgis_projects AS SELECT '{table}' AS name")
    for _ in range(2):
        rbnc.transform_vector(sheet_model(), traced, project)
    styles = rows(project, "SELECT f_table_name, styleQML, useAsDefault FROM layer_styles")
    assert styles == [("wells", "blue", 1), ("roads", "red", 1)]
    assert rows(project, "SELECT name FROM qgis_projects") == [("wells",)]


@pytest.mark.parametrize(
    ("name", "driver"), [("town.sqlite", "SQLite"), ("town.gdb", "OpenFileGDB")]
)
def test_other_containers_keep_their_layers_too(tmp_path, name, driver):
    if not gdal.GetDriverByName(driver).GetMetadataItem("DCAP_CREATE"):
        pytest.skip(f"this GDAL cannot write {driver}")
    output = write_layer(tmp_path / name, ["POINT (1 2)"], kind=1, name="wells", driver=driver)
    traced = write_layer(tmp_path / "traced.gpkg", ["POINT (1 -2)"] * 2, kind=1)
    gdal.OpenEx(traced, gdal.OF_UPDATE).ExecuteSQL('ALTER TABLE traced RENAME label TO "Street"')
    for _ in range(2):
        rbnc.transform_vector(sheet_model(), traced, output)
    assert len(read_layer(output, "wells")[0]) == 1
    assert [row["Street"] for row in read_layer(output, "town")[1]] == ["Zürich 0", "Zürich 1"]
