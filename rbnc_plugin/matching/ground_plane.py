"""Telling flat ground from what stands on it: roofs lean another way in each photo."""

from __future__ import annotations

import numpy as np

from ..engine.arrays import Array, Mapping, lengths
from .guide import FEWEST
from .windows import Matches

_ON_PLANE = 2.0  # pixels of a match's window
_CLEAR = 5.0  # the same, for a match that clearly stands off the plane
_TRIALS = 300


def ground_plane(matches: Matches, *, gradual: bool = False) -> Mapping | None:
    """An affine mapping that half of the matches lie on, if the rest stand clear of it.

    Hills and warped paper leave a plane gradually, so they give None, unless that is allowed.
    """
    middle = matches.source.mean(axis=0)

    def design(xy: Array) -> Array:
        return np.column_stack([np.ones(len(xy)), xy - middle])

    rows = design(matches.source)
    picks = np.random.default_rng(0).integers(len(matches), size=(_TRIALS, 3))
    trials = np.linalg.pinv(rows[picks]) @ matches.target[picks]
    misses = lengths(rows @ trials - matches.target) / matches.pixel
    miss = misses[np.minimum(misses, _ON_PLANE).sum(axis=1).argmin()]
    for _ in range(2):
        on = miss < _ON_PLANE
        if on.sum() < max(FEWEST, len(matches) / 2):
            return None
        coefficients = np.linalg.lstsq(rows[on], matches.target[on], rcond=None)[0]
        miss = lengths(rows @ coefficients - matches.target) / matches.pixel
    clear, off = (miss > _CLEAR).sum(), (miss > _ON_PLANE).sum()
    return (lambda xy: design(xy) @ coefficients) if gradual or clear > 0.7 * off > 0 else None


def on_plane(matches: Matches, plane: Mapping) -> Matches:
    return matches.take(lengths(plane(matches.source) - matches.target) < _ON_PLANE * matches.pixel)
