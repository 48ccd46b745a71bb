"""The stated uncertainty, against new points and repeated fits."""

import numpy as np
import pytest
import rbnc
from planted import affine, barrel, covered, noise, oblique, pixels, wavy


@pytest.mark.parametrize("truth", [affine, oblique, wavy, barrel])
def test_ellipses_hold_95_percent_of_fresh_points(truth):
    shares = []
    for seed in range(6):
        source, fresh = pixels(70, seed), pixels(500, 20 + seed)
        model = rbnc.fit(source, truth(source) + noise(70, 1, 40 + seed) * (2, 0.7))
        shares.append(covered(model, fresh, truth(fresh) + noise(500, 1, 60 + seed) * (2, 0.7)))
    assert 0.92 < np.mean(shares) < 0.985


@pytest.mark.parametrize("truth", [affine, wavy])
def test_uncertainty_grows_away_from_the_points_and_its_parts_add_up(truth):
    source = pixels(80)
    model = rbnc.fit(source, truth(source) + noise(80))
    probe = np.array([[500.0, -500], [1100, -800], [2000, -500]])  # in line, they would be singular
    own, joint = model.covariance(probe, noise=False), model.joint_covariance(probe)
    assert (np.diff(np.trace(own, axis1=1, axis2=2)) > 0).all()
    assert np.einsum("iaib->iab", joint) == pytest.approx(own, rel=1e-6)
    assert np.linalg.eigvalsh(joint.reshape(6, 6)).min() > 1e-6
    assert np.trace((model.covariance(probe) - own)[0]) == pytest.approx(2, rel=0.6)
    slope = model.jacobian(probe)
    added = model.covariance(probe, source_sigma=3) - model.covariance(probe)
    assert added == pytest.approx(9 * slope @ slope.swapaxes(1, 2))


def test_ellipses_are_larger_where_the_points_are_worse():
    source = pixels(300)
    model = rbnc.fit(source, affine(source) + noise(300) * np.where(source[:, :1] > 500, 5, 1))
    good, bad = np.trace(model.covariance([[150, -500], [850, -500]]), axis1=1, axis2=2)
    assert bad > 8 * good


def test_with_no_redundancy_given_deviations_are_propagated():
    source = np.array([[0.0, 0], [1000, 0], [0, -1000]])
    model = rbnc.fit(source, affine(source), target_sigma=2)
    assert model.covariance(source, noise=False) == pytest.approx(
        np.tile(4 * np.eye(2), (3, 1, 1)), abs=1e-6
    )
