"""Points in a row, as a grid's crossings are when they are picked in reading order.

Their targets lie on a line, and their sources only near one. A model that squeezes the image flat
meets them better than the true one does, so least squares alone must not choose it.
"""

from __future__ import annotations

import numpy as np

from ..sample import Sample
from .polynomial import affine_leverages
from .similarity import on_a_line

ONE_STREET = 0.05  # of their length: the spread of points that tell little across their line
ONE_ROW = 0.01  # the same, where it may all be noise or the curve of a parallel


def in_a_row(sample: Sample) -> bool:
    return (
        len(sample) > 2
        and on_a_line(sample.target, ONE_ROW)
        and on_a_line(sample.source, ONE_STREET)
    )


def all_but_one_in_a_row(sample: Sample) -> bool:
    """Such points fix an affine model, but no perspective."""
    lone = affine_leverages(sample.source).argmax()
    return in_a_row(sample.take(np.arange(len(sample)) != lone))
