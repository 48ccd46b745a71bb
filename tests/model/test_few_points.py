"""Fits from few points: what they assume, which mistakes they name, what they admit."""

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import (
    ORIGIN,
    affine,
    barrel,
    covered,
    log_of,
    noise,
    oblique,
    pixels,
    true_error,
    wavy,
)
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

SCAN = SourceFrame("pixel", size=(1000, 1000))
CORNERS = np.array([[0.0, 0], [1000, 0], [1000, -1000], [0, -1000]])
PLAIN = "similarity", "affine"
IMAGE = grid_over((0, -1000, 1000, 0), 11, 11)


def flat(source):
    """A scan with 2 m pixels, turned a little."""
    return source @ [[1.92, 0.56], [-0.56, 1.92]] + ORIGIN


def street(count, seed):
    along, across = np.random.default_rng(seed).uniform((100, -8), (900, 8), (count, 2)).T
    return np.column_stack([along, across - 300 - 0.4 * along])


def fit(source, target, frame=SCAN, **options):
    return rbnc.fit(rbnc.ControlPoints.of(source, target, frame=frame), **options)


@pytest.mark.parametrize("frame", [SCAN, None])
@pytest.mark.parametrize(("place", "count"), [(pixels, 4), (street, 4), (street, 10)])
def test_good_points_on_a_flat_scan_do_about_as_well_as_the_true_model(place, count, frame):
    errors = []
    for seed in range(12):
        source = place(count, seed)
        target = flat(source) + noise(count, 2, 50 + seed)
        model = fit(source, target, frame)
        assert (model.outliers, model.mirrored) == ((), False)
        assert model.findings.geometry != "projective"
        plain = [fit(source, target, method="geometric", geometry=name) for name in PLAIN]
        errors.append([true_error(one, flat, IMAGE) for one in (model, *plain)])
    ours, similarity, affine_fit = np.mean(errors, axis=0)
    assert ours < min(affine_fit, similarity + 2)  # a pixel is 2 m


@pytest.mark.parametrize("count", [2, 3, 4, 6, 12, 20])
def test_a_plain_model_is_returned_and_named_where_it_does_as_well(count):
    sources = [pixels(count, seed) for seed in range(10)]
    models = [fit(s, flat(s) + noise(count, 2, 70 + i)) for i, s in enumerate(sources)]
    plain = [model for model in models if not model.corrected]
    assert len(plain) >= 5
    for model in plain:
        assert f"The geometric model is {model.findings.geometry}" in log_of(model)
        assert "no correction" in log_of(model)
        assert np.array_equal(model.forward(IMAGE), model.geometric(IMAGE))


@pytest.mark.parametrize("tilt", [0.2, 1, 3])
@pytest.mark.parametrize("frame", [SCAN, None])
def test_four_corners_of_an_oblique_photo_are_met(tilt, frame):
    target = CORNERS / (1 + CORNERS @ [[1e-4], [-4e-4]] * tilt) + ORIGIN
    assert fit(CORNERS, target, frame).forward(CORNERS) == pytest.approx(target, abs=1e-6)
    board = np.array([[0.0, 0], [30, 0], [30, -20], [0, -20]])
    seen = 30 * board / (1 + board @ [[4e-3], [1e-2]] * tilt / 2) + (20, -20)
    assert fit(seen, board, frame).forward(seen) == pytest.approx(board, abs=1e-6)


def test_any_four_points_of_a_steep_photo_are_met():
    source = np.array([[120.0, -310], [905, -280], [960, -940], [45, -890]])
    target = (source - (500, 0)) / (1 - source[:, 1:] * 3e-3)
    assert fit(source, target).forward(source) == pytest.approx(target, abs=1e-6)


