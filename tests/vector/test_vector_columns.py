"""Every value arrives, the same through Python and Processing."""

import csv
import json

import pytest
import rbnc
from osgeo import gdal, ogr
from vector_cases import read_layer, sheet_model, vertices, write_layer

POINT = {"type": "Point", "coordinates": [9, -9]}


@pytest.fixture(params=["python", "processing"])
def transform(request, tmp_path):
    def transform(source, name):
        if request.param == "python":
            rbnc.transform_vector(sheet_model(), source, tmp_path / name)
        else:
            sheet_model().save(saved := tmp_path / "model.json")
            run = request.getfixturevalue("run")
            run("transformvector", INPUT=source, MODEL=saved, OUTPUT=tmp_path / name)
        return tmp_path / name

    return transform


def geojson(folder, *rows):
    features = [{"type": "Feature", "properties": row, "geometry": POINT} for row in rows]
    path = folder / "in.geojson"
    path.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    return path


@pytest.mark.parametrize("ending", ["gpkg", "sqlite", "shp", "geojson"])
@pytest.mark.parametrize("existing", [False, True])
def test_awkward_names_and_repeated_ids(transform, tmp_path, ending, existing):
    row = {"fid": 7, "geom": "round", "GEOMETRY": "tall", "ogc_fid": 7, "name": "a", "NAME": "b"}
    if existing and (driver := {"gpkg": "GPKG", "sqlite": "SQLite"}.get(ending)):
        write_layer(tmp_path / f"out.{ending}", ["POINT (1 2)"], name="wells", driver=driver)
    points, rows, _ = read_layer(transform(geojson(tmp_path, row, row), f"out.{ending}"), "out")
    row["NAME_2"] = row.pop("NAME")
    if ending == "sqlite":
        row["ogc_fid_2"] = row.pop("ogc_fid")
    assert rows == [row, row]
    assert vertices(points[1]) == pytest.approx(sheet_model().forward([[9, -9]]), abs=0.01)


@pytest.mark.parametrize("ending", ["gpkg", "shp", "geojson"])
def test_a_named_key_stays_the_key_or_becomes_a_field(transform, tmp_path, ending):
    source = str(tmp_path / "in.gpkg")
    rows = str(geojson(tmp_path, {"parcel": 12, "use": "wood"}, {"parcel": 400, "use": "field"}))
    gdal.VectorTranslate(source, rows, format="GPKG", layerCreationOptions=["FID=parcel"])
    placed = ogr.Open(str(transform(source, f"out.{ending}")))
    layer = placed.GetLayer(0)
    if ending == "gpkg":
        assert (layer.GetFIDColumn(), [each.GetFID() for each in layer]) == ("parcel", [12, 400])
    else:
        assert [each["parcel"] for each in layer] == [12, 400]


@pytest.mark.parametrize("ending", ["gpkg", "shp"])
def test_times_lists_and_long_numbers(transform, tmp_path, ending):
    row = {"seen": "1998-04-12T10:30:15Z", "tags": ["a", "ö"], "n": 2**53 + 1, "share": 0.125}
    (got,) = read_layer(transform(geojson(tmp_path, row), f"out.{ending}"))[1]
    assert "1998" in got["seen"] and "10:30:15" in got["seen"]
    assert (json.loads(got["tags"]), got["n"], got["share"]) == (["a", "ö"], 2**53 + 1, 0.125)


def test_text_that_a_shapefile_would_cut_is_refused(transform, tmp_path):
    with pytest.raises(Exception, match="cannot hold every value"):
        transform(geojson(tmp_path, {"deed": "x" * 300}), "out.shp")
    assert not (tmp_path / "out.shp").exists()


@pytest.mark.parametrize("kind", ["csv", "geojson"])
def test_a_csv_file_has_the_moved_coordinates(transform, tmp_path, kind):
    (tmp_path / "in.csv").write_text("name,WKT\nwell,POINT (9 -9)\n")
    geojson(tmp_path, {"name": "well", "WKT": "a note"})
    with transform(tmp_path / f"in.{kind}", "out.csv").open(newline="") as file:
        (row,) = csv.DictReader(file)
    moved = vertices(ogr.CreateGeometryFromWkt(row.pop("WKT")))
    assert moved == pytest.approx(sheet_model().forward([[9, -9]]), abs=0.01)
    assert row == ({"name": "well"} if kind == "csv" else {"name": "well", "WKT_2": "a note"})
