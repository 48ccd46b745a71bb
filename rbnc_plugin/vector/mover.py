"""Moving a layer's geometries in batches, whichever library reads and writes the features."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

import numpy as np

from ..engine.arrays import Array
from ..engine.errors import RbncError
from ..engine.feedback import Feedback
from ..model.model import Model
from ..runtime.gdal_errors import gdal_errors
from .bend import bend, move_vertices
from .contacts import VertexIndex, usual_length
from .route import plan_route
from .uncertainty import ERROR_FIELDS, Assessor
from .wkb import ARCS, Shapes, polygons_wkb, read_wkb

_BATCH_FEATURES, _BATCH_BYTES = 4096, 2_000_000
_HELD_BYTES = 100_000_000  # of features; more are read a second time
_FEATURE_BYTES = 1000  # about, beside the vertices
_SAMPLE = 100  # positions by which a layer's coordinates are judged
_MEASURED_ARC = 0.2  # radians: the chords of such arcs hold 99.8 % of a circle


@dataclass(frozen=True)
class Options:
    """What to do with a layer."""

    inverse: bool = False
    errors: bool = False  # add ERROR_FIELDS
    ellipses: bool = False
    source_sigma: float | None = None  # of a traced vertex along each axis, in source units
    bend: bool = True  # add the vertices that edges need

    def __post_init__(self) -> None:
        if self.source_sigma is not None and not 0 <= self.source_sigma < math.inf:
            raise RbncError(f"The features' accuracy must be 0 or more, not {self.source_sigma}.")

    def error_fields(self, dimension: int | None) -> tuple[str, ...]:
        """The fields to add to a layer of points (0), lines (1), polygons (2) or anything."""
        return ERROR_FIELDS[: None if dimension is None else dimension + 1] if self.errors else ()


@dataclass(frozen=True)
class Layer:
    read: Callable[[], Iterable[tuple[Any, bytes]]]  # each feature with its WKB, from the start
    crs: str | None  # that it is labelled with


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


def move_layers(
    model: Model, layers: Sequence[Layer], options: Options, feedback: Feedback
) -> list[Iterator[Batch]]:
    """The moved batches of each layer, to be taken in this order.

    All the layers are read beforehand, since an edge must know each vertex that lies on it.
    """
    if (options.errors or options.ellipses) and not model.has_covariance:
        feedback.warn("The model's accuracy is unknown, so the features' errors are left empty.")
    quiet, surveys, room = replace(feedback, progress=lambda fraction: None), [], _HELD_BYTES
    for layer in layers:
        surveys.append(survey := _survey(layer, options, room, quiet))
        room -= survey.size
    indexes = {}
    for crs in {layer.crs for layer in layers}:
        alike = [survey for survey in surveys if survey.layer.crs == crs]
        indexes[crs] = _index(alike) if options.bend else None
    shares = np.cumsum([0, *(survey.count + 1 for survey in surveys)])
    return [
        _moved(model, survey, indexes[survey.layer.crs], options, feedback.part(start, end))
        for survey, start, end in zip(surveys, shares / shares[-1], shares[1:] / shares[-1])
    ]


@dataclass(frozen=True, eq=False)
class _Survey:
    """What a first reading of a layer finds."""

    layer: Layer
    count: int  # of features
    size: int  # about as many bytes as its batches take
    positions: list[Array]  # (n, 2) for each batch
    edges: list[float]  # the usual length of an edge, for each batch that has any
    batches: list[tuple[list[Any], Shapes]] | None  # None if they were too large to hold

    def read(self, options: Options) -> Iterator[tuple[list[Any], Shapes]]:
        return _batches(self.layer, options) if self.batches is None else iter(self.batches)


def _survey(layer: Layer, options: Options, room: int, feedback: Feedback) -> _Survey:
    count, size, positions, edges, batches = 0, 0, [], [], []
    for originals, shapes in _batches(layer, options):
        feedback.step(0)
        count += len(originals)
        size += shapes.vertices.nbytes + _FEATURE_BYTES * len(originals)
        positions.append(xy := np.ascontiguousarray(shapes.vertices[:, :2]))
        if edge := usual_length(xy, shapes.edges):
            edges.append(edge)
        batches.append((originals, shapes))
        if size > room:
            batches.clear()
    return _Survey(layer, count, size, positions, edges, batches if size <= room else None)


def _index(surveys: list[_Survey]) -> VertexIndex | None:
    """All vertices of the layers, if any of them has an edge."""
    if not (edges := [edge for survey in surveys for edge in survey.edges]):
        return None
    xy = np.vstack([xy for survey in surveys for xy in survey.positions])
    return VertexIndex(xy, float(np.median(edges)), distinct=True)


def _moved(
    model: Model, survey: _Survey, others: VertexIndex | None, options: Options, feedback: Feedback
) -> Iterator[Batch]:
    quiet, total = (
        replace(feedback, progress=lambda fraction: None),
        sum(map(len, survey.positions)),
    )
    sample = np.vstack(
        [np.empty((0, 2)), *(xy[:: total // _SAMPLE + 1] for xy in survey.positions)]
    )
    assessor, done, lost = None, 0, 0
    if total:
        route = plan_route(model, options.inverse, survey.layer.crs, sample, quiet)
        assessor = Assessor(route, options.source_sigma, total, quiet)
    for originals, shapes in survey.read(options):
        feedback.step(min(done / survey.count, 1))
        done += len(originals)
        if assessor is None or not len(shapes.vertices):
            yield Batch(
                originals, shapes.to_wkb(), [[None] * len(ERROR_FIELDS)] * len(originals), []
            )
            continue
        batch, missing = _move(originals, shapes, others, assessor, options)
        lost += missing
        yield batch
    if lost:
        feedback.warn(
            f"{lost:,} of {done:,} features reach beyond the model's horizon, or have no place "
            "under it. They keep their attributes and get no geometry."
        )
    feedback.step(1)


def _batches(layer: Layer, options: Options) -> Iterator[tuple[list[Any], Shapes]]:
    """Errors take larger batches, in which more features share a patch."""
    remaining, factor = iter(layer.read()), 6 if options.errors else 1
    while True:
        originals, geometries, size = [], [], 0
        # QGIS would pass over GDAL's errors, and take a truncated file's features for empty.
        with gdal_errors("Cannot read the layer"):
            for feature, wkb in islice(remaining, factor * _BATCH_FEATURES):
                originals.append(feature)
                geometries.append(wkb)
                if (size := size + len(wkb)) >= factor * _BATCH_BYTES:
                    break
        if not originals:
            return
        yield originals, read_wkb(geometries)


def _move(
    originals: list[Any],
    shapes: Shapes,
    others: VertexIndex | None,
    assessor: Assessor,
    options: Options,
) -> tuple[Batch, int]:
    """The moved batch, and how many of its geometries were lost."""
    route = assessor.route
    bent = bend(shapes, route, others) if options.bend else move_vertices(shapes, route)
    geometries = [b"" if lost else wkb for wkb, lost in zip(bent.shapes.to_wkb(), bent.lost)]
    errors, ellipses = np.full((len(originals), len(ERROR_FIELDS)), np.nan), []
    known = route.model.has_covariance and not bent.lost[shapes.owners].all()
    with np.errstate(all="ignore"):
        if options.errors and known:
            curved = (shapes.kinds == ARCS).any()
            chords = bend(shapes, route, None, _MEASURED_ARC) if curved else bent
            errors[:, 0] = assessor.position_errors(bent)
            errors[:, 1:] = assessor.size_deviations(chords)
        if options.ellipses and known:
            drawn = assessor.ellipses(bent)
            owners = [originals[owner] for owner in drawn.owners]
            ellipses = list(zip(owners, polygons_wkb(drawn.outlines), drawn.values.tolist()))
    rows = np.where(np.isfinite(errors), errors, np.array(None)).tolist() if options.errors else []
    return Batch(originals, geometries, rows, ellipses), int(bent.lost.sum())


def move_features(
    model: Model,
    features: Iterable[tuple[Any, bytes]],
    count: int,
    crs: str | None,
    options: Options,
    feedback: Feedback,
) -> Iterator[Batch]:
    """Move a layer that can be read only once."""
    with gdal_errors("Cannot read the layer"):
        held = list(features)
    return move_layers(model, [Layer(lambda: held, crs)], options, feedback)[0]
