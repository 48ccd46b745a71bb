"""Typed corners, grid crossings and a plan's vertices are not clicks on an old map."""

import json

import numpy as np
import pytest
import rbnc
from hypothesis import example, given, settings
from hypothesis import strategies as st
from osgeo import gdal, osr
from planted import ORIGIN, log_of, noise
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

UP = np.array([1, -1])


@pytest.fixture(scope="module")
def sheets(real_data):
    """Each real sheet's truth, its printed corners, and a fit to any such corners."""
    found = []
    for name, truth in json.loads((real_data / "sheets" / "truth.json").read_text()).items():
        if {"degrees", "crossings"} <= truth.keys():
            image = gdal.Open(str(real_data / "sheets" / name))
            frame = SourceFrame("pixel", size=(image.RasterXSize, image.RasterYSize))
            crs = osr.SpatialReference(to_wkt(truth["grid_crs"])).CloneGeogCS().ExportToWkt()
            west, south, east, north = truth["degrees"]
            corners = np.array([(west, north), (east, north), (east, south), (west, south)], float)

            def fit(target, truth=truth, crs=crs, frame=frame):
                source = np.array(truth["neatline"]) * UP
                return rbnc.fit(rbnc.ControlPoints.of(source, target, crs, frame=frame))

            found.append((truth, corners, fit))
    return found


def test_printed_corners_state_about_the_error_at_the_grid(sheets):
    ratios = []
    for truth, corners, fit in sheets:
        model, crossings = fit(corners), np.array(truth["crossings"])
        target = reprojection(to_wkt(truth["grid_crs"]), model.crs)(crossings[:, 2:])
        errors = lengths(model.residuals_at(crossings[:, :2] * UP, target))
        ratios.append(model.image_error / errors.mean())
    assert len(ratios) >= 5
    assert 1 / 3 < min(ratios) <= max(ratios) < 3


@pytest.mark.parametrize("typo", [15 / 3600, -15 / 3600])
@pytest.mark.parametrize(("rows", "axis"), [([0], 0), ([0], 1), ([0, 3], 0), ([0, 1], 1)])
def test_a_typo_in_a_corner_or_an_edge_never_lowers_the_stated_error(sheets, rows, axis, typo):
    for _, corners, fit in sheets:
        mistyped = corners.copy()
        mistyped[rows, axis] += typo
        assert fit(mistyped).image_error > fit(corners).image_error


def test_grid_crossings_are_trusted_more_than_clicks():
    target = np.array([[1000.0, 2000], [9000, 1000], [8000, 9000], [2000, 7000]]) + ORIGIN
    source = (target - ORIGIN) / 4 - (0, 2500) + noise(4, 2)
    frame = SourceFrame("pixel", size=(2500, 2500))
    typed, clicked = (
        rbnc.fit(rbnc.ControlPoints.of(source, target + shift, frame=frame))
        for shift in (0, 0.123456)
    )
    assert typed.image_error < 0.9 * clicked.image_error


@pytest.mark.parametrize("sigma", [0, 0.004])
@pytest.mark.parametrize("last", [(0, 40), (11.3, 52.9)])
def test_four_points_of_a_plan_give_residuals_scale_and_rotation(last, sigma):
    source = np.array([(0, 0), (60, 0), (60, 40), last]) * 1000.0
    turn = np.array([[np.sqrt(3), 1], [-1, np.sqrt(3)]]) / 2
    model = rbnc.fit(source, source @ turn / 1000 + ORIGIN + noise(4, sigma))
    assert (model.findings.geometry, model.corrected) == ("similarity", False)
    assert lengths(model.residuals).max() < 6 * sigma + 1e-6
    assert 0 < model.image_error < 5 * sigma + 1e-3
    assert "scanned maps" not in model.verdict()
    scale, angle = (parameter.value for parameter in model.findings.parameters[2:])
    assert (scale, angle) == pytest.approx((0.001, 30), rel=1e-3)
    assert f"scale is {scale:.7g}, and its rotation {angle:.4f}°" in log_of(model)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(3, 58), st.booleans(), st.booleans(), st.integers(0, 1000))
@example(4, True, False, 1)  # evenly spaced, as a parallelogram without height would be
@example(8, False, True, 0)
@example(42, True, True, 19)
@example(55, False, True, 10)
@example(70, False, True, 0)
def test_a_row_of_crossings_does_not_flatten_the_map(count, in_degrees, next_row_begun, seed):
    """Typed targets lie exactly in line, and their clicks do not."""
    row = np.column_stack([np.linspace(50, 950, count), np.full(count, -270)])
    picked = np.vstack([row, (950, -640)]) if next_row_begun else row
    far = np.array([(500, -1000), (100, -1300)])
    scale, origin = ((1 / 890, 1 / 1479), (-8.5, 53.18)) if in_degrees else (75, ORIGIN)
    clicks = picked + np.random.default_rng(seed).normal(0, 1, picked.shape)
    model = rbnc.fit(clicks, picked * scale + origin, 4326 if in_degrees else 32632)
    assert lengths(model.residuals_at(far, far * scale + origin)).max() < 30 * 75
    assert np.linalg.cond(model.covariance(far)).max() < 100


def long_row(seed):
    """The clicks and targets of 45 crossings of a grid's first row, and of two below them."""
    row = np.column_stack([np.linspace(300, 6000, 45), np.full(45, -300)])
    picked = np.vstack([row, (300, -1500), (6000, -1500)])
    return picked + np.random.default_rng(seed).normal(0, 1, picked.shape), picked * 5 + ORIGIN


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 44), st.sampled_from([(700, 0), (0, 700), (-1e5, 0)]), st.booleans())
def test_a_typing_error_in_a_long_row_is_found(wrong, error, mirrored):
    clicks, target = long_row(wrong)
    true, clicks = target.copy(), clicks * (1, -1 if mirrored else 1)
    target[wrong] += error
    model = rbnc.fit(clicks, target, 32632)
    assert lengths(model.residuals_at(clicks, true)).max() < 6 * 5
    assert f"oint {wrong + 1} " in log_of(model)


def test_a_long_row_is_met_exactly_if_asked():
    clicks, target = long_row(0)
    model = rbnc.fit(clicks, target, 32632, exact=True)
    assert lengths(model.residuals_at(clicks, target)).max() < 1e-6


def test_noise_along_a_strip_is_seldom_taken_for_perspective():
    """The F test allows one time in a hundred."""
    column, row = np.divmod(np.arange(67), 62)[::-1]
    picked = np.column_stack([50 + 15 * column, -270 - 22 * row])
    draws = picked + np.random.default_rng(0).normal(0, 1, (100, *picked.shape))
    chosen = [rbnc.fit(clicks, picked * 75 + ORIGIN, 32632).findings.geometry for clicks in draws]
    assert chosen.count("projective") <= 6


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.integers(5, 80), st.integers(0, 1000))
def test_targets_in_a_row_are_refused_if_the_clicks_cover_the_image(count, seed):
    corners = [(0, 0), (990, -10), (10, -990), (1000, -1000)]
    clicks = np.vstack([corners, np.random.default_rng(seed).random((count - 4, 2)) * 1000 * UP])
    with pytest.raises(rbnc.RbncError, match="one line"):
        rbnc.fit(clicks, clicks[:, :1] * (1, 2))
