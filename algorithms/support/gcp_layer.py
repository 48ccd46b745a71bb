"""Control points from and to a QGIS layer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from qgis.core import QgsFeatureRequest, QgsProcessingFeatureSource

from ...rbnc_plugin.base.errors import RbncError
from ...rbnc_plugin.coordinates.frame import SourceFrame
from ...rbnc_plugin.gcps.file import GcpFile
from ...rbnc_plugin.gcps.layers import LayerContent, Vertex, read_layer
from ...rbnc_plugin.gcps.table import table_columns
from ...rbnc_plugin.model.points import MAX_POINTS, ControlPoints
from ...rbnc_plugin.sheet.reading import placed_on, with_source
from ...rbnc_plugin.sheet.sheet import Sheet
from ...rbnc_plugin.translation import tr
from .job import Job, crs_wkt, is_null
from .layers import write_layer
from .parameters import POINT_FIELDS


def write_gcp_layer(
    job: Job, name: str, points: ControlPoints, extra: Mapping[str, Any] | None = None
) -> str | None:
    """Write points at their targets, with all that `read_gcp_layer` needs, and `extra` fields."""
    columns = {**table_columns(points), **(extra or {})}
    return write_layer(job, name, columns, points.target, points.crs)


def read_gcp_layer(
    job: Job, name: str, source: Sheet | SourceFrame | None, *, disable_blunders: bool = False
) -> ControlPoints:
    """Read points with source fields, link lines, or points paired with SOURCE_POINTS."""
    layer = _content(job, name, {heading: f"{heading.upper()}_FIELD" for heading in POINT_FIELDS})
    partner = None
    if job.features("SOURCE_POINTS") is not None:
        partner = _content(job, "SOURCE_POINTS", {"id": "SOURCE_ID_FIELD"})
    file = GcpFile(crs=job.crs("GCP_CRS"), pick=job.text("PICK"), feedback=job.feedback)
    file = with_source(file, source := source or SourceFrame())
    points = read_layer(layer, file, partner, disable_blunders=disable_blunders)
    return placed_on(points, source, job.feedback)


def _content(job: Job, name: str, field_parameters: Mapping[str, str]) -> LayerContent:
    layer = job.features(name)
    if layer.featureCount() > MAX_POINTS:
        complaint = tr("The layer {} has {:,} features; the limit for control points is {:,}.")
        raise RbncError(complaint.format(layer.sourceName(), layer.featureCount(), MAX_POINTS))
    values, shapes = [], []
    # A link from a place to itself is a good control point, but an invalid line.
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    for feature in layer.getFeatures(QgsFeatureRequest(), unchecked):
        job.stop_if_cancelled()
        values.append([None if is_null(value) else value for value in feature.attributes()])
        shapes.append(_ends(feature.geometry()))
    picked = {
        heading: field
        for heading, parameter in field_parameters.items()
        if (field := job.text(parameter))
    }
    crs = crs_wkt(layer.sourceCrs())
    return LayerContent(layer.sourceName(), crs, layer.fields().names(), values, shapes, picked)


def _ends(geometry: Any) -> list[Vertex]:
    """A point's position, or the two ends of a line. A missing z is NaN."""
    shape = geometry.constGet()
    if geometry.isEmpty() or shape.partCount() != 1 or shape.dimension() > 1:
        return []
    vertices = map(geometry.vertexAt, sorted({0, shape.nCoordinates() - 1}))
    return [(vertex.x(), vertex.y(), vertex.z()) for vertex in vertices]
