"""Networks with one hidden layer of tanh neurons, held many at once as stacked arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ...base.arrays import Array, blockwise
from ..scaling import Scaling


def layers(weights: Array) -> tuple[Array, Array]:
    """Split (networks, 5h + 2) into the (networks, h, 3) and (networks, 2, h + 1) layers.

    Each row of a layer ends with its bias.
    """
    count, neurons = len(weights), weights.shape[1] // 5
    hidden, output = weights[:, : 3 * neurons], weights[:, 3 * neurons :]
    return hidden.reshape(count, neurons, 3), output.reshape(count, 2, neurons + 1)


def respond(weights: Array, inputs: Array) -> tuple[Array, Array]:
    """The (networks, h, n) activations and (networks, 2, n) outputs for (3, n) inputs x, y, 1."""
    hidden, output = layers(weights)
    activations = (hidden.reshape(-1, 3) @ inputs).reshape(*hidden.shape[:2], inputs.shape[1])
    np.tanh(activations, out=activations)
    return activations, output[:, :, :-1] @ activations + output[:, :, -1:]


def as_inputs(unit: Array) -> Array:
    return np.vstack([unit.T, np.ones(len(unit))])


def initial_weights(count: int, neurons: int, rng: np.random.Generator) -> Array:
    """Nguyen and Widrow's start, which spreads the neurons' active stretches over ±1."""
    weights = rng.uniform(-1, 1, (count, 5 * neurons + 2))
    hidden = layers(weights)[0]
    steepness = 1.4 * np.sqrt(neurons)
    hidden[..., :2] *= steepness / np.linalg.norm(hidden[..., :2], axis=-1, keepdims=True)
    hidden[..., 2] = steepness * np.linspace(-1, 1, neurons) * np.sign(hidden[..., 0])
    return weights


@dataclass(frozen=True, eq=False)
class TanhNetworks:
    """An ensemble that answers with its networks' mean or median."""

    inputs: Scaling
    outputs: Scaling
    weights: Array  # (networks, 5h + 2)
    average: str

    def each(self, source: Array) -> Array:
        """(n, networks, 2): every network's answer."""
        answers = respond(self.weights, as_inputs(self.inputs.apply(source)))[1]
        return self.outputs.undo(answers.transpose(2, 0, 1))

    def __call__(self, source: Array) -> Array:
        join = np.median if self.average == "median" else np.mean
        width = self.weights.size // 5
        return blockwise(lambda block: join(self.each(block), axis=1), source, width)
