"""How far a count of hits exceeds what luck would give."""

from __future__ import annotations

import math

import numpy as np

from .arrays import Array


def surprise(hits: Array, luck: float) -> float:
    """-log10 of the binomial probability of at least so many hits, each with a chance of `luck`."""
    count, least = len(hits), int(hits.sum())
    more = np.arange(least, count + 1)
    factorials = np.append(0, np.log(np.arange(1, count + 1)).cumsum())
    terms = factorials[count] - factorials[more] - factorials[count - more]
    terms += more * math.log(luck) + (count - more) * math.log1p(-luck)
    return max(-float(np.logaddexp.reduce(terms)) / math.log(10), 0)
