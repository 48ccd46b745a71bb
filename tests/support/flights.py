"""How well models place the photos of a made-up flight. They go by the photos' numbers."""

from itertools import combinations

import numpy as np
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95


def as_source(pixels):
    return pixels * (1, -1)


def spread_over(flight):
    return grid_over((30, 30, *(flight.size - 30)), 5, 5)


def _misses(flight, number, model, off):
    pixels = spread_over(flight)
    return model.forward(as_source(pixels)) - flight.landed(number, pixels) - off


def errors(flight, models, off=0):
    """In metres."""
    return np.hypot(*np.vstack([_misses(flight, *each, off) for each in models.items()]).T)


def inside(flight, models):
    """The share of true positions within their 95 % ellipses."""
    squares = []
    for number, model in models.items():
        misses = _misses(flight, number, model, 0)
        weights = np.linalg.inv(model.covariance(as_source(spread_over(flight))))
        squares += np.einsum("ni,nij,nj->n", misses, weights, misses).tolist()
    return np.mean(np.less(squares, CHI2_95))


def seams(flight, models):
    """The pixels between the two true places that two photos put on one spot."""
    pixels, gaps = spread_over(flight), []
    for first, second in combinations(models, 2):
        theirs = as_source(models[second].inverse(models[first].forward(as_source(pixels))))
        shared = ((theirs > 30) & (theirs < flight.size - 30)).all(axis=1)
        apart = flight.landed(first, pixels[shared]) - flight.landed(second, theirs[shared])
        gaps += (np.hypot(*apart.T) / models[first].ground_scale).tolist()
    return gaps
