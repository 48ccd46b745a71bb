"""Moving a layer's geometries in batches, whichever library reads and writes the features."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ..engine.errors import RbncError
from ..engine.feedback import Feedback
from ..model.model import Model
from ..runtime.gdal_errors import gdal_errors
from .bend import bend
from .route import plan_route
from .uncertainty import ERROR_FIELDS, Assessor
from .wkb import ARCS, Shapes, polygons_wkb, read_wkb

_BATCH_FEATURES, _BATCH_BYTES = 4096, 2_000_000
_MEASURED_ARC = 0.2  # radians: the chords of such arcs hold 99.8 % of a circle


@dataclass(frozen=True)
class Options:
    """What to do with a layer."""

    inverse: bool = False
    errors: bool = False  # add ERROR_FIELDS
    ellipses: bool = False
    source_sigma: float | None = None  # of a traced vertex along each axis, in source units

    def __post_init__(self) -> None:
        if self.source_sigma is not None and not 0 <= self.source_sigma < math.inf:
            raise RbncError(f"The features' accuracy must be 0 or more, not {self.source_sigma}.")

    def error_fields(self, dimension: int | None) -> tuple[str, ...]:
        """The fields to add to a layer of points (0), lines (1), polygons (2) or anything."""
        return ERROR_FIELDS[: None if dimension is None else dimension + 1] if self.errors else ()


@dataclass(frozen=True, eq=False)
class Batch:
    features: list[Any]  # as they were given
    geometries: list[bytes]  # WKB; empty for a null geometry
    errors: list[list[float | None]]  # ERROR_FIELDS for each feature, if asked for
    ellipses: list[tuple[Any, bytes, list[float]]]  # a feature, a polygon and ELLIPSE_FIELDS


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """Names for new fields that replace none of the layer's own, and fit a shapefile."""
    used, names = {name.casefold() for name in taken}, []
    for name in wanted:
        candidates = (f"{name[:8]}_{number}" for number in range(2, len(used) + 3))
        names.append(next(each for each in (name, *candidates) if each not in used))
    return names


def move_features(
    model: Model,
    features: Iterable[tuple[Any, bytes]],
    count: int,
    crs: str | None,
    options: Options,
    feedback: Feedback,
) -> Iterator[Batch]:
    """Move a layer of about `count` features, each given with its WKB, that is labelled `crs`."""
    if (options.errors or options.ellipses) and model.uncertainty is None:
        feedback.warn("The model's accuracy is unknown, so the features' errors are left empty.")
    # One route serves the whole layer, or a vertex that two batches share could part.
    assessor, done, lost = None, 0, 0
    for originals, geometries in _batches(features):
        feedback.step(min(done / max(count, 1), 1))
        done += len(originals)
        shapes = read_wkb(geometries)
        if not len(shapes.vertices):
            yield Batch(originals, geometries, [[None] * len(ERROR_FIELDS)] * len(originals), [])
            continue
        assessor = assessor or _plan(model, shapes, max(count, done), crs, options, feedback)
        batch, missing = _move(originals, shapes, assessor, options)
        lost += missing
        yield batch
    if lost:
        feedback.warn(
            f"{lost:,} of {done:,} features reach beyond the model's horizon, or have no place "
            "under it. They keep their attributes and get no geometry."
        )
    feedback.step(1)


def _batches(features: Iterable[tuple[Any, bytes]]) -> Iterator[tuple[list[Any], list[bytes]]]:
    remaining = iter(features)
    while True:
        originals, geometries, size = [], [], 0
        # QGIS would pass over GDAL's errors, and take a truncated file's features for empty.
        with gdal_errors("Cannot read the layer"):
            for feature, wkb in islice(remaining, _BATCH_FEATURES):
                originals.append(feature)
                geometries.append(wkb)
                if (size := size + len(wkb)) >= _BATCH_BYTES:
                    break
        if not originals:
            return
        yield originals, geometries


def _plan(
    model: Model, first: Shapes, count: int, crs: str | None, options: Options, feedback: Feedback
) -> Assessor:
    """Judge the layer by its first batch."""
    batches, inner = count / len(first.tails), replace(feedback, progress=lambda fraction: None)
    route = plan_route(model, options.inverse, crs, first, batches, inner)
    return Assessor(route, options.source_sigma, batches * len(first.vertices), count, inner)


def _move(
    originals: list[Any], shapes: Shapes, assessor: Assessor, options: Options
) -> tuple[Batch, int]:
    """The moved batch, and how many of its geometries were lost."""
    bent = bend(shapes, assessor.route)
    geometries = [b"" if lost else wkb for wkb, lost in zip(bent.shapes.to_wkb(), bent.lost)]
    errors, ellipses = np.full((len(originals), len(ERROR_FIELDS)), np.nan), []
    known = assessor.route.model.uncertainty is not None and not bent.lost[shapes.owners].all()
    with np.errstate(all="ignore"):
        if options.errors and known:
            curved = (shapes.kinds == ARCS).any()
            chords = bend(shapes, assessor.route, _MEASURED_ARC) if curved else bent
            errors[:, 0] = assessor.position_errors(bent)
            errors[:, 1:] = assessor.size_deviations(chords)
        if options.ellipses and known:
            drawn = assessor.ellipses(bent)
            owners = [originals[owner] for owner in drawn.owners]
            ellipses = list(zip(owners, polygons_wkb(drawn.outlines), drawn.values.tolist()))
    rows = np.where(np.isfinite(errors), errors, np.array(None)).tolist() if options.errors else []
    return Batch(originals, geometries, rows, ellipses), int(bent.lost.sum())
