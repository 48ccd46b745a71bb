"""rbnc:findgrid"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import QgsProcessingParameterFeatureSink

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import control_point_parameters, read_control_points, read_sheet
from .support.own_control import grid_crs_parameter
from .support.parameters import POINTS, advanced, positive_number
from .warp_raster import image_input

if TYPE_CHECKING:
    from .support.job import Job

_UNUSED = "DEM", "TARGET_SIGMA", "SOURCE_SIGMA"


class FindGrid(Algorithm):
    ID = "findgrid"
    TITLE = tr("Find the printed grid")
    GROUP = "controlpoints"
    TAGS = tr("grid,graticule,crossings,intersections,crosses,ticks,automatic,topographic,sheet")
    HELP = tr(
        "Finds every crossing of a sheet's printed grid or graticule, with its round coordinates.\n"
        "Two or more control points place the sheet roughly: its corners, or two crossings. Lines, "
        "dotted lines and crosses serve, and the step is found.\n"
        "If only a patch shows, or the points cannot tell which line is which, it says so and "
        "finds nothing.\n"
        "Give the result, with the same image, to 'Georeference raster'."
    )

    def inputs(self) -> list[Any]:
        rough = control_point_parameters(source=False)
        return [
            image_input(),
            *(parameter for parameter in rough if parameter.name() not in _UNUSED),
            grid_crs_parameter(tr("If not set, that of the control points. The result has it.")),
            advanced(
                positive_number("STEP", tr("Step of the grid")),
                tr("In the units of its CRS. Only one that is not round has to be given."),
            ),
            QgsProcessingParameterFeatureSink("OUTPUT", tr("Crossings"), POINTS),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.margins.grid import find_grid
        from .support.gcp_layer import write_gcp_layer
        from .support.layers import present

        points = find_grid(
            read_sheet(job, "INPUT"),
            read_control_points(job, "INPUT"),
            job.crs("GRID_CRS"),
            job.number("STEP") or None,
            feedback=job.feedback,
        )
        output = write_gcp_layer(job, "OUTPUT", points)
        present(job, output, tr("crossings"))
        return {"OUTPUT": output}
