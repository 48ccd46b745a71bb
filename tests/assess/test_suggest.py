from dataclasses import replace

import numpy as np
import pytest
import rbnc
from bent_sheet import FRAME, measured, truth
from rbnc.rbnc_plugin.base.bounds import grid_over

LEFT_HALF = ((0, -800), (500, 0))


@pytest.fixture(scope="module")
def model():
    return rbnc.fit(measured(50, box=LEFT_HALF))


def test_ten_suggested_points_cut_the_true_error_more_than_ten_random_ones():
    everywhere, errors = grid_over(FRAME.bounds, 25, 20), []
    for seed in range(5):
        first, noise = (
            measured(30, seed, crs=None),
            np.random.default_rng(seed).normal(size=(10, 2)),
        )

        def true_error(added, first=first, noise=noise):
            source = np.vstack([first.source, added])
            model = rbnc.fit(source, np.vstack([first.target, truth(added) + 0.5 * noise]))
            return np.linalg.norm(model.forward(everywhere) - truth(everywhere), axis=1).mean()

        suggested = rbnc.suggest_points(rbnc.fit(first), 10).source
        errors.append([true_error(suggested), true_error(measured(10, seed + 100).source)])
    with_suggested, with_random = np.mean(errors, axis=0)
    assert with_suggested < 0.95 * with_random


def test_suggestions_fill_the_empty_half_and_keep_apart(model):
    found = rbnc.suggest_points(model, 6)
    assert (found.source[:, 0] > 500).sum() >= 5
    assert ((found.source > (0, -800)) & (found.source < (1000, 0))).all()
    gaps = np.linalg.norm(found.source[:, None] - found.source, axis=2)
    assert gaps[np.triu_indices(6, 1)].min() > 100
    assert found.target == pytest.approx(model.forward(found.source))
    assert (np.diff([0, *found.gain, 1]) > 0).all()


@pytest.mark.parametrize("count", [1, 100])
def test_as_many_as_were_asked_for(model, count):
    assert len(np.unique(rbnc.suggest_points(model, count).source, axis=0)) == count


def test_an_extent_confines_them(model):
    extent = (499_200, 5_899_000, 499_300, 5_899_080)
    target = rbnc.suggest_points(model, 10, extent=extent).target
    assert len(target) == 10
    assert ((target >= extent[:2]) & (target <= extent[2:])).all()


def test_none_lies_in_the_sky_of_an_oblique_photo():
    source = measured(40, box=((0, -800), (1000, -400))).source
    target = (source - (500, 0)) / (-200 - source[:, 1:]) * 100  # the horizon is on row 200
    target += np.random.default_rng(1).normal(0, 0.05, source.shape)
    found = rbnc.suggest_points(rbnc.fit(rbnc.ControlPoints.of(source, target, frame=FRAME)))
    assert len(found) == 10
    assert (found.source[:, 1] < -240).all()


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"count": 0}, "1 to 100"),
        ({"count": 101}, "1 to 100"),
        ({"count": 2.5}, "1 to 100"),
        ({"extent": (0, 0, 10, 10)}, "outside the area"),
        ({"extent": (1, 2, 3)}, "x min, y min"),
    ],
)
def test_bad_requests_are_refused(model, options, cause):
    with pytest.raises(rbnc.RbncError, match=cause):
        rbnc.suggest_points(model, **options)


def test_a_model_of_unknown_accuracy_is_sent_to_the_far_corners():
    model = rbnc.fit(measured(3, box=((0, -200), (200, 0))))
    found = rbnc.suggest_points(model, 3)
    assert np.linalg.norm(found.source - (100, -100), axis=1).min() > 500
    assert np.isfinite(found.radius).all()
    released = replace(rbnc.fit(model.points, geometry="affine"), uncertainty=None)  # of 0.1.0
    found = rbnc.suggest_points(released, 3)
    assert (np.abs(found.source - (500, -400)) > (400, 300)).all()
    assert np.linalg.norm(found.source - (100, -100), axis=1).min() > 500
    assert np.isnan(found.radius).all()


def test_exact_points_still_get_suggestions():
    source = measured(20).source
    found = rbnc.suggest_points(rbnc.fit(source, 2 * source), 4)
    assert len(np.unique(found.source, axis=0)) == 4
    assert np.isfinite(found.gain).all()
