"""Tiles stay within their tolerance of a mapping, and give one answer for one position."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.errors import Cancelled
from rbnc.rbnc_plugin.base.feedback import Feedback
from rbnc.rbnc_plugin.vector.tiles import Tiles

BOUNDS = (0.0, -600.0, 1000.0, 0.0)
PLACES = np.random.default_rng(0).uniform((200, -400), (600, -200), (20_000, 2))


def waves(xy, length=90.0):
    return xy + length / 9 * np.sin(xy[:, ::-1] / length) * np.cos(xy / (1.3 * length))


def tiles(mapping, tolerance=0.05, pins=PLACES[:0], feedback=None):
    return Tiles(mapping, BOUNDS, tolerance, pins, feedback or Feedback())


@settings(max_examples=10)
@given(st.floats(2, 400), st.floats(0.002, 0.5))
def test_a_position_gets_one_answer_within_the_tolerance(length, tolerance):
    def mapping(xy):
        return waves(xy, length)

    together = tiles(mapping, tolerance)(PLACES)
    assert lengths(together - mapping(PLACES)).max() <= tolerance / 50
    assert np.array_equal(tiles(mapping, tolerance)(PLACES[77:78]), together[77:78])


def test_the_mapping_is_asked_only_near_the_positions():
    asked = []
    quick = tiles(lambda xy: asked.append(len(xy)) or waves(xy))
    quick(PLACES[:1])
    assert sum(asked) <= 256
    quick(PLACES)
    assert sum(asked) < len(PLACES) / 2


def test_pins_are_met_to_rounding_and_reveal_narrow_bumps():
    def bumpy(xy):
        return waves(xy, 9) + np.exp(-((xy - PLACES[0]) ** 2).sum(axis=1, keepdims=True) / 0.2)

    quick, around = tiles(bumpy, pins=PLACES[:300]), PLACES[0] + (PLACES - PLACES.mean(0)) / 100
    assert quick(PLACES[:300]) == pytest.approx(bumpy(PLACES[:300]), abs=1e-9)
    assert lengths(quick(around) - bumpy(around)).max() < 0.001


def test_jumps_holes_and_far_positions_are_the_mappings_own():
    def torn(xy):
        values = waves(xy) + 40 * (xy[:, :1] + xy[:, 1:] > 150)
        return np.where(np.hypot(*(xy - (300, -300)).T)[:, None] < 60, np.nan, values)

    places = np.vstack([PLACES, [[1e12, 0.0], [np.nan, 1.0], [-5000, 3]]])
    np.testing.assert_allclose(tiles(torn)(places), torn(places), rtol=0, atol=0.001)


def test_cancelling():
    with pytest.raises(Cancelled):
        tiles(waves, feedback=Feedback(cancelled=lambda: True))(PLACES)
