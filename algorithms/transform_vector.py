"""rbnc:transformvector."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack
from itertools import repeat
from typing import TYPE_CHECKING, Any

from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureRequest,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsProcessing,
    QgsProcessingFeatureSource,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProviderRegistry,
    QgsRuleBasedRenderer,
    QgsWkbTypes,
)

from ..rbnc_plugin.engine.errors import RbncError
from ..rbnc_plugin.runtime.blas import single_threaded_blas
from .support.base import Algorithm, tr
from .support.parameters import advanced, hinted, model_input, positive_number

if TYPE_CHECKING:
    from .support.job import Job

_DIMENSIONS = {
    QgsWkbTypes.GeometryType.PointGeometry: 0,
    QgsWkbTypes.GeometryType.LineGeometry: 1,
    QgsWkbTypes.GeometryType.PolygonGeometry: 2,
}


class TransformVector(Algorithm):
    ID = "transformvector"
    TITLE = tr("Transform vector layer with model")
    GROUP = "models"
    TAGS = tr("vector,transform,rubber sheet,bend,adjust,inverse,error,ellipse,uncertainty")
    HELP = tr(
        "Moves a vector layer with a saved model, to the same places as the warped image.\n"
        "Attributes, Z, M and curves are kept. Long edges get the vertices that they need to "
        "bend with the image. A feature that reaches beyond a photo's horizon keeps its "
        "attributes and gets no geometry.\n"
        "The inverse takes a layer from the map back onto the source image.\n"
        "Error fields are in ground metres: error_95 is the 95 % error radius of a feature's least "
        "certain vertex, and length_sd and area_sd are the standard deviations of its length, or "
        "perimeter, and area."
    )

    def inputs(self) -> list[Any]:
        kinds = QgsProcessing.SourceType
        return [
            QgsProcessingParameterFeatureSource(
                "INPUT", tr("Vector layer"), [kinds.TypeVectorAnyGeometry]
            ),
            model_input(),
            QgsProcessingParameterBoolean(
                "INVERSE", tr("Inverse: from the map back to the source"), False
            ),
            hinted(
                QgsProcessingParameterBoolean("ERRORS", tr("Add error fields"), False),
                tr("The error of each feature's position, length and area."),
            ),
            advanced(
                positive_number("SOURCE_SIGMA", tr("Accuracy of the features, in source units")),
                tr(
                    "The standard deviation with which a vertex was traced, such as 0.5 pixels. "
                    "It is counted in the error fields and ellipses."
                ),
            ),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Transformed layer")),
            hinted(
                QgsProcessingParameterFeatureSink(
                    "ELLIPSES",
                    tr("Error ellipses"),
                    kinds.TypeVectorPolygon,
                    optional=True,
                    createByDefault=False,
                ),
                tr("For points: the area that holds the true position 19 times out of 20."),
            ),
        ]

    @single_threaded_blas()
    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.vector.mover import Options, move_features
        from ..rbnc_plugin.vector.route import output_crs
        from ..rbnc_plugin.vector.uncertainty import ELLIPSE_FIELDS
        from .support.job import crs_wkt
        from .support.layers import present
        from .support.sinks import open_sink

        source, model = job.features("INPUT"), job.model()
        if (kind := _geometry_type(source, job.layer("INPUT"))) == QgsWkbTypes.Type.NoGeometry:
            raise RbncError(tr("There are no geometries to transform in {}.").format(job.subject))
        drawing = job.destination("ELLIPSES") is not None
        options = Options(
            job.flag("INVERSE"), job.flag("ERRORS"), drawing, job.number("SOURCE_SIGMA")
        )
        added = options.error_fields(_DIMENSIONS.get(QgsWkbTypes.geometryType(kind)))
        crs, label = output_crs(model, options.inverse), crs_wkt(source.sourceCrs())
        batches = move_features(
            model, _read(source), source.featureCount(), label, options, job.feedback
        )
        with ExitStack() as stack:
            fields, layer = _with_numbers(source.fields(), added), job.layer("INPUT")
            placed = stack.enter_context(open_sink(job, "OUTPUT", fields, kind, crs, like=layer))
            drawn = None
            if drawing:
                fields = _with_numbers(source.fields(), ELLIPSE_FIELDS)
                polygon = QgsWkbTypes.Type.Polygon
                drawn = stack.enter_context(
                    open_sink(job, "ELLIPSES", fields, polygon, crs, like=layer, keep_ids=False)
                )
            for batch in batches:
                if drawn:
                    drawn.add([_ellipse(*ellipse) for ellipse in batch.ellipses])
                rows = zip(batch.features, batch.geometries, batch.errors or repeat([]))
                for feature, wkb, errors in rows:
                    feature.setGeometry(_geometry(wkb))
                    if added:
                        feature.setAttributes(feature.attributes() + errors[: len(added)])
                placed.add(batch.features)
        present(job, placed.id, tr("on the source") if options.inverse else tr("georeferenced"))
        ellipses = drawn.id if drawn else None
        present(job, ellipses, tr("error ellipses"), _style_ellipses)
        return {"OUTPUT": placed.id, "ELLIPSES": ellipses}


def _geometry_type(source: Any, layer: Any) -> Any:
    """QGIS gives a file that mixes points, lines and polygons the type of its first feature."""
    if layer is not None and layer.providerType() == "ogr":
        files = QgsProviderRegistry.instance().providerMetadata("ogr")
        name = files.decodeUri(layer.source()).get("layerName")
        parts = files.querySublayers(layer.source(), Qgis.SublayerQueryFlag.ResolveGeometryType)
        own = [part for part in parts if part.name() == (name or parts[0].name())]
        if len({QgsWkbTypes.geometryType(part.wkbType()) for part in own}) > 1:
            return QgsWkbTypes.Type.Unknown
    return source.wkbType()


def _read(source: Any) -> Iterator[tuple[Any, bytes]]:
    """Invalid geometries move as well as any, so none is skipped or stops the run."""
    unchecked = QgsProcessingFeatureSource.Flag.FlagSkipGeometryValidityChecks
    for feature in source.getFeatures(QgsFeatureRequest(), unchecked):
        yield feature, feature.geometry().asWkb().data()


def _geometry(wkb: bytes) -> QgsGeometry:
    geometry = QgsGeometry()
    if wkb:
        geometry.fromWkb(wkb)
    return geometry


def _with_numbers(own: Any, names: tuple[str, ...]) -> QgsFields:
    from ..rbnc_plugin.vector.writer import free_names
    from .support.layers import new_field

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


def _style_ellipses(layer: Any) -> None:
    """Outlines only: near a horizon, one ellipse can cover the whole map."""
    look = {"style": "no", "outline_color": "213,94,0,255", "outline_width": "0.4"}
    root = QgsRuleBasedRenderer.Rule(None)
    label = tr("95 % error ellipse, to scale")
    root.appendChild(QgsRuleBasedRenderer.Rule(QgsFillSymbol.createSimple(look), label=label))
    layer.setRenderer(QgsRuleBasedRenderer(root))
