"""rbnc:exportgcps"""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterString,
)

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import (
    gcp_crs_parameter,
    layer_parameters,
    map_crs_parameter,
    pick_parameter,
    read_source,
    source_parameter,
)
from .support.parameters import LINES, POINTS, advanced

if TYPE_CHECKING:
    from .support.job import Job


class ExportGcps(Algorithm):
    ID = "exportgcps"
    TITLE = tr("Export control points")
    GROUP = "controlpoints"
    TAGS = tr("write,save,points,csv,georeferencer,iiif,allmaps,arcgis,link table,gdal,vrt")
    HELP = tr(
        "Saves a control point layer for other programs.\n"
        "The output's ending picks the format: .points for the QGIS Georeferencer, .csv, .json for "
        "a IIIF Georeference Annotation, .txt for an ArcGIS link table, or .vrt for GDAL's GCPs. "
        "An annotation and a VRT need the image. An annotation holds its mask too.\n"
        "The layer may also hold link lines, or be the residuals of a fit. The blunders in a "
        "layer of residuals are written as disabled points, so that you can find and mend them in "
        "the Georeferencer."
    )

    def inputs(self) -> list[Any]:
        formats = tr(
            "QGIS Georeferencer points (*.points);;CSV files (*.csv);;"
            "IIIF Georeference Annotation (*.json);;ArcGIS link table (*.txt);;GDAL GCPs (*.vrt)"
        )
        return [
            QgsProcessingParameterFeatureSource(
                "INPUT", tr("Control point layer"), [POINTS, LINES]
            ),
            gcp_crs_parameter(),
            source_parameter(),
            *layer_parameters("INPUT"),
            pick_parameter(),
            map_crs_parameter(),
            advanced(
                QgsProcessingParameterString("IMAGE_URL", tr("IIIF image address"), optional=True),
                tr("That of the image's IIIF service, which a viewer of an annotation needs."),
            ),
            QgsProcessingParameterFileDestination("OUTPUT", tr("Control point file"), formats),
        ]

    def may_replace(self, file: str) -> bool:
        """The image's own points, which the layer may be an edit of."""
        return file.endswith(".points")

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.sheet.write_gcps import write_gcps
        from .support.gcp_layer import read_gcp_layer

        source, output = read_source(job), job.output_file("OUTPUT") or ""
        points = read_gcp_layer(job, "INPUT", source, disable_blunders=True)
        write_gcps(
            replace(points, map_crs=job.crs("MAP_CRS") or points.map_crs),
            output,
            source=source if isinstance(source, os.PathLike) else None,
            image_url=job.text("IMAGE_URL"),
            feedback=job.feedback,
        )
        counts = tr("The layer has {:,} control points, of which {:,} are disabled.")
        job.feedback.info(counts.format(len(points), (~points.enabled).sum()))
        return {"OUTPUT": output}
