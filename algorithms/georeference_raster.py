"""rbnc:georeferenceraster"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .fit_model import fit_model, write_fit_outputs
from .match_points import matched_points, read_reference, reference_input
from .support.base import Algorithm, tr
from .support.control_points import control_point_parameters
from .support.fit_settings import keep_drop_parameters, settings_parameters
from .support.mask import mask_parameters
from .support.parameters import error_numbers, model_output, report_output, residuals_output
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
        "If you saved the points in the QGIS Georeferencer, beside the image, or the image has "
        "them embedded, choose only the image. Otherwise give them as a file or as a layer.\n"
        "With a reference, such as an orthophoto, a web map or a layer of coasts, the image is "
        "matched to it. A few rough points then do, and often none are needed.\n"
        "For an aerial, drone or satellite image of hilly ground, also choose a DEM.\n"
        "The log states the error to expect, measured at points that the fit had not seen, and "
        "names the blunders that were set aside. The residuals show each point's error as an "
        "arrow. Save the model to move vectors that were traced on the same image.\n"
        "To leave the image untouched and have it in place at once, end the output's name in "
        ".vrt. That small file refers to the image, so keep the two together."
    )

    def inputs(self) -> list[Any]:
        return [
            image_input(),
            *control_point_parameters(source=False),
            reference_input(optional=True),
            *mask_parameters(),
            *warp_parameters(),
            *keep_drop_parameters(),
            *settings_parameters(),
            *report_parameters(),
            image_output(),
            residuals_output(),
            model_output(optional=True),
            report_output(),
        ]

    def results(self) -> list[Any]:
        return [*error_numbers(), verdict_output()]

    def execute(self, job: Job) -> dict[str, Any]:
        feedback, points = job.feedback, None
        if read_reference(job) is not None:
            points, feedback = matched_points(job, feedback.part(0, 0.4)), feedback.part(0.4, 1)
        model = fit_model(job, "INPUT", feedback.part(0, 0.3), points)
        output = warp_input(job, model, feedback.part(0.3, 0.9))
        return {"OUTPUT": output, **write_fit_outputs(job, model, "INPUT", feedback.part(0.9, 1))}
