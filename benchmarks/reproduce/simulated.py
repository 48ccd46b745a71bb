"""Rofatto et al.'s six scenarios. Mean error in mm: validated / at new noise-free points."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np
import rbnc
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.base.units import rounded
from rbnc.rbnc_plugin.engine.geometric.projective import Projective, dlt_rows

SCENARIOS = {
    "Barrel, strong": -5e-5,
    "Barrel, moderate": -3e-5,
    "Barrel, weak": -1e-5,
    "Pincushion, weak": 1e-5,
    "Pincushion, moderate": 3e-5,
    "Pincushion, strong": 5e-5,
}
_COS, _SIN = np.cos(np.radians(25)), np.sin(np.radians(25))
_MATRIX = (  # equations 3 to 7, as printed: only the first column is scaled
    np.array([[1.3 * _COS, -_SIN, 3000], [1.3 * _SIN, _COS, 5000], [0, 0, 1]])
    @ [[1, 0.08, 0], [0, 1, 0], [0, 0, 1]]
    @ np.diag([1.15, 1 / 1.15, 1])
    @ [[1, 0, 0], [0, 1, 0], [6e-4, -4e-4, 1]]
)


def scenario(k: float) -> tuple[np.ndarray, np.ndarray, Callable[[np.ndarray], np.ndarray]]:
    """121 noisy pairs, and the true way from the target to the source (equations 8 to 14)."""
    grid, rng = grid_over((0, 0, 100, 100), 11, 11), np.random.default_rng(0)
    centre = Projective.project(_MATRIX, Projective.lift(grid)).mean(axis=0)

    def distort(target: np.ndarray) -> np.ndarray:
        offsets = Projective.project(_MATRIX, Projective.lift(target)) - centre
        return centre + offsets * (1 + k * lengths(offsets)[:, None] ** 2)

    source = distort(grid) + rng.normal(0, 0.01, grid.shape)
    return source, grid + rng.normal(0, 0.001, grid.shape), distort


def algebraic_residual(source: np.ndarray, target: np.ndarray) -> float:
    """The mean of equation 23: what the un-normalised DLT's equations leave. It is no distance."""
    design = dlt_rows(Projective.lift(source), target)[:, :, :8].reshape(-1, 8)
    solution = np.linalg.lstsq(design, target.ravel(), rcond=None)[0]
    return float(lengths(target - (design @ solution).reshape(-1, 2)).mean())


def rows(trials: int) -> Iterator[dict[str, str | float]]:
    methods = {
        "Projective": {"method": "geometric", "geometry": "projective"},
        "NNCC": {"method": "nncc", "neurons": 12, "trials": trials},
        "RBNC": {"method": "rbnc", "geometry": "projective", "trials": trials},
        "Spline": {"method": "tps"},
        "Default": {},
    }
    new = np.random.default_rng(1).uniform(0, 100, (5000, 2))
    for name, k in SCENARIOS.items():
        source, target, distort = scenario(k)
        row = {"Scenario": name, "Equation 23": 1000 * algebraic_residual(source, target)}
        for label, options in methods.items():
            model = rbnc.fit(source, target, feedback=rbnc.Feedback().muted(), **options)
            errors = model.accuracy.mean_error, lengths(model.forward(distort(new)) - new).mean()
            row[label] = " / ".join(rounded(1000 * error) for error in errors)
        yield row
