"""rbnc:transformvector."""

from __future__ import annotations

from contextlib import ExitStack
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsFillSymbol,
    QgsProcessing,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsRuleBasedRenderer,
)

from ..rbnc_plugin.runtime.blas import single_threaded_blas
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.parameters import hinted, model_input
from .support.vector_options import moving_parameters, read_moving

if TYPE_CHECKING:
    from .support.job import Job


class TransformVector(Algorithm):
    ID = "transformvector"
    TITLE = tr("Transform vector layer with model")
    GROUP = "models"
    TAGS = tr("vector,transform,rubber sheet,bend,adjust,inverse,error,ellipse,uncertainty")
    HELP = tr(
        "Moves a vector layer with a saved model, to the same places as the warped image.\n"
        "Attributes, Z, M and curves are kept. Long edges get the vertices that they need to "
        "bend with the image, unless that is turned off. A drawing's text turns and scales. "
        "A feature that reaches beyond a photo's horizon keeps its "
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
            *moving_parameters(),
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
        from ..rbnc_plugin.vector.mover import Moving, move_layers
        from .support.layers import present
        from .support.vector_layers import open_copy

        model, drawing = job.model(), job.destination("ELLIPSES") is not None
        options = Moving(**read_moving(job), ellipses=drawing)
        with ExitStack() as stack:
            copy, placed, drawn = open_copy(job, model, options, stack)
            move_layers(model, [copy], options, job.feedback)
        present(job, placed, tr("on the source") if options.inverse else tr("georeferenced"))
        present(job, drawn, tr("error ellipses"), _style_ellipses)
        return {"OUTPUT": placed, "ELLIPSES": drawn}


def _style_ellipses(layer: Any) -> None:
    """Outlines only: near a horizon, one ellipse can cover the whole map."""
    look = {"style": "no", "outline_color": "213,94,0,255", "outline_width": "0.4"}
    root = QgsRuleBasedRenderer.Rule(None)
    label = tr("95 % error ellipse, to scale")
    root.appendChild(QgsRuleBasedRenderer.Rule(QgsFillSymbol.createSimple(look), label=label))
    layer.setRenderer(QgsRuleBasedRenderer(root))
