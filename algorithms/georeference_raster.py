"""rbnc:georeferenceraster"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..rbnc_plugin.base.errors import RbncError
from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .fit_model import fit_model, write_fit_outputs
from .match_points import matched_points, reference_input
from .support.control_points import control_point_parameters, read_sheet
from .support.fit_settings import keep_drop_parameters, lens_parameters, settings_parameters
from .support.mask import mask_parameters, read_mask_option
from .support.own_control import grid_crs_parameter, index_parameters, own_points, read_index_entry
from .support.parameters import (
    advanced,
    error_numbers,
    model_output,
    report_output,
    residuals_output,
)
from .support.report import report_parameters, verdict_output
from .warp_raster import image_input, image_output, warp_input, warp_parameters

if TYPE_CHECKING:
    from .support.job import Job


class GeoreferenceRaster(Algorithm):
    ID = "georeferenceraster"
    TITLE = tr("Georeference raster")
    GROUP = "georeference"
    TAGS = tr(
        "warp,rectify,scan,old map,photo,drone,image,orthorectify,dem,rpc,"
        "rubber sheet,thin plate spline,vrt"
    )
    HELP = tr(
        "Georeferences a scanned map or a photo from control points, with nothing to tune.\n"
        "If you picked the points in the RBNC panel or saved them beside the image in the QGIS "
        "Georeferencer, choose only the image. Otherwise give them as a file or a layer.\n"
        "A drone's photo needs no points, for a rough place by its tags. Under Advanced "
        "Parameters, a sheet can be placed by an index and by its printed grid.\n"
        "A reference, such as an orthophoto or a web map, is matched to the image. A few rough "
        "points then do, or none.\n"
        "For an aerial, drone or satellite image of hilly ground, choose a DEM.\n"
        "The log states the error to expect and names any blunders. The residuals show each "
        "point's error as an arrow. Save the model to move vectors that were traced on the image.\n"
        "Other formats, such as COG, are under Advanced Parameters."
    )

    def inputs(self) -> list[Any]:
        return [
            image_input(),
            *control_point_parameters(source=False),
            *map(advanced, (*index_parameters(), grid_crs_parameter())),
            reference_input(optional=True),
            *mask_parameters(),
            *warp_parameters(),
            *keep_drop_parameters(),
            *settings_parameters(),
            *lens_parameters(),
            *report_parameters(),
            image_output(),
            residuals_output(),
            model_output(optional=True),
            report_output(),
        ]

    def results(self) -> list[Any]:
        return [*error_numbers(), verdict_output()]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.margins.placing import cut_at_footprint

        feedback, points, entry = job.feedback, None, read_index_entry(job)
        if job.crs("GRID_CRS") and job.algorithm.reference is not None:
            raise RbncError(tr("Choose either the grid's CRS or a reference, not both."))
        if entry or job.crs("GRID_CRS"):
            points, feedback = own_points(job, entry, feedback.part(0, 0.3)), feedback.part(0.3, 1)
        if job.algorithm.reference is not None:
            points = matched_points(job, feedback.part(0, 0.4), points)
            feedback = feedback.part(0.4, 1)
        model = fit_model(job, "INPUT", feedback.part(0, 0.3), points)
        if entry and read_mask_option(job) is None and not read_sheet(job, "INPUT").has_mask:
            model = cut_at_footprint(model, entry)
        output = warp_input(job, model, feedback.part(0.3, 0.9))
        return {"OUTPUT": output, **write_fit_outputs(job, model, "INPUT", feedback.part(0.9, 1))}
