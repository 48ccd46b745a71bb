"""A first model for each sheet: from its own points, or else from where its neighbours put it."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.bounds import grid_over
from ..base.errors import about_sheet
from ..base.feedback import Feedback
from ..coordinates.ground import ground_jacobian, ground_offsets
from ..engine.block.start import THIRD_OFF, SheetMarks, place_ties
from ..engine.geometric import Undetermined
from ..engine.geometric.similarity import on_a_line
from ..engine.scaling import Scaling
from ..engine.settings import Settings
from ..model.fitting import fit
from ..model.model import Model
from ..model.points import ControlPoints, with_ties
from .ties import SheetTies

ONE_EDGE = 0.15  # marks that spread less across their line than this share of its length
FAR_OFF = 0.25  # of its radius: no distortion puts a tie so far from a sheet's rough place
SELF_SUFFICIENT = 4  # points, with which a sheet places its own ties


class SheetFits:
    """Fits sheets quietly. A sheet's own points are fitted once, however often they are needed."""

    def __init__(self, dem: Any, settings: Settings | None = None) -> None:
        self.dem, self.settings = dem, settings or Settings()
        self._alone: dict[tuple[Hashable, str | None], Model | None] = {}

    def alone(self, name: Hashable, points: ControlPoints, feedback: Feedback) -> Model | None:
        """None if the points do not determine a model."""
        key = name, points.crs  # which follows the first sheet's
        if key not in self._alone:
            model = None
            with about_sheet(name), suppress(Undetermined):
                model = self._fit(points, feedback)
            self._alone[key] = model
        return self._alone[key]

    def with_ties(
        self, name: Hashable, points: ControlPoints, feedback: Feedback, **options: Any
    ) -> Model | None:
        """None if the points and ties do not determine a model."""
        with about_sheet(name), suppress(Undetermined):
            return self._fit(points, feedback, **options)
        return None

    def as_set(self, name: Hashable, points: ControlPoints, feedback: Feedback) -> Model:
        """With all the settings, for a sheet that takes no part in the adjustment."""
        exact = self.settings.exact != "keep" or points.keep[points.to_fit].any()
        settings = self.settings if exact else replace(self.settings, exact=False)
        with about_sheet(name):
            return self._fit(points, feedback, settings=settings)

    @property
    def for_first_models(self) -> Settings:
        return Settings(find_blunders=self.settings.find_blunders, seed=self.settings.seed)

    def _fit(self, points: ControlPoints, feedback: Feedback, **options: Any) -> Model:
        options = {"dem": self.dem, "settings": self.for_first_models, **options}
        return fit(points, feedback=feedback.muted().without_progress(), **options)


def radius_of(model: Model) -> float:
    """About that of points spread over the sheet, on the ground."""
    return max(float(lengths(model.bounds.size)) / 4, model.source_radius) * model.ground_scale


