"""The parameter DEM, which goes with control points and with a model."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingParameterRasterLayer

from .base import tr
from .parameters import advanced, hinted

if TYPE_CHECKING:
    from ...rbnc_plugin.runtime.raster_names import RasterName
    from .job import Job


def dem_parameter() -> Any:
    """For an algorithm that fits."""
    return _dem(
        tr(
            "Heights in any CRS, for an aerial, drone or satellite image of hilly ground. The fit "
            "then finds the camera, and takes out the displacement by relief."
        )
    )


def with_dem_after_model(parameters: list[Any]) -> list[Any]:
    """The parameters, with an advanced DEM if a model is read, since that may need it."""
    names = [parameter.name() for parameter in parameters]
    if "MODEL" not in names or parameters[names.index("MODEL")].isDestination():
        return parameters
    others = [parameter for parameter in parameters if parameter.name() != "DEM"]
    place = [parameter.name() for parameter in others].index("MODEL") + 1
    dem = advanced(_dem(tr("Only for a model that was fitted with a DEM: that same DEM.")))
    return [*others[:place], dem, *others[place:]]


def read_dem(job: Job) -> RasterName | None:
    from .job import is_null

    return None if is_null(job.parameters.get("DEM")) else job.raster("DEM")


def _dem(hint: str) -> Any:
    label = tr("Elevation model (DEM)")
    return hinted(QgsProcessingParameterRasterLayer("DEM", label, optional=True), hint)