def test_a_camera_makes_a_slight_perspective_believable():
    source = 0.9 * CORNERS + noise(4, 20) + (50, -50)
    target = flat(source / (1 + source @ [[0], [-1.2e-4]]))
    camera = SourceFrame("pixel", size=(1000, 1000), focal_length=900.0)
    assert fit(source, target, camera).findings.geometry == "projective"
    assert fit(source, target).findings.geometry != "projective"


@pytest.mark.parametrize("height", [1.1, 1.5, 2, 0.3])
def test_three_points_on_pixels_that_are_not_square_are_met(height):
    source = np.array([[100.0, -150], [880, -230], [420, -900]])
    target = flat(source * (1, height))
    assert fit(source, target).forward(source) == pytest.approx(target, abs=1e-6)


@pytest.mark.parametrize(("truth", "count"), [(oblique, 6), (barrel, 10), (wavy, 20)])
def test_what_the_points_show_is_learned(truth, count):
    errors = []
    for seed in range(4):
        source = pixels(count, seed)
        target = truth(source) + noise(count, 0.5, seed)
        models = fit(source, target), fit(source, target, method="tps")
        errors.append([true_error(model, truth) for model in models])
    ours, spline = np.mean(errors, axis=0)
    assert ours < (1.05 if truth is wavy else 0.25) * spline


@pytest.mark.parametrize("count", [3, 4, 10])
def test_clicks_along_a_straight_street_are_fitted_but_an_exact_line_is_refused(count):
    line = np.linspace((50, -100), (950, -700), count)
    model = fit(line + noise(count, 0.1), flat(line) + noise(count, 0.2, 5))
    assert true_error(model, flat, IMAGE) < 2 < model.image_error
    with pytest.raises(rbnc.RbncError, match="one line"):
        fit(line, flat(line))


def test_the_verdict_covers_the_image_and_not_just_the_road():
    source = street(10, 1)
    model = fit(source, flat(source) + noise(10, 2))
    assert model.image_error > 1.5 * model.accuracy.mean_error
    assert f"over the whole image: {model.image_error:.3g}" in model.verdict()
    assert covered(model, IMAGE, flat(IMAGE * (1, 1.003))) > 0.95


def test_a_good_point_far_from_a_cluster_is_kept():
    for seed in range(20):
        source = np.vstack([pixels(7, seed) / 8, [900, -850]])
        assert fit(source, affine(source) + noise(8, 2, 90 + seed), None).outliers == ()


@pytest.mark.parametrize("truth", [flat, affine])
@pytest.mark.parametrize("slip", [(300, 0), (0, -1000), (90_000, 0), "axes"])
def test_one_typing_error_among_five_is_named(truth, slip):
    for wrong in range(5):
        source = pixels(5, wrong + 10)
        target = truth(source) + noise(5, 1, wrong)
        target[wrong] = target[wrong, ::-1].copy() if slip == "axes" else target[wrong] + slip
        model = fit(source, target)
        assert wrong in model.to_recheck
        if truth is flat or slip in ((90_000, 0), "axes"):
            assert model.outliers == model.to_recheck == (wrong,)
            assert f"Point {wrong + 1} (" in model.findings.warnings[0]
        assert ("x and y seem to be swapped" in log_of(model)) == (slip == "axes")


@pytest.mark.parametrize("count", [4, 5, 6, 12])
def test_two_swapped_points_are_named(count):
    for seed in range(6):
        source = pixels(count, seed)
        target = flat(source) + noise(count, 2, seed)
        target[[1, 3]] = target[[3, 1]]
        model = fit(source, target)
        assert model.outliers == (1, 3)
        assert "Points 2 and 4 seem to have each other's" in log_of(model)
        assert true_error(model, flat) < 30


def test_two_swapped_corners_are_named():
    source = CORNERS * (1, 0.7)
    assert fit(source, flat(source)[[1, 0, 2, 3]]).outliers == (0, 1)


