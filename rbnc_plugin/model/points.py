"""Control points in memory."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..base.arrays import Array, as_points
from ..base.errors import RbncError
from ..coordinates.frame import SourceFrame

MAX_POINTS = 100_000
_WIDEST = 0.15  # of the diagonal: no lens has a shorter focal length


@dataclass(frozen=True)
class MatchedTo:
    """The reference that points were matched to."""

    name: str
    corner: tuple[float, float] | None = None  # of its pixels, if they are a grid in its CRS


@dataclass(frozen=True, eq=False, repr=False)
class ControlPoints:
    """Pairs of positions. Build them with `ControlPoints.of`, which checks its input."""

    source: Array  # (n, 2), in `frame`
    target: Array  # (n, 2), easting or longitude first
    crs: str | None  # the targets', as WKT
    ids: tuple[str, ...]
    enabled: Array  # (n,) bool: a disabled point plays no part
    check: Array  # (n,) bool: a check point tests the fit and is not fitted
    keep: Array  # (n,) bool: never set aside as a blunder
    target_covariance: Array | None  # (n, 2, 2) in ground metres east and north, given a CRS
    source_covariance: Array | None  # (n, 2, 2) in source units
    frame: SourceFrame = field(default_factory=SourceFrame)
    heights: Array | None = None  # (n,): the targets', as given; NaN where a point has none
    quality: Array | None = None  # (n,): of an image match, from 0 to 1
    map_crs: str | None = None  # WKT of the projection that the sheet was drawn in, if known
    georeferencer_ids: Array | None = None  # (n,): rows in QGIS's list, from 0; -1 for a tie
    matched_to: MatchedTo | None = None

    @classmethod
    def of(
        cls,
        source: Any,
        target: Any,
        crs: Any = None,
        *,
        ids: Any = None,
        enabled: Any = True,
        check: Any = False,
        keep: Any = False,
        target_sigma: Any = None,
        source_sigma: Any = None,
        frame: SourceFrame | None = None,
        heights: Any = None,
        map_crs: Any = None,
    ) -> ControlPoints:
        """Check and copy the input.

        source: (n, 2) positions: (column, -row) on a plain image, else map coordinates.
        target: (n, 2) positions, easting or longitude first.
        crs: The targets' CRS: an EPSG number, any text that PROJ reads, or a CRS object.
        ids: A name for each point. They count from 1 unless given.
        enabled: False for a point that plays no part. This and the next two take one value for
            all points, or one for each.
        check: True for a point that tests the fit and is not fitted.
        keep: True for a point that is never set aside as a blunder.
        target_sigma: One standard deviation for all, one a point (n,), one a point and axis
            (n, 2), or covariance matrices (n, 2, 2). In ground metres, if there is a CRS.
        source_sigma: The same for the sources, in source units.
        frame: What the source coordinates mean, such as another model's `frame`.
        heights: (n,) heights of the targets, with NaN where a point has none.
        map_crs: The projection that the sheet was drawn in.
        """
        source = as_points(source, "Source coordinates").copy()
        target = as_points(target, "Target coordinates").copy()
        count = len(source)
        if count > MAX_POINTS:
            raise RbncError(f"There are {count:,} control points; the limit is {MAX_POINTS:,}.")
        names = tuple(map(str, range(1, count + 1) if ids is None else ids))
        for what, items in (("target positions", target), ("ids", names)):
            if len(items) != count:
                raise RbncError(f"There are {count} source positions but {len(items)} {what}.")
        for side, positions in (("source", source), ("target", target)):
            _require(
                (np.abs(positions) < 1e15).all(axis=1),
                names,
                f"has a {side} coordinate that is not a number, or is beyond any map",
            )
        if crs is not None or map_crs is not None:
            from ..coordinates.crs import to_wkt  # a model loads without GDAL

            crs, map_crs = to_wkt(crs), to_wkt(map_crs)
        return cls(
            source,
            target,
            crs,
            names,
            _flags(enabled, count, "enabled"),
            _flags(check, count, "check"),
            _flags(keep, count, "keep"),
            covariances(target_sigma, names),
            covariances(source_sigma, names),
            frame or SourceFrame(),
            heights=_heights(heights, count),
            map_crs=map_crs,
        )

    @property
    def to_fit(self) -> Array:
        """(n,) bool: the points that a fit is given, which are enabled and no check points."""
        return self.enabled & ~self.check

    def __len__(self) -> int:
        return len(self.source)

    def __repr__(self) -> str:
        return f"<ControlPoints: {len(self)}, of which {self.enabled.sum()} enabled>"

    def label(self, row: int) -> str:
        """How messages name the point with this index, after the word "Point"."""
        if self.georeferencer_ids is None or self.georeferencer_ids[row] < 0:
            return self.ids[row]
        return f"{self.ids[row]} [ID {self.georeferencer_ids[row]} in the Georeferencer]"

    def take(self, which: Array) -> ControlPoints:
        """The points picked by an array of indices or a mask."""
        index = np.arange(len(self))[which]
        picked: dict[str, Any] = {
            name: rows[index] for name, rows in vars(self).items() if isinstance(rows, np.ndarray)
        }
        return replace(self, ids=tuple(self.ids[i] for i in index), **picked)


def joined(first: ControlPoints, second: ControlPoints) -> ControlPoints:
    """Both, in the frame and the CRS of the first. Deviations that one lacks are the usual ones."""

    def usual(matrices: Array) -> Array:
        return np.median(np.trace(matrices, axis1=1, axis2=2)) / 2 * np.eye(2)

    def both(name: str) -> Array | None:
        parts = [getattr(points, name) for points in (first, second)]
        known = next((rows for rows in parts if rows is not None and len(rows)), None)
        if known is None:
            return parts[0] if name in ("source", "target", "enabled", "check", "keep") else None
        filling = usual(known) if known.ndim == 3 else -1 if known.dtype.kind == "i" else np.nan
        return np.concatenate(
            [
                np.full((len(points), *known.shape[1:]), filling) if rows is None else rows
                for points, rows in zip((first, second), parts)
            ]
        )

    names = (
        name
        for name, rows in (*vars(first).items(), *vars(second).items())
        if isinstance(rows, np.ndarray)
    )
    arrays: dict[str, Any] = {name: both(name) for name in names}
    matched_to = first.matched_to or second.matched_to
    return replace(first, ids=first.ids + second.ids, matched_to=matched_to, **arrays)


def with_ties(
    points: ControlPoints, ids: Sequence[str], source: Array, target: Array
) -> ControlPoints:
    """The control points, followed by ties at the given targets."""
    none = np.zeros(len(ids), bool)
    return joined(
        points, ControlPoints(source, target, None, tuple(ids), ~none, none, none, None, None)
    )


def with_focal_length(points: ControlPoints, pixels: float | None) -> ControlPoints:
    """In place of any that the image's tags state."""
    if pixels is None:
        return points
    diagonal = float(np.hypot(*points.frame.size or (0, 0)))
    if pixels < _WIDEST * diagonal:
        raise RbncError(
            f"A focal length of {pixels:.4g} pixels is too short for an image with a diagonal of "
            f"{diagonal:,.0f}. If it is in millimetres, give the scan's resolution too."
        )
    return replace(points, frame=replace(points.frame, focal_length=pixels))


