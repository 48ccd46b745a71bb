"""The parameters that say how vector layers are moved."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingParameterBoolean

from ...rbnc_plugin.translation import tr
from .parameters import advanced, hinted, positive_number

if TYPE_CHECKING:
    from .job import Job


def moving_parameters() -> list[Any]:
    return [
        QgsProcessingParameterBoolean(
            "INVERSE", tr("Inverse: from the map back to the source"), False
        ),
        hinted(
            QgsProcessingParameterBoolean("ERRORS", tr("Add error fields"), False),
            tr("The error of each feature's position, length and area."),
        ),
        advanced(
            positive_number("SOURCE_SIGMA", tr("Accuracy of the features, in source units")),
            tr(
                "The standard deviation with which a vertex was traced, such as 0.5 pixels. "
                "It is counted in the error fields and ellipses."
            ),
        ),
        hinted(
            QgsProcessingParameterBoolean("BEND", tr("Add vertices so that edges bend"), True),
            tr("Turn it off for parcels and buildings, which must keep their corners."),
        ),
    ]


def read_moving(job: Job) -> dict[str, Any]:
    """The arguments of `Options`."""
    flags = {name: job.flag(name.upper()) for name in ("inverse", "errors", "bend")}
    return {**flags, "source_sigma": job.number("SOURCE_SIGMA")}
