"""rbnc:importgcps"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingParameterFeatureSink

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import (
    file_parameters,
    gcp_crs_parameter,
    gcp_file_parameter,
    read_gcp_file,
    read_source,
    source_parameter,
)
from .support.parameters import POINTS

if TYPE_CHECKING:
    from .support.job import Job


class ImportGcps(Algorithm):
    ID = "importgcps"
    TITLE = tr("Import control points")
    GROUP = "controlpoints"
    TAGS = tr(
        "read,points,csv,arcgis,link table,map warper,iiif,allmaps,envi,mapinfo,ozi,odm,grass"
    )
    HELP = tr(
        "Reads a file of control points into a layer that you can inspect, edit and fit.\n"
        "It reads QGIS .points files, CSV and other tables, spreadsheets, ArcGIS link tables, Map "
        "Warper, MapAnalyst and OpenDroneMap lists, IIIF Georeference Annotations, the files of "
        "ENVI, GRASS, Global Mapper, MapInfo and OziExplorer, and the points "
        "that GDAL finds with a raster.\n"
        "Each point lies at its place on the map, and holds its place in the image in source_x "
        "and source_y. Untick 'enabled' to leave a point out, or tick 'check' to make it a check "
        "point."
    )

    def inputs(self) -> list[Any]:
        return [
            gcp_file_parameter("INPUT"),
            gcp_crs_parameter(),
            source_parameter(),
            *file_parameters(),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Control points"), POINTS),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from .support.gcp_layer import write_gcp_layer
        from .support.layers import present
        from .support.residuals import style_control_points

        points = read_gcp_file(job, job.file("INPUT") or "", read_source(job))
        job.feedback.info(tr("Read {:,} control points.").format(len(points)))
        output = write_gcp_layer(job, "OUTPUT", points)
        present(job, output, tr("control points"), style_control_points)
        return {"OUTPUT": output}
