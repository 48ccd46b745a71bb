import subprocess
import sys
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest
import rbnc
from bent_sheet import measured
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score

POINTS = measured(60)
X, Y = POINTS.source, POINTS.target


def test_parameters_are_the_settings_and_survive_cloning():
    assert rbnc.RbncRegressor().get_params() == {"crs": None, **asdict(rbnc.Settings())}
    fitted = rbnc.RbncRegressor(method="geometric", geometry="affine").fit(X, Y)
    copy = clone(fitted)
    with pytest.raises(NotFittedError):
        copy.predict(X)
    expected = rbnc.fit(X, Y, method="geometric", geometry="affine").forward(X)
    assert np.array_equal(copy.fit(X, Y).predict(X), expected)


def test_cross_val_score_gives_minus_the_held_out_error():
    folds = KFold(3, shuffle=True, random_state=0)
    errors = [
        np.linalg.norm(rbnc.fit(X[seen], Y[seen]).forward(X[held]) - Y[held], axis=1).mean()
        for seen, held in folds.split(X)
    ]
    assert -cross_val_score(rbnc.RbncRegressor(), X, Y, cv=folds) == pytest.approx(errors)


def test_a_grid_search_finds_that_a_bent_sheet_needs_a_correction():
    search = GridSearchCV(rbnc.RbncRegressor(), {"method": ["geometric", "auto"]}, cv=3).fit(X, Y)
    assert search.best_params_ == {"method": "auto"}
    assert search.best_estimator_.model_.accuracy.known


def test_the_score_is_in_ground_metres():
    degrees = X * 1e-5 + (10, 60)
    estimator = rbnc.RbncRegressor(crs="EPSG:4326").fit(X, degrees)
    assert estimator.score(X, degrees + np.array([1e-4, 0])) == pytest.approx(-5.58, rel=0.01)


def test_the_package_works_without_scikit_learn():
    script = """
import inspect, sys
sys.modules["sklearn"] = None
import conftest, rbnc
from rbnc import *
inspect.getmembers(rbnc)
try:
    rbnc.RbncRegressor
except RbncError as error:
    print(error)
"""
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=Path(__file__).parents[1],
        capture_output=True,
        text=True,
    )
    assert "needs scikit-learn" in done.stdout, done.stderr
