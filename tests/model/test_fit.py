"""The default fit: what it learns, what it sets aside, and what it says of itself."""

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import ORIGIN, affine, barrel, log_of, noise, oblique, pixels, true_error, wavy
from rbnc.rbnc_plugin.base.bounds import grid_over


@pytest.fixture(scope="module")
def learned():
    source = pixels(120)
    return rbnc.fit(source, wavy(source) + noise(120))


def test_distortion_is_learned_better_than_by_the_spline(learned):
    spline = rbnc.fit(learned.points.source, learned.points.target, method="tps")
    assert true_error(learned, wavy) < 0.8 * true_error(spline, wavy)
    assert learned.accuracy.mean_error < learned.geometric_accuracy.mean_error / 5
    assert "spatial structure" in log_of(learned)
    assert sum(weight for _, weight in learned.findings.members) == pytest.approx(1)


def test_the_reported_accuracy_is_that_of_new_points(learned):
    source = pixels(3000, 5)
    errors = np.linalg.norm(learned.residuals_at(source, wavy(source) + noise(3000, 1, 6)), axis=1)
    assert learned.accuracy.mean_error == pytest.approx(errors.mean(), rel=0.2)


def test_the_inverse_undoes_the_model_also_far_outside(learned):
    source = grid_over((-1500, -2500, 2500, 1500), 40, 40)
    assert np.abs(learned.inverse(learned.forward(source)) - source).max() < 1e-6
    assert learned.transform.upright(source).all()


def test_the_correction_levels_off_far_from_the_points(learned):
    far = np.array([[1e5, 0], [1e7, 0]])
    near, farther = learned.transform.stages[0].shift(far)
    assert farther == pytest.approx(near, abs=2)


def test_the_model_has_no_cusp_on_a_control_point(learned):
    source = learned.points.source
    jump = learned.jacobian(source + 0.01) - learned.jacobian(source - 0.01)
    assert np.abs(jump).max() < 1e-3


def test_odd_positions_give_nan_and_none_give_none(learned):
    for mapping in (learned.forward, learned.inverse, learned.covariance):
        assert np.isnan(mapping([[np.nan, 1], [np.inf, 0]])).all()
        assert len(mapping(np.empty((0, 2)))) == 0


def test_a_lens_carries_on_beyond_the_points():
    source = 0.6 * pixels(80) + (200, -200)
    target = barrel(source) + noise(80, 0.1)
    model, spline = rbnc.fit(source, target), rbnc.fit(source, target, method="tps")
    outside = np.array([[100.0, -100], [900, -100], [900, -900], [100, -900]])
    assert "lens" in log_of(model)
    assert true_error(model, barrel, outside) < true_error(spline, barrel, outside) / 5


def test_pure_noise_is_seldom_corrected_and_the_log_says_why():
    sources = [pixels(80, seed) for seed in range(20)]
    models = [rbnc.fit(s, oblique(s) + noise(80, 1, 50 + i)) for i, s in enumerate(sources)]
    plain = [model for model in models if not model.corrected]
    assert len(plain) >= 18
    assert all("no correction" in log_of(model) for model in plain)
    assert not any(model.outliers for model in models)


