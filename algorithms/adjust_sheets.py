"""rbnc:adjustsheets"""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsCategorizedSymbolRenderer,
    QgsMarkerSymbol,
    QgsProcessing,
    QgsProcessingOutputNumber,
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterFolderDestination,
    QgsRendererCategory,
)

from ..rbnc_plugin.base.errors import RbncError
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import gcp_crs_parameter
from .support.fit_settings import read_settings, settings_parameters
from .support.parameters import TABLE, ManyImages, dem_parameter, hinted

if TYPE_CHECKING:
    from ..rbnc_plugin.model.model import Model
    from .support.job import Job


class AdjustSheets(Algorithm):
    ID = "adjustsheets"
    TITLE = tr("Adjust sheets together")
    GROUP = "models"
    TAGS = tr("series,tie points,block,bundle,seams,edge matching,atlas")
    HELP = tr(
        "Fits the sheets of a series together, so that they meet along their seams.\n"
        "Each image's control points are those saved beside it. Tie points join the sheets: your "
        "own, those found by matching where images overlap, and those along the edges that their "
        "masks share. A sheet with ties alone is placed by its neighbours, and photos with GPS "
        "tags need no points at all.\n"
        "Each sheet gets an ordinary model, for 'Mosaic sheets' or 'Warp raster with model'. The "
        "log names any wrong tie, and any sheet that cannot be placed."
    )

    def inputs(self) -> list[Any]:
        kinds = QgsProcessing.SourceType
        ties = QgsProcessingParameterFeatureSource(
            "TIES", tr("Your own ties"), [TABLE], optional=True
        )
        return [
            ManyImages("INPUT", tr("Images")),
            hinted(
                ties,
                tr(
                    "A row for each mark, with the fields tie, sheet, x and y. A point layer that "
                    "was drawn on the images needs no x and y."
                ),
            ),
            QgsProcessingParameterBoolean("OVERLAPS", tr("Find ties where images overlap"), True),
            QgsProcessingParameterBoolean("CORNERS", tr("Join the edges of adjoining masks"), True),
            dem_parameter(),
            gcp_crs_parameter(),
            *settings_parameters(),
            QgsProcessingParameterFolderDestination("OUTPUT", tr("Folder of models")),
            QgsProcessingParameterFeatureSink(
                "ADJUSTED_TIES", tr("Adjusted ties"), kinds.TypeVectorPoint, optional=True
            ),
        ]

    def validateInputCrs(self, parameters: Any, context: Any) -> bool:
        """Sheets may differ in their CRS, and QGIS would open them all to compare."""
        return True

    def results(self) -> list[Any]:
        return [QgsProcessingOutputNumber("SHEETS", tr("Number of sheets that were placed"))]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.runtime.output import check_output
        from ..rbnc_plugin.series.images import adjust_images, sheets_by_name
        from ..rbnc_plugin.sheet.inputs import files_of
        from ..rbnc_plugin.sheet.sheet import MODEL
        from .support.destinations import check_destinations

        images = sheets_by_name(job.rasters("INPUT"), job.feedback)
        job.inputs += files_of(*images.values())
        check_destinations(job)
        folder = Path(job.output_file("OUTPUT") or "")
        files = {name: folder / f"{name}{MODEL}" for name in images}
        for file in files.values():
            check_output(file, job.inputs)
        models = adjust_images(
            images,
            ties=_given_ties(job),
            overlaps=job.flag("OVERLAPS"),
            corners=job.flag("CORNERS"),
            crs=job.crs("GCP_CRS"),
            dem=job.dem(),
            settings=read_settings(job),
            feedback=job.feedback,
        )
        for name, model in models.items():
            job.feedback.info(f"{name}: {model.verdict()}")
            model.save(files[name])
        return {
            "OUTPUT": str(folder),
            "ADJUSTED_TIES": _write_ties(job, models),
            "SHEETS": len(models),
        }


def _given_ties(job: Job) -> Any:
    from ..rbnc_plugin.gcps.cells import cell_text
    from ..rbnc_plugin.series.ties import read_ties, ties_in_rows
    from .support.job import is_null

    if (table := job.features("TIES")) is None:
        return None
    whole = job.layer("TIES")
    if whole.source().lower().endswith(".csv") and whole.featureCount() == table.featureCount():
        return read_ties(whole.source())  # OGR knows no title rows or decimal commas
    rows = [(0, [*table.fields().names(), "x", "y"])]  # fields of these names come first
    for number, feature in enumerate(table.getFeatures(), 1):
        values = [None if is_null(value) else value for value in feature.attributes()]
        if feature.hasGeometry():
            values += [(point := feature.geometry().vertexAt(0)).x(), point.y()]
        rows.append((number, list(map(cell_text, values))))
    try:
        return ties_in_rows(rows, ".")
    except RbncError as error:
        raise RbncError(
            tr("Cannot read ties from {}. {}").format(table.sourceName(), error)
        ) from error


def _write_ties(job: Job, models: dict[str, Model]) -> str | None:
    """A point for each mark, which can be edited and given again as TIES."""
    from ..rbnc_plugin.series.ties import adjusted_ties
    from .support.layers import present, write_layer

    columns, targets = adjusted_ties(models)
    output = write_layer(job, "ADJUSTED_TIES", columns, targets, next(iter(models.values())).crs)
    present(job, output, tr("adjusted ties"), _style)
    return output


def _style(layer: Any) -> None:
    def category(status: str, label: str, **look: str) -> Any:
        symbol = QgsMarkerSymbol.createSimple({"outline_color": "white", **look})
        return QgsRendererCategory(status, symbol, label)

    used = category("used", tr("Tie"), color="#0072b2", size="1.8")
    wrong = category(
        "blunder", tr("Wrong tie, set aside"), color="#d55e00", size="4", name="diamond"
    )
    layer.setRenderer(QgsCategorizedSymbolRenderer("status", [used, wrong]))
