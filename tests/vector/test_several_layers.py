"""Several layers in one run, and moving vertices without adding any."""

import sqlite3
from contextlib import closing

import numpy as np
import pytest
import rbnc
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.vector import files
from vector_cases import read_layer, sheet_model, vertices, write_layer

PARCEL = "POLYGON ((10 -20, 390 -210, 10 -280, 10 -20))"


def test_without_bending_no_vertex_is_added_and_each_lands_as_with_it(move):
    wkts = [PARCEL, "POINT (70 -50)", "CIRCULARSTRING (300 -150, 200 -50, 100 -150)"]
    bent, straight = (move(sheet_model(), wkts, bend=bend) for bend in (True, False))
    assert [len(vertices(each)) for each in straight] == [4, 1, 3]
    assert len(vertices(bent[0])) > 20
    for few, many in zip(map(vertices, straight), map(vertices, bent)):
        assert (few[:, None] == many).all(axis=2).any(axis=1).all()


@pytest.mark.parametrize("way", ["python", "processing"])
def test_layers_of_several_files_keep_their_junctions(way, request, tmp_path):
    parcels = write_layer(tmp_path / "parcels.gpkg", [PARCEL], kind=ogr.wkbPolygon, name="parcels")
    posts = write_layer(
        tmp_path / "posts.shp", ["POINT (70 -50)"], None, 1, driver="ESRI Shapefile"
    )
    placed = write_layer(tmp_path / "placed.gpkg", ["POINT (1 2)"], name="older")
    if way == "python":
        rbnc.transform_vector(sheet_model(), [parcels, posts, posts], placed, errors=True)
    else:
        from qgis.core import QgsProject

        sheet_model().save(saved := tmp_path / "model.json")
        given = {"LAYERS": [parcels, posts, posts], "MODEL": saved, "ERRORS": True}
        made = request.getfixturevalue("run")("transformvectors", load=True, **given, OUTPUT=placed)
        assert made["OUTPUT_LAYERS"][0] == f"{placed}|layername=parcels"
        loaded = {layer.name() for layer in QgsProject.instance().mapLayers().values()}
        assert loaded == {f"{name} georeferenced" for name in ("parcels", "posts", "posts_2")}
    ((parcel,), rows, code), ((post,), *_) = (read_layer(placed, n) for n in ("parcels", "posts_2"))
    assert parcel.Touches(post)
    assert (code, rows[0]["area_sd"] > 0) == ("2056", True)
    assert read_layer(placed, "older")[0][0].GetPoint_2D() == (1, 2)


def test_layers_of_one_file_are_picked_by_name(tmp_path):
    for name in "abc":
        traced = write_layer(tmp_path / "traced.gpkg", [PARCEL], name=name)
    rbnc.transform_vector(sheet_model(), traced, tmp_path / "placed.gpkg", layer=["a", "c"])
    dataset = ogr.Open(str(tmp_path / "placed.gpkg"))
    assert [layer.GetName() for layer in dataset] == ["a", "c"]


def test_columns_arrive_as_single_features_do(tmp_path, monkeypatch):
    wkts = [PARCEL, None, "POINT Z (5 -6 7)", "POLYGON EMPTY", "POINT (5 -6)"]
    traced = write_layer(tmp_path / "traced.gpkg", wkts)
    dataset = gdal.OpenEx(traced, gdal.OF_UPDATE)
    for column, value in {
        "flag BOOLEAN": 1,
        "big INTEGER": 2**60 + 1,
        "day DATE": "'1798-03-01'",
        "share FLOAT DEFAULT 2": 0.5,
        "error_95 TEXT": "''",
    }.items():
        dataset.ExecuteSQL(f"ALTER TABLE traced ADD COLUMN {column}")
        dataset.ExecuteSQL(f"UPDATE traced SET {column.split()[0]} = IIF(fid > 1, {value}, NULL)")
    big_endian = b"GP\0\1\0\0\0\0" + ogr.CreateGeometryFromWkt(wkts[-1]).ExportToWkb(ogr.wkbXDR)
    dataset.ExecuteSQL(f"UPDATE traced SET geom = x'{big_endian.hex()}' WHERE fid = 5")
    dataset.ExecuteSQL("UPDATE traced SET fid = 70 WHERE fid = 3")
    del dataset
    tables = []
    for folder in (tmp_path / "columns", tmp_path / "features"):
        folder.mkdir()
        rbnc.transform_vector(sheet_model(), traced, folder / "out.gpkg", errors=True)
        with closing(sqlite3.connect(folder / "out.gpkg")) as database:
            tables.append(database.execute("SELECT * FROM out").fetchall())
        monkeypatch.setattr(files, "has_columns", lambda *_: False)
    assert tables[0] == tables[1]
    assert np.array(tables[0], object)[:, 0].tolist() == [1, 2, 4, 5, 70]
