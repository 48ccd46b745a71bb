"""The damped solver of the geometric models and the sensors: Gauss-Newton steps that must gain."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..base.arrays import Array

_LENGTHS = 0.4 ** np.arange(8)


class Step(NamedTuple):
    """For each of k problems, made linear where it stands."""

    change: Array  # (k, p): of the coefficients, to the linear problem's least cost
    cost: Callable[[Array], Array]  # (k,) true costs, of (k, p) coefficients
    present: Array  # (k,): the cost without a change
    last: Array  # (k,) bool: it promises so little that no other need follow


def descend(start: Array, propose: Callable[[Array, Array], Step], most_steps: int) -> Array:
    """The (k, p) coefficients of least cost for k problems. A step is shortened until it gains.

    `propose` is given the coefficients of the problems that are still open, and their rows.
    """
    found, rows = np.array(start, float), np.arange(len(start))
    for _ in range(most_steps):
        here, gained = found[rows], np.zeros(len(rows), bool)
        step = propose(here, rows)
        for length in _LENGTHS:
            trial = here + length * step.change
            better = ~gained & (step.cost(trial) <= step.present)
            found[rows[better]], gained = trial[better], gained | better
            if (gained | step.last).all():
                break
        rows = rows[gained & ~step.last]
        if not len(rows):
            break
    return found
