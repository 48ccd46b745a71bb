"""The geometric models, and the choice between them."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from planted import ORIGIN, affine, barrel, log_of, noise, oblique, pixels, true_error
from rbnc.rbnc_plugin.engine.geometric import MODELS, Lens
from rbnc.rbnc_plugin.engine.sample import Sample

CORNERS = np.array([[0.0, 0], [1000, 0], [1000, -1000], [0, -1000]])


def similar(source):
    turned = (source @ [1, 1j]) * 2.5 * np.exp(1j * np.radians(30))
    return np.column_stack([turned.real, turned.imag]) + ORIGIN


TRUTHS = {
    "similarity": similar,
    "rigid": lambda s: (similar(s) - ORIGIN) / 2.5,
    "affine": affine,
    "projective": oblique,
    "polynomial2": lambda s: affine(s) + 1e-4 * s * s[:, ::-1],
    "polynomial3": lambda s: affine(s) + 1e-7 * s**2 * s[:, ::-1],
}


@pytest.mark.parametrize("name", MODELS)
def test_planted_coefficients_are_recovered_and_inverted(name):
    source, truth = pixels(30), TRUTHS[name]
    model = rbnc.fit(source, truth(source), method="geometric", geometry=name)
    assert true_error(model, truth) < 1e-6
    assert np.abs(model.inverse(truth(CORNERS)) - CORNERS).max() < 1e-6


@pytest.mark.parametrize("model", [*MODELS.values(), Lens])
def test_the_design_matrix_is_the_derivative(model):
    source = pixels(40)
    fit = model.fit(Sample(source, barrel(source) - ORIGIN))
    for column, step in enumerate(1e-6 * np.eye(len(fit.coefficients))):
        ahead, behind = (replace(fit, coefficients=fit.coefficients + s) for s in (step, -step))
        slope = (ahead(source) - behind(source)) / 2e-6
        assert fit.design(source)[:, :, column] == pytest.approx(slope, abs=1e-3)


def test_the_projective_fit_minimises_the_geometric_error():
    optimize = pytest.importorskip("scipy.optimize")
    source = pixels(25)
    sample = Sample(source, oblique(source) - ORIGIN + noise(25, 20))
    fit = MODELS["projective"].fit(sample)
    best = optimize.least_squares(
        lambda c: (replace(fit, coefficients=c)(source) - sample.target).ravel(), fit.coefficients
    )
    assert fit.misfit(sample) == pytest.approx(2 * best.cost, rel=1e-5)
    assert MODELS["projective"].start(sample).misfit(sample) > 1.001 * fit.misfit(sample)


def test_stated_parameters_and_their_deviations_match_repeated_fits():
    source = pixels(15)
    fits = [
        rbnc.fit(
            source, similar(source) + noise(15, 2, seed), method="geometric", geometry="similarity"
        )
        for seed in range(60)
    ]
    values, deviations = np.array(
        [[(p.value, p.deviation) for p in fit.findings.parameters] for fit in fits]
    ).transpose(2, 0, 1)
    assert values.mean(axis=0)[2:] == pytest.approx([2.5, 30], rel=1e-3)
    assert deviations.mean(axis=0) == pytest.approx(values.std(axis=0), rel=0.25)


@pytest.mark.parametrize(("count", "name"), [(2, "similarity"), (3, "affine"), (4, "projective")])
def test_the_fewest_points_give_an_exact_fit_of_unknown_accuracy(count, name):
    model = rbnc.fit(CORNERS[:count], TRUTHS[name](CORNERS[:count]))
    assert model.findings.geometry == name
    assert true_error(model, TRUTHS[name]) < 1e-6
    assert np.isnan([model.accuracy.mean_error, model.accuracy.rmse]).all()
    assert np.linalg.eigvalsh(model.covariance(CORNERS)).min() > 1
    assert "unknown" in repr(model)


@pytest.mark.parametrize("name", ["similarity", "affine", "projective"])
def test_validation_picks_no_less_than_the_points_need(name):
    source = pixels(40)
    model = rbnc.fit(source, TRUTHS[name](source))
    assert model.findings.geometry == name
    assert "exactly" in log_of(model)
    assert not model.corrected


@pytest.mark.parametrize(
    "source",
    [
        np.array([[x, y] for x in (0, 500, 1000) for y in (0, -1000)], float),
        np.vstack([CORNERS, [500, -500]]),
    ],
    ids=["two rows", "corners and centre"],
)
def test_regular_layouts_keep_their_perspective(source):
    model = rbnc.fit(source, oblique(source) + noise(len(source), 0.3))
    assert true_error(model, oblique) < 1
    assert not model.accuracy.mean_error > 5


def test_four_points_with_three_in_line_fall_back_to_affine():
    source = np.array([[0, 0], [500, -0.5], [1000, 0], [300, -900]])
    model = rbnc.fit(source, affine(source) + noise(4))
    assert model.findings.geometry == "affine"
    assert true_error(model, affine) < 4


def test_a_polynomial_that_the_points_do_not_fix_is_refused():
    source = np.array([[x, y] for x in range(0, 1000, 100) for y in (0, -1000)], float)
    with pytest.raises(rbnc.RbncError, match="do not fix"):
        rbnc.fit(source, affine(source), geometry="polynomial2")


def test_points_on_a_line_are_refused_unless_a_similarity_is_asked_for():
    source = np.linspace((0, 0), (900, -300), 8)
    with pytest.raises(rbnc.RbncError, match="one line"):
        rbnc.fit(source, similar(source))
    assert true_error(rbnc.fit(source, similar(source), geometry="similarity"), similar) < 1e-6


@pytest.mark.parametrize("geometry", ["auto", "similarity"])
def test_a_mirrored_image_is_fitted_mirrored_and_noted(geometry):
    source = pixels(12)
    model = rbnc.fit(source * [1, -1], similar(source), geometry=geometry)
    assert model.forward(CORNERS * [1, -1]) == pytest.approx(similar(CORNERS), abs=1e-6)
    assert "mirrored" in log_of(model)


def test_nothing_is_answered_beyond_the_horizon():
    source = pixels(10)
    model = rbnc.fit(source, oblique(source))
    assert np.isnan(model.forward([[0, 3000]])).all()
    assert np.isnan(model.inverse(oblique(np.array([[0.0, 3000]])))).all()


def test_large_coordinates_keep_their_millimetres(tmp_path):
    source = pixels(60) + 1e7
    target = source * 1.00001 + (12.5, -3.25)
    rbnc.fit(source, target + noise(60, 0.001)).save(tmp_path / "model")
    model = rbnc.load(tmp_path / "model")
    assert np.abs(model.forward(source) - target).max() < 0.001
    assert np.abs(model.inverse(model.forward(source)) - source).max() < 1e-6
    assert model.accuracy.rmse == pytest.approx(0.0014, rel=0.25)
