"""rbnc:findmask"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsFeature,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsProcessing,
    QgsProcessingOutputBoolean,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsSingleSymbolRenderer,
    QgsWkbTypes,
)

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.parameters import hinted
from .warp_raster import image_input

if TYPE_CHECKING:
    from .support.job import Job


class FindMask(Algorithm):
    ID = "findmask"
    TITLE = tr("Find the neatline")
    GROUP = "georeference"
    TAGS = tr("mask,neatline,collar,margin,border,frame,crop,clip,cutline,sheet")
    HELP = tr(
        "Finds the line around a scanned map, so that its margin can be cut off.\n"
        "The frame may be turned or bowed, but needs all four sides. Of a double frame the inner "
        "line is taken. If no line can be trusted, the log says why and the layer is empty, which "
        "cuts nothing. On aerial film it finds the picture within the dark border.\n"
        "The polygon lies on the image as QGIS shows it. Edit it if you like, and give it as the "
        "mask of 'Georeference raster'. Or save it beside the image, where every tool finds it."
    )

    def inputs(self) -> list[Any]:
        polygons = QgsProcessing.SourceType.TypeVectorPolygon
        return [
            image_input(),
            hinted(
                QgsProcessingParameterBoolean("SAVE", tr("Save the mask beside the image"), False),
                tr("From then on the image is cut to it. A mask that is there becomes a backup."),
            ),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Mask"), polygons),
        ]

    def results(self) -> list[Any]:
        return [QgsProcessingOutputBoolean("FOUND", tr("A neatline was found"))]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.coordinates.mask_input import as_shown
        from ..rbnc_plugin.coordinates.source_view import shown_view
        from ..rbnc_plugin.margins.frame import find_mask
        from ..rbnc_plugin.sheet.reading import save_mask
        from .support.layers import present
        from .support.sinks import open_sink

        sheet = job.sheet("INPUT")
        mask, frame = find_mask(sheet.image, feedback=job.feedback), sheet.frame
        kind, crs = QgsWkbTypes.Type.MultiPolygon, shown_view(frame).crs
        with open_sink(job, "OUTPUT", QgsFields(), kind, crs) as sink:
            if mask is not None:
                feature = QgsFeature()
                feature.setGeometry(QgsGeometry.fromWkt(as_shown(mask, frame).wkt))
                sink.add([feature])
        if mask is not None and job.flag("SAVE"):
            job.feedback.info(tr("The mask is saved as {}.").format(save_mask(sheet, mask)))
        present(job, sink.id, tr("mask"), _style)
        return {"OUTPUT": sink.id, "FOUND": mask is not None}


def _style(layer: Any) -> None:
    """An outline, which leaves the map in view."""
    look = {"style": "no", "outline_color": "#c51b7d", "outline_width": "0.5"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(look)))
