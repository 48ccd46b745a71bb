"""The provisional model that steers the matching, and the test of matches against each other."""

from __future__ import annotations

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay

from ..base.arrays import Array, Mapping, lengths
from ..base.feedback import Feedback
from ..engine.geometric import Affine, Geometry, Projective, Similarity, Undetermined
from ..engine.geometric.polynomial import monomials
from ..engine.geometric.similarity import on_a_line
from ..engine.neighbours import nearest
from ..engine.networks.collocation import QUICK
from ..engine.networks.field import learn_field
from ..engine.networks.residuals import Residuals
from ..engine.sample import Sample

FEWEST = 12  # matches that must agree before any is believed
_NEIGHBOURS = 10
_LEAP = 1.5  # pixels of a level
_TEAR = 0.25  # strain between two matches: windows that bent so much would not have matched


def fit_geometry(source: Array, target: Array) -> Geometry:
    """The most general of the plane models that the points fix."""
    sample = Sample(source, target)
    for model in (Projective, Affine):
        try:
            return model.fit(sample)
        except Undetermined:
            continue
    return Similarity.fit(sample)


def fit_guide(
    source: Array, target: Array, feedback: Feedback, deviation: Array | None = None
) -> Mapping:
    """A geometric fit and, given enough points, one radial-basis network of its residuals."""
    geometry = fit_geometry(source, target)
    if len(source) < FEWEST or on_a_line(source):
        return geometry
    noise = None if deviation is None else deviation**2 + np.median(deviation) ** 2
    residuals = Residuals.plain(source, target - geometry(source), noise)
    network = learn_field(residuals, QUICK, feedback).network
    return lambda xy: geometry(xy) + network(xy)


def agreeing(source: Array, residuals: Array, pixel: Array) -> Array:
    """Which matches lie where their neighbours expect them. `pixel` is each one's resolution.

    The neighbours' residuals are fitted with a plane. A match may miss it by a few times what the
    neighbours miss their own planes by, so real distortion is kept.
    """
    around = nearest(source, _NEIGHBOURS)
    offsets = source[around] - source[:, None]
    offsets /= lengths(offsets).mean(axis=1)[:, None, None]
    design = monomials(offsets.reshape(-1, 2), 1).reshape(-1, _NEIGHBOURS, 3)
    trust = np.ones(len(source))
    for _ in range(4):
        weighted = (design * trust[around][:, :, None]).transpose(0, 2, 1)
        normal = weighted @ design + np.diag([1e-9, 1e-2, 1e-2])
        miss = lengths(np.linalg.solve(normal, weighted @ residuals[around])[:, 0] - residuals)
        allowed = 0.4 * pixel + 3 * np.median(miss[around], axis=1)
        trust = 1 / (1 + (miss / allowed) ** 4)
    return miss < np.minimum(allowed, 4 * pixel)


def in_one_piece(expected: Array, found: Array, pixel: Array) -> Array:
    """The largest group of matches without a tear in it.

    On a repeating pattern a whole patch can slip by one period, and agree with itself.
    """
    triangles = Delaunay(expected - expected.mean(axis=0), qhull_options="QJ").simplices
    one, other = triangles.ravel(), np.roll(triangles, 1, axis=1).ravel()
    sides = expected[one] - expected[other]
    # Across a gap, a slipped patch could pass for a bent one: there the guide must be right.
    short = lengths(sides) < 2 * np.median(lengths(sides))
    play = np.where(short, _TEAR * lengths(sides), _LEAP * pixel[one])
    whole = lengths(found[one] - found[other] - sides) < play
    links = coo_matrix((np.ones(whole.sum()), (one[whole], other[whole])), (len(found),) * 2)
    pieces = connected_components(links, directed=False)[1]
    return pieces == np.bincount(pieces).argmax()
