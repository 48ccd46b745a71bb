"""Control points with a known truth, for the tests of the fit."""

import numpy as np

ORIGIN = np.array([500_000.0, 5_900_000.0])


def pixels(count, seed=0):
    return np.random.default_rng(seed).uniform((0, -1000), (1000, 0), (count, 2))


def noise(count, sigma=1.0, seed=1):
    return np.random.default_rng(seed).normal(0, sigma, (count, 2))


def affine(source):
    return source @ [[2.0, 0.3], [-0.2, 1.7]] + ORIGIN


def oblique(source):
    return (affine(source) - ORIGIN) / (1 + source @ [[2e-4], [-4e-4]]) + ORIGIN


def wavy(source):
    x, y = source.T / 1000
    waves = np.column_stack([np.sin(7 * x + 3 * y), np.cos(8 * y) * np.sin(5 * x)])
    return affine(source + 12 * waves)


def barrel(source):
    offsets = source - (520, -470)
    return oblique(source + 4e-7 * offsets * (offsets**2).sum(axis=1, keepdims=True))


def true_error(model, truth, source=None):
    """The mean error at new points, free of noise."""
    source = 0.9 * pixels(500, 99) + (50, -50) if source is None else source
    return np.linalg.norm(model.forward(source) - truth(source), axis=1).mean()


def covered(model, source, target):
    """The share of points inside their 95 % ellipses."""
    errors = model.residuals_at(source, target)
    weighted = np.linalg.solve(model.covariance(source), errors[..., None])[..., 0]
    return np.mean((errors * weighted).sum(axis=1) <= 5.991)


def log_of(model):
    return " ".join([*model.findings.notes, *model.findings.warnings])
