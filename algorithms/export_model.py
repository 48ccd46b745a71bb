"""rbnc:exportmodel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingOutputString, QgsProcessingParameterFileDestination

from .support.base import Algorithm, tr
from .support.parameters import advanced, model_input, positive_number, whole_number

if TYPE_CHECKING:
    from .support.job import Job


class ExportModel(Algorithm):
    ID = "exportmodel"
    TITLE = tr("Export model for PROJ and GDAL")
    GROUP = "models"
    TAGS = tr("export,proj,tinshift,pipeline,triangulation,ogr2ogr,gdalwarp,cct")
    HELP = tr(
        "Writes a model as a PROJ file, which other programs apply without this plugin.\n"
        "The file holds a mesh of triangles that follows the model to a quarter of its own error. "
        "Give the pipeline from the log to ogr2ogr -ct, gdalwarp -ct or cct. It names the file by "
        "its full path.\n"
        "Give GDAL the model's CRS as -t_srs, and the source's as -s_srs. For pixels, or a source "
        "with no CRS, -s_srs EPSG:3857 keeps GDAL from swapping x and y."
    )

    def inputs(self) -> list[Any]:
        return [
            model_input(),
            advanced(
                positive_number("TOLERANCE", tr("Tolerance, in ground metres")),
                tr("How far the mesh may stray. If not set, a quarter of the model's mean error."),
            ),
            advanced(
                whole_number("MARGIN", tr("Margin, in percent"), 25, 0, 1000),
                tr("How far the mesh reaches beyond the image and the control points."),
            ),
            QgsProcessingParameterFileDestination(
                "OUTPUT", tr("PROJ file"), tr("Triangulation files (*.json)")
            ),
        ]

    def results(self) -> list[Any]:
        return [QgsProcessingOutputString("PIPELINE", tr("PROJ pipeline"))]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.export.tinshift import export_model

        output = job.output_file("OUTPUT") or ""
        pipeline = export_model(
            job.model(),
            output,
            tolerance=job.number("TOLERANCE") or None,
            margin=(job.integer("MARGIN") or 0) / 100,
            inputs=job.inputs,
            feedback=job.feedback,
        )
        job.feedback.info(tr("PROJ pipeline: {}").format(pipeline))
        return {"OUTPUT": output, "PIPELINE": pipeline}