@pytest.mark.parametrize(("count", "size"), [(12, 300), (100, 60), (100, 1e6)])
@pytest.mark.parametrize("truth", [oblique, barrel])
def test_blunders_are_set_aside_and_named(truth, count, size):
    source, wrong = pixels(count), (3, 7, 40, 41)[: 1 + count // 30]
    clean = truth(source) + noise(count, 0.5)
    target = clean.copy()
    target[list(wrong)] += size * np.array([[1, 0], [0, 1], [-1, 0], [0.6, -0.8]])[: len(wrong)]
    model = rbnc.fit(source, target)
    assert model.outliers == wrong
    assert f"{wrong[0] + 1} (" in model.findings.warnings[0]
    without = rbnc.fit(source, clean, drop=wrong)
    assert model.forward(source) == pytest.approx(without.forward(source), abs=1e-6)
    assert model.accuracy.count == count
    assert (
        without.accuracy.mean_error < model.accuracy.mean_error < 1.5 * without.accuracy.mean_error
    )


def test_the_user_can_keep_or_drop_any_point():
    source = pixels(40)
    target = affine(source) + noise(40)
    target[5] += 200
    assert rbnc.fit(source, target, keep=["6"]).outliers == ()
    assert rbnc.fit(source, target, find_blunders=False).outliers == ()
    dropped = rbnc.fit(source, target, drop=[5])
    assert (dropped.status[5], dropped.outliers, dropped.accuracy.count) == ("disabled", (), 39)
    assert dropped.residuals[5] == pytest.approx([200, 200], abs=4)


def test_real_local_distortion_is_kept():
    def torn(source):
        return (
            affine(source) + 40 * np.exp(-(((source - (400, -600)) / 90) ** 2).sum(axis=1))[:, None]
        )

    source = pixels(150)
    model = rbnc.fit(source, torn(source) + noise(150, 0.5))
    assert model.outliers == ()
    assert true_error(model, torn, np.array([[400.0, -600]])) < 15


def test_the_same_point_twice_is_merged(learned):
    source, target = learned.points.source, learned.points.target
    model = rbnc.fit(np.vstack([source, source]), np.vstack([target, target]))
    assert model.accuracy.mean_error == pytest.approx(learned.accuracy.mean_error, rel=1e-3)
    assert "120 repeated points were merged" in log_of(model)


@pytest.mark.parametrize("count", [4, 30])
@pytest.mark.parametrize("method", ["auto", "tps"])
def test_one_pixel_with_two_targets_loses_the_contradicted_one(count, method):
    source = pixels(count, 3)[[2, *range(count)]]
    target = affine(source) + noise(count + 1, 0.1)
    target[0] += (310, 0)
    model = rbnc.fit(source, target, method=method)
    assert model.outliers == (0,)
    assert "Points 1 and 4 mark the same place in the source but lie 310" in log_of(model)


def test_two_points_a_hair_apart_raise_no_spike():
    source = pixels(60)
    source[1] = source[0] + (0.3, 0)
    target = wavy(source) + noise(60)
    target[1] = target[0] + (0, 2.5)
    around = source[0] + grid_over((-30, -30, 30, 30), 31, 31)
    model = rbnc.fit(source, target)
    assert np.abs(model.forward(around) - wavy(around)).max() < 4
    assert model.outliers == ()


def test_a_fold_that_the_points_demand_is_reported_and_located():
    source = grid_over((0, -1000, 1000, 0), 20, 8)
    target = affine(source - np.tanh((source[:, :1] - 600) / 80) * (150, 0))
    model = rbnc.fit(source, target)
    assert "folds over itself" in log_of(model)
    assert np.abs(model.folds[:, 0] - 600).max() < 90


@pytest.mark.parametrize("method", ["auto", "geometric", "rbnc"])
@pytest.mark.parametrize("side", ["target_sigma", "source_sigma"])
def test_standard_deviations_weight_the_fit(method, side):
    truth, source = (affine if method == "geometric" else wavy), pixels(160)
    sigma = np.where(np.arange(160) % 2, 10.0, 0.2)
    target = truth(source) + noise(160) * sigma[:, None]
    options = {"method": method, "trials": 3, "validate": False, "neurons": 14}
    weighted = rbnc.fit(source, target, **{side: sigma}, **options)
    assert true_error(weighted, truth) < 0.7 * true_error(
        rbnc.fit(source, target, **options), truth
    )


@pytest.mark.parametrize("count", [3, 6, 16])
def test_few_points_may_have_deviations_in_the_source_alone(count):
    source = pixels(count)
    model = rbnc.fit(source, affine(source) + noise(count) / 2, source_sigma=0.5)
    assert np.abs(model.forward(source) - affine(source)).max() < 50


def test_many_points_are_learned_in_patches_without_seams():
    source = pixels(1100)
    model = rbnc.fit(source, wavy(source) + noise(1100))
    assert len(model.uncertainty.krigings) > 2
    assert true_error(model, wavy) < 0.45
    assert model.accuracy.mean_error == pytest.approx(1.3, rel=0.1)
    line = model.forward(np.linspace((0, -100), (1000, -900), 5000))
    assert np.abs(np.diff(line, 2, axis=0)).max() < 1e-3


@settings(max_examples=8)
@given(st.floats(-3, 3), st.floats(-3, 3), st.floats(-1e6, 1e6), st.integers(0, 99))
def test_moving_and_reordering_the_points_moves_only_the_result(angle, size, shift, seed):
    source, probe = pixels(50), 0.8 * pixels(50, 7) + (100, -100)
    target = wavy(source) - ORIGIN + noise(50)
    model, order = rbnc.fit(source, target), np.random.default_rng(seed).permutation(50)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])

    def move(xy):
        return xy @ turn * 10**size + shift

    moved_target = rbnc.fit(source[order], move(target[order]))
    moved_source = rbnc.fit(move(source[order]), target[order])
    for difference in (
        (moved_target.forward(probe) - move(model.forward(probe))) / 10**size,
        moved_source.forward(move(probe)) - model.forward(probe),
    ):
        assert np.abs(difference).max() < 0.01 * model.accuracy.mean_error


