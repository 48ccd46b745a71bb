"""Errors in variables, where most of the targets are typed and lie in one row.

A click's residual across the row is then just its own distance from it. So a model that squeezes
the image flat there predicts all of the noise, even at points left out.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...base.arrays import Array, as_complex, as_pairs
from ..geometric import Similarity
from ..geometric.rows import ONE_STREET, in_a_row
from ..geometric.similarity import on_a_line
from ..neighbours import nearest
from ..sample import Sample

FEWEST = 5  # points in the row: fewer cannot outweigh what is usual for an image
_MOST = 0.75  # of the points
_STRAIGHTER = 4.0  # times, than their sources, for targets to be typed ones
_NOISE = 6.0  # times the median: a click that lies further from its neighbours' line is left alone
_PASSES = 30  # which smooth over about ten neighbours


def with_noise_in_targets(sample: Sample) -> Sample:
    """The row's clicks are smoothed across it, and each one's target moves with it.

    That keeps its residual, which its position then no longer tells.
    """
    row = _main_row(sample)
    if len(row) < max(FEWEST, _MOST * len(sample)):
        return sample
    source, target = as_complex(sample.source).copy(), as_complex(sample.target).copy()
    before, inner, after = row[:-2], row[1:-1], row[2:]

    def offsets(points: Array) -> Array:
        """From the chord between the two neighbours, as a share of its length."""
        return ((points[inner] - points[before]) / (points[after] - points[before])).imag

    usual = np.median(abs(offsets(source)))
    if usual <= _STRAIGHTER * np.median(abs(offsets(target))):
        return sample
    movable = (abs(offsets(source)) < _NOISE * usual) & ~sample.trusted[inner]
    source_chords, target_chords = source[after] - source[before], target[after] - target[before]
    movable &= abs((source[inner] - source[before]) / source_chords - 0.5) < 0.5  # between the two
    steady = np.append(inner[movable], row[[0, -1]])
    if len(steady) < FEWEST or not on_a_line(sample.source[steady], ONE_STREET):
        return sample
    hand = 1 if in_a_row(sample) else np.sign(Similarity.start(sample).source_scaling.scale[1])
    for _ in range(min(len(row), _PASSES)):
        steps = 0.5j * offsets(source) * movable
        source[inner] -= steps * source_chords
        target[inner] -= steps * target_chords * hand
    return replace(sample, source=as_pairs(source), target=as_pairs(target))


def _main_row(sample: Sample) -> Array:
    """The indices, in order, of the distinct targets along the line that most of them follow."""
    target, distinct = np.unique(as_complex(sample.target), return_index=True)
    if len(distinct) < FEWEST:
        return distinct
    steps = target[nearest(as_pairs(target), 1)[:, 0]] - target
    doubled = np.exp(2j * np.angle(steps))  # the same for both ways along the row
    turned = target * np.exp(-0.5j * np.arctan2(np.median(doubled.imag), np.median(doubled.real)))
    near = np.flatnonzero(abs(turned.imag - np.median(turned.imag)) < np.median(abs(steps)) / 2)
    return distinct[near[turned.real[near].argsort()]]
