"""The tanh networks of Rofatto et al. (2025), as published: RBNC and the direct NNCC."""

from __future__ import annotations

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from ...base.threads import in_threads
from ..geometric.choice import UNTESTABLE, Choice
from ..geometric.validation import Validated
from ..networks.levenberg import train_early_stopping
from ..networks.tanh import TanhNetworks, initial_weights
from ..scaling import Scaling
from ..settings import Settings
from ..transform import Correction, Transform
from .direct import direct
from .members import TANH_LABEL
from .method import Learned, Method, always, if_structured

NEURONS = 10
WATCHED = 0.1  # the share of the points that decides when to stop
LEAVE_ONE_OUT_UP_TO = 500  # its cost grows with the square of the points; beyond, ten splits serve
_STACK_NUMBERS = 1_000_000  # in the largest array of the networks that train together


def learn_rbnc(choice: Choice, settings: Settings, feedback: Feedback) -> Learned:
    """Networks learn the geometric fit's residuals."""
    return _learn(choice, settings, feedback, residual=True)


def learn_nncc(choice: Choice, settings: Settings, feedback: Feedback) -> Learned:
    """Networks learn the target coordinates themselves."""
    return _learn(choice, settings, feedback, residual=False)


def _learn(choice: Choice, settings: Settings, feedback: Feedback, residual: bool) -> Learned:
    """Repeated leave-one-out gives the accuracy; networks trained on all points are the model."""
    base = choice.fit
    sample, count = base.sample, len(base.sample)
    tested = settings.validate and count > UNTESTABLE
    left_out = count <= LEAVE_ONE_OUT_UP_TO
    if tested and left_out:
        base = Validated.of(sample, base.geometry, np.arange(count), feedback.part(0, 0))
    # Split -1 holds no point: it is the model itself.
    geometries = {split: refit for split, refit in enumerate(base.refits) if tested and refit}
    geometries[-1] = base.geometry
    unseen = np.array([base.splits == split for split in geometries])
    starts = np.array([geometry(sample.source) * residual for geometry in geometries.values()])
    emphasis = ~unseen / sample.deviations(base.geometry) ** 2
    ensembles = _train(sample.source, sample.target - starts, emphasis, settings, feedback)

    held_out, spread = np.full((count, 2), np.nan), np.full((count, 2, 2), np.nan)
    for rows, start, networks in zip(unseen, starts, ensembles):
        held_out[rows] = start[rows] + networks(sample.source[rows])
        trials = networks.each(sample.source[rows])
        trials -= trials.mean(axis=1, keepdims=True)
        spread[rows] = trials.swapaxes(1, 2) @ trials / max(settings.trials - 1, 1)

    networks, neurons = ensembles[-1], settings.neurons or NEURONS
    transform = Transform.over(sample.source, base.geometry)
    if residual:
        transform = transform.followed_by(Correction(networks))
    else:
        transform = direct(transform, networks)
    label = f"{TANH_LABEL} ({networks.average} of {settings.trials}, of {neurons} neurons each)"
    if not tested:
        return Learned(transform, held_out, choice, ((label, 1.0),))
    scheme = (
        "leave-one-out" if left_out else "ten-fold cross-validation, since the points are so many"
    )
    note = f"The accuracy is from {scheme}, repeated {settings.trials} times."
    return Learned(transform, held_out, choice, ((label, 1.0),), (note,), spread=spread)


def _train(
    source: Array, training_targets: Array, emphasis: Array, settings: Settings, feedback: Feedback
) -> list[TanhNetworks]:
    """An ensemble for each (n, 2) set of training targets.

    Each trial has its own start, and its own tenth of the points to decide when to stop.
    """
    count, neurons, trials = len(source), settings.neurons or NEURONS, settings.trials
    inputs, seen = Scaling.box(source), emphasis > 0
    outputs = [Scaling.box(values[rows]) for values, rows in zip(training_targets, seen)]
    goals = np.nan_to_num(
        [scaling.apply(values) for scaling, values in zip(outputs, training_targets)]
    )
    goal_of = np.repeat(np.arange(len(training_targets)), trials)
    size = max(1, _STACK_NUMBERS // (neurons * (count + 16 * neurons)))

    def train(first: int, feedback: Feedback) -> Array:
        which, rng = goal_of[first : first + size], np.random.default_rng([settings.seed, first])
        ranks = (rng.random((len(which), count)) + ~seen[which]).argsort(axis=1).argsort(axis=1)
        watched = ranks < np.maximum(1, np.round(WATCHED * seen[which].sum(axis=1)))[:, None]
        start, unit = initial_weights(len(which), neurons, rng), inputs.apply(source)
        return train_early_stopping(start, unit, goals[which], emphasis[which], watched, feedback)

    weights = np.concatenate(in_threads(train, range(0, len(goal_of), size), feedback))
    average = "mean" if settings.average == "mean" else "median"
    return [
        TanhNetworks(inputs, scaling, stack, average)
        for scaling, stack in zip(outputs, np.split(weights, len(training_targets)))
    ]


RBNC = Method(correct=if_structured(learn_rbnc), has_neurons=True)
NNCC = Method(correct=always(learn_nncc), has_neurons=True)
