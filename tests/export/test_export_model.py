"""GDAL's and PROJ's own programs reproduce a model from its exported file."""

import json
import shutil
import subprocess
from collections import Counter

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from rbnc.rbnc_plugin.base.arrays import determinants, lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.coordinates.triangulation import triangulate
from rbnc.rbnc_plugin.export import tinshift
from vector_cases import (
    SIZE,
    SWISS,
    control_points,
    creased,
    oblique_model,
    point_wkts,
    read_layer,
    sheet_model,
    vertices,
    write_layer,
)

SOURCE = np.random.default_rng(0).uniform(0, 1, (2000, 2)) * SIZE * (1, -1)


def call(*words, **options):
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, **options).stdout


def through_ogr2ogr(folder, pipeline, source, crs=3857, to=SWISS):
    traced, placed = write_layer(folder / "traced.gpkg", point_wkts(source)), folder / "p.gpkg"
    call("ogr2ogr", "-ct", pipeline, "-s_srs", f"EPSG:{crs}", "-t_srs", to, placed, traced)
    return np.vstack([vertices(point) for point in read_layer(placed)[0]])


def worst(model, source, placed):
    return lengths(model.residuals_at(source, placed)).max()


def test_ogr2ogr_applies_the_algorithms_pipeline_within_a_quarter_of_the_error(run, tmp_path):
    model = sheet_model()
    model.save(tmp_path / "model.json")
    output = tmp_path / "été + 1" / "my mesh.json"
    pipeline = run("exportmodel", MODEL=tmp_path / "model.json", OUTPUT=output)["PIPELINE"]
    placed = through_ogr2ogr(tmp_path, pipeline, SOURCE)
    assert worst(model, SOURCE, placed) < model.accuracy.mean_error / 4


def test_latitude_first_systems_work_on_both_sides(tmp_path):
    points = control_points()
    lonlat = reprojection(points.crs, to_wkt(4326))(points.target)
    frame, old = SourceFrame("map", to_wkt(3879)), np.array([25_496_000, 6_673_000])
    model = rbnc.fit(rbnc.ControlPoints.of(points.source + old, lonlat, 4326, frame=frame))
    pipeline = rbnc.export_model(model, tmp_path / "mesh.json")
    placed = through_ogr2ogr(tmp_path, pipeline, SOURCE + old, 3879, "EPSG:4326")
    assert worst(model, SOURCE + old, placed) < model.accuracy.mean_error / 4


def test_gdalwarp_puts_each_pixel_where_the_model_does(tmp_path):
    model, (width, height) = sheet_model(), SIZE
    scan = gdal.GetDriverByName("GTiff").Create(str(tmp_path / "a.tif"), *SIZE, 2, gdal.GDT_Float32)
    scan.WriteArray(np.indices((height, width))[::-1] + 0.5)
    del scan
    pipeline = rbnc.export_model(model, tmp_path / "mesh.json")
    call("gdal_translate", "-a_ullr", 0, 0, width, -height, "a.tif", "a.vrt", cwd=tmp_path)
    options = "-t_srs", SWISS, "-et", 0, "-r", "bilinear", "-dstnodata", -1
    call("gdalwarp", "-ct", pipeline, *options, "a.vrt", "b.tif", cwd=tmp_path)
    warped = gdal.Open(str(tmp_path / "b.tif"))
    left, step, _, top, _, down = warped.GetGeoTransform()
    pixels = np.moveaxis(warped.ReadAsArray(), 0, -1)
    inner = ((pixels > 2) & (pixels < np.subtract(SIZE, 2))).all(axis=2)
    centres = (np.argwhere(inner)[:, ::-1] + 0.5) * (step, down) + (left, top)
    assert inner.sum() * step**2 > 0.95 * 4 * width * height
    assert worst(model, pixels[inner] * (1, -1), centres) < model.accuracy.mean_error / 4 + 0.1


@pytest.mark.skipif(not shutil.which("cct"), reason="PROJ's cct is not installed")
def test_cct_goes_both_ways(tmp_path):
    model = sheet_model()
    steps = rbnc.export_model(model, tmp_path / "mesh.json").split()
    there = call("cct", *steps, input=b"120 -80 0 0\n")
    back = call("cct", "-I", *steps, input=there)
    assert worst(model, [120, -80], there.split()[:2]) < model.accuracy.mean_error / 4
    assert list(map(float, back.split()[:2])) == pytest.approx([120, -80], abs=1e-3)


def test_the_mesh_stops_short_of_a_horizon(tmp_path):
    model, ground = oblique_model(), SOURCE[SOURCE[:, 1] < -110]
    placed = through_ogr2ogr(tmp_path, rbnc.export_model(model, tmp_path / "mesh.json"), ground)
    assert worst(model, ground, placed) < model.accuracy.mean_error / 4
    assert np.array(json.loads((tmp_path / "mesh.json").read_text())["vertices"])[:, 1].max() < -50


def test_a_model_of_unknown_error_is_followed_closely(tmp_path):
    corners = grid_over((0, -300, 400, 0), 2, 2)
    model = rbnc.fit(corners, creased(corners) + np.eye(4, 2) * 30)
    placed = through_ogr2ogr(tmp_path, rbnc.export_model(model, tmp_path / "mesh.json"), SOURCE)
    assert worst(model, SOURCE, placed) < 0.01


def test_a_tolerance_out_of_reach_gives_a_warning_with_the_one_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(tinshift, "MAX_TRIANGLES", 5000)
    log, path = [], tmp_path / "mesh.json"
    rbnc.export_model(sheet_model(), path, tolerance=1e-3, feedback=rbnc.Feedback(warn=log.append))
    assert len(json.loads(path.read_text())["triangles"]) <= 5000
    assert "only to" in log[0]


@given(st.floats(0, 3), st.floats(0, 2), st.floats(0.001, 0.5))
def test_triangles_fill_the_bounds_and_meet_edge_to_edge(x, y, finest):
    def too_coarse(corners):
        size = lengths(corners[:, 0] - corners[:, 1])
        return (lengths(corners.mean(axis=1) - (x, y)) < size) & (size > finest)

    xy, triangles = triangulate((0, 0, 3, 2), 0.8, too_coarse, 10**6)
    areas = determinants(xy[triangles[:, 1:]] - xy[triangles[:, :1]]) / 2
    assert np.abs(areas).sum() == pytest.approx(6)
    sides = Counter(frozenset(pair) for a, b, c in triangles for pair in ((a, b), (b, c), (c, a)))
    outline = np.array([xy[list(side)] for side, uses in sides.items() if uses == 1])
    assert lengths(outline[:, 0] - outline[:, 1]).sum() == pytest.approx(10)
