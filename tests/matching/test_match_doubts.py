"""A match that could be wrong is refused, or comes with a warning."""

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from matched_pair import COPY, LAND
from rbnc.benchmarks.pairs import Copy, landscape, save
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.base.chance import surprise
from rbnc.rbnc_plugin.matching.attempt import ground_plane
from rbnc.rbnc_plugin.matching.windows import Matches
from scipy import stats

CORNERS = np.array([[60.0, -60], [300, -60], [300, -300], [60, -300]])


@given(count=st.integers(0, 400), share=st.floats(0, 0.4), luck=st.floats(0.01, 0.5))
def test_the_surprise_is_the_binomial_tail(count, share, luck):
    hits = np.arange(count) < share * count
    tail = stats.binom.sf(hits.sum() - 1, count, luck)
    assert surprise(hits, luck) == pytest.approx(-np.log10(tail), abs=1e-6)


def sheet(land):
    """A map inside a printed frame, with lettering below it and at its side."""
    paper = np.full((440, 420), 250.0)
    letters = np.kron(np.random.default_rng(0).random((147, 140)) < 0.3, np.ones((3, 3)))[:440]
    paper[360:430] -= 230 * letters[360:430]
    paper[:, 360:410] = 250 - 230 * letters[:, 360:410]
    paper[12:348, 12:348], paper[16:344, 16:344] = 10, 250
    paper[20:340, 20:340] = land[:320, :320]
    return paper


@pytest.mark.parametrize("clicked", [True, False])
def test_two_sheets_of_a_series_are_refused_but_two_prints_of_one_match(tmp_path, clicked):
    copy = Copy(sheet(LAND), turn=1, bend=0.2)
    image, clicks = save(tmp_path / "a.tif", copy.values()), copy.clicks() if clicked else None
    points = rbnc.match_points(image, save(tmp_path / "b.tif", copy.original), clicks)
    assert copy.errors(points.source, points.target).mean() < 0.1
    with pytest.raises(rbnc.RbncError, match=r"does not match .* not in the middle"):
        rbnc.match_points(image, save(tmp_path / "c.tif", sheet(landscape(320, 320, 4))), clicks)


@pytest.mark.parametrize("period", [14, 50])
def test_a_repeating_pattern_is_refused_or_with_clicks_warned_of(tmp_path, period):
    pattern = np.tile(LAND[:period, :period], (40, 40))[:480, :480]
    noise = np.random.default_rng(0).normal(0, 3, (360, 360))
    image = save(tmp_path / "a.tif", pattern[30:390, 40:400] + noise)
    reference, warnings = save(tmp_path / "b.tif", pattern), []
    with pytest.raises(rbnc.RbncError, match="more than one place"):
        rbnc.match_points(image, reference)
    clicks = rbnc.ControlPoints.of(CORNERS, CORNERS + np.array([41, -31]))
    rbnc.match_points(image, reference, clicks, feedback=rbnc.Feedback(warn=warnings.append))
    assert "pattern repeats" in warnings[-1]


def test_clicks_a_period_off_give_way_to_the_period_that_fits_better(tmp_path):
    pattern = np.tile(LAND[:50, :50], (9, 10))[:420, :480] * 0.8 + 0.25 * LAND[:, :480]
    image, warnings = save(tmp_path / "a.tif", pattern[30:390, 40:400]), []
    clicks = rbnc.ControlPoints.of(CORNERS, CORNERS + np.array([90, -30]))
    feedback = rbnc.Feedback(warn=warnings.append)
    points = rbnc.match_points(image, save(tmp_path / "b.tif", pattern), clicks, feedback=feedback)
    assert lengths(points.target - points.source - (40, -30)).max() < 0.5


@pytest.mark.parametrize("seed", [1, 2, 4])
def test_a_thing_that_stands_twice_in_the_reference_is_refused(tmp_path, seed):
    land = landscape(700, 420, seed)
    land[100:300, 450:650] = land[60:260, 30:230]
    image = save(tmp_path / "a.tif", land[60:260, 30:230])
    with pytest.raises(rbnc.RbncError, match="more than one place"):
        rbnc.match_points(image, save(tmp_path / "b.tif", land))


def test_roofs_stand_clear_of_the_ground_but_hills_do_not():
    source = grid_over((0, 0, 500, 500), 10, 10)
    flat = source @ [[0.9, 0.1], [-0.1, 0.9]] + np.random.default_rng(0).normal(0, 0.3, (100, 2))

    def plane(heights):
        target, ones = flat + heights[:, None], np.ones(100)
        return ground_plane(Matches(source, target, np.zeros((100, 2, 2)), ones, ones, 100))

    assert lengths(plane(9.0 * (source[:, 0] > 350))(source) - flat).max() < 1.2
    assert plane(3 * np.sin(source[:, 0] / 60) * np.sin(source[:, 1] / 80)) is None


def test_only_what_lies_inside_the_mask_is_matched(tmp_path):
    image, reference = save(tmp_path / "a.tif", COPY.values()), save(tmp_path / "b.tif", LAND)
    rbnc.save_mask(image, [[40, -30], [330, -30], [330, -390], [40, -390]])
    points = rbnc.match_points(image, reference)
    assert len(points) > 80
    assert points.frame.mask.contains(points.source).all()
    assert COPY.errors(points.source, points.target).mean() < 0.1


def test_clicks_beyond_the_matches_stay_in_the_result(tmp_path):
    """The reference shows a third of the image, and the matches alone would lose the rest."""
    image, clicks = save(tmp_path / "a.tif", COPY.values()), COPY.clicks()
    points = rbnc.match_points(image, save(tmp_path / "b.tif", LAND[:, :190]), clicks)
    assert [name for name in points.ids if "given" in name] == ["given 2", "given 3", "given 5"]
    grid = COPY.textured()
    before, after = (COPY.errors(grid, rbnc.fit(some).forward(grid)) for some in (clicks, points))
    assert after.mean() < before.mean()


@pytest.mark.parametrize("with_clicks", [False, True])
def test_leaning_roofs_do_not_pass_for_the_ground(real_data, with_clicks):
    pair = real_data / "pairs/historic-irving"
    marks = np.loadtxt(pair / "truth.csv", delimiter=",", skiprows=1)[::3] * [1, -1, 1, -1]
    clicks = rbnc.ControlPoints.of(*np.hsplit(marks, 2)) if with_clicks else None
    with pytest.raises(rbnc.RbncError, match="leaning roofs"):
        rbnc.match_points(pair / "image.jpg", pair / "reference.jpg", clicks)