def first_models(
    names: Sequence[Hashable],
    sheets: Sequence[ControlPoints],
    ties: Sequence[SheetTies],
    by_hand: Array,
    fits: SheetFits,
    feedback: Feedback,
) -> tuple[list[Model | None], Array]:
    """The models, with None for a sheet that nothing holds; and the ties' first targets.

    `by_hand` marks those of all the ties that a person gave. They place a sheet if they can.
    """
    models: list[Model | None] = [None] * len(sheets)
    ground = np.full((len(by_hand), 2), np.nan)
    for index, (points, own) in enumerate(zip(sheets, ties)):
        feedback.step(0.8 * index / len(sheets))
        source = points.source[points.to_fit]
        has_rpcs = fits.dem is not None and points.frame.rpcs is not None
        if has_rpcs or (len(source) >= SELF_SUFFICIENT and not on_a_line(source)):
            models[index] = model = fits.alone(names[index], points, feedback)
            if model:
                unknown = np.isnan(ground[own.numbers, 0])
                ground[own.numbers[unknown]] = model.forward(own.source[unknown])
    if all(models):
        return models, ground

    fitted, held = [model for model in models if model], dict[int, Mapping]()
    if not by_hand.all():
        held = _place_the_rest(sheets, [own.among(by_hand) for own in ties], ground, fitted)
    held = {**_place_the_rest(sheets, ties, ground, fitted), **held}
    for index in sorted(held):
        feedback.step(0.8 + 0.2 * index / len(sheets))
        if models[index] is None:
            points, own = sheets[index], ties[index]
            own = own.among(~astray(own, held[index], ground, points.crs))
            marks = np.vstack([points.source[points.to_fit], own.source])
            model, ids = None, ["tie"] * len(own.numbers)
            if len(marks) >= 3 and not on_a_line(marks, ONE_EDGE):
                tied = with_ties(points, ids, own.source, ground[own.numbers])
                model = fits.with_ties(names[index], tied, feedback)
            if model is None:
                # They cannot tell a mirrored sheet from a plain one, but the neighbours can.
                middle, radius = marks.mean(axis=0), marks.std(axis=0).max()
                source = middle + radius * grid_over((-1, -1, 1, 1), 3, 3)
                tied = with_ties(points, ["tie"] * len(source), source, held[index](source))
                model = fits.with_ties(
                    names[index], tied, feedback, geometry="similarity", dem=None
                )
            models[index] = model and replace(model, tie_count=len(tied) - len(points))
    return models, ground


def astray(ties: SheetTies, rough: Mapping, ground: Array, crs: str | None) -> Array:
    """A mask over all ties, of those on this sheet that its `rough` placement puts far off.

    Of three ties, the placement meets two and has passed the third over, if that is wrong.
    """
    marked = np.zeros(len(ground), bool)
    if len(ties.numbers) > 2:
        landed = rough(ties.source)
        misses = lengths(ground_offsets(crs, landed, ground[ties.numbers]))
        radius = Scaling.round(ground_offsets(crs, landed[[0] * len(landed)], landed)).scale[0]
        far = misses > (FAR_OFF if len(misses) > 3 else THIRD_OFF) * radius
        marked[ties.numbers] = far & ((~far).sum() >= 2)
    return marked


def _place_the_rest(
    sheets: Sequence[ControlPoints], ties: Sequence[SheetTies], ground: Array, fitted: list[Model]
) -> dict[int, Mapping]:
    """Fill in `ground` by chaining similarities, in metres. Returns those of the held sheets."""
    controls = [points.take(points.to_fit) for points in sheets]
    targets = np.vstack([*(points.target for points in controls), ground])
    targets = targets[np.isfinite(targets[:, 0])]
    if not len(targets):
        return {}
    origin = targets[np.argsort(targets[:, 1])[len(targets) // 2]]
    to_metres = ground_jacobian(sheets[0].crs, origin[None])[0]
    axes = [1, -1j] if 2 * sum(model.mirrored for model in fitted) > len(fitted) else [1, 1j]

    def on_the_ground(target: Array) -> Array:
        return (target - origin) @ to_metres.T @ [1, 1j]

    marked = [
        SheetMarks(
            points.source @ axes,
            on_the_ground(points.target),
            dict(zip(own.numbers.tolist(), (own.source @ axes).tolist())),
        )
        for points, own in zip(controls, ties)
    ]
    numbers = np.flatnonzero(np.isfinite(ground[:, 0]))
    known = dict(zip(numbers.tolist(), on_the_ground(ground[numbers]).tolist()))
    scale = float(np.median([model.ground_scale for model in fitted])) if fitted else None
    held = place_ties(marked, known, scale)

    def to_target(metres: Array) -> Array:
        return origin + np.column_stack([metres.real, metres.imag]) @ np.linalg.inv(to_metres).T

    def similarity(a: complex, b: complex) -> Mapping:
        return lambda source: to_target(a * (source @ axes) + b)

    ground[list(known)] = to_target(np.array(list(known.values()), complex))
    return {index: similarity(*factors) for index, factors in held.items()}
