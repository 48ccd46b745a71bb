"""Changes to control points. Each gives new points, so that the old ones serve for undoing."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.arrays import Array, blockwise, squared_distances
from ..coordinates.crs import in_crs
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..model.points import ControlPoints

_SAME_PLACE = 4  # pixels
_VECTOR_PIXELS = 5000  # that a vector layer counts as having along its longer side


def no_points(frame: SourceFrame) -> ControlPoints:
    return ControlPoints.of(np.empty((0, 2)), np.empty((0, 2)), frame=frame)


def joined(points: ControlPoints, more: ControlPoints) -> ControlPoints:
    """`more` after `points`, in their CRS, and numbered on from their highest id."""
    crs = (points.crs if len(points) else None) or more.crs
    more = replace(more, target=in_crs(more.target, more.crs, crs))
    first = 1 + max((int(name) for name in points.ids if name.isdecimal()), default=0)
    columns: dict[str, Any] = {
        name: _column(name, points, more)
        for name, values in vars(points).items()
        if isinstance(values, np.ndarray) or isinstance(getattr(more, name), np.ndarray)
    }
    ids = (*points.ids, *map(str, range(first, first + len(more))))
    return replace(points, crs=crs, ids=ids, **columns)


def with_matches(points: ControlPoints, matches: ControlPoints) -> ControlPoints:
    """The matcher gives back those of `points` that still say something. The rest are disabled."""
    rows = {name: row for row, name in enumerate(matches.ids)}
    given = np.array([rows.get(f"given {name}", -1) for name in points.ids], int)
    kept = given >= 0
    new = ~np.isin(np.arange(len(matches)), given)
    if kept.any():  # a second run finds many a place again
        gaps = blockwise(
            lambda xy: squared_distances(xy, points.source[kept]).min(axis=1),
            matches.source,
            kept.sum(),
        )
        pixel = points.frame.pixel_size or np.ptp(matches.source, axis=0).max() / _VECTOR_PIXELS
        new &= gaps > (_SAME_PLACE * pixel) ** 2
    points = joined(replace(points, enabled=points.enabled & kept), matches.take(new))
    if matches.target_covariance is None or points.target_covariance is None:
        return points
    weights = matches.target_covariance[given[kept]]
    return changed(points, "target_covariance", np.flatnonzero(kept).tolist(), weights)


def superseded(points: ControlPoints, better: ControlPoints) -> ControlPoints:
    """`better`, in its CRS, after those of `points` that it does not repeat, which are disabled."""
    targets = in_crs(points.target, points.crs, better.crs)
    near = (points.frame.pixel_size or 1) * _SAME_PLACE
    repeated = [np.abs(better.source - source).max(axis=1).min() < near for source in points.source]
    earlier = replace(points, target=targets, crs=better.crs, enabled=np.zeros(len(points), bool))
    earlier = earlier.take(~np.array(repeated, bool) & np.isfinite(targets[:, 0]))
    return replace(joined(earlier, better), map_crs=better.map_crs or points.map_crs)


def _column(name: str, *parts: ControlPoints) -> Array | None:
    """A point that states no accuracy counts as the least accurate of the others."""
    columns = [getattr(part, name) for part in parts if len(part)]
    stated = next((column for column in columns if column is not None), None)
    if stated is None:
        return None
    blank = stated[np.trace(stated, axis1=1, axis2=2).argmax()] if stated.ndim == 3 else np.nan
    return np.concatenate(
        [
            np.full((len(part), *stated.shape[1:]), blank) if column is None else column
            for part, column in zip(filter(len, parts), columns)
        ]
    )


def changed(points: ControlPoints, field: str, rows: Sequence[int], value: Any) -> ControlPoints:
    """With `value` in these rows of a field, such as "target" or "enabled"."""
    column = getattr(points, field).copy()
    column[list(rows)] = value
    return replace(points, **{field: column})


def without(points: ControlPoints, rows: Sequence[int]) -> ControlPoints:
    return points.take(~np.isin(np.arange(len(points)), rows))


def masked(points: ControlPoints, mask: Mask | None) -> ControlPoints:
    return replace(points, frame=replace(points.frame, mask=mask))
