"""A vector layer in a report: its lines as the model places them, and its polygons' areas."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from osgeo import ogr

from ..base.arrays import Array, determinants
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import globe_of, spatial_reference
from ..coordinates.ground import ground_jacobian
from ..model.model import Model
from ..vector.mover import Batch, Moving, in_batches, move_layers
from ..vector.sources import VectorSource, vector_sources
from ..vector.wkb import Packed, read_wkb

MOST_AREAS = 2000
_MOST_VERTICES = 300_000  # that are drawn


@dataclass(frozen=True, eq=False)
class PlacedLayer:
    lines: Array  # (n, 2) in the target, with NaN between the lines
    points: Array  # (n, 2)
    labels: list[tuple[int, str]]  # of the polygons that are listed
    areas: Array  # (listed, 3): before, after, and after with straight edges
    totals: Array  # the same three, of all polygons
    count: int  # of all polygons
    units: tuple[str, str]  # of the areas before, and of those after


def placed_layer(model: Model, source: Any, feedback: Feedback) -> PlacedLayer | None:
    """None, with a warning, if the layer cannot be moved."""
    try:
        return _placed(model, vector_sources(source), feedback.muted())
    except Cancelled:
        raise
    except RbncError as error:
        feedback.warn(f"The report does not show the layer. {error}")
        return None


def _placed(model: Model, sources: list[VectorSource], feedback: Feedback) -> PlacedLayer:
    # A tracing is in its scan's pixels, whatever it is labelled with.
    has_crs = model.frame.kind == "map" and model.frame.crs is not None
    bent, straight = (
        [
            _Measured(one, (one.crs or model.frame.crs) if has_crs else None, model.crs)
            for one in sources
        ]
        for _ in range(2)
    )
    move_layers(model, bent, Moving(), feedback.part(0, 0.5))
    labels = [label for one in bent for label in one.labels]
    if labels:
        move_layers(model, straight, Moving(bend=False), feedback.part(0.5, 1))
    bent_areas, straight_areas = (
        np.reshape([pair for one in some for pair in one.areas], (-1, 2))
        for some in (bent, straight)
    )
    areas = np.column_stack([bent_areas, straight_areas[:, 1]])
    with np.errstate(all="ignore"):
        growth = np.log(areas[:, 1] / areas[:, 0])
    usual = np.median(growth[np.isfinite(growth)]) if np.isfinite(growth).any() else 0
    rows = np.sort(np.argsort(-np.abs(growth - usual), kind="stable")[:MOST_AREAS])
    runs = [run for one in bent for run in one.runs]
    runs = runs[:: sum(map(len, runs)) // _MOST_VERTICES + 1]
    gap = np.full((1, 2), np.nan)
    return PlacedLayer(
        np.vstack([gap, *(part for run in runs if len(run) > 1 for part in (run, gap))]),
        np.vstack([gap[:0], *(run for run in runs if len(run) == 1)]),
        [labels[row] for row in rows],
        areas[rows],
        areas.sum(axis=0),
        len(areas),
        ("m²" if has_crs else "source units²", "m²" if model.crs else "target units²"),
    )


@dataclass(eq=False)
class _Measured:
    """A layer on its way through the model, of which only lines and areas are kept."""

    source: VectorSource
    crs_before: str | None
    crs_after: str | None
    runs: list[Array] = field(default_factory=list)
    labels: list[tuple[int, str]] = field(default_factory=list)
    areas: list[tuple[float, float]] = field(default_factory=list)

    @property
    def crs(self) -> str | None:
        return self.source.crs

    def read(self, factor: int) -> Iterator[tuple[list[Any], Packed]]:
        return in_batches((((each, wkb), wkb) for each, wkb in self.source.features()), factor)

    def write(self, batch: Batch) -> None:
        shapes = read_wkb(batch.geometries)
        self.runs += np.split(shapes.vertices[:, :2], shapes.starts[1:])
        before = _areas(Packed.of([wkb for _, wkb in batch.features]), self.crs_before)
        after = _areas(batch.geometries, self.crs_after)
        for row in np.flatnonzero(np.isfinite(before)):
            self.labels.append(self.source.label(batch.features[row][0]))
            self.areas.append((before[row], after[row]))


def _areas(geometries: Packed, crs: str | None) -> Array:
    """On the grid, as a check by hand gives them; for degrees, on the ground. NaN if no polygon."""
    shapes, areas = read_wkb(geometries), np.full(len(geometries), np.nan)
    rings, each = np.flatnonzero(shapes.rings), geometries.split()
    owners, firsts = np.unique(shapes.owners[rings], return_index=True)
    areas[owners] = [ogr.CreateGeometryFromWkb(each[owner]).GetArea() for owner in owners]
    if crs and globe_of(crs) and len(owners):
        places = shapes.vertices[shapes.starts[rings[firsts]], :2]
        areas[owners] *= np.abs(determinants(ground_jacobian(crs, places)))
    elif crs:
        areas *= spatial_reference(crs).GetLinearUnits() ** 2
    return areas
