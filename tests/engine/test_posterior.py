"""Soukup's posterior, against a sampler that knows nothing of its derivation."""

import numpy as np
import pytest
import rbnc

SOURCE = np.array([[0.0, 0], [10, 1], [9, 11], [-1, 8], [4, 5], [13, 6]])
TARGET = np.array(
    [[1.2, -0.4], [16.0, 12.9], [3.1, 26.4], [-10.9, 10.3], [1.4, 12.9], [13.8, 25.1]]
)
SIGMA, TAU = np.array([0.5, 0.9, 0.7, 1.2, 0.4, 0.8]), 0.6  # large, so that it is not Gaussian
OBJECT = np.array([[3.0, 3], [25, -4]])


@pytest.fixture(scope="module")
def draws():
    """Gibbs sampling of equation 7, with the true source positions among the unknowns."""
    rng, chains = np.random.default_rng(0), 40_000
    z, t = SOURCE @ [1, 1j], TARGET @ [1, 1j]

    def normal(*shape):
        return rng.normal(size=(*shape, 2)) @ [1, 1j]

    true = np.tile(z, (chains, 1))
    for _ in range(80):
        middle = true.mean(axis=1, keepdims=True)
        size = (np.abs(true - middle) ** 2).sum(axis=1, keepdims=True)
        m = ((true - middle).conj() * t).sum(axis=1, keepdims=True) / size
        m += normal(chains, 1) * TAU / np.sqrt(size)
        s = t.mean() - m * middle + normal(chains, 1) * TAU / np.sqrt(len(z))
        precision = SIGMA**-2 + np.abs(m / TAU) ** 2
        true = (z / SIGMA**2 + m.conj() * (t - s) / TAU**2) / precision
        true += normal(chains, len(z)) / np.sqrt(precision)
    moved = m * (OBJECT @ [1, 1j] + 0.3 * normal(chains, 2)) + s
    return np.hstack([m, s]).view(float), moved.view(float)


@pytest.fixture(scope="module")
def posterior():
    return rbnc.SimilarityPosterior.of(SOURCE, TARGET, SIGMA, TAU)


def agree(mean, covariance, draws):
    deviations = draws.std(axis=0)
    assert (mean - draws.mean(axis=0)) / deviations == pytest.approx(0, abs=0.02)
    assert (covariance - np.cov(draws.T)) / np.outer(deviations, deviations) == pytest.approx(
        0, abs=0.03
    )


def test_the_parameters_are_those_sampled(posterior, draws):
    agree(*posterior.parameters(), draws[0])


def test_an_object_s_points_are_jointly_those_sampled(posterior, draws):
    mean, covariance = posterior.transformed(OBJECT, 0.3)
    agree(mean.ravel(), covariance.reshape(4, 4), draws[1])


def test_a_point_s_density_is_that_sampled(posterior, draws):
    counts, x, y = np.histogram2d(*draws[1][:, :2].T, bins=16, density=True)
    middles = np.stack(np.meshgrid(x[1:] + x[:-1], y[1:] + y[:-1], indexing="ij"), axis=-1) / 2
    density = posterior.density(OBJECT[0], 0.3, middles.reshape(-1, 2))
    assert density == pytest.approx(counts.ravel(), abs=0.06 * counts.max())


def test_a_similarity_model_takes_its_covariance_from_the_posterior():
    source, target = SOURCE[:2] * 100, TARGET[:2] * 100
    model = rbnc.fit(source, target, source_sigma=2, target_sigma=1)
    expected = rbnc.SimilarityPosterior.of(source, target, 2, 1).transformed(OBJECT)[1]
    assert model.joint_covariance(OBJECT) == pytest.approx(expected, abs=1e-6)


def test_other_models_take_source_errors_by_linearisation():
    source, target = SOURCE[:3] * 100, SOURCE[:3] * (300, 100)
    model = rbnc.fit(source, target, source_sigma=2, target_sigma=1)
    assert model.covariance(source[0], noise=False)[0] == pytest.approx(np.diag([37, 5]), abs=1e-4)
