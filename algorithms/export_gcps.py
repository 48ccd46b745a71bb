"""rbnc:exportgcps"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingParameterFeatureSource, QgsProcessingParameterFileDestination

from .support.base import Algorithm, tr
from .support.control_points import (
    gcp_crs_parameter,
    layer_parameters,
    read_source,
    source_parameter,
)
from .support.parameters import LINES, POINTS

if TYPE_CHECKING:
    from .support.job import Job


class ExportGcps(Algorithm):
    ID = "exportgcps"
    TITLE = tr("Export control points")
    GROUP = "controlpoints"
    TAGS = tr("write,save,points,csv,georeferencer")
    HELP = tr(
        "Saves a control point layer as a .points file for the QGIS Georeferencer, or as CSV.\n"
        "The layer may also hold link lines, or be the residuals of a fit. The blunders in a "
        "layer of residuals are written as disabled points, so that you can find and mend them in "
        "the Georeferencer."
    )

    def inputs(self) -> list[Any]:
        formats = tr("QGIS Georeferencer points (*.points);;CSV files (*.csv)")
        return [
            QgsProcessingParameterFeatureSource(
                "INPUT", tr("Control point layer"), [POINTS, LINES]
            ),
            gcp_crs_parameter(),
            source_parameter(),
            *layer_parameters("INPUT"),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Control point file"), formats),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.gcps.write import write_gcps
        from .support.gcp_layer import read_gcp_layer

        points = read_gcp_layer(job, "INPUT", read_source(job), disable_blunders=True)
        write_gcps(points, output := job.output_file("OUTPUT") or "")
        written = tr("Wrote {:,} control points, of which {:,} are disabled.")
        job.feedback.info(written.format(len(points), (~points.enabled).sum()))
        return {"OUTPUT": output}
