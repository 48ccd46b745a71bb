"""Which sheets lie beside or over each other, and ties from matching where they overlap."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.bounds import bounds_of, grid_over
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..engine.neighbours import spread_out
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.blas import single_threaded_blas

MARGIN = 0.05  # of a sheet's size: first models may leave a gap between neighbours


def kept_positions(model: Model, nodes: int) -> Array:
    """A grid of source positions over the image, or over what its mask keeps."""
    mask = model.frame.mask
    grid = grid_over(mask.bounds if mask else model.bounds, nodes, nodes)
    return grid[mask.contains(grid)] if mask else grid


def neighbouring_pairs(models: Mapping[str, Model]) -> Iterator[tuple[str, str]]:
    """The pairs whose boxes on the ground touch."""
    names, boxes = [], []
    for name, model in models.items():
        mask = model.frame.mask
        outline = mask.vertices if mask else kept_positions(model, 9)
        # All on the first sheet's side of 180°.
        landed = next(iter(models.values())).unwrapped(model.forward(outline))
        if len(landed := landed[np.isfinite(landed).all(axis=1)]):
            names.append(name)
            boxes.append(bounds_of(landed).padded(MARGIN))
    lows, highs = np.reshape(boxes, (-1, 2, 2)).swapaxes(0, 1)
    for index, name in enumerate(names):
        touching = ((lows[:index] < highs[index]) & (highs[:index] > lows[index])).all(axis=1)
        yield from ((names[other], name) for other in np.flatnonzero(touching))


WINDOWS = 300  # that are tried in one overlap
LEAST_OVERLAP = 0.02  # of a sheet
FILLED = 0.4  # of the middle of an overlap, for matches to place a sheet by themselves
_WELL_PLACED = 0.005  # of a sheet's size, for its error: a tenth of what a rough start may miss by
_MANY = 100  # points
_NODES = 41
_GUIDES = 30  # rough points that tell the matcher where to look

NO_TIES = np.zeros((0, 2)), np.zeros((0, 2))


def _shared_positions(first: Model, second: Model) -> tuple[Array, Array, Array]:
    """A grid over the first sheet; the same on the second; and a mask of where both have it."""
    ours = kept_positions(first, _NODES)
    theirs = second.inverse(first.forward(ours))
    left, bottom, right, top = second.bounds
    shared = np.asarray(((theirs > (left, bottom)) & (theirs < (right, top))).all(axis=1))
    if second.frame.mask:
        shared &= second.frame.mask.contains(theirs)
    return ours, theirs, shared


def fills_overlap(matches: Array, first: Model, second: Model) -> bool:
    """Whether `matches` on the first sheet lie across the middle of the overlap that they imply.

    Sheets of one series also share a legend and a frame, which match wherever the sheets lie.
    """
    ours, _, shared = _shared_positions(first, second)
    if not shared.any():
        return False
    middle = bounds_of(ours[shared]).padded(-0.15)
    if not middle.size.all():
        return False
    cells, matched = (
        np.histogramdd(xy, 4, middle.corners.T.tolist())[0] > 0 for xy in (ours[shared], matches)
    )
    return bool((matched & cells).sum() >= FILLED * cells.sum())


def meet_already(first: Model, second: Model) -> bool:
    """Whether many points of their own hold both sheets so well that ties could only harm."""
    ours, theirs, shared = _shared_positions(first, second)

    def holds(model: Model, source: Array) -> bool:
        if model.tie_count or model.accuracy.count < _MANY:
            return False
        errors = np.sqrt(np.trace(model.covariance(source, noise=False), axis1=1, axis2=2))
        return bool((errors < model.ground_scale * (model.frame.pixel_size or 0)).mean() > 0.9)

    return bool(shared.any()) and holds(first, ours[shared]) and holds(second, theirs[shared])


def overlap_of(first: Model, second: Model) -> ControlPoints | None:
    """Rough points from the first sheet's source to the second's, if the two overlap."""
    ours, theirs, shared = _shared_positions(first, second)
    if shared.sum() < max(LEAST_OVERLAP * len(ours), 4):
        return None
    some = np.flatnonzero(shared)[spread_out(ours[shared], _GUIDES)]
    return ControlPoints.of(ours[some], theirs[some], second.frame.crs, frame=first.frame)


def is_well_placed(model: Model) -> bool:
    """Whether its neighbours' ties must lie about where it puts them."""
    return bool(model.image_error < _WELL_PLACED * model.ground_scale * model.bounds.size.max())


@single_threaded_blas()
def matched_ties(
    image: Any,
    other: Any,
    rough: ControlPoints | None,
    sure: bool,
    others_mask: Any,
    feedback: Feedback,
) -> tuple[Array, Array]:
    """Each image's (k, 2) positions of the ties; none if the two do not match.

    sure: Whether to look only near the `rough` points. A vain search of all the rest is slow.
    """
    from ..matching.matcher import Matcher  # it needs SciPy

    try:
        matcher = Matcher.of(image, None, rough, None, WINDOWS, feedback.muted().part(0, 0))
        if sure and matcher.rough:
            matcher = replace(matcher, rough=replace(matcher.rough, sure=True))
        points = matcher.match(other, None, feedback.muted())
    except Cancelled:
        raise
    except RbncError:
        return NO_TIES
    matched = np.asarray(points.quality) > 0  # the others are rough points, handed back
    if others_mask:
        matched &= others_mask.contains(points.target)
    return points.source[matched], points.target[matched]
