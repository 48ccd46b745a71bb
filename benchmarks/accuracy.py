"""`python -m benchmarks.accuracy`: the default fit beside the QGIS Georeferencer's methods.

Each CSV in $RBNC_DATA/sets has the columns source_x, source_y, target_x and target_y.
Arguments, such as "6 points", pick scenarios.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal
from qgis.analysis import QgsGcpTransformerInterface as Georeferencer
from qgis.core import QgsPointXY
from rbnc.rbnc_plugin.base.arrays import Array, lengths, solve_pairs
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95
from rbnc.rbnc_plugin.engine.neighbours import spread_out

METHODS = ("ThinPlateSpline", "Helmert", "Projective", *(f"PolynomialOrder{n}" for n in (1, 2, 3)))
_SCENARIOS = ("6 points", "9 points", "14 points", "ordinary", "sparse", "blunders", "margin")
_COLUMNS = "Scenario", "Sets", "To the best", "Worst set", "To the spline", "Stated", "Inside"
_MOST = 200  # points in a fit


def _trials(table: Array, scenario: str, rng: np.random.Generator) -> Iterator[tuple[Array, Array]]:
    """The rows to fit, and those to judge on."""
    table = rng.permutation(table)
    if scenario.endswith("points"):
        count = int(scenario.split()[0])
        for _ in range(5):
            table = rng.permutation(table)
            picked = spread_out(table[: 2 * count, :2], count)
            yield table[picked], np.delete(table, picked, axis=0)[:150]
    elif scenario == "margin":
        some = table[: _MOST * 5 // 4]
        unit = (some[:, :2] - some[:, :2].mean(axis=0)) / some[:, :2].std(axis=0)
        yield tuple(np.split(some[lengths(unit).argsort()], [len(some) * 4 // 5]))
    elif scenario == "sparse":
        for start in (0, 30, 60) if len(table) >= 100 else ():
            yield tuple(np.split(np.roll(table, start, axis=0), [30]))
    else:
        for start in range(0, len(table), -(-len(table) // 5)):
            yield tuple(np.split(np.roll(table, start, axis=0), [min(len(table) * 4 // 5, _MOST)]))


def peer_misses(seen: Array, unseen: Array) -> Array:
    """(methods, unseen) errors, on centred and unmirrored coordinates, which suit them best."""
    seen, unseen = (rows - seen.mean(axis=0) for rows in (seen, unseen))
    if np.linalg.det(seen[:, :2].T @ seen[:, 2:]) < 0:
        seen[:, 1], unseen[:, 1] = -seen[:, 1], -unseen[:, 1]
    sides = [[QgsPointXY(x, y) for x, y in side] for side in np.hsplit(seen, 2)]
    errors = np.full((len(METHODS), len(unseen)), np.inf)
    gdal.PushErrorHandler("CPLQuietErrorHandler")  # a method with too few points complains
    for name, own in zip(METHODS, errors):
        if peer := Georeferencer.createFromParameters(
            getattr(Georeferencer.TransformMethod, name), *sides
        ):
            landed = [peer.transform(x, y, False)[1:] for x, y in unseen[:, :2]]
            own[:] = lengths(landed - unseen[:, 2:])
    gdal.PopErrorHandler()
    return errors


def _peer_errors(trials: list[tuple[Array, Array]]) -> Array:
    """Each method's mean error."""
    errors = np.hstack([peer_misses(*trial) for trial in trials])
    return np.nan_to_num(errors.mean(axis=1), nan=np.inf)


def _score(table: Array, scenario: str) -> list[float]:
    """Ratios to the best peer, the spline and the truth; coverage; blunders found and invented."""
    rng = np.random.default_rng(2027)
    trials = [(seen.copy(), unseen) for seen, unseen in _trials(table, scenario, rng)]
    if not trials:
        return []
    usual, planted = _peer_errors(trials).min(), max(1, len(trials[0][0]) // 20)
    planted *= scenario == "blunders"
    for seen, _ in trials:
        slips = usual * rng.uniform(15, 40, planted) * np.exp(2j * np.pi * rng.random(planted))
        seen[:planted, 2:] += slips.view(float).reshape(-1, 2)
    errors, inside, stated, aside = [], [], [], []
    for seen, unseen in trials:
        model = rbnc.fit(*np.hsplit(seen, 2), feedback=rbnc.Feedback().muted())
        misses, covariances = (
            model.residuals_at(*np.hsplit(unseen, 2)),
            model.covariance(unseen[:, :2]),
        )
        errors.extend(lengths(misses))
        inside.extend((misses * solve_pairs(covariances, misses)).sum(axis=1) <= CHI2_95)
        stated.append(model.accuracy.mean_error)
        aside.append(~model.used)
    ours, peers, marks = np.mean(errors), _peer_errors(trials), np.array(aside)
    found = marks[:, :planted].mean() if planted else np.nan
    ratios = ours / peers.min(), ours / peers[0], np.mean(stated) / ours
    return [*ratios, np.mean(inside), found, marks[:, planted:].mean()]


def main() -> None:
    if not os.environ.get("RBNC_DATA"):
        sys.exit("RBNC_DATA must name a folder whose sets/ holds the control points.")
    tables = {}
    for path in sorted(Path(os.environ["RBNC_DATA"], "sets").glob("*.csv")):
        table = np.loadtxt(path, delimiter=",", skiprows=1)
        tables[path.stem] = table[np.unique(table[:, :2], axis=0, return_index=True)[1]]
    print(f"| {' | '.join(_COLUMNS)} | Blunders found | Others set aside |\n{'|---' * 9}|")
    for scenario in sys.argv[1:] or _SCENARIOS:
        scores = {name: row for name, table in tables.items() if (row := _score(table, scenario))}
        kinds = sorted({name.split("-")[0] for name in scores}) if scenario == "ordinary" else []
        for kind in ("", *kinds):
            rows = np.array([row for name, row in scores.items() if name.startswith(kind)])
            best, spline, stated = np.exp(np.log(rows[:, :3]).mean(axis=0))
            ratios = (f"{ratio:.2f}" for ratio in (best, rows[:, 0].max(), spline, stated))
            shares = (f"{share:.1%}".replace("nan%", "") for share in rows[:, 3:].mean(axis=0))
            cells = f"{scenario} {kind}".strip(), str(len(rows)), *ratios, *shares
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
