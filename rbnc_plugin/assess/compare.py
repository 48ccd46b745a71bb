"""Scoring several methods on the same folds."""

from __future__ import annotations

import time
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.errors import Cancelled, RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..engine.accuracy import Accuracy
from ..engine.sample import Sample, assign_splits
from ..engine.screening.repeats import places_of
from ..engine.settings import GEOMETRIES, METHODS, Settings
from ..model.fitting import fit
from ..model.methods import STEPS
from ..model.points import ControlPoints

DEFAULT_METHODS = (
    "auto",
    "similarity",
    "affine",
    "projective",
    "polynomial2",
    "polynomial3",
    "tps",
)
FEWEST = 4


@dataclass(frozen=True)
class Score:
    method: str
    label: str
    neurons: int | None
    accuracy: Accuracy  # at all points, each while it was held out
    seconds: float  # of one fit
    problem: str = ""  # why the method could not be scored


def compare_methods(
    points: ControlPoints,
    methods: Iterable[str] = DEFAULT_METHODS,
    neurons: Iterable[int] = (5, 10, 20),
    folds: int = 5,
    *,
    dem: Any = None,
    settings: Settings | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> list[Score]:
    """Fit each method without each fold, and test it on that fold.

    Everything, the search for blunders too, is redone in each fold, and all points are scored.

    points: The control points.
    methods: Values of the settings `method` and `geometry`; a geometry is fitted alone.
    neurons: The sizes with which each network is tried.
    folds: The number of parts of the cross-validation.
    dem: As `fit` takes it. It serves the default method; the others stay flat, for comparison.
    settings: The other options of the fits.
    feedback: Receives the progress, and can cancel.
    """
    points = points.take(points.to_fit)
    settings = replace(settings or Settings(), validate=False)
    sizes: list[int | None] = [*neurons] or [None]
    entries = [
        _entry(method, size, settings)
        for method in ([methods] if isinstance(methods, str) else methods)
        for size in (sizes if method in STEPS and STEPS[method].has_neurons else [None])
    ]
    places = places_of(Sample(points.source, points.target))
    firsts = np.unique(places, return_index=True)[1]
    if len(firsts) < FEWEST or folds < 2:
        raise RbncError(
            f"A comparison needs at least {FEWEST} control points and 2 folds; there are "
            f"{len(firsts)} points and {folds} folds."
        )
    rng = np.random.default_rng(settings.seed)
    split_of = assign_splits(points.source[firsts], rng, min(folds, len(firsts)))[places]
    return [
        _score(
            points, split_of, *entry, dem, feedback.part(i / len(entries), (i + 1) / len(entries))
        )
        for i, entry in enumerate(entries)
    ]


def _entry(method: str, neurons: int | None, settings: Settings) -> tuple[str, str, Settings]:
    if method in METHODS:
        return method, METHODS[method], replace(settings, method=method, neurons=neurons)
    if method in GEOMETRIES:
        plain = replace(settings, method="geometric", geometry=method, neurons=None)
        return method, GEOMETRIES[method], plain
    raise RbncError(f"'{method}' is none of the methods: {', '.join({**METHODS, **GEOMETRIES})}.")


def _score(
    points: ControlPoints,
    split_of: Array,
    method: str,
    label: str,
    settings: Settings,
    dem: Any,
    feedback: Feedback,
) -> Score:
    dem = dem if method == "auto" else None
    residuals, folds, seconds = np.empty(points.source.shape), split_of.max() + 1, []
    for split in range(folds):
        unseen, started = split_of == split, time.perf_counter()
        part = feedback.part(split / folds, (split + 1) / folds).muted()
        try:
            model = fit(points.take(~unseen), dem=dem, settings=settings, feedback=part)
        except Cancelled:
            raise
        except RbncError as error:
            return Score(method, label, settings.neurons, Accuracy(), np.nan, str(error))
        seconds.append(time.perf_counter() - started)
        residuals[unseen] = model.residuals_at(points.source[unseen], points.target[unseen])
    if lost := int(np.isnan(residuals[:, 0]).sum()):
        problem = (
            f"{lost} of the points held out lay beyond its horizon{' or the DEM' if dem else ''}."
        )
        return Score(method, label, settings.neurons, Accuracy(), np.nan, problem)
    return Score(method, label, settings.neurons, Accuracy.of(residuals), float(np.median(seconds)))
