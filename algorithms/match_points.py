"""rbnc:matchpoints"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsGraduatedSymbolRenderer,
    QgsMarkerSymbol,
    QgsProcessingParameterBand,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterMapLayer,
    QgsRendererRange,
)

from ..rbnc_plugin.matching import DEFAULT_COUNT, MAX_COUNT, MIN_COUNT
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import control_point_parameters, read_control_points, read_sheet
from .support.parameters import POINTS, advanced, hinted, whole_number
from .warp_raster import image_input

if TYPE_CHECKING:
    from ..rbnc_plugin.base.feedback import Feedback
    from ..rbnc_plugin.model.points import ControlPoints
    from .support.job import Job

_CLASSES = (  # of quality: from, to, legend, colour
    (0.7, 1.0, tr("Strong match, quality above 0.7"), "#0072b2"),
    (0.4, 0.7, tr("Fair match, 0.4 to 0.7"), "#56e0c8"),
    (0.001, 0.4, tr("Weak match, below 0.4"), "#ffb000"),
    (0.0, 0.001, tr("Given point, kept"), "#000000"),
)


class MatchPoints(Algorithm):
    ID = "matchpoints"
    TITLE = tr("Find control points by matching")
    GROUP = "controlpoints"
    TAGS = tr("match,automatic,tie points,align,coregister,register,correlation,orthophoto,drone")
    HELP = tr(
        "Finds hundreds of control points by comparing an image with a map layer.\n"
        "The reference is a raster, a web map or vectors, in any CRS. The two need only share "
        "some shapes, such as coasts, rivers, streets or fields: a photo matches a map, and radar "
        "a photo.\n"
        "Three or more rough control points give a start, and so do the image's own approximate "
        "georeferencing and its GPS tags. Without one, the whole layer is searched at every turn. "
        "A match that could be chance is refused.\n"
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
            reference_input(),
            *control_point_parameters(source=False),
            advanced(count, tr("Blank areas and small images give fewer.")),
            band("INPUT_BAND", tr("Band of the image"), "INPUT"),
            band("REFERENCE_BAND", tr("Band of the reference"), "REFERENCE"),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Matched points"), POINTS),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        return write_matches(job, matched_points(job, job.feedback))


def write_matches(job: Job, points: ControlPoints) -> dict[str, Any]:
    from .support.gcp_layer import write_gcp_layer
    from .support.layers import present

    output = write_gcp_layer(job, "OUTPUT", points, {"quality": points.quality})
    present(job, output, tr("matched points"), _style)
    return {"OUTPUT": output}


def reference_input(*, optional: bool = False) -> Any:
    label = tr("Reference to match") if optional else tr("Reference")
    hint = tr("A raster, web map or vector layer of the same place. The points get its CRS.")
    if optional:
        hint += " " + tr("With it, control points are only a rough start, and may be left out.")
    return hinted(QgsProcessingParameterMapLayer("REFERENCE", label, optional=optional), hint)


def matched_points(
    job: Job, feedback: Feedback, rough: ControlPoints | None = None
) -> ControlPoints:
    """The matches of INPUT to REFERENCE, starting from `rough` or any control points."""
    from ..rbnc_plugin.matching.match import match_points

    sheet = read_sheet(job, "INPUT")
    return match_points(
        sheet,
        job.algorithm.reference,
        rough
        or read_control_points(job, "INPUT", optional=not (sheet.sidecar and sheet.points_source)),
        dem=job.dem(),
        count=job.integer("COUNT") or DEFAULT_COUNT,
        image_band=job.integer("INPUT_BAND") or None,
        reference_band=job.integer("REFERENCE_BAND") or None,
        feedback=feedback,
    )


def _style(layer: Any) -> None:
    ranges = []
    for low, high, label, colour in _CLASSES:
        marker = {"name": "circle", "color": colour, "outline_color": "white", "size": "2"}
        ranges.append(QgsRendererRange(low, high, QgsMarkerSymbol.createSimple(marker), label))
    layer.setRenderer(QgsGraduatedSymbolRenderer("quality", ranges))
    layer.setDisplayExpression('"id"')
