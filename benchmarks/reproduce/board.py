"""The 450 px board with 64 control points. Mean of radial error / √2 in px, over 20 draws."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import rbnc
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over

# The UAV paper's eight test points: x and y in the reference image, then in the distorted one.
PAIRS = np.array(
    [
        (114, 58.25, 128, 65),
        (225, 50.25, 232, 57.75),
        (282, 113, 283, 122),
        (170, 169.3, 176, 175),
        (226, 225, 227, 226),
        (57, 282, 67, 275),
        (338, 338, 328.5, 335.75),
        (169, 348, 170, 340),
    ]
)
PICKING = 0.5  # px on each axis; the paper gives none
METHODS = {"Back-propagation": "bp", "RBF, k-means": "rbf", "Spline": "tps", "Default": "auto"}


def _design(reference: np.ndarray) -> np.ndarray:
    """An affine shift, and barrel distortion about the board's middle."""
    unit = reference / 225 - 1
    terms = np.kron(np.column_stack([np.ones(len(unit)), unit]), np.eye(2))
    return np.column_stack([terms, (unit * lengths(unit)[:, None] ** 2).ravel()])


def distort(reference: np.ndarray) -> np.ndarray:
    """The paper gives no formula, so this is the least-squares fit to its eight pairs."""
    shifts = (PAIRS[:, 2:] - PAIRS[:, :2]).ravel()
    shape = np.linalg.lstsq(_design(PAIRS[:, :2]), shifts, rcond=None)[0]
    return reference + (_design(reference) @ shape).reshape(-1, 2)


def rows(trials: int) -> Iterator[dict[str, str | float]]:
    board, tested = grid_over((28, 28, 422, 422), 8, 8), PAIRS[:, :2]
    misfit = lengths(distort(tested) - PAIRS[:, 2:]).mean() / np.sqrt(2)
    yield {
        "Method": "(the shaped distortion, against the eight pairs)",
        "Picked": misfit,
        "True": "",
    }
    for label, method in METHODS.items():
        errors = []
        for seed in range(20):
            rng = np.random.default_rng(seed)
            source, picked = (
                distort(xy) + rng.normal(0, PICKING, xy.shape) for xy in (board, tested)
            )
            model = rbnc.fit(source, board, method=method, validate=False, seed=seed)
            errors.append([lengths(model.forward(xy) - tested) for xy in (picked, distort(tested))])
        with_picking, true = np.mean(errors, axis=(0, 2)) / np.sqrt(2)
        yield {"Method": label, "Picked": with_picking, "True": true}
