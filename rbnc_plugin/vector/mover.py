"""Moving a layer's geometries in batches, whichever library reads and writes the features."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, Protocol

import numpy as np

from ..base.arrays import Array, jacobians
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..base.threads import MAX_THREADS, in_order, meanwhile
from ..model.model import Model
from ..runtime.gdal_state import gdal_errors
from .bend import bend, move_vertices
from .contacts import VertexIndex, usual_length
from .lattices import Lattices
from .route import Route, plan_route
from .uncertainty import ERROR_FIELDS, Assessor
from .wkb import ARCS, Packed, Shapes, polygons_wkb, read_wkb

BATCH_FEATURES, BATCH_BYTES = 4096, 2_000_000
_HELD_BYTES = 150_000_000  # of features; more are read a second time
_FEATURE_BYTES = 1000  # about, beside the vertices
_SAMPLE = 100  # positions by which a layer's coordinates are judged
_MEASURED_ARC = 0.2  # radians: the chords of such arcs hold 99.8 % of a circle


@dataclass(frozen=True)
class Moving:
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


class Layer(Protocol):
    """A layer to move, with the place where it goes."""

    @property
    def crs(self) -> str | None:
        """The one that it is labelled with."""

    def read(self, factor: int) -> Iterable[tuple[Any, Packed]]:
        """From the start, batches of features with their geometries, as `in_batches` gives them."""

    def write(self, batch: Batch) -> None: ...


@dataclass(frozen=True, eq=False)
class Batch:
    features: Any  # as they were given
    geometries: Packed
    errors: Array  # (features, ERROR_FIELDS); NaN if unknown or not asked for
    ellipses: list[tuple[int, bytes, list[float]]]  # a feature's place, a polygon, ELLIPSE_FIELDS
    slopes: Callable[[], Array]  # (features, 2, 2): the move's Jacobian at each first vertex

    def rows(self) -> Iterator[tuple[Any, bytes, list[float | None]]]:
        """Each feature with its new geometry and its errors."""
        errors = np.where(np.isfinite(self.errors), self.errors, np.array(None)).tolist()
        return zip(self.features, self.geometries.split(), errors)


def in_batches(
    features: Iterable[tuple[Any, bytes]], factor: int
) -> Iterator[tuple[list[Any], Packed]]:
    """Gather features that come with their WKB, into batches of `factor` times the usual size."""
    remaining = iter(features)
    while True:
        originals, geometries, size = [], [], 0
        for feature, wkb in islice(remaining, factor * BATCH_FEATURES):
            originals.append(feature)
            geometries.append(wkb)
            if (size := size + len(wkb)) >= factor * BATCH_BYTES:
                break
        if not originals:
            return
        yield originals, Packed.of(geometries)


def move_layers(model: Model, layers: Sequence[Layer], options: Moving, feedback: Feedback) -> None:
    """Read, move and write the layers.

    All the layers are read beforehand, since an edge must know each vertex that lies on it.
    """
    if (options.errors or options.ellipses) and not model.has_covariance:
        feedback.warn("The model's accuracy is unknown, so the features' errors are left empty.")
    quiet, inventories, room = feedback.without_progress(), [], _HELD_BYTES
    for layer in layers:
        inventories.append(inventory := _inventory(layer, options, room, quiet))
        room -= inventory.size
    alike: dict[Route, list[_Inventory]] = {}
    routes: dict[_Inventory, Route] = {}
    for inventory in (each for each in inventories if each.vertices):
        own = plan_route(model, options.inverse, inventory.layer.crs, inventory.sample(), quiet)
        routes[inventory] = next((route for route in alike if route.reads_like(own)), own)
        alike.setdefault(routes[inventory], []).append(inventory)
    indexes = {route: _prepare(route, some) for route, some in alike.items() if options.bend}
    shares = np.cumsum([0, *(inventory.count + 1 for inventory in inventories)])
    for inventory, start, end in zip(inventories, shares / shares[-1], shares[1:] / shares[-1]):
        assessor, others = None, None
        if route := routes.get(inventory):
            assessor = Assessor(route, options.source_sigma, inventory.vertices, quiet)
            others = indexes.get(route)
        _move_layer(inventory, assessor, others, options, feedback.part(start, end))


@dataclass(frozen=True, eq=False)
class _Inventory:
    """What a first reading of a layer finds."""

    layer: Layer
    count: int  # of features
    vertices: int
    size: int  # about as many bytes as its batches take
    positions: list[Array]  # (n, 2) for each batch, until they are indexed
    edges: list[float]  # the usual length of an edge, for each batch that has any
    batches: list[tuple[Any, Shapes]] | None  # None if they were too large to hold

    def sample(self) -> Array:
        step = self.vertices // _SAMPLE + 1
        return np.vstack([xy[::step] for xy in self.positions])

    def read(self, options: Moving) -> Iterator[tuple[Any, Shapes]]:
        return _batches(self.layer, options) if self.batches is None else iter(self.batches)


def _inventory(layer: Layer, options: Moving, room: int, feedback: Feedback) -> _Inventory:
    count, size, positions, edges, batches = 0, 0, [], [], []
    for originals, shapes in _batches(layer, options):
        feedback.step(0)
        count += len(shapes)
        size += 3 * shapes.vertices.nbytes + _FEATURE_BYTES * len(shapes)
        positions.append(xy := np.ascontiguousarray(shapes.vertices[:, :2]))
        if edge := usual_length(xy, shapes.edges):
            edges.append(edge)
        batches.append((originals, shapes))
        if size > room:
            batches.clear()
    return _Inventory(
        layer,
        count,
        sum(map(len, positions)),
        size,
        positions,
        edges,
        batches if size <= room else None,
    )


def _prepare(route: Route, inventories: list[_Inventory]) -> VertexIndex | None:
    """Index the layers' vertices. Meanwhile, moving a few of them fits most of the lattices."""
    few = np.vstack([xy[::100] for inventory in inventories for xy in inventory.positions])

    @np.errstate(all="ignore")
    def move_a_few() -> None:
        route.from_source(route.to_source(few))

    with meanwhile(move_a_few):
        return _index(inventories)


