"""Methods that learn the whole mapping at once, made into ordinary models."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, Mapping
from ...base.feedback import Feedback
from ..geometric import Geometry, Undetermined
from ..geometric.choice import UNTESTABLE, Choice
from ..sample import Sample
from ..settings import Settings
from ..transform import Correction, Transform
from .method import Learned


@dataclass(frozen=True, eq=False)
class Remainder:
    """What a whole mapping adds to a geometric model."""

    mapping: Mapping
    geometry: Geometry

    def __call__(self, source: Array) -> Array:
        return self.mapping(source) - self.geometry(source)


def direct(transform: Transform, mapping: Mapping) -> Transform:
    """A transform equal to `mapping`. Its geometric model only starts the inverse's search."""
    return transform.followed_by(Correction(Remainder(mapping, transform.geometry)))


def learn_directly(
    choice: Choice,
    settings: Settings,
    feedback: Feedback,
    label: str,
    train: Callable[[Sample], Mapping],
) -> Learned:
    """Train on all points for the model, and without each split for its accuracy."""
    base = choice.fit
    sample, rounds = base.sample, len(base.refits) + 1
    feedback.step(0)
    transform = direct(Transform.over(sample.source, base.geometry), train(sample))
    held_out = np.full(sample.target.shape, np.nan)
    for split in range(rounds - 1 if settings.validate and len(sample) > UNTESTABLE else 0):
        feedback.step((split + 1) / rounds)
        unseen = base.splits == split
        with suppress(Undetermined):
            held_out[unseen] = train(sample.take(~unseen))(sample.source[unseen])
    return Learned(transform, held_out, choice, ((label, 1.0),))
