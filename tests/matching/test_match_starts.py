"""Rasters that share only the direction of their edges, found at any turn and scale."""

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from matched_pair import LAND
from rbnc.benchmarks.pairs import Copy, landscape, save
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.matching.orientation import orientation_field
from rbnc.rbnc_plugin.matching.picture import Picture
from rbnc.rbnc_plugin.matching.raster import Raster
from rbnc.rbnc_plugin.matching.search import Search
from scipy import ndimage

QUIET = rbnc.Feedback()


def outlines(values):
    """A line drawing of a photo: it has none of its grey values."""
    edges = ndimage.gaussian_gradient_magnitude(values, 1.2)
    return 240 - 200 * np.clip(edges / np.quantile(edges, 0.98), 0, 1)


def test_a_negative_has_the_same_field_and_a_quarter_turn_negates_it():
    values = LAND[:60, :60].astype(np.float32)
    field = orientation_field(values)
    assert orientation_field(255 - values) == pytest.approx(field, abs=1e-3)
    assert orientation_field(np.rot90(values)) == pytest.approx(-np.rot90(field), abs=1e-3)
    assert 0.3 < np.abs(field).max() <= 1


@settings(max_examples=6)
@given(turn=st.floats(0, 360), mirrored=st.booleans(), swapped=st.booleans())
def test_the_search_finds_a_part_at_any_turn(tmp_path_factory, turn, mirrored, swapped):
    folder, copy = tmp_path_factory.mktemp("search"), Copy(LAND, turn, bend=0)
    part = copy.values()[90:330, 160:400][:: -1 if mirrored else 1]
    rasters = [save(folder / "a.tif", part), save(folder / "b.tif", LAND)]
    places = np.array([[60.0, 60], [180, 70], [110, 190]])
    whole = (places * [1, -1] + [0, 240] if mirrored else places) + [160, 90]
    pairs = [places, copy.truth(whole * [1, -1]) * [1, -1]]
    if swapped:
        rasters, pairs = rasters[::-1], pairs[::-1]
    search = Search(*(Picture(Raster.open(path, None), QUIET) for path in rasters))
    best = search.placements([0.9, 1.0, 1.1], QUIET, mirrored=mirrored)[0]
    assert lengths(best(pairs[0]) - pairs[1]).max() < 15


@pytest.mark.parametrize(("turn", "scale"), [(23, 1.3), (250, 0.8)])
def test_a_line_drawing_is_matched_to_a_photo_without_a_start(tmp_path, turn, scale):
    copy, log = Copy(outlines(LAND), turn, scale, bend=0.5), []
    image, reference = save(tmp_path / "a.tif", copy.values()), save(tmp_path / "b.tif", LAND)
    points = rbnc.match_points(image, reference, feedback=rbnc.Feedback(info=log.append))
    assert "every turn and scale" in log[0]
    assert "direction of their edges" in log[1]
    errors = copy.errors(points.source, points.target)
    assert len(points) > 80
    assert errors.mean() < 0.8 * max(scale, 1)
    stated = np.sqrt(np.trace(points.target_covariance, axis1=1, axis2=2))
    assert 0.4 < np.median(errors / stated) < 2


def test_a_small_drawing_is_found_in_a_large_photo(tmp_path):
    land = landscape(1200, 900, 3)
    image = save(tmp_path / "a.tif", np.rot90(outlines(land)[500:720, 800:1020], 2))
    points = rbnc.match_points(image, save(tmp_path / "b.tif", land))
    assert lengths(points.target + points.source - (1020, -720)).mean() < 0.8


@pytest.mark.parametrize("name", ["map-MO3", "sar-SO4", "night-DN3"])
def test_real_unlike_pairs_match_without_a_start(real_data, name):
    pair = real_data / "pairs" / name
    marks = np.loadtxt(pair / "truth.csv", delimiter=",", skiprows=1) * [1, -1, 1, -1]
    model = rbnc.fit(rbnc.match_points(pair / "image.jpg", pair / "reference.jpg"))
    assert lengths(model.forward(marks[:, :2]) - marks[:, 2:]).mean() < 3


def test_rough_points_that_agree_exactly_but_are_all_off_do_not_veto_a_partial_match(tmp_path):
    changed = np.where((np.indices(LAND.shape)[0] - 210) ** 2 < 70**2, LAND, landscape(560, 420, 7))
    source = grid_over((40, -380, 520, -40), 6, 5)
    rough = rbnc.ControlPoints.of(source, source + np.array([4, 3]))
    image, reference = save(tmp_path / "a.tif", changed), save(tmp_path / "b.tif", LAND)
    points = rbnc.match_points(image, reference, rough)
    assert np.median(lengths(points.target - points.source)[points.quality > 0]) < 0.1
