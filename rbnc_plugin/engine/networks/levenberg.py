"""Levenberg-Marquardt training of many tanh networks at once."""

from __future__ import annotations

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from .tanh import as_inputs, layers, respond

FIRST_DAMPING = 1.0
LAST_DAMPING = 1e10
PATIENCE = 6  # epochs in a row that fail to improve the validation error
MAX_EPOCHS = 1000
_BLOCK = 100_000  # numbers in the features of one block of networks: they stay in the cache


class _Stack:
    """Networks in training. Arrays have a row a network; finished networks are dropped.

    Both outputs' derivatives are multiples of the same features: (1 - a²)(x, y, 1) for the hidden
    layer, and a and 1 for the output layer, with activations a. So one Gram product of the features
    and the errors holds all of JᵀJ and Jᵀe, and J is never formed.
    """

    def __init__(self, weights: Array, unit: Array, goals: Array, emphasis: Array) -> None:
        count, self.inputs = len(weights), as_inputs(unit)
        self.weights = weights.copy()
        self.goals = np.broadcast_to(goals, (count, len(unit), 2)).transpose(0, 2, 1).copy()
        self.emphasis = emphasis  # (networks, n): each point's weight, zero if it is held out
        self.damping = np.full(count, FIRST_DAMPING)
        self.decay = np.zeros(count)  # the cost is Σ emphasis error² + decay |weights|²
        activations, errors = self._respond(weights)
        self.squares = (errors**2).sum(axis=1)
        self.gram = np.empty((count, *[4 * activations.shape[1] + 3] * 2))
        self._linearise(np.arange(count), activations, errors)

    def keep(self, rows: Array) -> None:
        for name, array in vars(self).items():
            if name != "inputs":
                setattr(self, name, array[rows])

    def step(self) -> Array:
        """Try one damped step in each network; return which of them gained and took it."""
        step, promised = self._solve()
        trial = self.weights + step
        activations, errors = self._respond(trial)
        squares = (errors**2).sum(axis=1)
        gain = self._cost(self.weights, self.squares) - self._cost(trial, squares)
        # Nielsen's rule: the damping follows how much of the promised gain came true. It wastes
        # few steps, where dividing and multiplying by ten has every other one rejected.
        gained, kept = gain > 0, np.clip(gain / (np.abs(promised) + 1e-300), 0, 1)
        factor = np.where(gained, np.maximum(1 / 3, 1 - (2 * kept - 1) ** 3), 4)
        self.damping = np.clip(self.damping * factor, 1e-10, LAST_DAMPING)
        rows = np.flatnonzero(gained)
        self.weights[rows], self.squares[rows] = trial[rows], squares[rows]
        self._linearise(rows, activations, errors)
        return gained

    def fixed(self) -> Array:
        """γ = tr((JᵀJ + λI)⁻¹ JᵀJ): how many weights the data fix, against the decay λ."""
        output, carried, hidden, joint = self._eliminate(self.decay)
        inverse = np.linalg.inv(hidden)
        trace = np.trace(inverse, axis1=1, axis2=2) + 2 * np.trace(output, axis1=1, axis2=2)
        trace += (inverse * joint * (carried.swapaxes(1, 2) @ carried)).sum(axis=(1, 2))
        return self.weights.shape[1] - self.decay * trace

    def _respond(self, weights: Array) -> tuple[Array, Array]:
        activations, outputs = respond(weights, self.inputs)
        return activations, self.goals - outputs

    def _cost(self, weights: Array, squares: Array) -> Array:
        return (self.emphasis * squares).sum(axis=1) + self.decay * (weights**2).sum(axis=1)

    def _linearise(self, rows: Array, activations: Array, errors: Array) -> None:
        size, points, first = self.gram.shape[1], errors.shape[2], 3 * activations.shape[1]
        block = max(1, _BLOCK // (size * points))
        for start in range(0, len(rows), block):
            some = rows[start : start + block]
            active, root = activations[some], np.sqrt(self.emphasis[some, None])
            features = np.empty((len(some), size, points))
            weighted = np.multiply(active, root, out=features[:, first:-3])
            slopes = np.subtract(root, active * weighted, out=features[:, 2:first:3])
            for axis in range(2):
                np.multiply(slopes, self.inputs[axis], out=features[:, axis:first:3])
            features[:, -3:-2], features[:, -2:] = root, errors[some] * root
            self.gram[some] = features @ features.swapaxes(1, 2)

    def _gains(self) -> Array:
        """(networks, 2, 3h): the output weights that each hidden weight's derivative carries."""
        return np.repeat(layers(self.weights)[1][:, :, :-1], 3, axis=2)

    def _eliminate(self, ridge: Array) -> tuple[Array, Array, Array, Array]:
        """Eliminate the output layer, whose block B both outputs share, from JᵀJ + ridge I.

        Returns B⁻¹; B⁻¹ times the cross block; the hidden layer's Schur complement; and the
        products of the gains, which turn the features' Gram product into that of derivatives.
        """
        gains = self._gains()
        first = gains.shape[2]
        ridge = (ridge + 1e-13 * self.gram[:, -3, -3])[:, None, None]  # never lost in rounding
        block, cross = self.gram[:, first:-2, first:-2], self.gram[:, first:-2, :first]
        output = np.linalg.inv(block + ridge * np.eye(block.shape[1]))
        carried, joint = output @ cross, gains.swapaxes(1, 2).copy() @ gains
        hidden = self.gram[:, :first, :first] - cross.swapaxes(1, 2) @ carried
        hidden *= joint
        hidden.reshape(len(hidden), -1)[:, :: first + 1] += ridge[:, 0]
        return output, carried, hidden, joint

    def _solve(self) -> tuple[Array, Array]:
        """The step (JᵀJ + (damping + decay) I)⁻¹ (Jᵀe - decay weights), and its promised gain."""
        output, carried, hidden, _ = self._eliminate(self.damping + self.decay)
        count, first, gains = len(hidden), hidden.shape[1], self._gains()
        inner, outer = (self.gram[:, -2:, :first] * gains).sum(axis=1), self.gram[:, -2:, first:-2]
        downhill = np.hstack([inner, outer.reshape(count, -1)]) - self.decay[:, None] * self.weights
        outer = layers(downhill)[1]
        inner = downhill[:, :first] - (outer @ carried * gains).sum(axis=1)
        inner = np.linalg.solve(hidden, inner[..., None])[..., 0]
        outer = outer @ output - (gains * inner[:, None]) @ carried.swapaxes(1, 2)
        step = np.hstack([inner, outer.reshape(count, -1)])
        return step, (step * (downhill + self.damping[:, None] * step)).sum(axis=1)


def train_early_stopping(
    weights: Array, unit: Array, goals: Array, emphasis: Array, watched: Array, feedback: Feedback
) -> Array:
    """Train until the error at each network's `watched` points stops falling; return the best.

    `goals` is (n, 2) or (networks, n, 2); `emphasis` and `watched` are (networks, n).
    """
    stack, best = _Stack(weights, unit, goals, emphasis * ~watched), weights.copy()
    checks = emphasis * watched
    lowest = (checks * stack.squares).sum(axis=1)
    rows, (failures, epochs) = np.arange(len(weights)), np.zeros((2, len(weights)), int)
    while len(rows):
        feedback.step(1 - len(rows) / len(weights))
        gained = stack.step()
        errors = (checks[rows] * stack.squares).sum(axis=1)
        better = errors < lowest[rows]
        best[rows[better]], lowest[rows[better]] = stack.weights[better], errors[better]
        failures[rows] = np.where(better, 0, failures[rows] + gained)
        epochs[rows] += gained
        going = (failures[rows] < PATIENCE) & (epochs[rows] < MAX_EPOCHS)
        going &= stack.damping < LAST_DAMPING
        if not going.all():
            rows = rows[going]
            stack.keep(going)
    return best


def train_regularised(
    weights: Array,
    unit: Array,
    goals: Array,
    emphasis: Array,
    steps: int,
    feedback: Feedback,
    *,
    warm: bool = False,
) -> Array:
    """Train with a weight decay that the data set, by MacKay's evidence rule.

    With γ weights that the data fix, the decay is γ Σe² / ((2n - γ) |w|²). `warm` weights have
    been trained before.
    """
    stack, size = _Stack(weights, unit, goals, emphasis), weights.shape[1]
    equations = 2 * (emphasis > 0).sum(axis=1)
    fixed = np.minimum(size, equations) / 2
    for step in range(steps):
        feedback.step(step / steps)
        if step % 10 == (1 if warm else 9):
            fixed = stack.fixed()
        noise = (emphasis * stack.squares).sum(axis=1) / np.maximum(equations - fixed, 1)
        decay = noise * np.maximum(fixed, 1) / ((stack.weights**2).sum(axis=1) + 1e-12)
        # An untrained network's errors are not noise: let the decay rise only as it learns.
        stack.decay = np.clip(decay, 1e-9, np.inf if warm else 1e-3 * 1.3**step)
        stack.step()
    return stack.weights
