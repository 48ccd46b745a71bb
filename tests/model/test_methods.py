"""The methods of the papers, the spline, and their comparison."""

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from planted import barrel, noise, pixels, true_error, wavy
from rbnc.rbnc_plugin.engine.settings import METHODS
from rbnc.rbnc_plugin.model.methods import STEPS


@pytest.fixture(scope="module")
def points():
    source = pixels(60)
    return rbnc.ControlPoints.of(source, barrel(source) + noise(60, 0.5))


@pytest.mark.parametrize("method", [name for name in METHODS if name != "geometric"])
def test_each_method_gives_an_ordinary_model(points, method, tmp_path):
    pytest.importorskip("sklearn" if method in ("bp", "rbf") else "numpy")
    model = rbnc.fit(points, method=method, trials=5, validate=False)
    assert true_error(model, barrel) < true_error(rbnc.fit(points, method="geometric"), barrel) / 3
    model.save(tmp_path / "model")
    loaded, probe = rbnc.load(tmp_path / "model"), 0.8 * pixels(200, 5) + (100, -100)
    assert np.array_equal(loaded.forward(probe), model.forward(probe))
    assert np.abs(loaded.inverse(model.forward(probe)) - probe).max() < 1e-3


def test_rbnc_as_published_leaves_each_point_out_and_gives_its_spread():
    source = pixels(24)
    target = barrel(source) + noise(24, 0.5)
    model = rbnc.fit(source, target, method="rbnc", trials=7)
    assert model.transform.stages[-1].shift.weights.shape == (7, 52)
    assert model.transform.stages[-1].shift.average == "median"
    assert (model.spread > 0).all()
    spoilt = target.copy()
    spoilt[4] += 300
    again = rbnc.fit(source, spoilt, method="nncc", trials=7)
    blind = rbnc.fit(source, target, method="nncc", trials=7)
    assert again.residuals[4] == pytest.approx(blind.residuals[4] + 300)
    mean = rbnc.fit(source, target, method="rbnc", trials=7, average="mean", validate=False)
    each = mean.transform.stages[-1].shift.each(source)
    assert mean.forward(source) - mean.geometric(source) == pytest.approx(each.mean(axis=1))


def test_the_spline_is_that_of_gdal(points):
    raster = gdal.GetDriverByName("MEM").Create("", 1000, 1000)
    pairs = np.hstack([points.target, points.source * [1, -1]]).tolist()
    raster.SetGCPs([gdal.GCP(x, y, 0, pixel, line) for x, y, pixel, line in pairs], "")
    probe = 1.4 * pixels(100, 5) - (200, -200)
    transformer = gdal.Transformer(raster, None, ["METHOD=GCP_TPS"])
    expected = np.array(transformer.TransformPoints(0, (probe * [1, -1]).tolist())[0])[:, :2]
    assert rbnc.fit(points, method="tps").forward(probe) == pytest.approx(expected, abs=1e-5)


def test_methods_are_compared_on_the_same_points():
    source = pixels(80)
    points = rbnc.ControlPoints.of(source, wavy(source) + noise(80))
    methods, settings = ("auto", "affine", "tps", "rbnc"), rbnc.Settings(trials=3)
    scores = rbnc.compare_methods(points, methods, neurons=(1, 12), settings=settings)
    errors = {(score.method, score.neurons): score.accuracy.mean_error for score in scores}
    assert errors["auto", None] < errors["tps", None] < errors["affine", None]
    assert errors["rbnc", 12] < errors["rbnc", 1]
    assert {score.accuracy.count for score in scores} == {80}


def test_a_method_that_cannot_run_says_why_and_the_others_go_on(points):
    cubic, affine = rbnc.compare_methods(points.take(np.arange(8)), ("polynomial3", "affine"))
    assert "at least 10 points" in cubic.problem
    assert affine.accuracy.known


def test_every_method_that_dialogs_offer_has_its_steps():
    assert list(STEPS) == list(METHODS)


@pytest.mark.parametrize(
    ("count", "options", "unused"),
    [
        (6, {"neurons": 5, "average": "median"}, ["neurons", "average"]),
        (90, {"neurons": 12, "average": "median", "trials": 3}, ["trials"]),
        (6, {"validate": False}, ["validate"]),
        (12, {"method": "tps", "geometry": "affine", "neurons": 3}, ["neurons", "geometry"]),
        (30, {"method": "nncc", "trials": 2, "neurons": 3, "validate": False}, []),
    ],
)
def test_a_setting_is_used_or_said_not_to_apply(count, options, unused):
    source = pixels(count)
    model = rbnc.fit(source, wavy(source) + noise(count), **options)
    notes = [note for note in model.findings.notes if "does not apply" in note]
    assert [note.split("'")[1] for note in notes] == unused