@pytest.mark.parametrize("count", [8, 10])
def test_a_point_fifty_pixels_off_is_found(count):
    found = 0
    for seed in range(20):
        source = pixels(count, seed) * 4
        target = affine(source) + noise(count, 2, seed)
        target[2] += 100 * np.array([np.cos(seed), np.sin(seed)])
        found += fit(source, target, None).outliers == (2,)
    assert found >= 18


def test_several_mistakes_do_not_hide_each_other():
    source = pixels(14)
    target = flat(source) + noise(14)
    target[[1, 5, 9]] += [[300, 0], [0, 250], [-4000, 900]]
    assert fit(source, target).outliers == (1, 5, 9)


def test_a_point_that_the_user_keeps_has_its_full_say():
    source = pixels(8)
    target = flat(source) + noise(8)
    target[4] += (80, 0)
    aside, kept = fit(source, target), fit(source, target, keep=[4])
    assert (aside.to_recheck, kept.to_recheck) == ((4,), ())
    assert lengths(kept.residuals_at(source, target))[4] < 50
    assert fit(source, target, find_blunders=False).forward(source[4]) != pytest.approx(
        aside.forward(source[4]), abs=20
    )


@pytest.mark.parametrize("count", [4, 8, 40])
def test_one_target_for_two_sources_names_both(count):
    source = pixels(count, 2)
    target = flat(source) + noise(count)
    target[3] = target[0]
    model = fit(source, target)
    assert {0, 3} <= set(model.to_recheck)
    assert "Points 1 and 4 have the same place on the map" in log_of(model)


@pytest.mark.parametrize("method", ["auto", "geometric", "tps"])
@pytest.mark.parametrize("count", [2, 3, 4])
def test_the_error_is_known_from_two_points_on_and_never_zero(method, count, tmp_path):
    if method == "tps" and count == 2:
        count = 3
    source = pixels(count, 4)
    model = fit(source, flat(source) + noise(count), method=method)
    assert np.linalg.eigvalsh(model.covariance(IMAGE)).min() > 0.1
    assert not model.accuracy.known
    assert "what is usual" in model.verdict()
    assert 1 < model.image_error < 500
    model.save(tmp_path / "model.json")
    assert np.array_equal(
        rbnc.load(tmp_path / "model.json").covariance(IMAGE), model.covariance(IMAGE)
    )


@pytest.mark.parametrize("count", [3, 5, 9, 18])
def test_ellipses_hold_most_fresh_points(count):
    def sheet(source):
        return flat(source + 4 * np.sin(source[:, ::-1] / 300))

    fresh, shares = pixels(200, 77), []
    for seed in range(15):
        source = pixels(count, seed)
        model = fit(source, sheet(source) + noise(count, 4, 30 + seed))
        shares.append(covered(model, fresh, sheet(fresh) + noise(200, 4, seed)))
    assert 0.9 < np.mean(shares) < 0.999


def test_joint_and_single_covariances_agree():
    source = pixels(9)
    model, probe = fit(source, wavy(source)), pixels(5, 3)
    joint = model.joint_covariance(probe)
    assert np.einsum("iaib->iab", joint) == pytest.approx(model.covariance(probe, noise=False))
    assert np.linalg.eigvalsh(joint.reshape(10, 10)).min() > 0


def test_given_deviations_weight_few_points():
    source, sigma = pixels(8), np.tile([0.1, 20], 4)
    target = flat(source) + noise(8) * sigma[:, None]
    assert true_error(fit(source, target, target_sigma=sigma), flat) < 0.3
    assert true_error(fit(source, target), flat) > 2


@settings(max_examples=15)
@given(st.integers(4, 20), st.floats(-3, 3), st.floats(-3, 3), st.integers(0, 99))
def test_turning_and_reordering_few_points_moves_only_the_result(count, angle, size, seed):
    source, probe = pixels(count, seed), pixels(20, 100)
    target, order = wavy(source) + noise(count), np.random.default_rng(seed).permutation(count)
    turn = 10**size * np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    moved = rbnc.fit(source[order] @ turn + 77, target[order])
    assert moved.forward(probe @ turn + 77) == pytest.approx(
        rbnc.fit(source, target).forward(probe), abs=0.2
    )


