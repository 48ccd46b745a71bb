"""rbnc:suggestpoints."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsFeatureRequest,
    QgsGeometry,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsPoint,
    QgsProcessing,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsRendererCategory,
    QgsSimpleMarkerSymbolLayer,
    QgsTextBufferSettings,
    QgsTextFormat,
    QgsVectorLayerSimpleLabeling,
)

from ..rbnc_plugin.base.errors import RbncError
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.parameters import POINTS, hinted, model_input, whole_number

if TYPE_CHECKING:
    from .support.job import Job


class SuggestPoints(Algorithm):
    ID = "suggestpoints"
    TITLE = tr("Suggest new control points")
    GROUP = "accuracy"
    TAGS = tr("suggest,plan,survey,design,uncertainty,add points")
    HELP = tr(
        "Shows where the next control points would cut a model's uncertainty most.\n"
        "The places are numbered, the most useful first, and each takes the earlier ones into "
        "account. Pick any clear feature near each. The fields source_x and source_y give the "
        "place in the source, radius_95 the error radius there now, and gain_pct the expected fall "
        "in the model's own error once this point and those before it are measured.\n"
        "The model does not see the image. Give an area or an extent to keep the suggestions off a "
        "map's title and margin, or off water and walls."
    )

    def inputs(self) -> list[Any]:
        polygons = [QgsProcessing.SourceType.TypeVectorPolygon]
        area = QgsProcessingParameterFeatureSource(
            "AREA", tr("Area where points can be picked"), polygons, optional=True
        )
        extent = QgsProcessingParameterExtent(
            "EXTENT", tr("Extent where points can be picked"), optional=True
        )
        return [
            model_input(),
            whole_number("COUNT", tr("Number of points"), 10, 1, 100),
            hinted(area, tr("Polygons, such as the land or the part inside the frame.")),
            hinted(
                extent, tr("If not set, the whole image, or the box around the control points.")
            ),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Suggested points"), POINTS),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.assess.suggest import suggest_points
        from .support.layers import present, write_layer

        model = job.model()
        box, within = _area(job, model.crs)
        found = suggest_points(
            model,
            job.integer("COUNT") or 0,
            extent=job.extent("EXTENT", model.crs) or box,
            within=within,
            feedback=job.feedback,
        )
        columns = {
            "rank": range(1, len(found) + 1),
            "source_x": found.source[:, 0],
            "source_y": found.source[:, 1],
            "radius_95": found.radius,
            "gain_pct": (100 * found.gain).round(1),
        }
        output = write_layer(job, "OUTPUT", columns, found.target, model.crs)
        present(job, output, tr("suggested points"), _style)
        return {"OUTPUT": output}


def _area(job: Job, crs: str | None) -> tuple[Any, Any]:
    """The box around AREA in `crs`, and a test of positions against its polygons."""
    from .support.job import qgis_crs

    layer = job.features("AREA")
    if layer is None:
        return None, None
    request = QgsFeatureRequest().setDestinationCrs(qgis_crs(crs), job.context.transformContext())
    union = QgsGeometry.unaryUnion([feature.geometry() for feature in layer.getFeatures(request)])
    if union.isEmpty():
        raise RbncError(tr("The layer {} has no polygons.").format(layer.sourceName()))

    def within(target: Any) -> list[bool]:
        engine = QgsGeometry.createGeometryEngine(union.constGet())
        engine.prepareGeometry()
        return [engine.intersects(QgsPoint(x, y)) for x, y in target.tolist()]

    box = union.boundingBox()
    return (box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()), within


def _style(layer: Any) -> None:
    """Numbered rings, which leave the features beneath them in view."""

    def ring(colour: str, width: str) -> Any:
        outline = {"outline_color": colour, "outline_width": width}
        return QgsSimpleMarkerSymbolLayer.create({"color": "0,0,0,0", "size": "5", **outline})

    symbol = QgsMarkerSymbol()
    symbol.changeSymbolLayer(0, ring("white", "1.2"))
    symbol.appendSymbolLayer(ring("#c51b7d", "0.6"))
    legend = QgsRendererCategory(1, symbol, tr("Suggested point (1 helps most)"))
    layer.setRenderer(QgsCategorizedSymbolRenderer("1", [legend]))
    halo, text, labels = QgsTextBufferSettings(), QgsTextFormat(), QgsPalLayerSettings()
    halo.setEnabled(True)
    text.setBuffer(halo)
    labels.fieldName, labels.dist = "rank", 3
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
