"""Lattices stay within their tolerance of a mapping, and give one answer for one position."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import Bounds
from rbnc.rbnc_plugin.base.errors import Cancelled
from rbnc.rbnc_plugin.base.feedback import Feedback
from rbnc.rbnc_plugin.vector.lattices import Lattices

BOUNDS = Bounds(0.0, -600.0, 1000.0, 0.0)
PLACES = np.random.default_rng(0).uniform((200, -400), (600, -200), (20_000, 2))


def waves(xy, length=90.0):
    return xy + length / 9 * np.sin(xy[:, ::-1] / length) * np.cos(xy / (1.3 * length))


def lattices(mapping, tolerance=0.05, pins=PLACES[:0], feedback=None, of_output=False):
    return Lattices(mapping, BOUNDS, tolerance, pins, feedback or Feedback(), of_output)


@settings(max_examples=10)
@given(st.floats(2, 400), st.floats(0.002, 0.5))
def test_a_position_gets_one_answer_within_the_tolerance(length, tolerance):
    def mapping(xy):
        return waves(xy, length)

    together = lattices(mapping, tolerance)(PLACES)
    assert lengths(together - mapping(PLACES)).max() <= tolerance / 50
    assert np.array_equal(lattices(mapping, tolerance)(PLACES[77:78]), together[77:78])


def test_the_mapping_is_asked_only_near_the_positions_and_once():
    asked = []
    quick = lattices(lambda xy: asked.append(xy) or waves(xy))
    quick(PLACES[:1])
    assert len(np.vstack(asked)) < 5000
    assert np.abs(np.vstack(asked) - PLACES[0]).max() < 1.1 * quick.side < 300
    quick(PLACES)
    assert len(np.vstack(asked)) < 30_000
    asked.clear()
    quick(PLACES + 0.5)
    assert not asked


def test_a_line_of_the_straight_length_bends_by_less_than_half_the_tolerance():
    def mapping(xy):
        return waves(xy, 30)

    turns = np.random.default_rng(1).uniform(0, 2 * np.pi, len(PLACES))
    straight = lattices(mapping, of_output=True).straight(PLACES)
    along = straight[:, None] * np.column_stack([np.cos(turns), np.sin(turns)]) / 2
    middles = (mapping(PLACES - along) + mapping(PLACES + along)) / 2
    assert 0.01 < lengths(middles - mapping(PLACES)).max() < 0.025


def test_pins_are_met_to_rounding_and_reveal_narrow_bumps():
    def bumpy(xy):
        return waves(xy, 9) + np.exp(-((xy - PLACES[0]) ** 2).sum(axis=1, keepdims=True) / 0.2)

    quick, around = lattices(bumpy, pins=PLACES[:300]), PLACES[0] + (PLACES - PLACES.mean(0)) / 100
    assert quick(PLACES[:300]) == pytest.approx(bumpy(PLACES[:300]), abs=1e-9)
    assert lengths(quick(around) - bumpy(around)).max() < 0.001


def test_jumps_holes_and_far_positions_are_the_mappings_own():
    def torn(xy):
        values = waves(xy) + 40 * (xy[:, :1] + xy[:, 1:] > 150)
        return np.where(np.hypot(*(xy - (300, -300)).T)[:, None] < 60, np.nan, values)

    places = np.vstack([PLACES, [[1e12, 0.0], [np.nan, 1.0], [-5000, 3]]])
    np.testing.assert_allclose(lattices(torn)(places), torn(places), rtol=0, atol=0.001)


def test_cancelling():
    with pytest.raises(Cancelled):
        lattices(waves, feedback=Feedback(cancelled=lambda: True))(PLACES)
