"""The smooth field of shifts along which an overlay's cells correlate best."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ..engine.arrays import Array, Mapping, lengths
from .cells import Cells

_TRIALS = 240
_JURY = 400  # cells that score each trial, at most
# 1 / the variance expected of a shift, of two slopes and of three bends, in pixels of the overlay.
_PRIORS = np.diag(np.array([10.0, 4, 4, 1, 1, 1]) ** -2)


def consensus(cells: Cells) -> Mapping:
    """From the image's pixels to shifts: an affine field by RANSAC, refined to a quadratic one."""
    middle, radius = cells.centres.mean(axis=0), cells.centres.std(axis=0).max() * 2

    def terms(xy: Array) -> Array:
        x, y = (xy - middle).T / radius
        u, v = x.clip(-1.5, 1.5), y.clip(-1.5, 1.5)  # a parabola must not run away outside
        return np.column_stack([np.ones(len(x)), x, y, u * u, u * v, v * v])

    design, pooled = terms(cells.centres), cells.pooled(2)
    voters = pooled if len(pooled) > 8 else cells
    trials = _trials(voters, terms(voters.centres)[:, :3])
    some = slice(None, None, len(cells) // _JURY + 1)
    jury = replace(cells, index=cells.index[some], surfaces=cells.surfaces[some])
    best = trials[jury.heights(design[some, :3] @ trials).sum(axis=1).argmax()]
    coefficients = _refined(cells, design, np.vstack([best, np.zeros((3, 2))]))
    return lambda xy: terms(xy) @ coefficients


def _trials(cells: Cells, design: Array) -> Array:
    """(trials, 3, 2) affine fields, each through the peaks of up to three cells. The first is 0."""
    peaks = cells.peaks()
    odds = cells.heights(peaks).clip(1e-3).astype(float) ** 2
    picks = np.random.default_rng(0).choice(len(peaks), (_TRIALS, 3), p=odds / odds.sum())
    picks[: _TRIALS // 8, 1:] = picks[: _TRIALS // 8, :1]
    rows = design[picks].swapaxes(1, 2)
    normal = rows @ rows.swapaxes(1, 2) + 0.2 * _PRIORS[:3, :3]
    trials = np.linalg.solve(normal, rows @ peaks[picks])
    trials[0] = 0
    return trials


def _refined(cells: Cells, design: Array, start: Array) -> Array:
    """Reweighted least squares on the tops nearest to the field, from (6, 2) coefficients."""
    coefficients, highest = start, cells.heights(cells.peaks()).clip(1e-3)
    for _ in range(4):
        near = design @ coefficients
        tops, curvature = cells.summits(near)
        trust = (cells.heights(tops) / highest) ** 2 / (1 + (lengths(tops - near) / 2) ** 2)
        # Along an edge a cell says nothing, and its curvature gives that direction no weight.
        usual = np.quantile(np.trace(curvature, axis1=1, axis2=2), 0.75) + 1e-9
        weights = curvature * (trust / usual)[:, None, None]
        rows = (design[:, :, None, None] * np.eye(2)).reshape(-1, 12, 2)
        weighted = rows @ weights
        normal = np.tensordot(weighted, rows, ([0, 2], [0, 2])) + 0.3 * np.kron(_PRIORS, np.eye(2))
        right = np.einsum("nia,na->i", weighted, tops - design @ start)
        coefficients = start + np.linalg.solve(normal, right).reshape(6, 2)
    return coefficients
