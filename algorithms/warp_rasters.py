"""rbnc:warprasters"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingOutputMultipleLayers,
    QgsProcessingParameterFolderDestination,
    QgsProcessingUtils,
)

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.parameters import ManyImages, model_input
from .warp_raster import read_warp_options, warp_parameters

if TYPE_CHECKING:
    from .support.job import Job


class WarpRasters(Algorithm):
    ID = "warprasters"
    TITLE = tr("Warp several rasters with model")
    GROUP = "models"
    TAGS = tr("warp,coregister,co-registration,stack,bands,satellite,scene,batch")
    HELP = tr(
        "Georeferences several rasters with one saved model, such as all bands of a scene.\n"
        "A model that was fitted on a georeferenced raster serves any raster of that place, at any "
        "resolution and of any crop. Each keeps its own pixel size, and lies on the grid of the "
        "reference that the points were matched to, so that the results stack.\n"
        "Each becomes a GeoTIFF of its name in the output folder."
    )

    def inputs(self) -> list[Any]:
        return [
            ManyImages("INPUT", tr("Rasters")),
            model_input(),
            *warp_parameters(archive=True),
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Output folder")),
        ]

    def validateInputCrs(self, parameters: Any, context: Any) -> bool:
        """QGIS would open them all to compare."""
        return True

    def results(self) -> list[Any]:
        return [QgsProcessingOutputMultipleLayers("OUTPUT_LAYERS", tr("Georeferenced rasters"))]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.base.errors import about_sheet
        from ..rbnc_plugin.raster.warp import warp_raster
        from ..rbnc_plugin.runtime.output import check_output
        from ..rbnc_plugin.series.images import named_images
        from ..rbnc_plugin.sheet.inputs import files_of
        from ..rbnc_plugin.sheet.sheet import Sheet

        sheets = {name: Sheet.of(each) for name, each in named_images(job.rasters("INPUT")).items()}
        model, folder = job.model(), Path(job.output_file("OUTPUT") or "")
        inputs, options = [*job.inputs, *files_of(*sheets.values())], read_warp_options(job)
        paths = [str(folder / f"{name}.tif") for name in sheets]
        for path in paths:
            check_output(path, inputs, "raster")
        for (name, sheet), path, part in zip(
            sheets.items(), paths, job.feedback.split([1] * len(paths))
        ):
            with about_sheet(name):
                warp_raster(model, sheet, path, inputs=inputs, feedback=part, **options)
        for name, path in zip(sheets, paths):
            raster, title = QgsProcessingUtils.LayerHint.Raster, f"{name} {tr('georeferenced')}"
            details = job.context.LayerDetails(title, job.context.project(), "", raster)
            details.forceName = True
            job.context.addLayerToLoadOnCompletion(path, details)
        return {"OUTPUT": str(folder), "OUTPUT_LAYERS": paths}
