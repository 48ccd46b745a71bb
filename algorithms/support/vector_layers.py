"""QGIS's vector layers on their way through a model."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from typing import Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsGeometry,
    QgsProcessingFeatureSource,
    QgsProcessingFeatureSourceDefinition,
    QgsProviderRegistry,
    QgsWkbTypes,
)

from ...rbnc_plugin.base.errors import RbncError
from ...rbnc_plugin.model.model import Model
from ...rbnc_plugin.runtime.vector_file import open_vector
from ...rbnc_plugin.translation import tr
from ...rbnc_plugin.vector.arrow import has_columns
from ...rbnc_plugin.vector.dxf import can_rewrite, rewritten
from ...rbnc_plugin.vector.files import FileCopy, FileLayer
from ...rbnc_plugin.vector.mover import Batch, Layer, Moving, in_batches
from ...rbnc_plugin.vector.route import output_crs
from ...rbnc_plugin.vector.uncertainty import ELLIPSE_FIELDS
from ...rbnc_plugin.vector.wkb import Packed
from ...rbnc_plugin.vector.writer import Output, free_names
from .destinations import output_layer, sink_address
from .job import Job, crs_wkt
from .layers import new_field
from .sinks import file_adder, ogr_type, open_file, open_sink

Add = Callable[[list[Any]], object]  # takes QgsFeatures
_DIMENSIONS = {
    QgsWkbTypes.GeometryType.PointGeometry: 0,
    QgsWkbTypes.GeometryType.LineGeometry: 1,
    QgsWkbTypes.GeometryType.PolygonGeometry: 2,
}
_UNCHECKED = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
_FILES = (".gpkg", ".dxf", ".dwg", ".dgn", ".tab", ".mif")  # which gain from going by OGR alone


@dataclass(frozen=True, eq=False)
class QgisCopy:
    """Features that QGIS reads, and where they and their ellipses are added."""

    source: Any  # a QgsProcessingFeatureSource
    crs: str | None
    more: int  # how many error fields are added
    add: Add
    add_ellipses: Add | None = None

    def read(self, factor: int) -> Iterator[tuple[list[Any], Packed]]:
        """Invalid geometries move as well as any, so none is skipped or stops the run."""
        features = self.source.getFeatures(QgsFeatureRequest(), _UNCHECKED)
        return in_batches(((each, each.geometry().asWkb().data()) for each in features), factor)

    def write(self, batch: Batch) -> None:
        if self.add_ellipses:
            features = batch.features
            self.add_ellipses([_ellipse(features[at], wkb, v) for at, wkb, v in batch.ellipses])
        for feature, wkb, errors in batch.rows():
            feature.setGeometry(_geometry(wkb))
            if self.more:
                feature.setAttributes(feature.attributes() + errors[: self.more])
        self.add(batch.features)


def open_copy(
    job: Job, model: Model, options: Moving, stack: ExitStack
) -> tuple[Layer, str, str | None]:
    """INPUT on its way to OUTPUT and ELLIPSES, and the ids of those. `stack` closes them."""
    source, layer = job.features("INPUT"), job.layer("INPUT")
    crs, address = output_crs(model, options.inverse), sink_address(job, "OUTPUT")
    whole = _whole_file(job, layer)
    if whole and address.provider == "ogr" and can_rewrite(model, whole, address.uri, options):
        opening = rewritten(model, whole, address.uri, options, job.inputs, job.feedback)
        return stack.enter_context(opening), output_layer(job, "OUTPUT", address.uri), None
    kind = _geometry_type(source, layer, job.subject)
    plain = address.provider == "ogr" and address.geometry_column in ("", "geom")
    if plain and not options.ellipses and (file := _as_file(source, layer, kind)):
        output, table, placed = stack.enter_context(open_file(job, "OUTPUT", address))
        output.copy_domains(file.dataset)
        return FileCopy(file, table, output, None, crs, options), placed, None
    more = _error_fields(options, kind)
    fields, drawn = _with_numbers(source.fields(), more), None
    sink = stack.enter_context(open_sink(job, "OUTPUT", fields, kind, crs, like=layer))
    if options.ellipses:
        fields, polygon = _with_numbers(source.fields(), ELLIPSE_FIELDS), QgsWkbTypes.Type.Polygon
        drawn = stack.enter_context(
            open_sink(job, "ELLIPSES", fields, polygon, crs, like=layer, keep_ids=False)
        )
    label = crs_wkt(source.sourceCrs())
    copy = QgisCopy(source, label, len(more), sink.add, drawn.add if drawn else None)
    return copy, sink.id, drawn.id if drawn else None


def copy_into(
    job: Job, layer: Any, table: str, output: Output, crs: str | None, options: Moving
) -> Layer:
    """A whole layer on its way to a table of `output`."""
    source = QgsProcessingFeatureSource(layer, job.context)
    kind = _geometry_type(source, layer, layer.name())
    if file := _as_file(source, layer, kind):
        return FileCopy(file, table, output, None, crs, options)
    more = _error_fields(options, kind)
    add = file_adder(output, table, _with_numbers(source.fields(), more), kind, crs, layer)
    return QgisCopy(source, crs_wkt(source.sourceCrs()), len(more), add)


def _whole_file(job: Job, layer: Any) -> str | None:
    """The file of INPUT, unless only some of its features are meant."""
    if layer is None or layer.providerType() != "ogr" or layer.isModified():
        return None
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    picked = isinstance(job.parameters["INPUT"], QgsProcessingFeatureSourceDefinition)
    return (
        None if picked or parts.get("geometryType") or layer.subsetString() else parts.get("path")
    )


def _as_file(source: Any, layer: Any, kind: Any) -> FileLayer | None:
    """The layer as OGR reads it, if QGIS shows just that.

    QGIS's features lack a drawing's text styles, and a GeoPackage goes faster by columns.
    """
    if layer is None or layer.providerType() != "ogr" or layer.isModified():
        return None
    parts = QgsProviderRegistry.instance().decodeUri("ogr", layer.source())
    path, name = parts.get("path") or "", parts.get("layerName")
    if not path.lower().endswith(_FILES) or parts.get("openOptions") or parts.get("vsiPrefix"):
        return None
    if layer.fields().names() != layer.dataProvider().fields().names():  # joined or virtual
        return None
    if layer.subsetString().lstrip().lower().startswith("select"):
        return None
    dataset = open_vector(path)
    own = dataset.GetLayerByName(name) if name else dataset.GetLayer(int(parts.get("layerId") or 0))
    if own is None:
        return None
    file = FileLayer(dataset, own, crs_wkt(source.sourceCrs()), ogr_type(kind))
    if file.styled:
        request = QgsFeatureRequest().setNoAttributes()
        return replace(file, ids={each.id() for each in source.getFeatures(request, _UNCHECKED)})
    whole = source.featureCount() == own.GetFeatureCount() and not any(
        map(layer.attributeAlias, layer.attributeList())
    )
    return file if whole and has_columns(own, dataset) else None


def _error_fields(options: Moving, kind: Any) -> tuple[str, ...]:
    return options.error_fields(_DIMENSIONS.get(QgsWkbTypes.geometryType(kind)))


def _geometry_type(source: Any, layer: Any, title: str) -> Any:
    """QGIS gives a file that mixes points, lines and polygons the type of its first feature."""
    if source.wkbType() == QgsWkbTypes.Type.NoGeometry:
        raise RbncError(tr("There are no geometries to transform in {}.").format(title))
    if layer is not None and layer.providerType() == "ogr":
        files = QgsProviderRegistry.instance().providerMetadata("ogr")
        name = files.decodeUri(layer.source()).get("layerName")
        parts = files.querySublayers(layer.source(), Qgis.SublayerQueryFlag.ResolveGeometryType)
        own = [part for part in parts if part.name() == (name or parts[0].name())]
        if len({QgsWkbTypes.geometryType(part.wkbType()) for part in own}) > 1:
            return QgsWkbTypes.Type.Unknown
    return source.wkbType()


def _geometry(wkb: bytes) -> QgsGeometry:
    geometry = QgsGeometry()
    if wkb:
        geometry.fromWkb(wkb)
    return geometry


def _with_numbers(own: Any, names: tuple[str, ...]) -> QgsFields:
    fields = QgsFields()
    for field in own:
        fields.append(field)
    for name in free_names(names, fields.names()):
        fields.append(new_field(name, "f"))
    return fields


def _ellipse(point: Any, wkb: bytes, values: list[float]) -> QgsFeature:
    feature = QgsFeature()
    feature.setAttributes(point.attributes() + values)
    feature.setGeometry(_geometry(wkb))
    return feature
