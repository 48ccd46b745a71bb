"""A joint covariance as a sum of smooth terms, which can be interpolated where the sum cannot."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, Mapping, blockwise
from ..networks.patches import shares
from .covariance import Covariance, Uncertainty


@dataclass(frozen=True, eq=False)
class Term:
    """Between the positions at `rows`, factors[i] factors[j] joint[i, :, j]. Elsewhere, zero."""

    rows: Array
    factors: Array
    joint: Mapping


def smooth_terms(covariance: Covariance, source: Array) -> Iterator[Term]:
    """Terms that add up to `covariance.joint(source)`.

    Its kinks lie at the seams between patches and at the hull's margin, and go into the factors.
    """
    every, ones = np.arange(len(source)), np.ones(len(source))
    if not (isinstance(covariance, Uncertainty) and covariance.krigings):
        yield Term(every, ones, covariance.joint)
        return
    growth = ones
    if covariance.hull is not None:
        radii = blockwise(covariance.hull.radii, source, 16)
        growth = np.interp(radii, covariance.margin_radii, covariance.margin_factors)
    for patch, rows, weights in shares(covariance.tree, source):
        own = replace(covariance, tree=0, krigings=(covariance.krigings[patch],), hull=None)
        yield Term(rows, np.sqrt(weights) * growth[rows], own.joint_of_field)
    yield Term(every, ones, covariance.joint_of_geometry)
