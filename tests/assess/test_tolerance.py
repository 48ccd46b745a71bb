"""Pass or fail."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from bent_sheet import measured
from rbnc.rbnc_plugin.assess.tolerance import judge

GRID = np.indices((5, 4)).reshape(2, -1).T * 100.0


def with_checks(errors):
    """A perfect shift, and check points that miss it by `errors`."""
    source = np.random.default_rng(0).uniform(0, 300, (len(errors), 2))
    target = source + 7 + np.outer(errors, (0.6, 0.8))
    check = np.arange(len(GRID) + len(errors)) >= len(GRID)
    points = np.vstack([GRID, source]), np.vstack([GRID + 7, target])
    return rbnc.fit(rbnc.ControlPoints.of(*points, check=check))


@pytest.mark.parametrize(
    ("errors", "verdicts"),
    [
        ([0.5] * 40, "pass pass pass"),
        ([0.5] * 38 + [2] * 2, "fail pass pass"),
        ([0.5] * 37 + [2] * 3, "fail fail pass"),
        ([0.5] * 39 + [9], "fail pass fail"),
        ([0.1] * 9 + [1.01], "fail fail pass"),  # nine in ten are not 95 %
    ],
)
def test_check_points_decide_where_there_are_any(errors, verdicts):
    model = with_checks(errors)
    assert [judge(model, 1, each).verdict for each in ("every", "95%", "rmse")] == verdicts.split()


def test_an_exact_fit_is_judged_at_points_left_out_even_if_they_are_offered_as_checks():
    points = measured(30)
    model = rbnc.fit(points, exact=True)
    assert np.abs(model.offsets).max() < 1e-5
    for check in (None, rbnc.check_model(model, points.take(np.arange(3)))):
        judgement = judge(model, 0.1, check=check)
        assert (judgement.verdict, judgement.at_check_points) == ("fail", False)
        assert (judgement.figure, len(judgement.errors)) == (model.accuracy.maximum, 30)


def test_a_point_that_was_set_aside_fails_until_it_is_disabled():
    points = measured(60)
    points.target[7] += 300
    model = rbnc.fit(points)
    assert model.outliers == (7,)
    assert judge(model, 50).verdict == "fail"
    judgement = judge(rbnc.fit(replace(points, enabled=np.arange(60) != 7)), 50)
    assert (judgement.verdict, judgement.disabled) == ("pass", 1)


def test_a_check_point_that_the_model_cannot_place_fails():
    model = with_checks([0.1])
    check = rbnc.check_model(model, rbnc.ControlPoints.of([[5, 5], [9, 9]], [[12, 12], [16, 16]]))
    check.residuals[1] = np.nan
    assert judge(model, 1, check=check).verdict == "fail"


@pytest.mark.parametrize(
    ("count", "options"), [(3, {}), (30, {"method": "tps", "validate": False})]
)
def test_without_a_test_there_is_no_pass(count, options):
    assert judge(rbnc.fit(measured(count), **options), 1e9).verdict == "untested"


@pytest.mark.parametrize("given", [(0,), (-1,), (np.nan,), (np.inf,), ("1",), (1, "most")])
def test_nonsense_is_refused(given):
    with pytest.raises(rbnc.RbncError, match="must be"):
        judge(with_checks([0.1]), *given)
