"""First pairs between two sets of unnamed points: each near pair votes for its shift.

A few surveyed points among many corners are too faint for the drawings to match.
"""

from __future__ import annotations

import numpy as np
from scipy.spatial import cKDTree

from ..base.arrays import Array, lengths
from ..engine.geometric.similarity import on_a_line
from .chance import surprise
from .guide import FEWEST
from .snapping import Links

_VOTERS, _NEAREST = 400, 32
_AGREEING = 0.2  # of the usual distance between neighbours: shifts that near are one
_NEEDED = 6.0  # evidence, with the best other shift's share of the votes taken for luck


def voted_pairs(source: Array, landed: Array, others: Array) -> Links | None:
    """`landed` is roughly where `source` lies among `others`. None unless one shift stands out."""
    source, landed = (xy[np.isfinite(landed).all(axis=1)] for xy in (source, landed))
    if min(len(landed), len(others)) < FEWEST:
        return None
    few, many = sorted([landed, others], key=len)
    tree, voters = (
        cKDTree(many, balanced_tree=False),
        np.arange(0, len(few), len(few) // _VOTERS + 1),
    )
    radius = _AGREEING * np.median(tree.query(many[:: len(many) // _VOTERS + 1], 2)[0][:, 1])
    near = tree.query(few[voters], min(_NEAREST, len(many)))[1]
    shifts = many[near] - few[voters, None]
    each = shifts.reshape(-1, 2)
    votes = cKDTree(each).query_ball_point(each, radius, return_length=True)
    misses = lengths(shifts - each[votes.argmax()])
    hits = misses.min(axis=1) <= radius
    rival = votes[misses.ravel() > 3 * radius].max(initial=1)
    if rival >= hits.sum() or surprise(hits, rival / len(voters)) < _NEEDED:
        return None
    rows = voters[hits], near[hits, misses[hits].argmin(axis=1)]
    mine, theirs = rows if few is landed else rows[::-1]
    if on_a_line(source[mine]):
        return None
    return Links(source[mine], others[theirs], np.zeros((len(mine), 2)), radius)
