"""A lattice stays within its tolerance of the mapping, and costs less than the mapping."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from rbnc.rbnc_plugin.base.bounds import Bounds
from rbnc.rbnc_plugin.base.errors import Cancelled
from rbnc.rbnc_plugin.base.feedback import Feedback
from rbnc.rbnc_plugin.engine.lattice import Lattice

BOUNDS = Bounds(0.0, -600.0, 1000.0, 0.0)
PLACES = np.random.default_rng(0).uniform(BOUNDS[:2], BOUNDS[2:], (50_000, 2))


def waves(xy, length=90.0):
    return 5 * np.sin(xy[:, ::-1] / length) * np.cos(xy / (1.3 * length))


def worst(lattice, mapping, xy=PLACES):
    return np.nanmax(np.linalg.norm(lattice(xy) - mapping(xy), axis=1))


@settings(max_examples=10)
@given(st.floats(15, 400), st.floats(0.002, 0.5))
def test_smooth_mappings_stay_within_tolerance(length, tolerance):
    def mapping(xy):
        return waves(xy, length)

    assert worst(Lattice.fit(mapping, BOUNDS, tolerance), mapping) <= tolerance


def test_the_mapping_is_asked_seldom():
    asked = []
    lattice = Lattice.fit(lambda xy: asked.append(len(xy)) or waves(xy), BOUNDS, 0.01)
    lattice(PLACES)
    assert sum(asked) < len(PLACES) / 10


def test_a_probe_reveals_a_bump_between_nodes():
    centre = np.array([[412.0, -291.0]])

    def bump(xy):
        return np.exp(-((xy - centre) ** 2).sum(axis=1, keepdims=True) / 8)

    around = centre + np.random.default_rng(1).normal(0, 4, (2000, 2))
    assert worst(Lattice.fit(bump, BOUNDS, 0.01), bump, around) > 0.5
    assert worst(Lattice.fit(bump, BOUNDS, 0.01, probes=centre), bump, around) <= 0.01


@pytest.mark.parametrize("uses", [10, np.inf])
def test_jumps_and_holes_are_kept(uses):
    def torn(xy):
        values = waves(xy) + 40 * (xy[:, :1] + xy[:, 1:] > 500)
        return np.where(np.hypot(*(xy - (300, -300)).T)[:, None] < 120, np.nan, values)

    lattice = Lattice.fit(torn, BOUNDS, 0.02, uses=uses)
    assert np.array_equal(np.isnan(lattice(PLACES)), np.isnan(torn(PLACES)))
    assert worst(lattice, torn) <= 0.02


def test_it_is_exact_outside_and_has_no_seam():
    lattice = Lattice.fit(waves, BOUNDS, 1.0)
    outside = np.array([[-500.0, 3.0], [1e12, 0.0], [np.nan, 1.0]])
    np.testing.assert_array_equal(lattice(outside), waves(outside))
    path = np.column_stack([np.linspace(900, 1100, 200_001), np.full(200_001, -123.0)])
    assert np.abs(np.diff(lattice(path) - waves(path), axis=0)).max() < 1e-5


def test_a_grid_of_positions_gives_the_same_values():
    lattice = Lattice.fit(waves, BOUNDS, 0.1)
    x, y = np.linspace(400, 1200, 90), np.linspace(50, -500, 70)
    wanted = x > -y[:, None]
    values = lattice.over(x, y, wanted)
    np.testing.assert_allclose(values[wanted], lattice(np.dstack(np.meshgrid(x, y))[wanted]))
    assert np.isnan(values[~wanted]).all()


def test_bounds_may_be_a_line_or_a_point():
    for bounds in (Bounds(0, 5, 100, 5), Bounds(7, 5, 7, 5)):
        assert worst(Lattice.fit(waves, bounds, 0.01), waves, np.array([[7.0, 5.0]])) <= 0.01


def test_cancelling():
    with pytest.raises(Cancelled):
        Lattice.fit(waves, BOUNDS, 0.01, feedback=Feedback(cancelled=lambda: True))
