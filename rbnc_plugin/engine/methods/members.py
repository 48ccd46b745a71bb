"""The members of the default ensemble. Each learns the residuals in its own way."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, Mapping, lengths
from ...base.feedback import Feedback
from ..networks.collocation import HypothesisGrid
from ..networks.field import Field, learn_field
from ..networks.levenberg import train_regularised
from ..networks.residuals import Residuals
from ..networks.tanh import TanhNetworks, initial_weights, layers
from ..sample import shuffled
from ..scaling import Scaling
from ..settings import Settings

TIGHT = HypothesisGrid(("multiquadric 0",), (1e-3,))
TANH_LABEL = "tanh networks"
TANH_POINTS = 1000  # more would hardly help a network of this size
TANH_STEPS = 40  # within the splits; a fifth as many follow on all points


@dataclass(frozen=True, eq=False)
class Member:
    label: str
    network: Mapping
    held_out: Array  # (n, 2): each point's residual, as predicted without it
    field: Field | None = None  # only for a member that also knows its own uncertainty


def smoothing(residuals: Residuals, settings: Settings, feedback: Feedback) -> Member:
    """A radial-basis network that weighs distortion against noise."""
    field = learn_field(residuals, HypothesisGrid(), feedback)
    return Member("smoothing radial-basis network", field.network, field.held_out, field)


def tight(residuals: Residuals, settings: Settings, feedback: Feedback) -> Member:
    """A radial-basis network that follows each point, for maps whose roughness is real."""
    field = learn_field(residuals, TIGHT, feedback)
    return Member("tight radial-basis network", field.network, field.held_out)


def tanh(residuals: Residuals, settings: Settings, feedback: Feedback) -> Member:
    """One regularised network a split, each then trained on with all points."""
    rng = np.random.default_rng(settings.seed)
    count, splits = len(residuals.source), residuals.splits
    some = residuals.take(np.sort(shuffled(residuals.source, rng).argsort()[:TANH_POINTS]))
    neurons = settings.neurons or int(np.clip(count // 5, 2, 16))
    inputs, outputs = Scaling.round(residuals.source), Scaling.round(residuals.values)
    unit, networks = inputs.apply(some.source), len(residuals.by_split)
    average = "median" if settings.average == "median" else "mean"  # a median has kinks

    weights = _start(networks, neurons, unit, rng)
    emphasis = (some.splits != np.arange(networks)[:, None]) / some.noise
    goals = outputs.apply(some.by_split)
    steps = min(15 + count // 4, TANH_STEPS)  # smaller networks settle sooner
    weights = train_regularised(weights, unit, goals, emphasis, steps, feedback.part(0, 0.8))
    held_out = np.empty(residuals.values.shape)
    for split in range(networks):
        network = TanhNetworks(inputs, outputs, weights[split : split + 1], "mean")
        held_out[splits == split] = network(residuals.source[splits == split])

    emphasis, goals = np.tile(1 / some.noise, (networks, 1)), outputs.apply(some.values)
    weights = train_regularised(
        weights, unit, goals, emphasis, steps // 5, feedback.part(0.8, 1), warm=True
    )
    label = f"{TANH_LABEL} ({networks}, of {neurons} neurons each)"
    return Member(label, TanhNetworks(inputs, outputs, weights, average), held_out)


def _start(networks: int, neurons: int, unit: Array, rng: np.random.Generator) -> Array:
    """Gentle random weights, turned towards the outermost point so as to turn with the image."""
    weights = initial_weights(networks, neurons, rng) / 2.5
    hidden, output = layers(weights)
    x, y = unit[lengths(unit).argmax()] / lengths(unit).max()
    turn = np.array([[x, y], [-y, x]])
    hidden[..., :2], output[:] = hidden[..., :2] @ turn, turn.T @ output
    return weights


# The first is the one that carries on beyond the control points.
MEMBERS = (smoothing, tight, tanh)
