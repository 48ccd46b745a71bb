"""rbnc:matchvectors"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsFeatureRequest,
    QgsProcessing,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
)

from ..rbnc_plugin.matching import DEFAULT_COUNT, MAX_COUNT, MIN_COUNT
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .match_points import reference_input, write_matches
from .support.control_points import control_point_parameters, read_control_points
from .support.parameters import POINTS, advanced, whole_number

if TYPE_CHECKING:
    from .support.job import Job


class MatchVectors(Algorithm):
    ID = "matchvectors"
    TITLE = tr("Find control points for a vector layer")
    GROUP = "controlpoints"
    TAGS = tr("match,automatic,vector,links,rubber sheet,conflate,align,cadastre,survey,drawing")
    HELP = tr(
        "Finds hundreds of links by comparing a vector layer with a map layer.\n"
        "Lines and polygons are linked to the lines and outlines of a vector reference, and "
        "corners to points. A raster or a web map can be the reference too. Features that one "
        "layer lacks do no harm.\n"
        "The start is three or more rough control points, or else the layer's own coordinates. If "
        "nothing matches there, every place, turn and scale is searched. A match that could be "
        "chance is refused.\n"
        "Give the result to 'Fit model to control points', with the same layer as its source, and "
        "the model to 'Transform vector layer with model'."
    )

    def inputs(self) -> list[Any]:
        count = whole_number("COUNT", tr("Points to look for"), DEFAULT_COUNT, MIN_COUNT, MAX_COUNT)
        kinds = [QgsProcessing.SourceType.TypeVectorAnyGeometry]
        return [
            QgsProcessingParameterFeatureSource("INPUT", tr("Vector layer"), kinds),
            reference_input(),
            *(each for each in control_point_parameters(source=False) if each.name() != "DEM"),
            advanced(count, tr("A layer of points gets a link for each that matches.")),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Matched points"), POINTS),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.matching.match import match_points

        features = job.features("INPUT")
        features.setInvalidGeometryCheck(QgsFeatureRequest.InvalidGeometryCheck.GeometryNoCheck)
        points = match_points(
            features,
            self.reference,
            read_control_points(job, "INPUT", optional=True),
            count=job.integer("COUNT") or DEFAULT_COUNT,
            feedback=job.feedback,
        )
        return write_matches(job, points)
