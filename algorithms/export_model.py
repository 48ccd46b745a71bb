"""rbnc:exportmodel."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingOutputString,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterRasterLayer,
)

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.parameters import advanced, hinted, model_input, positive_number, whole_number

if TYPE_CHECKING:
    from .support.job import Job


_FORMATS = ";;".join(
    [
        tr("PROJ triangulation (*.json)"),
        tr("NTv2 grid (*.gsb)"),
        tr("Affine parameters (*.txt)"),
        tr("Virtual raster (*.vrt)"),
        tr("World file (*.wld *.tfw *.jgw *.pgw *.j2w *.gfw *.bpw *.tifw *.jpgw *.jpegw *.pngw)"),
    ]
)


class ExportModel(Algorithm):
    ID = "exportmodel"
    TITLE = tr("Export model for PROJ and GDAL")
    GROUP = "models"
    TAGS = tr("export,proj,pipeline,tinshift,ntv2,gsb,helmert,affine,world file,vrt,ogr2ogr,cct")
    HELP = tr(
        "Writes a model in a format that other programs apply without this plugin. The file "
        "name's ending picks it.\n"
        "A .json file holds a mesh of triangles, and a .gsb file an NTv2 grid between two CRSs. "
        "Both follow the model to a quarter of its own error. A .txt file lists the parameters of "
        "a rigid, similarity or affine model. Give the pipeline from the log to ogr2ogr -ct, "
        "gdalwarp -ct or cct.\n"
        "A .vrt file, or a world file such as .tfw, .jgw or .wld, puts an image in place and "
        "leaves it untouched. Name it like the image, and save it beside it. A world file holds "
        "only an affine model."
    )

    def inputs(self) -> list[Any]:
        return [
            model_input(),
            hinted(
                QgsProcessingParameterRasterLayer("SOURCE", tr("Image"), optional=True),
                tr("For a VRT or a world file. If not set, the image that is named like it."),
            ),
            advanced(
                positive_number("TOLERANCE", tr("Tolerance, in ground metres")),
                tr(
                    "How far the file may stray. If not set, a quarter of the model's mean error, "
                    "or 0.05 pixels for a VRT or a world file."
                ),
            ),
            advanced(
                whole_number("MARGIN", tr("Margin, in percent"), 25, 0, 1000),
                tr("How far a mesh or a grid reaches beyond the image and the control points."),
            ),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Exported model"), _FORMATS),
        ]

    def results(self) -> list[Any]:
        return [QgsProcessingOutputString("PIPELINE", tr("PROJ pipeline"))]

    def may_replace(self, file: str) -> bool:
        """The image's world file, which an earlier export has made a part of it."""
        from ..rbnc_plugin.export.affine import WORLD_FILES

        return file.lower().endswith(WORLD_FILES)

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.export.formats import export_model

        output = job.output_file("OUTPUT") or ""
        pipeline = export_model(
            job.model(),
            output,
            source=None if job.layer("SOURCE") is None else job.raster("SOURCE"),
            tolerance=job.number("TOLERANCE") or None,
            margin=(job.integer("MARGIN") or 0) / 100,
            inputs=job.inputs,
            feedback=job.feedback,
        )
        if pipeline:
            job.feedback.info(tr("PROJ pipeline: {}").format(pipeline))
        return {"OUTPUT": output, "PIPELINE": pipeline}
