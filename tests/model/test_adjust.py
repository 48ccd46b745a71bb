"""Adjusting the sheets of a series together."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from planted import noise
from rbnc.benchmarks.simulated_series import CORNER, CRS, PIXEL, Series
from rbnc.rbnc_plugin.base.arrays import lengths, solve_pairs
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95

MIDDLE = 1, 1


def adjusted(series, **options):
    """The models, and the warnings."""
    warnings = []
    feedback = rbnc.Feedback(warn=warnings.append)
    return rbnc.adjust(series.sheets, series.ties, feedback=feedback, **options), warnings


def mean_error(series, models, names=None):
    errors = [series.errors(name, models[name])[1] for name in names or models]
    return lengths(np.array(errors)).mean()


@pytest.fixture(scope="module")
def nines():
    """Series of nine sheets, the middle one without points, with their models and warnings."""
    results = []
    for seed in range(12):
        series = Series(seed=seed)
        del series.sheets[MIDDLE]
        results.append((series, *adjusted(series)))
    return results


def test_seams_meet_along_their_whole_length(nines):
    for series, models, warnings in nines:
        assert len(models) == 9
        assert series.gaps(models).max() < 0.5
        assert not warnings


@pytest.fixture(scope="module")
def true_errors(nines):
    """The mean error of adjusted sheets with points, of the middle one, and of separate fits."""
    errors = []
    for series, models, _ in nines:
        separate = {name: rbnc.fit(points) for name, points in series.sheets.items()}
        adjusted_ones = (mean_error(series, models, names) for names in (separate, [MIDDLE]))
        errors.append([*adjusted_ones, mean_error(series, separate)])
    return np.array(errors)


def test_every_series_lies_better_than_its_separate_fits(true_errors):
    together, _, apart = true_errors.T
    assert (together < apart).all()
    assert together.mean() < 0.75 * apart.mean()


def test_a_sheet_without_points_usually_lies_as_well_as_a_separate_fit(true_errors):
    """Not always: a bulge in its middle leaves no trace on its seams."""
    _, middle, apart = true_errors.T
    assert np.median(middle / apart) < 1.2


def test_each_sheet_states_an_honest_error(nines):
    squares, stated, true = [], [], []
    for series, models, _ in nines:
        for name, model in models.items():
            source, errors = series.errors(name, model)
            covariance = model.covariance(source, noise=False)
            squares.append((errors * solve_pairs(covariance, errors)).sum(axis=1))
            if name != MIDDLE:
                stated.append(model.accuracy.mean_error)
                true.append(lengths(errors).mean())
    assert 0.9 < (np.array(squares) < CHI2_95).mean() < 0.995
    assert 0.9 < np.mean(stated) / np.mean(true) < 1.8  # the stated one includes the points' noise


def test_an_adjusted_sheet_is_an_ordinary_model(nines, tmp_path):
    series, models, _ = nines[0]
    for name in (0, 0), MIDDLE:
        model, source = models[name], series.errors(name, models[name])[0]
        model.save(tmp_path / "sheet.json")
        loaded = rbnc.load(tmp_path / "sheet.json")
        assert np.array_equal(loaded.forward(source), model.forward(source))
        assert np.array_equal(loaded.covariance(source), model.covariance(source))
        assert loaded.inverse(model.forward(source)) == pytest.approx(source, abs=1e-4)
        own = model.joint_covariance(source[:5])[range(5), :, range(5)]
        assert own == pytest.approx(model.covariance(source[:5], noise=False), rel=1e-4, abs=1e-6)
        assert len(rbnc.suggest_points(model, 2).source) == 2
        assert "adjusted with its neighbours" in " ".join(model.findings.notes)
    assert models[0, 0].points.ids[:9] == (*"12345678", "tie 1")
    assert loaded.ties.tolist() == [name.startswith("tie ") for name in loaded.points.ids]


@pytest.mark.parametrize("slip", [12, 60, 900])
@pytest.mark.parametrize("size", [(2, 1), (3, 3)])
def test_a_wrong_tie_is_named_and_does_no_harm(size, slip):
    series = Series(*size, tie_noise=0.3, seed=5)
    series.sheets.pop(MIDDLE, None)
    clean = mean_error(series, adjusted(series)[0])
    tie = len(series.ties) // 2 - 1
    name, position = next(iter(series.ties[tie].items()))
    series.ties[tie][name] = position + slip * np.array([0.6, 0.8])
    models, [warning] = adjusted(series)
    assert f"Tie {tie} " in warning
    assert str(name) in warning
    assert mean_error(series, models) < 1.15 * clean


def test_a_wrong_control_point_is_found_with_the_neighbours_help():
    series = Series(2, 2, points=3, distortion=0.5, noise=0.3, tie_noise=0.2)
    points = series.sheets[0, 0]
    series.sheets[0, 0] = replace(points, target=points.target + np.diag([0, 120, 0])[:, 1:])
    models, warnings = adjusted(series)
    assert models[0, 0].outliers == (1,)
    assert "Sheet (0, 0)" in warnings[0]


@pytest.mark.parametrize("ties", [{}, {"hinge": {(0, 0): (50, -50), "lost": (9, -9)}}])
def test_a_sheet_that_nothing_holds_is_named(ties):
    series = Series(2, 1)
    series.sheets["lost"] = rbnc.ControlPoints.of([], [])
    series.ties.update(ties)
    with pytest.raises(rbnc.RbncError, match="Nothing holds sheet lost"):
        adjusted(series)
    models, [warning] = adjusted(series, skip_loose=True)
    assert "sheet lost" in warning
    assert set(models) == {(0, 0), (1, 0)}


def test_sheets_that_hold_only_each_other_are_named():
    series = Series(2, 1, points=0)
    with pytest.raises(rbnc.RbncError, match=r"Nothing holds sheets \(0, 0\), \(1, 0\)"):
        adjusted(series)


def test_one_point_on_each_sheet_holds_the_block():
    series = Series(points=1, distortion=0.5)
    models, warnings = adjusted(series)
    assert not warnings
    assert mean_error(series, models) < 3 * PIXEL


def test_a_sheet_beside_one_seam_is_placed_and_says_how_uncertain_its_far_side_is():
    series = Series(2, 1, distortion=0.5)
    del series.sheets[1, 0]
    model = adjusted(series)[0][1, 0]
    source, errors = series.errors((1, 0), model)
    covariance = model.covariance(source, noise=False)
    assert ((errors * solve_pairs(covariance, errors)).sum(axis=1) < CHI2_95).mean() > 0.9
    assert np.trace(covariance[-1]) > 5 * np.trace(covariance[0])


def test_a_sheet_without_ties_gets_its_own_fit():
    series = Series(2, 1)
    series.sheets["apart"] = points = Series(1, 1, seed=3).sheets[0, 0]
    model = adjusted(series)[0]["apart"]
    assert np.array_equal(model.forward(points.source), rbnc.fit(points).forward(points.source))


def test_a_sheet_with_many_points_keeps_its_accuracy_and_lends_it():
    series = Series(2, 1, points=4)
    series.sheets[0, 0] = Series(2, 1, points=300).sheets[0, 0]  # the same paper
    models = adjusted(series)[0]
    alone = {(0, 0): rbnc.fit(series.sheets[0, 0])}
    assert mean_error(series, models, alone) < 1.2 * mean_error(series, alone)
    assert series.gaps(models).max() < 0.5


@pytest.mark.parametrize("east", [0, 171.24])  # the second lays the series across 180°
def test_longitude_and_latitude_serve_as_well(east):
    series = Series(2, 2, distortion=1)
    del series.sheets[MIDDLE]
    expected = adjusted(series)[0][MIDDLE]

    def lonlat(xy):
        moved = reprojection(to_wkt(CRS), to_wkt(4326))(xy) + np.array([east + 180, 0])
        return np.column_stack([moved[:, 0] % 360 - 180, moved[:, 1]])

    assert 179.9 < lonlat(CORNER[None])[0, 0] < 180 or not east
    for name, points in series.sheets.items():
        series.sheets[name] = rbnc.ControlPoints.of(points.source, lonlat(points.target), 4326)
    model = adjusted(series)[0][MIDDLE]
    source = series.errors(MIDDLE, expected)[0]
    assert lengths(model.residuals_at(source, lonlat(expected.forward(source)))).mean() < PIXEL


def test_sheets_in_different_crss_are_taken_into_the_first():
    series = Series(2, 1)
    points = series.sheets[1, 0]
    target = reprojection(points.crs, to_wkt(32633))(points.target)
    series.sheets[1, 0] = rbnc.ControlPoints.of(points.source, target, 32633)
    assert series.gaps(adjusted(series)[0]).max() < 0.5


@pytest.mark.parametrize(
    ("ties", "complaint"),
    [
        ({7: [(1, 2), (3, 4)]}, "Tie 7 must give"),
        ({7: {(0, 0): (1, np.nan)}}, r"Tie 7 needs one position \(x, y\) on sheet \(0, 0\)"),
        ({7: {(0, 0): "north"}}, "tie 7"),
        ({n: {"a": (n, 0)} for n in range(1001)}, "limit"),
    ],
)
def test_bad_ties_are_refused_by_name(ties, complaint):
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.adjust(Series(1, 1).sheets, ties)


def renamed(series, pair, wrong):
    """The ties, with those of the seam between `pair` naming the `wrong` sheet as its second."""
    return {
        tie: {pair[0]: marks[pair[0]], wrong: marks[pair[1]]} if set(marks) == set(pair) else marks
        for tie, marks in series.ties.items()
    }


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("wrong", [(2, 0), (2, 1), MIDDLE])
def test_a_seam_that_names_the_wrong_sheet_is_named_and_left_out(wrong, seed):
    series = Series(3, 2, seed=seed)
    del series.sheets[MIDDLE]
    clean = mean_error(series, adjusted(series)[0])
    series.ties = renamed(series, ((0, 0), (1, 0)), wrong)
    models, [warning] = adjusted(series)
    assert f"9 ties between sheets (0, 0) and {wrong}" in warning
    assert mean_error(series, models) < 1.5 * clean


def test_a_sheet_between_two_seams_that_contradict_each_other_is_not_misplaced():
    series = Series(2, 2)
    del series.sheets[MIDDLE]
    series.ties = {
        tie: {(0, 0): marks[0, 1], MIDDLE: marks[MIDDLE]} if {*marks} == {(0, 1), MIDDLE} else marks
        for tie, marks in series.ties.items()
    }
    models, warnings = adjusted(series)
    assert "between sheets (0, 0) and (1, 1)" in " ".join(warnings)
    assert mean_error(series, models) < 5 * PIXEL


@pytest.mark.parametrize("slip", [(300, 0), (-400, 500), (0, 250)])
@pytest.mark.parametrize("tie", [1, 2, 3])
def test_one_wrong_tie_of_three_is_named_and_the_rest_goes_on(tie, slip):
    series = Series(2, 1, ties=3, distortion=0.5)
    del series.sheets[1, 0]
    series.ties[tie][1, 0] = series.ties[tie][1, 0] + slip
    models, [warning] = adjusted(series)
    assert f"Tie {tie} " in warning
    assert mean_error(series, models) < 15 * PIXEL


def test_a_sheet_that_cannot_be_fitted_does_not_stop_the_rest():
    series = Series(3, 1)
    series.sheets[2, 0] = replace(series.sheets[2, 0], crs=None)
    models, [warning] = adjusted(series, skip_loose=True)
    assert set(models) == {(0, 0), (1, 0)}
    assert "Sheet (2, 0)" in warning


@pytest.mark.parametrize("has_points", [True, False])
@pytest.mark.parametrize("slip", [(15, 0), (0, 40), (500, 0)])
def test_a_persons_ties_outrank_those_that_were_found(slip, has_points):
    series = Series(2, 1, distortion=0.5)
    if not has_points:
        del series.sheets[1, 0]
    found = {
        f"edge {tie}": {**marks, (1, 0): marks[1, 0] + slip} for tie, marks in series.ties.items()
    }
    series.ties = {**found, "church": series.ties[2], "bridge": series.ties[8]}
    models, [warning] = adjusted(series)
    assert "between sheets (0, 0) and (1, 0)" in warning
    assert not any(model.outliers for model in models.values())
    assert series.gaps(models).mean() < 2


def test_ties_along_masks_give_no_figure_for_the_seams():
    series, log = Series(2, 1), []
    ties = {f"edge {tie}": marks for tie, marks in series.ties.items()}
    model = rbnc.adjust(series.sheets, ties, feedback=rbnc.Feedback(info=log.append))[0, 0]
    assert "miss each other" not in " ".join(log)
    assert np.isnan(model.residuals[model.ties]).all()


def test_a_rough_sheet_does_not_spoil_a_good_neighbour():
    errors = []
    for seed in range(8):
        series = Series(2, 1, noise=0, distortion=0.5, seed=seed)
        for (name, points), sigma in zip(series.sheets.items(), (1, 30)):
            target = points.target + noise(len(points), sigma, 10 * seed + sigma)
            series.sheets[name] = rbnc.ControlPoints.of(
                points.source, target, CRS, target_sigma=sigma
            )
        alone = {(0, 0): rbnc.fit(series.sheets[0, 0])}
        errors.append([mean_error(series, one, alone) for one in (adjusted(series)[0], alone)])
    together, apart = np.mean(errors, axis=0)
    assert together < 1.1 * apart


def test_settings_are_used_or_said_not_to_apply():
    series, log = Series(2, 1), []
    points = series.sheets[0, 0]
    series.sheets[0, 0] = replace(points, target=points.target + 60 * np.eye(8, 2))
    series.sheets["apart"] = points
    settings = rbnc.Settings(exact=True, find_blunders=False, geometry="projective")
    feedback = rbnc.Feedback(info=log.append)
    models = rbnc.adjust(series.sheets, series.ties, settings=settings, feedback=feedback)
    for model in models.values():
        assert model.outliers == ()
        assert lengths(model.offsets[:8]).max() < 1e-6
    assert models["apart"].findings.geometry == "projective"
    assert [line.split("'")[1] for line in log if "does not apply" in line] == ["geometry"]


@pytest.mark.parametrize("metres", [45, 100])
def test_a_misplaced_neighbour_does_not_spoil_a_good_sheet(metres):
    series = Series(2, 1, points=12, distortion=0.3, noise=0.2)
    alone, points = {(0, 0): rbnc.fit(series.sheets[0, 0])}, series.sheets[1, 0]
    series.sheets[1, 0] = replace(points, target=points.target + np.array([0, metres]))
    models, warnings = adjusted(series)
    assert mean_error(series, models, alone) <= mean_error(series, alone)
    assert "(0, 0)" in warnings[0]
