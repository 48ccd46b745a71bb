"""`python -m benchmarks.first_clicks`: fits to the first few points of real maps, beside QGIS's.

$RBNC_DATA/crowd.csv has the columns map, source_x, source_y, longitude and latitude, with each
map's points in the order in which they were saved. The priors were set mostly on the first,
third, fifth... map, so the others are scored. It fails if the manual states a better figure.
"""

from __future__ import annotations

import csv
import os
import sys
from contextlib import suppress
from itertools import groupby
from pathlib import Path

import numpy as np
import rbnc
from rbnc.rbnc_plugin.base.arrays import Array, determinants, lengths, solve_pairs
from rbnc.rbnc_plugin.coordinates.crs import reprojection
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95

from .accuracy import METHODS, peer_misses

_COUNTS = 3, 4, 5, 6, 9
_COLUMNS = "Points", "Maps", "Best method", "To the best", "Twice as bad", "Inside", "Ellipse"
_MANUAL = Path(__file__).parents[1] / "docs/accuracy.md"
_SLACK = 0.01  # for rounding, and for another processor
_to_mercator = reprojection("EPSG:4326", "EPSG:3857")


def _score(table: Array, count: int) -> list[float]:
    """The share inside their ellipses, the ellipses' size, our median error, and each peer's."""
    source, degrees = np.hsplit(table, 2)
    plane = np.hstack([source, _to_mercator(degrees)])
    to_ground = np.cos(np.radians(degrees[count:, 1]))
    width = np.ptp(plane[:, 2:], axis=0).max() * to_ground.mean()

    def median(errors: Array) -> float:
        """No answer, or a wild one, counts as the map's width."""
        return float(np.median(np.fmin(errors, width)) + 1e-5 * width)

    peers = [median(errors * to_ground) for errors in peer_misses(plane[:count], plane[count:])]
    with suppress(rbnc.RbncError):
        model = rbnc.fit(source[:count], degrees[:count], 4326, feedback=rbnc.Feedback().muted())
        misses = model.residuals_at(source[count:], degrees[count:])
        covariance, error = model.covariance(source[count:]), median(lengths(misses))
        inside = (misses * solve_pairs(covariance, misses)).sum(axis=1) <= CHI2_95
        radius = np.nanmedian(np.sqrt(CHI2_95) * determinants(covariance) ** 0.25)
        return [inside.mean(), radius / error, error, *peers]
    return [0, np.nan, width, *peers]


def _stated(count: int) -> tuple[float, float]:
    """In the manual: our error over the best method's, and the share inside the ellipses."""
    rows = (line.split("|") for line in _MANUAL.read_text("utf-8").splitlines())
    cells = next(row for row in rows if row[1:2] == [f" {count} "])
    return float(cells[4].strip(" *")), float(cells[6].strip(" %")) / 100


def main() -> None:
    if not os.environ.get("RBNC_DATA"):
        sys.exit("RBNC_DATA must name a folder that holds crowd.csv.")
    _, *rows = csv.reader(Path(os.environ["RBNC_DATA"], "crowd.csv").read_text().splitlines())
    maps = [np.array([row[1:] for row in own], float) for _, own in groupby(rows, lambda r: r[0])]
    print(f"| {' | '.join(_COLUMNS)} |\n{'|---' * len(_COLUMNS)}|")
    overstated = []
    for count in _COUNTS:
        scores = np.array([_score(table, count) for table in maps[1::2] if len(table) >= count + 3])
        ratios = scores[:, 2:3] / scores[:, 3:]
        means = np.exp(np.log(ratios).mean(axis=0))
        best = means.argmax()
        print(
            f"| {count} | {len(scores)} | {METHODS[best]} | {means[best]:.3f} "
            f"| {np.mean(ratios[:, best] > 2):.1%} | {scores[:, 0].mean():.1%} "
            f"| {np.nanmedian(scores[:, 1]):.2f} |",
            flush=True,
        )
        ratio, inside = _stated(count)
        if means[best] > ratio + _SLACK or scores[:, 0].mean() < inside - _SLACK:
            overstated.append(count)
    if overstated:
        sys.exit(f"docs/accuracy.md states better figures for these counts: {overstated}.")


if __name__ == "__main__":
    main()
