"""A cadastral surveyor's whole job through Processing, on the common points of Kastoria."""

import numpy as np
import pytest
import rbnc
from osgeo import ogr, osr
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.coordinates.crs import spatial_reference
from report_page import Page

FITTED, CHECKED = 200, 40
GREEK_GRID = "EPSG:2100"
HOUSE = np.array([[0, 0], [12, 5], [9, 12.2], [-3, 7.2], [0, 0]])  # a rectangle
JOB = {"PROJECT": "Kastoria cadastre of 1925", "AUTHOR": "Survey office", "CLIENT": "Land registry"}


def write_old_cadastre(path, marks):
    """Layers on the old map: the marks, parcels between them, and a house beside each."""

    def polygon(ring):
        return f"POLYGON (({', '.join(f'{x!r} {y!r}' for x, y in ring.tolist())}))"

    points = [f"POINT ({x!r} {y!r})" for x, y in marks.tolist()]
    mesh = ogr.CreateGeometryFromWkt(f"GEOMETRYCOLLECTION ({', '.join(points)})")
    layers = {
        "marks": [*map(ogr.CreateGeometryFromWkt, points)],
        "parcels": [each.Clone() for each in mesh.DelaunayTriangulation()],
        "houses": [ogr.CreateGeometryFromWkt(polygon(HOUSE + mark + 3)) for mark in marks],
    }
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    for name, shapes in layers.items():
        layer = dataset.CreateLayer(
            name, spatial_reference(GREEK_GRID), shapes[0].GetGeometryType()
        )
        layer.StartTransaction()
        for shape in shapes:
            feature = ogr.Feature(layer.GetLayerDefn())
            feature.SetGeometry(shape)
            layer.CreateFeature(feature)
        layer.CommitTransaction()
    return [f"{path}|layername={name}" for name in layers]


def vertices(path, name):
    """(features, corners, 2). Features with unequal numbers of corners raise."""
    dataset = ogr.Open(str(path))
    shapes = [feature.GetGeometryRef().Clone() for feature in dataset.GetLayer(name)]
    assert all(shape.IsValid() for shape in shapes)
    return np.stack(
        [(shape.GetGeometryRef(0) if name != "marks" else shape).GetPoints() for shape in shapes]
    )


def test_from_common_points_to_a_signed_report_and_a_grid(run, real_data, tmp_path):
    table = np.loadtxt(real_data / "sets/datum-kastoria-cadastre.csv", delimiter=",", skiprows=1)
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[: FITTED + CHECKED])
    old, official = table[rows, :2], table[rows, 2:]
    check = np.arange(len(rows)) % 6 == 0
    lines = [
        f"{row + 1},{','.join(map(str, table[row]))},{held:d}"
        for row, held in zip(rows, check.tolist())
    ]
    common = tmp_path / "common.csv"
    common.write_text("\n".join(["id,old_x,old_y,new_x,new_y,check", *lines]))
    layers = write_old_cadastre(tmp_path / "old.gpkg", old)
    saved, report, new = tmp_path / "model.json", tmp_path / "report.html", tmp_path / "new.gpkg"

    fitted = run(
        "fitmodel",
        GCP_FILE=common,
        GCP_CRS=GREEK_GRID,
        SOURCE=layers[1],
        EXACT=True,
        FIND_BLUNDERS=False,
        TOLERANCE=1,
        CRITERION=1,
        MODEL=saved,
        REPORT=report,
        **JOB,
    )
    run("transformvectors", LAYERS=layers, MODEL=saved, BEND=False, OUTPUT=new)
    grid = run("exportmodel", MODEL=saved, OUTPUT=tmp_path / "kastoria.gsb")["OUTPUT"]

    # Known points get their official coordinates in every layer, and nothing gains a corner.
    marks = vertices(new, "marks")[:, 0]
    errors = lengths(marks - official)
    assert errors[~check].max() < 0.001
    corners = vertices(new, "parcels")
    assert corners.shape == vertices(tmp_path / "old.gpkg", "parcels").shape
    assert {*map(tuple, corners.reshape(-1, 2))} <= {*map(tuple, marks)}
    assert vertices(new, "houses").shape == (len(rows), 5, 2)
    assert errors[check].mean() < 0.6 * lengths(old - official)[check].mean()

    # The report says what the delivered layer shows.
    page, within = Page(report), (errors[check] <= 1).sum()
    assert fitted["VERDICT"] == ("pass" if within >= 0.95 * CHECKED else "fail")
    assert f"{within} of {CHECKED} check points within 1 m" in page.text
    assert f"pass through all {FITTED} control points" in page.text
    assert float(page.row("Mean error")[0]) == pytest.approx(errors[check].mean(), abs=0.001)
    assert all(text in page.text for text in JOB.values())

    # PROJ, with nothing but the grid, agrees within a quarter of the model's error.
    projection = "+proj=tmerc +lon_0=24 +k=0.9996 +x_0=500000 +ellps=GRS80"
    systems = f"{projection} +nadgrids={grid}", f"{projection} +nadgrids=@null"
    by_grid = osr.CoordinateTransformation(*map(spatial_reference, systems))
    placed = np.array(by_grid.TransformPoints(old.tolist()))[:, :2]
    assert lengths(placed - marks).max() < rbnc.load(saved).accuracy.mean_error / 4
