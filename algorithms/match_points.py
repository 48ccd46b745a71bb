"""rbnc:matchpoints"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsGraduatedSymbolRenderer,
    QgsMarkerSymbol,
    QgsProcessingParameterBand,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterRasterLayer,
    QgsRendererRange,
)

from ..rbnc_plugin.matching import DEFAULT_COUNT, MAX_COUNT, MIN_COUNT
from .support.base import Algorithm, tr
from .support.control_points import control_point_parameters, read_control_points
from .support.parameters import POINTS, advanced, hinted, whole_number
from .warp_raster import image_input

if TYPE_CHECKING:
    from .support.job import Job

_CLASSES = (  # of quality: from, to, legend, colour
    (0.7, 1.0, tr("Strong match, quality above 0.7"), "#0072b2"),
    (0.4, 0.7, tr("Fair match, 0.4 to 0.7"), "#56e0c8"),
    (0.0, 0.4, tr("Weak match, below 0.4"), "#ffb000"),
)


class MatchPoints(Algorithm):
    ID = "matchpoints"
    TITLE = tr("Find control points by matching")
    GROUP = "controlpoints"
    TAGS = tr("match,automatic,tie points,align,coregister,register,correlation,orthophoto,drone")
    HELP = tr(
        "Finds hundreds of control points by comparing an image with a reference raster.\n"
        "The reference can have any CRS and resolution, but must look like the image: two aerial "
        "photos match, and two prints of a map, but a map and a photo do not.\n"
        "Three or more rough control points give a start, and so does the image's own approximate "
        "georeferencing. With neither, a start is found from features that both show. Rasters "
        "that do not match are refused.\n"
        "Each point has a quality and a standard deviation. Give the result, with the same image, "
        "to 'Georeference raster' or 'Fit model to control points'."
    )

    def inputs(self) -> list[Any]:
        def band(name: str, label: str, raster: str) -> Any:
            parameter = QgsProcessingParameterBand(name, label, None, raster, optional=True)
            return advanced(parameter, tr("If not set, the mean of its colours is matched."))

        count = whole_number("COUNT", tr("Points to look for"), DEFAULT_COUNT, MIN_COUNT, MAX_COUNT)
        return [
            image_input(),
            hinted(
                QgsProcessingParameterRasterLayer("REFERENCE", tr("Reference")),
                tr("A georeferenced raster of the same place. The points get its CRS."),
            ),
            *control_point_parameters(source=False),
            advanced(count, tr("Blank areas and small images give fewer.")),
            band("INPUT_BAND", tr("Band of the image"), "INPUT"),
            band("REFERENCE_BAND", tr("Band of the reference"), "REFERENCE"),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Matched points"), POINTS),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.matching.match import match_points
        from .support.gcp_layer import write_gcp_layer
        from .support.layers import present

        points = match_points(
            job.raster("INPUT"),
            job.raster("REFERENCE"),
            read_control_points(job, "INPUT", optional=True),
            count=job.integer("COUNT") or DEFAULT_COUNT,
            image_band=job.integer("INPUT_BAND") or None,
            reference_band=job.integer("REFERENCE_BAND") or None,
            feedback=job.feedback,
        )
        output = write_gcp_layer(job, "OUTPUT", points, {"quality": points.quality})
        present(job, output, tr("matched points"), _style)
        return {"OUTPUT": output}


def _style(layer: Any) -> None:
    ranges = []
    for low, high, label, colour in _CLASSES:
        marker = {"name": "circle", "color": colour, "outline_color": "white", "size": "2"}
        ranges.append(QgsRendererRange(low, high, QgsMarkerSymbol.createSimple(marker), label))
    layer.setRenderer(QgsGraduatedSymbolRenderer("quality", ranges))
    layer.setDisplayExpression('"id"')
