"""rbnc:georeferencefolder"""

from __future__ import annotations

from dataclasses import fields
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsFeature,
    QgsFields,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterFolderDestination,
    QgsWkbTypes,
)

from .match_points import read_reference, reference_input
from .support.base import Algorithm, tr
from .support.control_points import gcp_crs_parameter
from .support.dem import dem_parameter, read_dem
from .support.fit_settings import read_settings, settings_parameters
from .support.parameters import TABLE
from .warp_raster import read_warp_options, warp_parameters

if TYPE_CHECKING:
    from ..rbnc_plugin.batch.folder import SheetResult
    from .support.job import Job

_NUMBERS = {"points": "i", "blunders": "i", "mean_error": "f", "rmse": "f"}


class GeoreferenceFolder(Algorithm):
    ID = "georeferencefolder"
    TITLE = tr("Georeference folder")
    GROUP = "georeference"
    TAGS = tr("batch,archive,series,sheets,scans,directory")
    HELP = tr(
        "Georeferences every image in a folder and its subfolders that has control points.\n"
        "An image's points are those in the .points file beside it, or those embedded in it. "
        "Each image gives a GeoTIFF and a model. The summary lists each sheet's points, method, "
        "error, blunders and status.\n"
        "With a reference, each image is matched to it, and needs no points.\n"
        "A bad sheet does not stop the others. Run it again into the same folder, and it skips "
        "the sheets whose image, points and settings have not changed."
    )

    def inputs(self) -> list[Any]:
        folder = QgsProcessingParameterFile.Behavior.Folder
        return [
            QgsProcessingParameterFile("INPUT", tr("Folder of images"), folder),
            gcp_crs_parameter(),
            reference_input(optional=True),
            dem_parameter(),
            *warp_parameters(archive=True),
            *settings_parameters(),
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Output folder")),
            QgsProcessingParameterFeatureSink("SUMMARY", tr("Summary"), TABLE, optional=True),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.batch.folder import georeference_folder
        from ..rbnc_plugin.runtime.output import readable
        from ..rbnc_plugin.vector.writer import recode
        from .support.sinks import output_encoding

        output, options = job.output_file("OUTPUT") or "", read_warp_options(job)
        table = job.destination("SUMMARY") or ""
        as_csv = table.lower().endswith(".csv")  # ours, unlike QGIS's, keeps "=1+1" as text
        results = georeference_folder(
            job.file("INPUT") or "",
            output,
            summary=table if as_csv else None,
            reference=read_reference(job),
            dem=read_dem(job),
            crs=job.crs("GCP_CRS"),
            settings=read_settings(job),
            target_crs=options.pop("crs"),
            feedback=job.feedback,
            **options,
        )
        if as_csv:
            recode(readable(table), output_encoding(job, "SUMMARY"))
            return {"OUTPUT": output, "SUMMARY": job.output_layer("SUMMARY", table)}
        return {"OUTPUT": output, "SUMMARY": _write_summary(job, results) if table else None}


def _write_summary(job: Job, results: list[SheetResult]) -> str:
    from .support.layers import new_field, present
    from .support.sinks import open_sink

    columns = QgsFields()
    for field in fields(results[0]):
        columns.append(new_field(field.name, _NUMBERS.get(field.name, "U")))
    with open_sink(job, "SUMMARY", columns, QgsWkbTypes.Type.NoGeometry, None) as sink:
        for result in results:
            row = QgsFeature(columns)
            row.setAttributes([getattr(result, name) for name in columns.names()])
            sink.add([row])
    present(job, sink.id, tr("summary"))
    return sink.id
