"""rbnc:georeferencefolder"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsFeature,
    QgsFields,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterFolderDestination,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterString,
    QgsProcessingUtils,
    QgsWkbTypes,
)

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .match_points import reference_input
from .mosaic import balance_parameter, blend_parameter
from .support.control_points import gcp_crs_parameter, map_crs_parameter
from .support.fit_settings import lens_parameters, read_lens, read_settings, settings_parameters
from .support.mask import mask_parameter
from .support.own_control import grid_crs_parameter, index_parameters
from .support.parameters import (
    TABLE,
    advanced,
    dem_parameter,
    footprints_output,
    hinted,
    report_output,
)
from .support.report import read_report_options, report_parameters
from .warp_raster import read_warp_options, warp_parameters

if TYPE_CHECKING:
    from ..rbnc_plugin.series.folder.summary import SheetResult
    from .support.job import Job

_NUMBERS = {"points": "i", "blunders": "i", "mean_error": "f", "rmse": "f"}
_MOST_LAYERS = 300  # QGIS keeps a file open for each


class GeoreferenceFolder(Algorithm):
    ID = "georeferencefolder"
    TITLE = tr("Georeference folder")
    GROUP = "georeference"
    TAGS = tr("batch,archive,series,sheets,scans,directory,mosaic,atlas")
    HELP = tr(
        "Georeferences every image in a folder and its subfolders.\n"
        "An image's points are those in the .points file beside it, or those embedded in it. "
        "Each image gives a GeoTIFF and a model. The summary lists each sheet's points, method, "
        "error, blunders and status.\n"
        "With an index of footprints, a sheet needs no points: its frame is found, and its file's "
        "name is looked up. With the CRS of the printed grid, each is fitted to its crossings.\n"
        "With a reference, each image is matched to it, and needs no points.\n"
        "The photos of a drone's flight need no points either: tick 'Adjust the sheets together'.\n"
        "For a series, it can also cut each sheet at its neatline, adjust the sheets so that they "
        "meet, and write a mosaic, footprints, and a report on the series and on each sheet.\n"
        "A bad sheet does not stop the others. Run it again into the same folder, and it skips "
        "the sheets whose image, points and settings have not changed."
    )

    def inputs(self) -> list[Any]:
        folder = QgsProcessingParameterFile.Behavior.Folder
        return [
            QgsProcessingParameterFile("INPUT", tr("Folder of images"), folder),
            advanced(gcp_crs_parameter()),
            advanced(map_crs_parameter()),
            *index_parameters(),
            grid_crs_parameter(),
            reference_input(optional=True),
            dem_parameter(),
            *_series_parameters(),
            *warp_parameters(archive=True),
            *settings_parameters(),
            *lens_parameters(),
            *report_parameters(),
            advanced(
                QgsProcessingParameterString("IMAGE_URL", tr("IIIF image address"), optional=True),
                tr("For the annotations, with {name} or {stem} for each image's file."),
            ),
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Output folder")),
            QgsProcessingParameterFeatureSink("SUMMARY", tr("Summary"), TABLE, optional=True),
            QgsProcessingParameterRasterDestination(
                "MOSAIC", tr("Mosaic"), optional=True, createByDefault=False
            ),
            footprints_output(by_default=False),
            QgsProcessingParameterFileDestination(
                "ANNOTATIONS",
                tr("IIIF annotations"),
                tr("JSON files (*.json)"),
                optional=True,
                createByDefault=False,
            ),
            hinted(report_output(), tr("On the series. Each sheet's own goes beside its GeoTIFF.")),
        ]

    def results(self) -> list[Any]:
        return [QgsProcessingOutputMultipleLayers("SHEETS", tr("Georeferenced sheets"))]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.runtime.output import readable
        from ..rbnc_plugin.series.folder.job import georeference_folder
        from ..rbnc_plugin.vector.writer import recode
        from .support.destinations import output_layer
        from .support.footprints import write_footprints
        from .support.layers import present
        from .support.sinks import output_encoding

        output, options = job.output_file("OUTPUT") or "", read_warp_options(job)
        table = job.destination("SUMMARY") or ""
        as_csv = table.lower().endswith(".csv")  # ours, unlike QGIS's, keeps "=1+1" as text
        mosaic = job.output_path("MOSAIC") if job.destination("MOSAIC") else None
        report = job.output_file("REPORT")
        results = georeference_folder(
            job.file("INPUT") or "",
            output,
            summary=table if as_csv else None,
            index=job.features("INDEX"),
            index_field=job.text("INDEX_FIELD"),
            grid_crs=job.crs("GRID_CRS"),
            reference=job.algorithm.reference,
            dem=job.dem(),
            mask=job.features("MASK"),
            find_masks=job.flag("FIND_MASKS"),
            adjust=job.flag("ADJUST"),
            ties=job.file("TIES"),
            mosaic=mosaic,
            blend=job.number("BLEND") or 0,
            balance=job.flag("BALANCE"),
            footprints=bool(job.destination("FOOTPRINTS")),
            report=report,
            annotations=job.output_file("ANNOTATIONS"),
            image_url=job.text("IMAGE_URL"),
            crs=job.crs("GCP_CRS"),
            map_crs=job.crs("MAP_CRS"),
            settings=read_settings(job),
            target_crs=options.pop("crs"),
            feedback=job.feedback,
            **read_lens(job),
            **read_report_options(job),
            **options,
        )
        outputs: dict[str, Any] = {
            "OUTPUT": output,
            "REPORT": report,
            "ANNOTATIONS": job.output_file("ANNOTATIONS"),
            "SHEETS": _sheets(job, output, results),
        }
        if as_csv:
            recode(readable(table), output_encoding(job, "SUMMARY"))
            outputs["SUMMARY"] = output_layer(job, "SUMMARY", table)
        elif table:
            outputs["SUMMARY"] = _write_summary(job, results)
        if mosaic:
            outputs["MOSAIC"] = layer = output_layer(job, "MOSAIC")
            present(job, layer, tr("mosaic"))
        if footprints := [result.footprint for result in results if result.footprint]:
            outputs["FOOTPRINTS"] = write_footprints(job, footprints)
        return outputs


def _series_parameters() -> list[Any]:
    def switch(name: str, label: str, hint: str) -> Any:
        return hinted(QgsProcessingParameterBoolean(name, label, False), hint)

    tables = tr("Tables (*.csv *.txt);;All files (*.*)")
    return [
        switch(
            "FIND_MASKS",
            tr("Cut each sheet at its neatline"),
            tr("For sheets without a mask. What is found is saved beside the image."),
        ),
        switch(
            "ADJUST",
            tr("Adjust the sheets together, so that they meet"),
            tr(
                "Through ties that are found where sheets overlap, and where their masks adjoin. "
                "Photos with GPS tags then need no points."
            ),
        ),
        advanced(
            QgsProcessingParameterFile(
                "TIES", tr("Your own ties"), fileFilter=tables, optional=True
            ),
            tr("A table with the columns tie, sheet, x and y. With it, the sheets are adjusted."),
        ),
        advanced(blend_parameter()),
        advanced(balance_parameter()),
        advanced(
            mask_parameter(),
            tr("Polygons, drawn on one image, for all that have no mask of their own."),
        ),
        advanced(
            switch(
                "LOAD",
                tr("Load each sheet into the project"),
                tr("A mosaic is quicker to draw, and is loaded like any output."),
            )
        ),
    ]


def _sheets(job: Job, folder: str, results: list[SheetResult]) -> list[str]:
    """Their GeoTIFFs, which QGIS loads afterwards if the user asked."""
    paths = [str(Path(folder, result.output)) for result in results if result.output]
    project = job.context.project()
    if job.flag("LOAD") and len(paths) > _MOST_LAYERS:
        job.feedback.warn(tr("These are too many sheets to load one by one. Make a mosaic."))
    elif job.flag("LOAD") and project is not None:
        raster = QgsProcessingUtils.LayerHint.Raster
        for path in paths:
            details = job.context.LayerDetails(Path(path).stem, project, "SHEETS", raster)
            details.groupName = job.subject  # which QGIS heeds from 3.32
            job.context.addLayerToLoadOnCompletion(path, details)
    return paths


def _write_summary(job: Job, results: list[SheetResult]) -> str:
    from .support.layers import new_field, present
    from .support.sinks import open_sink

    columns = QgsFields()
    for name in results[0].row:
        columns.append(new_field(name, _NUMBERS.get(name, "U")))
    with open_sink(job, "SUMMARY", columns, QgsWkbTypes.Type.NoGeometry, None) as sink:
        for result in results:
            row = QgsFeature(columns)
            row.setAttributes(list(result.row.values()))
            sink.add([row])
    present(job, sink.id, tr("summary"))
    return sink.id