def _index(inventories: list[_Inventory]) -> VertexIndex | None:
    """All vertices of the layers, if any of them has an edge."""
    if not (edges := [edge for inventory in inventories for edge in inventory.edges]):
        return None
    xy = np.vstack([xy for inventory in inventories for xy in inventory.positions])
    for inventory in inventories:
        inventory.positions.clear()
    return VertexIndex(xy, float(np.median(edges)), distinct=True)


def _move_layer(
    inventory: _Inventory,
    assessor: Assessor | None,
    others: VertexIndex | None,
    options: Moving,
    feedback: Feedback,
) -> None:
    """There is no `assessor` for a layer without vertices."""
    done, lost = 0, 0

    def move(batch: tuple[Any, Shapes]) -> tuple[Batch, int]:
        return _move(*batch, others, assessor, options)

    threads = 1 if options.errors or options.ellipses else MAX_THREADS  # errors have their own
    with closing(in_order(move, inventory.read(options), threads)) as batches:
        for batch, missing in batches:
            feedback.step(min(done / max(inventory.count, 1), 1))
            done, lost = done + len(batch.geometries), lost + missing
            inventory.layer.write(batch)
    if lost:
        feedback.warn(
            f"{lost:,} of {done:,} features reach beyond the model's horizon, or have no place "
            "under it. They keep their attributes and get no geometry."
        )
    feedback.step(1)


def _batches(layer: Layer, options: Moving) -> Iterator[tuple[Any, Shapes]]:
    """Errors take larger batches, in which more features share a patch."""
    batches = iter(layer.read(6 if options.errors else 1))
    while True:
        # QGIS would pass over GDAL's errors, and take a truncated file's features for empty.
        with gdal_errors("Cannot read the layer"):
            batch = next(batches, None)
        if batch is None:
            return
        yield batch[0], read_wkb(batch[1])


@np.errstate(all="ignore")
def _move(
    features: Any,
    shapes: Shapes,
    others: VertexIndex | None,
    assessor: Assessor | None,
    options: Moving,
) -> tuple[Batch, int]:
    """The moved batch, and how many of its geometries were lost."""
    errors, ellipses = np.full((len(shapes), len(ERROR_FIELDS)), np.nan), []
    slopes = partial(_slopes, shapes, assessor.route if assessor else None)
    if assessor is None or not len(shapes.vertices):
        return Batch(features, shapes.to_wkb(), errors, [], slopes), 0
    route = assessor.route
    bent = bend(shapes, route, others) if options.bend else move_vertices(shapes, route)
    known = route.model.has_covariance and not bent.lost[shapes.owners].all()
    if options.errors and known:
        curved = (shapes.kinds == ARCS).any()
        chords = bend(shapes, route, None, _MEASURED_ARC) if curved else bent
        with meanwhile(lambda: np.copyto(errors[:, 0], assessor.position_errors(bent))):
            errors[:, 1:] = assessor.size_deviations(chords)
    if options.ellipses and known:
        drawn = assessor.ellipses(bent)
        outlines = polygons_wkb(drawn.outlines)
        ellipses = list(zip(drawn.owners.tolist(), outlines, drawn.values.tolist()))
    geometries = bent.shapes.to_wkb().with_nulls(bent.lost)
    return Batch(features, geometries, errors, ellipses, slopes), int(bent.lost.sum())


def _slopes(shapes: Shapes, route: Route | None) -> Array:
    slopes = np.full((len(shapes), 2, 2), np.nan)
    if route is not None and len(shapes.vertices):
        owners, firsts = np.unique(shapes.owners, return_index=True)
        given = shapes.vertices[shapes.starts[firsts], :2]
        source = route.to_source(given)
        slopes[owners] = route.slopes(route.from_source, source, route.from_source(source))
        if isinstance(route.to_source, Lattices):  # by a three-hundredth of a square
            entry = jacobians(route.to_source, given, 3000 * route.to_source.side, source)
            slopes[owners] = slopes[owners] @ entry
    return slopes
