"""A warp, a quality map and suggestions keep to the mask."""

import json
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from rasters import Result, fitted, own_coordinates, tilted, turned, warped, write
from rbnc.rbnc_plugin.coordinates.crs import reprojection
from rbnc.rbnc_plugin.coordinates.mask import Mask

SHELL = [(40, -30), (370, -45), (350, -260), (200, -180), (55, -270)]
HOLES = [(100, -80), (160, -85), (130, -140)], [(300, -100), (304, -100), (304, -104), (300, -104)]
MASK = Mask.of([[SHELL, *HOLES]])


@pytest.fixture
def image(tmp_path):
    return own_coordinates(tmp_path / "a.tif", 400, 300)


def assert_cut_to(mask, model, result):
    """Every pixel is shown if its centre comes from the mask, but for a twentieth of a pixel."""
    source = model.inverse(result.centres.reshape(-1, 2))
    nudged = [
        mask.contains(source + shift)
        for shift in 0.05 * np.array([[1, 1], [-1, -1], [1, -1], [-1, 1]])
    ]
    shown = result.shown.ravel()
    assert shown[np.all(nudged, axis=0)].all()
    assert not shown[~np.any(nudged, axis=0)].any()


@pytest.mark.parametrize("truth", [turned(0), turned(35), tilted(250)])
@pytest.mark.parametrize("zoom", [None, 0.7, 9])
def test_the_output_is_the_mask_and_no_larger(image, truth, zoom):
    model = fitted(image, truth)
    result = warped(model, image, mask=MASK, resolution=zoom)
    assert_cut_to(MASK, model, result)
    corners, pixel = truth(np.array(SHELL, float)), result.frame.pixel_size
    expected = (*corners.min(axis=0), *corners.max(axis=0))
    assert result.frame.bounds == pytest.approx(expected, abs=1.01 * pixel)


def test_pixels_are_kept_as_they_are_under_a_mask_that_overhangs(tmp_path):
    planes = np.random.default_rng(0).integers(0, 255, (3, 300, 400), dtype=np.uint8)
    image = write(tmp_path / "a.tif", planes)
    box = [(50, -20), (900, -20), (900, -900), (50, -900)]
    result = warped(fitted(image, turned(0)), image, mask=box)
    assert result.shown.all()
    assert np.array_equal(result.planes[:3], planes[:, 20:, 50:])


def test_a_given_mask_goes_before_the_saved_one_and_that_before_the_models(image):
    model = fitted(image, turned(0))
    hole = Mask.of([[HOLES[0]]])
    model = replace(model, points=replace(model.points, frame=replace(model.frame, mask=hole)))
    model.save(image.with_name("a.json"))
    model = rbnc.load(image.with_name("a.json"))
    assert warped(model, image).frame.size == (60, 60)
    rbnc.save_mask(image, MASK)
    assert warped(model, image).frame.size == (330, 240)
    assert warped(model, image, mask=HOLES[1]).frame.size == (4, 4)
    assert warped(model, image, mask=False).frame.size == (400, 300)


def test_a_mask_that_was_drawn_over_the_result_is_taken_back(image):
    """Its degrees would also pass for a few pixels of the image."""
    model = fitted(image, lambda xy: xy / 20 + (120, -12), "EPSG:4326")
    path = image.with_name("area.geojson")
    for drawn in (MASK.mapped(model.forward), MASK):
        path.write_text(json.dumps(drawn.__geo_interface__))
        assert_cut_to(MASK, model, warped(model, image, mask=path))
    model = fitted(image, turned(20))
    in_degrees = MASK.mapped(model.forward).mapped(reprojection(model.crs, "EPSG:4326"))
    path.write_text(json.dumps(in_degrees.__geo_interface__))
    assert_cut_to(MASK, model, warped(model, image, mask=path))


def test_the_quality_map_and_suggestions_keep_to_the_mask(image):
    noise = np.random.default_rng(0).normal(0, 1, (36, 2))
    points = fitted(image, lambda xy: turned(20)(xy) + noise).points
    model = rbnc.fit(replace(points, frame=replace(points.frame, mask=MASK)))
    rbnc.quality_map(model, image.with_name("quality.tif"), size=120)
    assert_cut_to(MASK, model, Result(image.with_name("quality.tif")))
    assert MASK.contains(rbnc.suggest_points(model, 12).source).all()
