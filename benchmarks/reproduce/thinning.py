"""Thinning on a wall chessboard. Mean error in 1/1000 square: validated / at the other points."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rbnc
from rbnc.rbnc_plugin.base.arrays import lengths, squared_distances
from rbnc.rbnc_plugin.base.bounds import bounds_of, grid_over
from rbnc.rbnc_plugin.base.units import rounded

# Each sample's columns and rows, or its count if random, and NNCC's neurons in the paper's table 1.
SAMPLES = {
    "157 random": (157, 16),
    "36 systematic": ((6, 6), 8),
    "31 random": (31, 8),
    "21 systematic": ((7, 3), 4),
}


def rows(trials: int) -> Iterator[dict[str, str | float]]:
    if not os.environ.get("RBNC_DATA"):
        yield {"Skipped": "RBNC_DATA must name a folder with sets/photo-wall-chessboard.csv"}
        return
    path = Path(os.environ["RBNC_DATA"], "sets", "photo-wall-chessboard.csv")
    source, target = np.hsplit(np.loadtxt(path, delimiter=",", skiprows=1), 2)
    for name, (layout, neurons) in SAMPLES.items():
        if isinstance(layout, int):
            seen = np.random.default_rng(0).permutation(len(source))[:layout]
        else:
            seen = squared_distances(grid_over(bounds_of(target), *layout), target).argmin(axis=1)
        unseen = np.setdiff1d(np.arange(len(source)), seen)
        row: dict[str, str | float] = {"Points": name}
        for label, options in {
            "Projective": {"method": "geometric", "geometry": "projective"},
            "NNCC": {"method": "nncc", "neurons": neurons, "trials": trials},
            "RBNC": {"method": "rbnc", "geometry": "projective", "trials": trials},
            "Spline": {"method": "tps"},
            "Default": {},
        }.items():
            model = rbnc.fit(
                source[seen], target[seen], feedback=rbnc.Feedback().muted(), **options
            )
            external = lengths(model.residuals_at(source[unseen], target[unseen])).mean()
            row[label] = " / ".join(
                rounded(1000 * e) for e in (model.accuracy.mean_error, external)
            )
        yield row