@settings(max_examples=60)
@given(st.lists(st.tuples(*[st.integers(-3, 3)] * 4), min_size=2, max_size=14))
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_any_points_give_a_finite_model_or_a_plain_error(rows):
    source, target = np.hsplit(np.array(rows, float), 2)
    try:
        model = rbnc.fit(source, target)
    except rbnc.RbncError:
        return
    assert np.isfinite(model.forward(source[model.used])).all()


def test_a_fit_reports_progress_and_can_be_cancelled(learned):
    steps = []
    rbnc.fit(learned.points, feedback=rbnc.Feedback(progress=steps.append))
    assert steps[-1] == pytest.approx(1)
    assert np.diff(steps).min() > -1e-9
    steps.clear()
    with pytest.raises(rbnc.Cancelled):
        rbnc.fit(learned.points, feedback=rbnc.Feedback(steps.append, lambda: len(steps) > 30))


@pytest.mark.parametrize(
    ("arguments", "options", "complaint"),
    [
        (([[0, 0]], [[1, 1]]), {}, "at least 2"),
        (([[0, 0], [0, 0]], [[1, 1], [1, 1]]), {}, "one place"),
        (([[0, 0], [1, np.nan]], [[1, 1], [2, 2]]), {}, "Point 2 has a source"),
        ((pixels(5), pixels(4)), {}, "5 source positions but 4"),
        ((np.zeros((5, 3)), pixels(5)), {}, "shape"),
        ((np.zeros((100_001, 2)),) * 2, {}, "limit is 100,000"),
        ((pixels(5), pixels(5)), {"crs": "EPSG:0"}, "not a coordinate reference system"),
        ((pixels(5), pixels(5)), {"method": "magic"}, "must be one of"),
        ((pixels(5), pixels(5)), {"nerons": 3}, "no option 'nerons'"),
        ((pixels(5), pixels(5)), {"drop": ["x"]}, "no control point 'x'"),
        ((pixels(5), pixels(5)), {"target_sigma": [1, 1, 0, 1, 1]}, "Point 3 needs"),
    ],
)
def test_bad_input_is_named(arguments, options, complaint):
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.fit(*arguments, **options)


@pytest.mark.parametrize(
    "name", ["map-basel-1798", "photo-hamburg-square", "photo-wall-chessboard"]
)
def test_real_points_held_out_land_closer_than_by_the_spline(real_data, name):
    table = np.loadtxt(real_data / "sets" / f"{name}.csv", delimiter=",", skiprows=1)
    seen, unseen = np.split(np.random.default_rng(3).permutation(table), [150])
    ours, spline = (
        rbnc.Accuracy.of(
            rbnc.fit(*np.hsplit(seen, 2), method=method).residuals_at(*np.hsplit(unseen, 2))
        )
        for method in ("auto", "tps")
    )
    assert ours.mean_error < spline.mean_error


@pytest.mark.parametrize("count", [6, 10, 60])
@pytest.mark.parametrize("slip", ["digit", "axes", "zero", "source"])
def test_a_wild_slip_is_found_among_few_points_too(count, slip):
    source = pixels(count, 1)
    target = oblique(source) + noise(count)
    slips = {"digit": target[2] + (9000, 0), "axes": target[2, ::-1], "zero": 0}
    target[2] = np.copy(slips.get(slip, target[2]))
    source[2] *= 100 if slip == "source" else 1
    model = rbnc.fit(source, target)
    assert model.outliers == (2,)
    assert true_error(model, oblique) < 5


def test_patches_leave_no_step_where_a_cluster_meets_sparse_points():
    source = np.vstack([pixels(700) / 50 + (500, -500), pixels(40, 2)])
    model = rbnc.fit(source, wavy(source) + noise(740))
    ring = (500, -500) + 300 * np.exp(1j * np.linspace(0, 2 * np.pi, 8000)).view(float).reshape(
        -1, 2
    )
    assert np.abs(np.diff(model.forward(ring), 2, axis=0)).max() < 0.01


@pytest.mark.parametrize(
    "names", [np.arange(8) == 5, list(np.arange(8) == 5), np.int64(5), np.array([5]), -3, "6"]
)
def test_points_are_named_as_numpy_users_would(names):
    source = pixels(8)
    model = rbnc.fit(source, 2 * source + noise(8), drop=names)
    assert np.flatnonzero(model.status == "disabled").tolist() == [5]


def test_a_mask_of_the_wrong_length_is_refused():
    with pytest.raises(rbnc.RbncError, match="needs 8 values"):
        rbnc.fit(pixels(8), 2 * pixels(8), drop=[True, False])
