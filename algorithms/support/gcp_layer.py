"""Control points from and to a QGIS layer."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from qgis.core import QgsFeatureRequest, QgsProcessingFeatureSource, QgsWkbTypes

from ...rbnc_plugin.coordinates.frame import SourceFrame
from ...rbnc_plugin.engine.errors import RbncError
from ...rbnc_plugin.gcps.pairs import from_drawn, pair_by_id
from ...rbnc_plugin.gcps.table import points_from_table, table_columns
from ...rbnc_plugin.gcps.tie import source_frame, tie_to_source
from ...rbnc_plugin.model.points import MAX_POINTS, ControlPoints
from .base import tr
from .control_points import FIELDS
from .job import Job, crs_wkt, is_null
from .layers import write_layer

_SOURCE = ("source_x", "source_y")
_UNPICKED = ("status", "sigma", "rho", "source_sigma", "src_sig_x", "src_sig_y", "src_rho")


def write_gcp_layer(
    job: Job, name: str, points: ControlPoints, extra: Mapping[str, Any] | None = None
) -> str | None:
    """Write points at their targets, with all that `read_gcp_layer` needs, and `extra` fields."""
    columns = {**table_columns(points), **(extra or {})}
    return write_layer(job, name, columns, points.target, points.crs)


def read_gcp_layer(
    job: Job, name: str, source: str | SourceFrame | None, *, disable_blunders: bool = False
) -> ControlPoints:
    """Read points with source fields, link lines, or points paired with SOURCE_POINTS."""
    layer, partner = job.features(name), job.features("SOURCE_POINTS")
    crs = crs_wkt(layer.sourceCrs()) or job.crs("GCP_CRS")
    links = QgsWkbTypes.geometryType(layer.wkbType()) == QgsWkbTypes.GeometryType.LineGeometry
    drawn = links or partner is not None  # the sources are geometries, not fields
    fields = _chosen_fields(job, layer, drawn)
    records = list(_records(job, layer, list(fields.values())))
    header = [*fields, *(_SOURCE if drawn else ()), "target_x", "target_y"]
    rows = [[*cells, *(start if drawn else ()), *end] for cells, start, end in records]
    points = points_from_table(header, rows, crs)
    if disable_blunders and "status" in fields:
        sound = [row[header.index("status")] != "blunder" for row in rows]
        points = replace(points, enabled=points.enabled & sound)
    if partner is not None:
        points, crs = _paired(job, points, layer, partner), crs_wkt(partner.sourceCrs())
    frame = source_frame(source or SourceFrame())
    if drawn:
        points = from_drawn(points, crs, frame, job.feedback)
    return tie_to_source(points, frame, job.feedback)


def _chosen_fields(job: Job, layer: Any, drawn: bool) -> dict[str, str]:
    """For each of our columns that the layer has, the layer's name for it."""
    present = {field.casefold(): field for field in layer.fields().names()}
    chosen = {}
    for key in (*FIELDS, *_UNPICKED):
        picked = job.text(f"{key.upper()}_FIELD")
        if (picked or key in present) and not (drawn and key in _SOURCE):
            chosen[key] = _field(layer, picked or present[key])
    if not drawn and not set(_SOURCE) <= set(chosen):
        complaint = tr(
            "The layer {} has no fields source_x and source_y. Under Advanced, pick the fields "
            "that hold the source positions, or a layer of source points."
        )
        raise RbncError(complaint.format(layer.sourceName()))
    if "sigma_x" in chosen:
        chosen.setdefault("sigma_y", chosen["sigma_x"])
    return chosen


def _field(layer: Any, name: str) -> str:
    if layer.fields().lookupField(name) < 0:
        raise RbncError(tr("The layer {} has no field '{}'.").format(layer.sourceName(), name))
    return name


def _records(job: Job, layer: Any, fields: list[str]) -> Iterator[tuple[list[Any], Any, Any]]:
    """Each feature's values, first vertex and last vertex."""
    if layer.featureCount() > MAX_POINTS:
        complaint = tr("The layer {} has {:,} features; the limit for control points is {:,}.")
        raise RbncError(complaint.format(layer.sourceName(), layer.featureCount(), MAX_POINTS))
    indices = [layer.fields().lookupField(field) for field in fields]
    # A link from a place to itself is a good control point, but an invalid line.
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    for row, feature in enumerate(layer.getFeatures(QgsFeatureRequest(), unchecked), 1):
        job.stop_if_cancelled()
        geometry, values = feature.geometry(), feature.attributes()
        if geometry.isEmpty() or geometry.constGet().partCount() != 1:
            complaint = tr(
                "Row {} of the layer {} must hold one point or one line. Mend or delete it."
            )
            raise RbncError(complaint.format(row, layer.sourceName()))
        start, end = geometry.vertexAt(0), geometry.vertexAt(geometry.constGet().nCoordinates() - 1)
        cells = [None if is_null(values[index]) else values[index] for index in indices]
        yield cells, (start.x(), start.y()), (end.x(), end.y())


def _paired(job: Job, points: ControlPoints, layer: Any, partner: Any) -> ControlPoints:
    """Those of `points` that have a partner, whose position becomes their source."""

    def ids_and_positions(side: Any, field: str) -> tuple[list[Any], list[Any]]:
        records = list(_records(job, side, [_field(side, field)]))
        return [cells[0] for cells, _, _ in records], [end for _, _, end in records]

    field = job.text("ID_FIELD") or "id"
    sources = ids_and_positions(partner, job.text("SOURCE_ID_FIELD") or field)
    pairs = pair_by_id(*sources, *ids_and_positions(layer, field), feedback=job.feedback)
    return replace(points.take(np.isin(points.ids, pairs.ids)), source=pairs.source)
