"""The networks' numerics, against the slow and obvious way."""

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import affine, noise, pixels, wavy
from rbnc.rbnc_plugin.base.arrays import squared_distances
from rbnc.rbnc_plugin.engine.geometric.polynomial import monomials
from rbnc.rbnc_plugin.engine.methods.structure import moran
from rbnc.rbnc_plugin.engine.neighbours import nearest
from rbnc.rbnc_plugin.engine.networks import levenberg, patches, tanh
from rbnc.rbnc_plugin.engine.networks.collocation import HypothesisGrid, collocate
from rbnc.rbnc_plugin.engine.networks.residuals import Residuals

QUIET = rbnc.Feedback()


def test_a_stacked_step_is_the_levenberg_marquardt_step():
    rng = np.random.default_rng(0)
    unit, goals, emphasis = rng.uniform(-1, 1, (30, 2)), noise(30), rng.uniform(0, 2, (3, 30))
    weights, inputs = tanh.initial_weights(3, 4, rng), tanh.as_inputs(unit)
    stack = levenberg._Stack(weights, unit, goals, emphasis)
    stack.decay += 0.05
    for one, root, step, fixed in zip(weights, np.sqrt(emphasis), stack._solve()[0], stack.fixed()):
        shifts = 1e-6 * np.eye(len(one))
        ahead, behind = (tanh.respond(one + s, inputs)[1] for s in (shifts, -shifts))
        jacobian = ((ahead - behind) / 2e-6 * root).reshape(len(one), -1).T
        errors = ((goals.T - tanh.respond(one[None], inputs)[1][0]) * root).ravel()
        normal, identity = jacobian.T @ jacobian, np.eye(len(one))
        expected = np.linalg.solve(
            normal + (0.05 + levenberg.FIRST_DAMPING) * identity, jacobian.T @ errors - 0.05 * one
        )
        assert step == pytest.approx(expected, abs=1e-5)
        assert fixed == pytest.approx(np.trace(np.linalg.solve(normal + 0.05 * identity, normal)))


def test_early_stopping_does_not_learn_the_watched_points():
    rng = np.random.default_rng(0)
    unit, watched = rng.uniform(-1, 1, (60, 2)), np.tile(np.arange(60) < 10, (8, 1))
    start, goals = tanh.initial_weights(8, 10, rng), noise(60, 0.3)
    weights = levenberg.train_early_stopping(start, unit, goals, np.ones((8, 60)), watched, QUIET)
    errors = tanh.respond(weights, tanh.as_inputs(unit))[1] - goals.T
    assert 0.15 < errors[..., 10:].std() < 0.4  # with 52 weights it could get far lower
    assert errors[..., :10].std() > 0.2


@pytest.fixture(scope="module")
def lesson():
    source = pixels(60)
    noises = np.random.default_rng(2).uniform(0.5, 2, 60)
    return Residuals.plain(source, wavy(source) - affine(source) + noise(60), noises)


def test_closed_form_leave_one_out_matches_training_without_the_point(lesson):
    whole = collocate(lesson, HypothesisGrid(), QUIET)
    again = [
        collocate(lesson.take(np.arange(60) != row), HypothesisGrid(), QUIET).network(
            lesson.source[[row]]
        )[0]
        for row in range(30)
    ]
    errors = np.linalg.norm(again - lesson.values[:30], axis=1).mean()
    assert np.linalg.norm(again - whole.held_out[:30], axis=1).mean() < 0.1 * errors


def test_kriging_covariance_matches_the_bordered_system(lesson):
    kriging, probe = collocate(lesson, HypothesisGrid(), QUIET).kriging, 1.5 * pixels(7, 5)
    unit = np.vstack([kriging.centres, kriging.scaling.apply(probe)])
    prior = kriging.kernel(squared_distances(unit, unit)) + kriging.bend * (unit @ unit.T) ** 2
    terms = monomials(unit, 1)
    data = prior[:60, :60] + np.diag(kriging.noise * kriging.noises)
    system = np.block([[data, terms[:60]], [terms[:60].T, np.zeros((3, 3))]])
    sides = np.hstack([prior[60:, :60], terms[60:]])
    expected = kriging.variance * (prior[60:, 60:] - sides @ np.linalg.solve(system, sides.T))
    assert kriging.joint(probe) == pytest.approx(expected, rel=1e-4, abs=1e-6)
    assert kriging.predict(probe, lesson.values)[1] == pytest.approx(np.diag(expected), rel=1e-4)


@settings(max_examples=15)
@given(st.integers(7, 900), st.integers(0, 99), st.floats(1, 6))
def test_nearest_neighbours_are_those_of_brute_force(count, seed, clustering):
    points = np.random.default_rng(seed).random((count, 2)) ** clustering
    distances = np.linalg.norm(points[:, None] - points, axis=2)
    found = np.take_along_axis(distances, nearest(points, 5), axis=1)
    assert found == pytest.approx(np.sort(distances, axis=1)[:, 1:6], abs=1e-7)


@settings(max_examples=10)
@given(st.integers(5, 5000), st.integers(0, 99))
def test_the_weights_of_patches_sum_to_one_everywhere(count, seed):
    tree, members = patches.divide(pixels(count, seed))
    probe, total = 3 * pixels(300) - (1000, -1000), np.zeros(300)
    for _, rows, weights in patches.shares(tree, probe):
        total[rows] += weights
    assert total == pytest.approx(1)
    assert len(np.unique(np.concatenate(members))) == count


def test_the_structure_test_gives_even_p_values_on_noise_and_finds_waves():
    source, ones = pixels(40), np.ones(40)
    chances = np.array([moran(source, noise(40, 1, seed), ones).p_value for seed in range(400)])
    assert [(chances < level).mean() for level in (0.05, 0.5)] == pytest.approx(
        [0.05, 0.5], abs=0.05
    )
    assert moran(source, wavy(source) - affine(source) + noise(40, 5), ones).found
