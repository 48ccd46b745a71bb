"""Ties from the masks of adjoining sheets: at their common corners, and along the edge between."""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array, determinants, lengths
from ..coordinates.ring import ARM, Ring
from ..engine.accuracy import radius_95
from ..model.model import Model

TIES_AN_EDGE = 9
DRAWN_TO = 3  # pixels, to which a mask follows the neatline
FURTHEST = 0.015  # of the ring's length: however uncertain, corners further apart are not the same


def edge_ties(first: Model, second: Model) -> tuple[Array, Array]:
    """Each sheet's (k, 2) positions of the ties, on edges that meet within the errors."""
    pairs = [np.zeros((2, 0, 2))]
    if first.frame.mask and second.frame.mask:
        ours, theirs = first.frame.mask.outline, second.frame.mask.outline
        furthest = FURTHEST * ours.length * first.ground_scale
        others = [(edge, second.forward(edge)) for edge in _edges(theirs)]
        others += [(edge[::-1], landed[::-1]) for edge, landed in others]
        for edge in _edges(ours):
            for other, landed in others:
                gaps = lengths(first.residuals_at(edge, landed))
                if (gaps < furthest).all() and (
                    gaps < 1.5 * np.hypot(_doubt(first, edge), _doubt(second, other))
                ).all():
                    pairs.append(np.array([edge, other]))
    on_first, on_second = np.concatenate(pairs, axis=1)
    return on_first, on_second


def _doubt(model: Model, source: Array) -> Array:
    """How far on the ground the model may put a position on its mask from the truth."""
    drawn = DRAWN_TO * (model.frame.pixel_size or 0) * model.ground_scale
    return np.hypot(np.nan_to_num(radius_95(model.covariance(source)), nan=np.inf), drawn)


def _edges(ring: Ring) -> list[Array]:
    """Evenly spaced positions from each corner to the next.

    An edge that ends in a corner pointing inwards goes round a legend, and is no seam.
    """
    corners, arm = ring.corners(), ARM * ring.length
    before, here, after = (ring.at(corners + step) for step in (-arm, 0, arm))
    turns = determinants(np.stack([here - before, after - here], axis=1))
    centred = ring.vertices - ring.vertices[0]
    outward = turns * determinants(np.stack([centred[:-1], centred[1:]], axis=1)).sum() > 0
    ends, seams = (
        np.append(corners[1:], corners[:1] + ring.length),
        outward & np.roll(outward, -1),
    )
    return [ring.at(np.linspace(*both, TIES_AN_EDGE)) for both in zip(corners[seams], ends[seams])]