@pytest.mark.parametrize("count", [2, 5, 30])
def test_a_rigid_fit_keeps_lengths(count, tmp_path):
    source = pixels(count)
    model = rbnc.fit(source, 1.01 * (flat(source) - ORIGIN) / 2 + noise(count), geometry="rigid")
    assert lengths(np.diff(model.forward(CORNERS), axis=0)) == pytest.approx(1000, abs=1e-8)
    angle = model.findings.parameters[-1]
    assert (angle.name, angle.value) == ("θ", pytest.approx(16.26, abs=0.2))
    model.save(tmp_path / "model.json")
    assert np.array_equal(rbnc.load(tmp_path / "model.json").forward(IMAGE), model.forward(IMAGE))


def test_a_rigid_fit_to_another_scale_is_warned_of():
    assert "but the points ask for 2" in log_of(rbnc.fit(CORNERS, flat(CORNERS), geometry="rigid"))


@pytest.mark.parametrize("frame", [SCAN, None])
@pytest.mark.parametrize("height", [1, 0.95, 0.7])
@pytest.mark.parametrize("pair", [(0, 2), (1, 3)])
def test_two_opposite_corners_that_are_swapped_are_not_taken_for_a_mirror(pair, height, frame):
    for seed in range(3):
        source = np.vstack([CORNERS, CORNERS.mean(axis=0)]) * (1, height)
        source += noise(5, seed / 2, seed)  # without any, the other three lie exactly on a line
        target = flat(source) + noise(5, seed, 9 + seed)
        assert fit(source * (1, -1), target, None).outliers == ()  # a true mirror image
        target[list(pair)] = target[list(pair[::-1])]
        model = fit(source, target, frame)
        assert (model.outliers, model.mirrored) == (pair, False)
        assert "seem to have each other's" in log_of(model)


@pytest.mark.parametrize("count", [4, 5, 12, 70])
@pytest.mark.parametrize("slip", [(1000, 0), (0, -1000), (0, 300)])
def test_a_lone_point_beside_a_road_is_named_and_allowed_for(count, slip):
    for seed in range(3):
        source = np.vstack([street(count, seed), [750, -80]]) * 4
        target = flat(source) + noise(count + 1, 2, seed)
        assert fit(source, target, None).to_recheck == ()
        target[-1] += slip
        model = fit(source, target, None)
        assert model.to_recheck == (count,)
        assert model.image_error > true_error(model, flat, grid_over(model.bounds, 9, 9)) / 3
        assert model.outliers or "Look again" in log_of(model) or "is untested" in log_of(model)


@pytest.mark.parametrize("slip", [1000, -1000])
@pytest.mark.parametrize("count", [5, 30])
def test_a_slip_across_a_straight_road_cannot_be_tested(count, slip):
    road = np.linspace((100, -500), (900, -500), count) + noise(count, 0.2)
    source = np.vstack([road, [500, -100]])
    target = 5 * source + ORIGIN + noise(count + 1, 1, 7)
    target[-1, 1] += slip
    model = fit(source, target)
    assert model.to_recheck == (count,)
    assert f"Point {count + 1} is untested" in log_of(model)
    assert model.image_error > true_error(model, lambda xy: 5 * xy + ORIGIN, IMAGE) / 2


@pytest.mark.parametrize("count", [4, 6, 30])
@pytest.mark.parametrize("frame", [SCAN, None])
def test_a_source_in_map_metres_is_named(count, frame):
    source = pixels(count)
    target = flat(source) + noise(count)
    source[2] = target[2]
    model = fit(source, target, frame)
    assert model.outliers == (2,)
    assert true_error(model, flat) < 5
    with pytest.raises(rbnc.RbncError, match="Point 3 lies far"):
        fit(source, target, frame, method="tps")
