"""The parameters that tell which part of the image to keep."""

from __future__ import annotations

from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSource,
)

from ...rbnc_plugin.translation import tr
from .parameters import advanced, hinted

if TYPE_CHECKING:
    from ...rbnc_plugin.model.model import Model
    from ...rbnc_plugin.model.points import ControlPoints
    from .job import Job


def mask_parameter() -> Any:
    label, polygons = tr("Mask of the part to keep"), [QgsProcessing.SourceType.TypeVectorPolygon]
    return QgsProcessingParameterFeatureSource("MASK", label, polygons, optional=True)


def mask_parameters() -> list[Any]:
    return [
        hinted(
            mask_parameter(),
            tr(
                "Polygons around the part to keep, drawn on the image. If not set, the mask that "
                "is saved beside the image, or that came with the control points."
            ),
        ),
        advanced(
            QgsProcessingParameterBoolean("NO_MASK", tr("Ignore any mask"), False),
            tr("Keep the whole image, also if it has a mask."),
        ),
    ]


def read_mask_option(job: Job) -> Any:
    """The `mask` of `warp_raster`."""
    return False if job.flag("NO_MASK") else job.features("MASK")


def with_mask(job: Job, points: ControlPoints) -> ControlPoints:
    """The points with the chosen mask in their frame, so that the model keeps to it."""
    from ...rbnc_plugin.coordinates.mask_input import as_mask
    from ...rbnc_plugin.coordinates.source_view import SourceView
    from ...rbnc_plugin.model.fitting import fit

    given, quiet = read_mask_option(job), job.feedback.part(0, 0).muted()
    if given is None:
        return points

    @cache
    def rough_model() -> Model:
        return fit(points, method="geometric", validate=False, feedback=quiet)

    placed = SourceView(points.crs, lambda xy: rough_model().inverse(xy))
    mask = None if given is False else as_mask(given, points.frame, placed, quiet)
    return replace(points, frame=replace(points.frame, mask=mask))