def covariances(sigma: Any, ids: Sequence[object]) -> Array | None:
    """Any form of sigma that `ControlPoints.of` takes, as (n, 2, 2) covariances."""
    if sigma is None:
        return None
    count = len(ids)
    try:
        values = np.array(sigma, dtype=float)
        if values.ndim == 3:
            matrices = np.broadcast_to(values, (count, 2, 2)).copy()
        else:
            axes = np.broadcast_to(values if values.ndim == 2 else values[..., None], (count, 2))
            matrices = (axes * np.abs(axes))[:, :, None] * np.eye(2)
    except (TypeError, ValueError) as error:
        raise RbncError(
            "Standard deviations must be one number, or have the shape (n,), (n, 2) or, as "
            f"covariances, (n, 2, 2), with n = {count}."
        ) from error
    (xx, xy), (yx, yy) = matrices.transpose(1, 2, 0)
    with np.errstate(all="ignore"):
        valid = (xx > 0) & (xx * yy > xy * yx) & np.isfinite(xx * yy)
    _require(valid, ids, "needs a standard deviation above zero, or a valid covariance")
    return matrices


def _heights(values: Any, count: int) -> Array | None:
    if values is None:
        return None
    try:
        heights = np.array(values, dtype=float).reshape(count)
    except (TypeError, ValueError) as error:
        raise RbncError(f"'heights' needs one number for each of the {count} points.") from error
    known = np.isfinite(heights)
    return np.where(known, heights, np.nan) if known.any() else None


def _flags(values: Any, count: int, name: str) -> Array:
    flags = np.asarray(values, dtype=bool)
    if flags.shape not in ((), (count,)):
        raise RbncError(f"'{name}' needs one true or false for each of the {count} points.")
    return np.broadcast_to(flags, count).copy()


def _require(valid: Array, ids: Sequence[object], complaint: str) -> None:
    if not valid.all():
        raise RbncError(f"Point {ids[int(np.argmin(valid))]} {complaint}.")
