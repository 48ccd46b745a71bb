from dataclasses import replace

import numpy as np
import pytest
import rbnc
from bent_sheet import CRS, FRAME, measured
from hypothesis import given
from hypothesis import strategies as st
from rbnc.rbnc_plugin.assess.check import log_check_points, marked_check
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.engine.accuracy import radius_95


@pytest.fixture(scope="module")
def model():
    return rbnc.fit(measured(120))


def with_errors(model, errors, **options):
    """Check points that miss the model by exactly `errors`."""
    source = measured(len(errors), seed=9).source
    return rbnc.ControlPoints.of(source, model.forward(source) + errors, model.crs, **options)


def test_planted_errors_come_back(model):
    errors = np.arange(1, 22)[:, None] * [0.6, -0.8]  # lengths 1 to 21
    check = rbnc.check_model(model, with_errors(model, errors))
    rms = np.sqrt(22 * 43 / 6)
    figures = *check.bias, check.rmse_x, check.rmse_y, check.rmse, check.ce90, check.ce95
    assert figures == pytest.approx([6.6, -8.8, 0.6 * rms, 0.8 * rms, rms, 19, 20], rel=1e-3)
    assert check.mean_error == pytest.approx(11, rel=1e-3)
    assert check.independent
    assert check.biased
    assert not check.warnings


def test_share_inside_follows_the_models_ellipses(model):
    source = measured(40, seed=9).source
    angles = np.linspace(0, 6, 40)
    unit = np.column_stack([np.cos(angles), np.sin(angles)])[..., None]
    on_ellipse = np.sqrt(5.991) * (np.linalg.cholesky(model.covariance(source)) @ unit)[..., 0]
    factors = np.where(np.arange(40) < 30, 0.98, 1.02)[:, None]
    assert rbnc.check_model(model, with_errors(model, on_ellipse * factors)).inside == 0.75


def test_fresh_points_agree_with_the_stated_accuracy(model):
    check = rbnc.check_model(model, measured(400, seed=1))
    assert check.mean_error == pytest.approx(model.accuracy.mean_error, rel=0.3)
    assert check.inside > 0.85
    assert not check.biased


def test_points_in_another_crs_give_the_same_figures(model):
    points = measured(30, seed=1)
    degrees = reprojection(points.crs, to_wkt(4258))(points.target)
    check = rbnc.check_model(model, rbnc.ControlPoints.of(points.source, degrees, 4258))
    assert check.residuals == pytest.approx(rbnc.check_model(model, points).residuals, abs=1e-4)
    with pytest.raises(rbnc.RbncError, match="Is its CRS right"):
        rbnc.check_model(model, rbnc.ControlPoints.of(points.source, points.target, 4258))


def test_points_of_the_fit_are_left_out_even_when_rounded_and_renamed(model):
    fresh = measured(25, seed=1)
    source = np.vstack([model.points.source.round(2), fresh.source])
    target = np.vstack([model.points.target.round(2), fresh.target])
    check = rbnc.check_model(model, rbnc.ControlPoints.of(source[::-1], target[::-1], CRS))
    assert check.seen.tolist() == [False] * 25 + [True] * 120
    assert check.rmse == pytest.approx(rbnc.check_model(model, fresh).rmse)
    assert "fitted to them: 120" in check.warnings[0]


def test_a_spline_checked_on_its_own_points_does_not_look_perfect():
    points = measured(40)
    spline = rbnc.fit(points, method="tps")
    check = rbnc.check_model(spline, points)
    assert not check.independent
    assert check.mean_error == pytest.approx(spline.accuracy.mean_error)
    assert check.mean_error > 0.5
    assert np.isnan(check.inside)
    assert "no independent check" in check.warnings[0]


def test_disabled_points_and_points_beyond_the_horizon_do_not_count():
    source = measured(30).source
    oblique = rbnc.fit(source, source / (1 + source[:, 1:] / 1000))
    points = rbnc.ControlPoints.of(
        [[5, 0], [5, -2000], [9, 0]], [[8, 4], [0, 0], [1e6, 0]], enabled=[True, True, False]
    )
    check = rbnc.check_model(oblique, points)
    assert check.mean_error == pytest.approx(5)
    assert check.status.tolist() == ["check", "disabled", "disabled"]
    assert "horizon: 1" in check.warnings[0]


def test_a_model_of_unknown_accuracy_can_be_checked():
    model = rbnc.fit([[0, 0], [10, 0]], [[0, 0], [20, 0]])
    check = rbnc.check_model(model, rbnc.ControlPoints.of([5, 5], [13, 14]))
    assert check.rmse == pytest.approx(5)
    assert "ellipses: 0 %" in repr(check)
    released = replace(model, uncertainty=None)  # as release 0.1.0 saved such a model
    assert "ellipses: unknown" in repr(rbnc.check_model(released, check.points))


@pytest.mark.parametrize(
    ("points", "cause"),
    [
        (measured(5, enabled=False), "no enabled check points"),
        (measured(5, frame=replace(FRAME, size=(500, 400))), "500 × 400"),
        (measured(5, box=((3000, 0), (4000, 10)), frame=None), "miss the image"),
        ([[1, 2]], "read_gcps"),
    ],
)
def test_unusable_points_are_refused(model, points, cause):
    with pytest.raises(rbnc.RbncError, match=cause):
        rbnc.check_model(model, points)


def test_points_marked_in_a_fit_get_the_same_treatment(model):
    points = measured(60, check=np.arange(60) % 3 == 0)
    marked, lines = rbnc.fit(points), []
    separate = rbnc.check_model(rbnc.fit(points.take(~points.check)), points.take(points.check))
    assert marked_check(marked).summary() == separate.summary()
    for each in (marked, model):  # the second has no check points, and adds nothing
        log_check_points(each, rbnc.Feedback(info=lines.append))
    assert lines == separate.summary().splitlines()


NORMAL = np.random.default_rng(0).normal(size=(100_000, 2))


@given(st.floats(1e-3, 1e3), st.floats(0, 1), st.floats(0, np.pi))
def test_the_error_radius_holds_95_percent(major, ratio, angle):
    cos, sin = np.cos(angle), np.sin(angle)
    root = np.array([[cos, -sin], [sin, cos]]) * [major, major * ratio]
    inside = np.linalg.norm(NORMAL @ root.T, axis=1) <= radius_95(root @ root.T)
    assert inside.mean() == pytest.approx(0.95, abs=0.003)
