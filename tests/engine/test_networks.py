"""The networks' numerics, against the slow and obvious way."""

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from planted import affine, noise, oblique, pixels, wavy
from rbnc.rbnc_plugin.base.arrays import propagate, squared_distances
from rbnc.rbnc_plugin.engine.geometric import Projective
from rbnc.rbnc_plugin.engine.geometric.polynomial import monomials
from rbnc.rbnc_plugin.engine.methods.structure import moran
from rbnc.rbnc_plugin.engine.neighbours import nearest
from rbnc.rbnc_plugin.engine.networks import levenberg, patches, tanh
from rbnc.rbnc_plugin.engine.networks.collocation import HypothesisGrid, collocate
from rbnc.rbnc_plugin.engine.networks.kriging import RandomField
from rbnc.rbnc_plugin.engine.networks.radial import Kernel
from rbnc.rbnc_plugin.engine.networks.residuals import Residuals
from rbnc.rbnc_plugin.engine.sample import Sample
from rbnc.rbnc_plugin.engine.scaling import Scaling
from rbnc.rbnc_plugin.engine.uncertainty.posterior import Posterior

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
    [kernel], [variance], bend = kriging.field.kernels, kriging.field.variances, kriging.field.bend
    prior = variance * kernel(squared_distances(unit, unit)) + bend * (unit @ unit.T) ** 2
    terms = monomials(unit, 1)
    data = prior[:60, :60] + np.diag(kriging.noises.ravel())
    system = np.block([[data, terms[:60]], [terms[:60].T, np.zeros((3, 3))]])
    sides = np.hstack([prior[60:, :60], terms[60:]])
    expected = prior[60:, 60:] - sides @ np.linalg.solve(system, sides.T)
    assert kriging.joint_errors(probe) == pytest.approx(expected, rel=1e-4, abs=1e-6)
    errors = kriging.predict(probe, lesson.values)[1].ravel()
    assert errors == pytest.approx(np.diag(expected), rel=1e-4)


@pytest.mark.parametrize("ties", [0, 3])
def test_the_posterior_matches_a_gaussian_that_is_conditioned_directly(ties):
    rng, source = np.random.default_rng(0), pixels(13)
    scaling, geometry = Scaling.round(source), Projective.fit(Sample(source, oblique(source)))
    unit, root = scaling.apply(source), rng.normal(0, 0.1, (8, 8))
    noises = 1e-4 * (propagate(rng.normal(size=(9, 2, 2)), np.eye(2)) + np.eye(2))
    of_ties = 1e-4 * propagate(rng.normal(size=(2 * ties, 2 * ties)), np.eye(2 * ties))
    field = RandomField((Kernel("Matérn"),), np.array([1e-3]), 2e-3, 1e-4)
    posterior = Posterior(scaling, unit[:9], field, noises, noises[0], geometry, root, of_ties)

    slopes = geometry.slopes(source) * scaling.scale[0]
    design = np.linalg.solve(slopes, geometry.design(source)).reshape(26, 8) @ root
    prior = np.kron(field.between(unit, unit), np.eye(2)) + design @ design.T
    seen = prior[:18, :18] + np.einsum("ij,iab->iajb", np.eye(9), noises).reshape(18, 18)
    shares = np.linalg.solve(seen, prior[:18, 18:]).T
    left = prior[18:, 18:] - shares @ prior[:18, 18:]
    left += propagate(shares[:, 18 - 2 * ties :], of_ties)
    to_plane = np.einsum("ij,iab->iajb", np.eye(4), slopes[9:]).reshape(8, 8)
    expected = propagate(to_plane, left).reshape(4, 2, 4, 2)
    assert posterior.joint(source[9:]) == pytest.approx(expected, abs=1e-6 * expected.max())
    own = np.einsum("iaib->iab", expected)
    assert posterior.times(4).at(source[9:], False) == pytest.approx(4 * own, abs=1e-5 * own.max())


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
