"""The quality map's bands are the model's own figures, and its layers load with a style."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from rasters import Result, corrected, fitted, tilted, turned, write
from rbnc.rbnc_plugin.assess.quality import distortion_grid
from rbnc.rbnc_plugin.engine.accuracy import radius_95

MIDDLE = np.array([[200.0, -150.0]])


@pytest.fixture
def image(tmp_path):
    return write(tmp_path / "sheet.tif", np.zeros((300, 400), np.uint8))


@pytest.fixture
def learnt(image):
    def creased(xy):
        noise = np.random.default_rng(0).normal(0, 0.3, xy.shape)
        return turned(20)(xy) + 9 * np.sin(xy[:, ::-1] / 60) + noise

    return fitted(image, creased, nodes=8, part=(0.2, 0.2, 0.8, 0.8), method="auto")


def mapped(model, image, **options):
    rbnc.quality_map(model, image.with_name("quality.tif"), **{"size": 120, **options})
    return Result(image.with_name("quality.tif"))


def test_radius_and_correction_are_the_models(learnt, image):
    result = mapped(learnt, image, size=400)
    assert max(result.frame.size) == 400
    bands = [result.dataset.GetRasterBand(number + 1) for number in range(6)]
    assert [band.GetDescription() for band in bands][::5] == ["95 % error radius", "Folds"]
    assert [band.GetUnitType() for band in bands][:4] == ["m", "m", "m per pixel", "degrees"]
    source = learnt.inverse(result.centres[result.shown][::17])
    radius, correction, scale, *_, folds = result.planes[:, result.shown][:, ::17]
    np.testing.assert_allclose(radius, radius_95(learnt.covariance(source)), rtol=0.04)
    shifts = np.hypot(*(learnt.forward(source) - learnt.geometric(source)).T)
    np.testing.assert_allclose(correction, shifts, atol=0.1)  # 0.05 px
    np.testing.assert_allclose(scale, np.linalg.det(learnt.jacobian(source)) ** 0.5, rtol=0.005)
    assert not folds.any()
    assert not result.shown[0, 0]


@pytest.mark.parametrize("mirror", [1, -1])
def test_a_known_distortion(image, mirror):
    model = fitted(image, lambda xy: turned(30, scale=1)(xy * (3, mirror)), None)
    _, correction, scale, rotation, angular, folds = mapped(model, image).at(model.forward(MIDDLE))[
        0
    ]
    assert (correction, scale, rotation, angular, folds) == pytest.approx(
        (0, 3**0.5, 30, 60, 0), rel=1e-4
    )


def test_degrees_at_60_north_are_measured_on_the_ground(image):
    model = fitted(image, lambda xy: (xy - MIDDLE) * 2 / (55_800, 111_412) + (10, 60), "EPSG:4326")
    _, _, scale, rotation, angular, _ = mapped(model, image).at(model.forward(MIDDLE))[0]
    assert (scale, rotation, angular) == pytest.approx((2, 0, 0), abs=0.01)


def test_a_fold_is_located(image):
    model = corrected(
        fitted(image, turned(0)), lambda xy: np.tanh((xy[:, :1] - 200) / 15) * (-70, 0)
    )
    warnings = []
    result = mapped(model, image, feedback=rbnc.Feedback(warn=warnings.append))
    assert result.at(model.forward([(200, -150), (60, -150), (340, -150)]))[:, 5].tolist() == [
        1,
        0,
        0,
    ]
    assert "folds" in warnings[0]


def test_a_horizon_is_left_out(image):
    model = fitted(image, tilted(horizon=-60), part=(0, 0.45, 1, 1))
    result = mapped(model, image)
    assert np.isfinite(result.at(model.forward([(200, -140), (200, -290)]))).all()
    vertices = np.concatenate([line.vertices for line in distortion_grid(model)])
    assert (
        np.ptp(vertices, axis=0).max() <= np.ptp(np.reshape(result.frame.bounds, (2, 2)), 0).max()
    )


def test_a_datum_shift_without_a_raster(image):
    source = np.random.default_rng(0).uniform(0, 1e5, (150, 2)) + np.array([4e5, 5.3e6])
    model = rbnc.fit(source, source + 90 + 0.3 * np.sin(source[:, ::-1] / 1.5e4), 32632)
    result = mapped(model, image)
    assert np.ptp(result.frame.bounds[::2]) == pytest.approx(1.2e5, rel=0.03)
    source = model.inverse(result.centres[result.shown])
    shifts = np.hypot(*(model.forward(source) - model.geometric(source)).T)
    assert shifts.mean() > 0.1
    np.testing.assert_allclose(result.planes[1][result.shown], shifts, atol=0.005)


def test_grid_lines_follow_the_model(learnt):
    lines = distortion_grid(learnt, 50)
    assert [line.value for line in lines] == [*range(0, 401, 50), *range(-300, 1, 50)]
    for line in lines:
        held = learnt.inverse(line.vertices)[:, "xy".index(line.axis)]
        np.testing.assert_allclose(held, line.value, atol=1e-3)
    with pytest.raises(rbnc.RbncError, match=r"at least 0\.8"):
        distortion_grid(learnt, 0.001)


@pytest.mark.parametrize("known", [True, False])
def test_the_layers_load_with_a_legend(run, learnt, image, known):
    from qgis.core import QgsProject

    # Release 0.1.0 saved models of four points without a covariance.
    four_points = replace(fitted(image, tilted(horizon=500), nodes=2), uncertainty=None)
    model = learnt if known else four_points
    model.save(saved := image.with_name("sheet.json"))
    run("qualitymap", load=True, MODEL=saved, OUTPUT="TEMPORARY_OUTPUT", GRID="TEMPORARY_OUTPUT")
    grid, quality = sorted(QgsProject.instance().mapLayers().values(), key=lambda each: each.name())
    assert grid.featureCount() == 21 + 16
    assert quality.renderer().usesBands() == [1 if known else 5]
    labels = [label for label, _ in quality.renderer().legendSymbologyItems()]
    assert len(labels) >= 5
    assert all(label.endswith(" m" if known else "°") for label in labels)
    assert ("accuracy is unknown" in run.log) != known
