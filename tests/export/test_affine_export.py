"""A rigid, similarity or affine model as plain parameters and as one step of PROJ."""

import json
import re

import numpy as np
import pytest
import rbnc
from numpy.testing import assert_allclose
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.engine.settings import GEOMETRIES
from through_proj import through_proj
from vector_cases import sheet_model

LOCAL = grid_over((-500, -400, 500, 400), 3, 3)
SOURCE = LOCAL + np.array([3_500_000, 5_400_000])
TURN = np.array([[0.8, -0.6], [0.6, 0.8]])


def planted(matrix, geometry, old=31467, new=25832):
    target = LOCAL @ matrix.T + (500_000, 5_398_000)
    points = rbnc.ControlPoints.of(SOURCE, target, new, frame=SourceFrame("map", to_wkt(old)))
    return rbnc.fit(points, method="geometric", geometry=geometry)


@pytest.mark.parametrize("old, new", [(31467, 25832), (5677, 3044), (31467, 3044)])
@pytest.mark.parametrize("name", ["a.json", "a.txt"])
@pytest.mark.parametrize(
    "geometry", [g for g in ("rigid", "similarity", "affine") if g in GEOMETRIES]
)
def test_one_step_gives_the_model_whichever_axis_comes_first(tmp_path, geometry, name, old, new):
    model = planted(TURN @ np.array([[1, 0.01], [0, 1.02]]), geometry, old, new)
    pipeline = rbnc.export_model(model, tmp_path / name)
    assert re.findall(r"\+step \+proj=(\w+)", pipeline) == ["affine"]
    far = SOURCE + 10 * LOCAL
    assert_allclose(through_proj(model, pipeline, far), model.forward(far), atol=1e-5, rtol=0)


def test_the_parameters_are_those_that_were_planted(run, tmp_path):
    planted(1.0002 * TURN, "similarity").save(tmp_path / "model.json")
    run("exportmodel", MODEL=tmp_path / "model.json", OUTPUT=tmp_path / "a.txt")
    text = (tmp_path / "a.txt").read_text("utf-8")
    values = {k: float(v) for k, v in re.findall(r"^(\w+): ([-\d.e]+)$", text, re.MULTILINE)}
    assert (values["scale_x"], values["scale_y"]) == pytest.approx((1.0002, 1.0002), rel=1e-10)
    assert values["rotation_degrees"] == pytest.approx(np.degrees(np.arctan2(3, 4)), rel=1e-10)
    assert values["shear"] == pytest.approx(0, abs=1e-10)
    assert np.dot([values[key] for key in "abc"], [*SOURCE[4], 1]) == pytest.approx(5e5, abs=1e-5)


def test_the_json_file_holds_the_parameters_and_is_still_a_mesh(tmp_path):
    model, path = planted(TURN, "affine", 5677), tmp_path / "a.json"
    rbnc.export_model(model, path)
    assert json.loads(path.read_text())["parameters"]["b"] == pytest.approx(-0.6)
    placed = through_proj(model, f"+proj=tinshift +file={path}", SOURCE)
    assert_allclose(placed, model.forward(SOURCE), atol=1e-5, rtol=0)


def test_a_model_that_bends_has_no_parameters(tmp_path):
    with pytest.raises(rbnc.RbncError, match=r"would miss this one by up to [\d.]+ m \([\d.]+ px"):
        rbnc.export_model(sheet_model(), tmp_path / "a.txt")


@pytest.mark.parametrize("name", ["a.tif", "a", "a.gpkg"])
def test_an_unknown_ending_is_refused(tmp_path, name):
    with pytest.raises(rbnc.RbncError, match=r"End the name in \.json"):
        rbnc.export_model(sheet_model(), tmp_path / name)
