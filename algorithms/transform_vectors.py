"""rbnc:transformvectors."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingOutputMultipleLayers,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingUtils,
)

from ..rbnc_plugin.base.errors import RbncError
from ..rbnc_plugin.runtime.blas import single_threaded_blas
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.parameters import model_input
from .support.vector_options import moving_parameters, read_moving

if TYPE_CHECKING:
    from .support.job import Job


class TransformVectors(Algorithm):
    ID = "transformvectors"
    TITLE = tr("Transform several vector layers with model")
    GROUP = "models"
    TAGS = tr("vector,transform,rubber sheet,adjust,layers,cadastre,geopackage")
    HELP = tr(
        "Moves several vector layers with a saved model, into one GeoPackage.\n"
        "Each layer becomes a table of its name, and the GeoPackage's other tables stay. A vertex "
        "that lies on an edge of another layer still does afterwards.\n"
        "All else is as in 'Transform vector layer with model'."
    )

    def inputs(self) -> list[Any]:
        return [
            QgsProcessingParameterMultipleLayers(
                "LAYERS", tr("Vector layers"), QgsProcessing.SourceType.TypeVectorAnyGeometry
            ),
            model_input(),
            *moving_parameters(),
            QgsProcessingParameterFileDestination(
                "OUTPUT", tr("GeoPackage"), tr("GeoPackage files (*.gpkg)")
            ),
        ]

    def results(self) -> list[Any]:
        return [QgsProcessingOutputMultipleLayers("OUTPUT_LAYERS", tr("Transformed layers"))]

    @single_threaded_blas()
    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.vector.mover import Moving, move_layers
        from ..rbnc_plugin.vector.route import output_crs
        from ..rbnc_plugin.vector.transform import table_names
        from ..rbnc_plugin.vector.writer import create_vector, pick_driver
        from .support.destinations import check_tables
        from .support.layer_files import layer_title
        from .support.vector_layers import copy_into

        layers, path = job.value("LayerList", "LAYERS"), job.output_path("OUTPUT")
        if not layers:
            raise RbncError(tr("Choose at least one vector layer."))
        if Path(path).suffix.lower() != ".gpkg":
            raise RbncError(tr("The layers go into a GeoPackage: end {} with .gpkg.").format(path))
        model, options = job.model(), Moving(**read_moving(job))
        tables = table_names(layer_title(layer).replace("|", "_") for layer in layers)
        addresses = [f"{path}|layername={table}" for table in tables]
        check_tables(job, addresses)
        crs, driver = output_crs(model, options.inverse), pick_driver(path, None)
        with create_vector(addresses[0], driver, job.inputs, job.feedback) as output:
            copies = [copy_into(job, *each, output, crs, options) for each in zip(layers, tables)]
            move_layers(model, copies, options, job.feedback)
        suffix = tr("on the source") if options.inverse else tr("georeferenced")
        for table, address in zip(tables, addresses):
            details = job.context.LayerDetails(
                f"{table} {suffix}", job.context.project(), "", QgsProcessingUtils.LayerHint.Vector
            )
            details.forceName = True
            job.context.addLayerToLoadOnCompletion(address, details)
        return {"OUTPUT": path, "OUTPUT_LAYERS": addresses}
