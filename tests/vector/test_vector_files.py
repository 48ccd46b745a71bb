"""Vector files: formats, attributes, and that nothing is lost."""

import sqlite3
from contextlib import closing

import pytest
import rbnc
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.runtime.container import tables
from rbnc.rbnc_plugin.runtime.output import staged
from vector_cases import (
    control_points,
    oblique_model,
    read_layer,
    sheet_model,
    vertices,
    write_layer,
)

POINTS = ["POINT (200 -200)", "POINT (200 -10)"]


@pytest.fixture
def traced(tmp_path):
    return write_layer(tmp_path / "traced.gpkg", POINTS, kind=ogr.wkbPoint)


@pytest.fixture(params=["python", "processing"])
def transform(request, tmp_path):
    """`transform(source, output)` with the sheet's model; it gives the output's address."""

    def transform(source, output):
        if request.param == "python":
            return rbnc.transform_vector(sheet_model(), source, output) or output
        sheet_model().save(saved := tmp_path / "model.json")
        run = request.getfixturevalue("run")
        return run("transformvector", INPUT=source, MODEL=saved, OUTPUT=output)["OUTPUT"]

    return transform


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson", "sqlite", "csv", "gml"])
def test_each_format_gets_the_text_and_the_features_without_geometry(traced, tmp_path, ending):
    rbnc.transform_vector(oblique_model(), traced, output := tmp_path / f"placed.{ending}")
    (point, lost), rows, _ = read_layer(output)
    assert vertices(point) == pytest.approx(oblique_model().forward([200, -200]), abs=1e-6)
    assert (lost, [row["label"] for row in rows]) == (None, ["Zürich 0", "Zürich 1"])


def test_a_format_that_would_drop_features_is_refused(traced, tmp_path):
    try:
        rbnc.transform_vector(oblique_model(), traced, tmp_path / "placed.fgb")
    except rbnc.RbncError as error:  # older versions of GDAL
        assert "drops features" in str(error)
    else:
        assert len(read_layer(tmp_path / "placed.fgb")[0]) == 2


def test_geojson_is_refused_for_a_crs_that_it_would_take_for_degrees(traced, tmp_path):
    model = rbnc.fit(control_points(crs="+proj=tmerc +x_0=2500000"), method="geometric")
    with pytest.raises(rbnc.RbncError, match="has no code"):
        rbnc.transform_vector(model, traced, tmp_path / "placed.geojson")


def test_a_drawing_keeps_its_layers(tmp_path):
    (tmp_path / "in.csv").write_text("Layer,WKT\nwalls,POINT (1 -1)\n")
    gdal.VectorTranslate(
        str(tmp_path / "in.dxf"), str(tmp_path / "in.csv"), options="-skipfailures"
    )
    rbnc.transform_vector(sheet_model(), tmp_path / "in.dxf", tmp_path / "out.dxf")
    assert read_layer(tmp_path / "out.dxf")[1][0]["Layer"] == "walls"


def test_ids_nulls_and_field_types_are_kept(transform, tmp_path):
    properties = [
        '"n": 9007199254740993, "day": "1798-04-12", "ok": true, "text": "=1+1"',
        '"n": null, "day": null, "ok": null, "text": null',
    ]
    features = ", ".join(
        f'{{"type": "Feature", "id": {key}, "properties": {{{values}}}, '
        '"geometry": {"type": "Point", "coordinates": [9, -9]}}'
        for key, values in zip((7, 40), properties)
    )
    source, output = str(tmp_path / "in.gpkg"), tmp_path / "out.gpkg"
    text = f'{{"type": "FeatureCollection", "features": [{features}]}}'
    gdal.VectorTranslate(source, text, options=["-preserve_fid", "-f", "GPKG"])
    transform(source, output)
    assert read_layer(output)[1] == read_layer(source)[1]
    placed = ogr.Open(str(output))
    assert [feature.GetFID() for feature in placed.GetLayer(0)] == [7, 40]


def test_a_field_keeps_its_allowed_values(traced, tmp_path):
    source = gdal.OpenEx(str(traced), gdal.OF_UPDATE)
    uses = {"1": "arable", "2": "wood"}
    source.AddFieldDomain(ogr.CreateCodedFieldDomain("uses", "", ogr.OFTInteger, 0, uses))
    field = ogr.FieldDefn("use", ogr.OFTInteger)
    field.SetDomainName("uses")
    source.GetLayer(0).CreateField(field)
    del source
    rbnc.transform_vector(sheet_model(), traced, tmp_path / "out.gpkg")
    placed = gdal.OpenEx(str(tmp_path / "out.gpkg"))
    name = placed.GetLayer(0).schema[-1].GetDomainName()
    assert placed.GetFieldDomain(name).GetEnumeration() == uses


def test_a_field_named_fid_may_repeat(tmp_path):
    (tmp_path / "in.csv").write_text("fid,WKT\na,POINT (1 -1)\na,POINT (2 -2)\n")
    rbnc.transform_vector(sheet_model(), tmp_path / "in.csv", tmp_path / "out.gpkg")
    assert [row["fid"] for row in read_layer(tmp_path / "out.gpkg")[1]] == ["a", "a"]


def test_all_layers_are_moved_or_the_one_that_is_named(traced, tmp_path):
    write_layer(traced, ["LINESTRING (0 0, 9 -9)"], name="roads")
    write_layer(traced, [None], kind=ogr.wkbNone, name="notes")
    rbnc.transform_vector(sheet_model(), traced, tmp_path / "all.gpkg")
    assert set(tables(tmp_path / "all.gpkg")) == {"traced", "roads", "notes"}
    with pytest.raises(rbnc.RbncError, match="several layers"):
        rbnc.transform_vector(sheet_model(), traced, tmp_path / "all.shp")
    rbnc.transform_vector(sheet_model(), traced, tmp_path / "one.shp", layer="roads")
    assert len(read_layer(tmp_path / "one.shp")[0]) == 1


