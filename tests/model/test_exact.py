"""Exact fits and rubber sheets."""

import numpy as np
import pytest
import rbnc
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rbnc.rbnc_plugin.base.arrays import determinants, jacobians, lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from vector_cases import ORIGIN, SWISS, control_points, creased

AROUND = np.random.default_rng(0).normal(size=(400, 1, 2))


def folds_near(model, radius):
    places = (model.points.source + radius * AROUND).reshape(-1, 2)
    return (determinants(model.jacobian(places)) <= 0).any()


@pytest.mark.parametrize("method", ["auto", "geometric", "tps", "rbnc"])
def test_any_method_passes_through_the_points_and_is_saved(method, tmp_path):
    points = control_points(noise=0.5)
    model = rbnc.fit(points, method=method, exact=True, trials=2, neurons=3)
    model.save(tmp_path / "exact.json")
    loaded = rbnc.load(tmp_path / "exact.json")
    assert loaded.settings.exact is True
    assert np.abs(loaded.forward(points.source) - points.target).max() < 1e-8
    assert np.abs(loaded.inverse(points.target) - points.source).max() < 1e-6
    assert lengths(model.offsets).max() < 1e-8 < lengths(model.residuals).min()
    assert not folds_near(model, 8)
    assert model.findings.warnings == ()


def test_only_the_points_to_keep_are_met_if_asked(tmp_path):
    rbnc.fit(control_points(), exact="keep", keep=[3, 40]).save(tmp_path / "kept.json")
    model = rbnc.load(tmp_path / "kept.json")
    assert np.flatnonzero(lengths(model.offsets) < 1e-8).tolist() == [3, 40]
    assert np.flatnonzero(model.exact).tolist() == [3, 40]
    with pytest.raises(rbnc.RbncError, match="none is marked"):
        rbnc.fit(control_points(), exact="keep")


@pytest.mark.parametrize("crs", [4326, None])
def test_few_points_in_any_plane_are_met(crs):
    points = control_points().take(np.array([0, 9, 44, 70, 79]))
    target = reprojection(points.crs, to_wkt(crs))(points.target) if crs else points.target
    assert lengths(rbnc.fit(points.source, target, crs, exact=True).offsets).max() < 1e-7


@pytest.mark.parametrize("truth", [creased, lambda xy: ORIGIN + 2 * xy])
def test_it_is_at_most_5_percent_worse_elsewhere(truth):
    random, points = np.random.default_rng(5), control_points(truth, noise=0.5)
    source = random.uniform((20, -280), (380, -20), (4000, 2))
    target = truth(source) + random.normal(0, 0.5, source.shape)
    plain, exact = (
        lengths(rbnc.fit(points, exact=exact).residuals_at(source, target)).mean()
        for exact in (False, True)
    )
    assert exact < 1.05 * plain


@settings(max_examples=12)
@example(43951, 3)
@given(st.integers(0, 10**6), st.sampled_from([0.05, 0.5, 3]))
def test_close_points_that_disagree_are_met_without_a_fold(seed, gap):
    random = np.random.default_rng(seed)
    source = grid_over((0, 0, 100, 100), 4, 4)
    source = np.vstack([source, source[:6] + random.normal(0, gap, (6, 2))])
    target = ORIGIN + source + random.normal(0, 0.5, source.shape)
    model = rbnc.fit(source, target, method="geometric", geometry="affine", exact=True)
    unmet = lengths(model.offsets) > 1e-6
    assert unmet.any() == any("cannot pass" in warning for warning in model.findings.warnings)
    assert unmet.sum() <= (0 if gap > 0.1 else 2)
    # Between a very close pair the whole is too sheared for finite differences, but no round is.
    geometry, exactness = model.transform.stages
    places = geometry((source + AROUND).reshape(-1, 2))
    for bumps in exactness.rounds:
        assert (determinants(np.eye(2) + jacobians(bumps, places, 1)) > 0).all()
        places = places + bumps(places)


def test_one_source_with_two_kept_targets_is_named():
    source = np.vstack([grid_over((0, 0, 100, 100), 3, 3), [50, 50]])
    target = ORIGIN + source + np.eye(10, 2, -9)
    model = rbnc.fit(source, target, exact=True, keep=[4, 9])
    assert "cannot pass through these points without folding: 5 (" in model.findings.warnings[-1]


def test_known_points_of_a_cadastre_keep_their_coordinates(real_data):
    table = np.loadtxt(real_data / "sets/datum-kastoria-cadastre.csv", delimiter=",", skiprows=1)
    fitted, others = np.split(np.random.default_rng(0).permutation(table), [200])
    plain, exact = (
        rbnc.fit(fitted[:, :2], fitted[:, 2:], keep=range(200), exact=exact) for exact in (0, 1)
    )
    assert lengths(exact.offsets).max() < 1e-8
    assert not folds_near(exact, 3)
    before, after = (lengths(m.residuals_at(others[:, :2], others[:, 2:])) for m in (plain, exact))
    assert after.mean() < 1.05 * before.mean()


@pytest.mark.parametrize(
    "options", [{}, {"exact": True}, {"geometry": "affine"}, {"geometry": "similarity"}], ids=str
)
@pytest.mark.parametrize("links", [1, 3])
def test_points_that_map_to_themselves_hold_their_surroundings_still(links, options, tmp_path):
    pins = ORIGIN + grid_over((0, 0, 500, 500), 6, 6)
    pins = pins[np.abs(pins - ORIGIN - 250).max(axis=1) > 100]
    moved = ORIGIN + np.array([[250.0, 250], [220, 270], [280, 230]])[:links]
    shifted = moved + np.array([[4, 1], [3, 2], [4, -1]])[:links]
    source, target = np.vstack([pins, moved]), np.vstack([pins, shifted])
    rbnc.fit(source, target, SWISS, **options).save(tmp_path / "sheet.json")
    model = rbnc.load(tmp_path / "sheet.json")
    assert not model.outliers
    assert model.forward(source) == pytest.approx(target, abs=1e-6)
    grid = ORIGIN + grid_over((-900, -900, 1400, 1400), 200, 200)
    shifts, out = lengths(model.forward(grid) - grid), np.abs(grid - ORIGIN - 250).max(axis=1)
    assert shifts[out >= 150].max() < 0.01
    assert 2.5 < shifts[out < 30].min() < shifts.max() < 5
    assert not len(model.folds)


def test_a_shear_that_leaves_a_row_in_place_is_no_rubber_sheet():
    source = grid_over((0, 0, 90, 90), 4, 4)
    model = rbnc.fit(source, source @ [[1, 0], [0.1, 1]])
    assert model.forward([0, 900]) == pytest.approx(np.array([[90, 900]]), abs=0.01)


def test_processing_gives_each_points_offset_beside_its_error(run, tmp_path):
    rbnc.write_gcps(control_points(), points := tmp_path / "sheet.points")
    for options, met in (({"EXACT": True}, 80), ({"EXACT_KEPT": True, "KEEP": "2, 7"}, 2)):
        outputs = {"MODEL": tmp_path / "model.json", "RESIDUALS": "TEMPORARY_OUTPUT"}
        layer = run("fitmodel", GCP_FILE=points, **options, **outputs)["RESIDUALS"]
        rows = list(layer.getFeatures())
        assert sum(row["offset"] < 1e-6 for row in rows) == met
        assert min(row["error"] for row in rows) > 1e-3
