"""A first model for each sheet: from its own points, or else from where its neighbours put it."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ...coordinates.ground import ground_jacobian
from ...engine.arrays import Array
from ...engine.feedback import Feedback
from ...engine.geometric import Undetermined
from ...engine.series.start import Sightings, place_ties
from ..model import Model
from ..points import ControlPoints
from .ties import SheetTies

SELF_SUFFICIENT = 4  # points, with which a sheet places its own ties

Fit = Callable[..., Model]  # `fit`, after the index of the sheet


def fitted_rows(points: ControlPoints) -> Array:
    return np.flatnonzero(points.enabled & ~points.check)


def with_ties(
    points: ControlPoints, ids: Sequence[str], source: Array, target: Array
) -> ControlPoints:
    """The control points, followed by ties at the given targets."""
    count = len(source)

    def longer(values: Array | None, filling: Callable[[Array], Array | float]) -> Array | None:
        if values is None or not len(values):
            return None
        return np.concatenate(
            [values, np.broadcast_to(filling(values), (count, *values.shape[1:]))]
        )

    def usual(covariances: Array) -> Array:
        return np.median(np.trace(covariances, axis1=1, axis2=2)) / 2 * np.eye(2)

    return replace(
        points,
        source=np.vstack([points.source, source]),
        target=np.vstack([points.target, target]),
        ids=(*points.ids, *ids),
        enabled=np.append(points.enabled, np.ones(count, bool)),
        check=np.append(points.check, np.zeros(count, bool)),
        keep=np.append(points.keep, np.zeros(count, bool)),
        target_covariance=longer(points.target_covariance, usual),
        source_covariance=longer(points.source_covariance, usual),
        heights=longer(points.heights, lambda _: np.nan),
        quality=longer(points.quality, lambda _: np.nan),
    )


def first_models(
    sheets: Sequence[ControlPoints],
    ties: Sequence[SheetTies],
    count: int,
    fit: Fit,
    feedback: Feedback,
) -> tuple[list[Model | None], Array]:
    """The models, with None for a sheet that nothing holds; and the `count` ties' first targets."""
    models: list[Model | None] = [None] * len(sheets)
    ground = np.full((count, 2), np.nan)
    for index, (points, own) in enumerate(zip(sheets, ties)):
        feedback.step(0.8 * index / len(sheets))
        if len(fitted_rows(points)) >= SELF_SUFFICIENT:
            with suppress(Undetermined):  # points on one line, which ties may yet help
                models[index] = model = fit(index, points)
                unknown = np.isnan(ground[own.numbers, 0])
                ground[own.numbers[unknown]] = model.forward(own.source[unknown])
    if all(models):
        return models, ground

    held = _place_the_rest(sheets, ties, ground, [model for model in models if model])
    for index in sorted(held):
        feedback.step(0.8 + 0.2 * index / len(sheets))
        if models[index] is None:
            own = ties[index]
            points = with_ties(
                sheets[index], list(map(str, own.numbers)), own.source, ground[own.numbers]
            )
            try:
                models[index] = fit(index, points)
            except Undetermined:  # ties along one edge alone
                models[index] = fit(index, points, geometry="similarity", dem=None)
    return models, ground


def _place_the_rest(
    sheets: Sequence[ControlPoints], ties: Sequence[SheetTies], ground: Array, fitted: list[Model]
) -> set[int]:
    """Fill in `ground` by chaining similarities, in metres. Returns the sheets that are held."""
    controls = [points.take(fitted_rows(points)) for points in sheets]
    targets = np.vstack([points.target for points in controls])
    if not len(targets):
        return set()
    origin = targets[np.argsort(targets[:, 1])[len(targets) // 2]]
    to_metres = ground_jacobian(sheets[0].crs, origin[None])[0]
    axes = [1, -1j] if 2 * sum(model.mirrored for model in fitted) > len(fitted) else [1, 1j]

    def on_the_ground(target: Array) -> Array:
        return (target - origin) @ to_metres.T @ [1, 1j]

    marked = [
        Sightings(
            points.source @ axes,
            on_the_ground(points.target),
            dict(zip(own.numbers.tolist(), (own.source @ axes).tolist())),
        )
        for points, own in zip(controls, ties)
    ]
    numbers = np.flatnonzero(np.isfinite(ground[:, 0]))
    known = dict(zip(numbers.tolist(), on_the_ground(ground[numbers]).tolist()))
    held = place_ties(marked, known)
    metres = np.array(list(known.values()), complex).view(float).reshape(-1, 2)
    ground[list(known)] = origin + metres @ np.linalg.inv(to_metres).T
    return held
