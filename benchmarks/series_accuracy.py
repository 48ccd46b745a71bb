"""`make accuracy`: sheets that are adjusted together, beside the same sheets fitted one by one."""

from __future__ import annotations

import json
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import rbnc
from rbnc.rbnc_plugin.base.arrays import lengths, solve_pairs
from rbnc.rbnc_plugin.coordinates.mask_input import polygons_in
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95
from rbnc.rbnc_plugin.series.ties import adjusted_ties

from .simulated_series import Series

QUIET = rbnc.Feedback().muted()


def simulated(count: int = 16) -> str:
    together, apart, gaps, squares = [], [], [], []
    for seed in range(count):
        series = Series(seed=seed)
        del series.sheets[1, 1]
        models = rbnc.adjust(series.sheets, series.ties, feedback=QUIET)
        gaps.append(series.gaps(models).max())
        for name, model in models.items():
            source, errors = series.errors(name, model)
            covariance = model.covariance(source, noise=False)
            squares.append((errors * solve_pairs(covariance, errors)).sum(axis=1))
            if name in series.sheets:
                together.append(lengths(errors))
                apart.append(
                    lengths(series.errors(name, rbnc.fit(series.sheets[name], feedback=QUIET))[1])
                )
    return (
        f"{count} simulated series: the widest gap is {max(gaps):.2f} px, the error is "
        f"{np.mean(together) / np.mean(apart):.2f} of that of separate fits, and "
        f"{np.mean(np.array(squares) < CHI2_95):.0%} of places lie inside their ellipses."
    )


def atlas(data: Path, scratch: Path) -> str:
    """Each third of the matched ties is judged by an adjustment with the other two."""
    images, separate = [], {}
    for original in sorted(data.glob("*.jpg")):
        images.append(image := Path(shutil.copy(original, scratch)))
        shutil.copy(f"{original}.points", scratch)
        model = separate[image.stem] = rbnc.fit(rbnc.read_gcps(image), feedback=QUIET)
        area = json.loads(original.with_name(f"{image.stem}-area.geojson").read_bytes())
        rbnc.save_mask(image, rbnc.Mask.of(polygons_in(area)).densified(1).mapped(model.inverse))
    table = adjusted_ties(rbnc.adjust_images(images, feedback=QUIET))[0]
    ties: dict[str, dict[str, tuple[float, float]]] = {}
    for tie, sheet, x, y in zip(*(table[name] for name in ("tie", "sheet", "x", "y"))):
        ties.setdefault(tie, {})[sheet] = x, y

    def gap(models: dict[str, rbnc.Model], tie: str) -> float:
        (first, here), (second, there) = list(ties[tie].items())[:2]
        return lengths(models[first].residuals_at(here, models[second].forward(there))).item()

    sheets, gaps = {name: model.points for name, model in separate.items()}, []
    for third in range(3):
        unseen = list(ties)[third::3]
        seen = {tie: marks for tie, marks in ties.items() if tie not in unseen}
        models = rbnc.adjust(sheets, seen, feedback=QUIET)
        gaps += [(gap(models, tie), gap(separate, tie)) for tie in unseen]
    together, apart = np.mean(gaps, axis=0)
    return (
        f"{len(images)} atlas leaves with {len(ties)} ties: they miss each other by "
        f"{together:.0f} m, against {apart:.0f} m when fitted one by one."
    )


if __name__ == "__main__":
    print(simulated())
    if folder := os.environ.get("RBNC_DATA"):
        with tempfile.TemporaryDirectory() as temporary:
            print(atlas(Path(folder, "series"), Path(temporary)))