def test_a_geopackages_other_layers_stay_and_a_rerun_replaces_ours(transform, traced, tmp_path):
    output = write_layer(tmp_path / "town.gpkg", ["POINT (1 2)"], name="wells")
    tiles = gdal.GetDriverByName("MEM").Create("", 4, 4)
    tiles.SetGeoTransform((0, 1, 0, 0, 0, -1))
    gdal.Translate(output, tiles, creationOptions=["APPEND_SUBDATASET=YES", "RASTER_TABLE=scan"])
    for _ in range(2):
        transform(traced, output)
    assert set(tables(tmp_path / "town.gpkg")) == {"wells", "scan", "town"}
    assert [len(read_layer(output, name)[0]) for name in ("wells", "town")] == [1, 2]


def test_a_merge_that_is_cancelled_leaves_the_older_layer_whole(tmp_path):
    output = write_layer(tmp_path / "town.gpkg", ["POINT (1 2)"], name="wells")
    write_layer(output, ["POINT (3 4)"] * 3, name="town")
    stop = rbnc.Feedback(cancelled=lambda: True)
    with pytest.raises(rbnc.Cancelled), staged(output, (), "vector", stop) as draft:
        write_layer(draft, ["POINT (5 6)"] * 500, name="town")
    assert [point.GetX() for point in read_layer(output, "town")[0]] == [3] * 3


def test_a_geopackage_that_another_program_has_open_is_updated_in_place(traced, tmp_path):
    output = write_layer(tmp_path / "town.gpkg", ["POINT (1 2)"], name="town")
    with closing(sqlite3.connect(output)) as other:
        other.execute("PRAGMA journal_mode=WAL")
        assert other.execute("SELECT count(*) FROM town").fetchall() == [(1,)]
        rbnc.transform_vector(sheet_model(), traced, output)
        assert other.execute("SELECT count(*) FROM town").fetchall() == [(2,)]


def test_an_older_shapefiles_crs_does_not_linger(traced, tmp_path):
    rbnc.transform_vector(sheet_model(), traced, tmp_path / "placed.gpkg")
    rbnc.transform_vector(sheet_model(), traced, tmp_path / "out.shp")
    rbnc.transform_vector(
        sheet_model(), tmp_path / "placed.gpkg", tmp_path / "out.shp", inverse=True
    )
    assert not (tmp_path / "out.prj").exists()


def test_an_input_is_never_replaced_also_through_a_link(transform, traced, tmp_path):
    (link := tmp_path / "link.gpkg").symlink_to(traced)
    before = link.read_bytes()
    with pytest.raises(Exception, match="would replace an input"):
        transform(traced, link)
    assert link.read_bytes() == before


def test_cancelling_half_way_leaves_the_older_output_and_nothing_else(tmp_path):
    source = write_layer(tmp_path / "in.gpkg", POINTS * 3000)
    (output := tmp_path / "out.gpkg").write_bytes(b"older")
    seen = [0]
    feedback = rbnc.Feedback(seen.append, cancelled=lambda: seen[-1] > 0.5)
    with pytest.raises(rbnc.Cancelled):
        rbnc.transform_vector(sheet_model(), source, output, feedback=feedback)
    assert output.read_bytes() == b"older"
    assert sorted(file.name for file in tmp_path.iterdir()) == ["in.gpkg", "out.gpkg"]


def test_a_truncated_source_is_an_error_and_leaves_no_output(transform, tmp_path):
    lines = ["LINESTRING (0 0, 5 -5, 9 -9)"] * 100
    source = write_layer(tmp_path / "in.shp", lines, kind=2, driver="ESRI Shapefile")
    with open(source, "r+b") as file:
        file.truncate(5000)
    with pytest.raises(Exception, match="Cannot read"):
        transform(source, tmp_path / "out.gpkg")
    assert not (tmp_path / "out.gpkg").exists()


@pytest.mark.parametrize(
    ("source", "output", "options", "cause"),
    [
        ("missing.gpkg", "out.gpkg", {}, "Cannot read .*missing"),
        ("traced.gpkg", "out.doc", {}, "no vector files of the format '.doc'"),
        ("traced.gpkg", "out.xlsx", {}, "cannot hold geometries"),
        ("traced.gpkg", "out.gpkg", {"layer": "rivers"}, "no layer 'rivers'. It holds: traced"),
        ("traced.gpkg", "out.gpkg", {"source_sigma": -1}, "must be 0 or more"),
    ],
)
def test_bad_input_is_named(traced, tmp_path, source, output, options, cause):
    with pytest.raises(rbnc.RbncError, match=cause):
        rbnc.transform_vector(sheet_model(), tmp_path / source, tmp_path / output, **options)


def test_a_selection_goes_to_a_temporary_layer(run, traced, tmp_path):
    from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer

    layer = QgsProject.instance().addMapLayer(QgsVectorLayer(traced, "traced"))
    layer.selectByIds([2])
    sheet_model().save(saved := tmp_path / "model.json")
    chosen = QgsProcessingFeatureSourceDefinition(layer.id(), True)
    placed = run("transformvector", INPUT=chosen, MODEL=saved, OUTPUT="TEMPORARY_OUTPUT")["OUTPUT"]
    assert [feature["label"] for feature in placed.getFeatures()] == ["Zürich 1"]
    assert placed.crs().authid() == "EPSG:2056"
