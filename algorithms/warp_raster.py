"""rbnc:warpraster, and the warp's options, which other algorithms share."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingParameterCrs,
    QgsProcessingParameterEnum,
    QgsProcessingParameterExtent,
    QgsProcessingParameterRasterDestination,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
)

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import read_sheet
from .support.formats import format_parameter
from .support.mask import mask_parameters, read_mask_option
from .support.parameters import advanced, model_input, positive_number

if TYPE_CHECKING:
    from ..rbnc_plugin.base.feedback import Feedback
    from ..rbnc_plugin.model.model import Model
    from .support.job import Job

RESAMPLINGS = (
    *("auto", "near", "bilinear", "cubic", "cubicspline", "lanczos"),
    *("average", "rms", "mode", "max", "min", "med", "q1", "q3", "sum"),
)
_PUBLISHING = {
    "TITLE": tr("Title of the web tiles"),
    "ATTRIBUTION": tr("Attribution of the web tiles"),
    "BASE_URL": tr("Address at which the folder of tiles will be served"),
}


class _Resampling(QgsProcessingParameterEnum):
    """A list in dialogs. Scripts may give a position or any of GDAL's names; the warp checks it."""

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        return True


class WarpRaster(Algorithm):
    ID = "warpraster"
    TITLE = tr("Warp raster with model")
    GROUP = "models"
    TAGS = tr("warp,rectify,resample,raster,image,geotiff,cog")
    HELP = tr(
        "Georeferences a raster with a saved model.\n"
        "The raster must be the one that the control points were picked on, or have the same "
        "size. If that one was georeferenced, any raster of the same place serves.\n"
        "By default the result is a compressed GeoTIFF in the model's CRS, at the image's own "
        "resolution, and transparent outside the image.\n"
        "Other formats, such as COG, web tiles and KMZ, are under Advanced Parameters."
    )

    def inputs(self) -> list[Any]:
        return [
            image_input(),
            model_input(),
            *mask_parameters(),
            *warp_parameters(),
            image_output(),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        return {"OUTPUT": warp_input(job, job.model(), job.feedback)}


def image_input() -> Any:
    return QgsProcessingParameterRasterLayer("INPUT", tr("Image"))


def image_output() -> Any:
    return QgsProcessingParameterRasterDestination("OUTPUT", tr("Georeferenced image"))


def warp_parameters(*, archive: bool = False) -> list[Any]:
    """The sheets of an archive share no extent, and always become GeoTIFFs."""
    area = advanced(
        QgsProcessingParameterExtent("EXTENT", tr("Output extent"), optional=True),
        tr("If not set, the whole image, or its useful part if it shows a horizon."),
    )
    return [
        advanced(
            QgsProcessingParameterCrs("TARGET_CRS", tr("Output CRS"), optional=True),
            tr("If not set, that of the control points."),
        ),
        *([] if archive else [area]),
        advanced(
            positive_number("RESOLUTION", tr("Output pixel size")),
            tr("In the output's map units. If not set, the image's own."),
        ),
        advanced(
            _Resampling(
                "RESAMPLING",
                tr("Resampling"),
                RESAMPLINGS,
                defaultValue="auto",
                optional=True,
                usesStaticStrings=True,
            ),
            tr("GDAL's methods. With auto, palette and class rasters get no new values."),
        ),
        *([] if archive else [format_parameter()]),
        advanced(
            QgsProcessingParameterString("CREATION_OPTIONS", tr("Creation options"), optional=True),
            tr("GDAL's, such as COMPRESS=JPEG|JPEG_QUALITY=90."),
        ),
        *(
            advanced(QgsProcessingParameterString(name, label, optional=True))
            for name, label in _PUBLISHING.items()
        ),
    ]


def read_warp_options(job: Job) -> dict[str, Any]:
    """The keyword arguments of `warp_raster`, but for the extent and the driver."""
    from ..rbnc_plugin.raster.formats import parsed_options

    resampling, options = job.text("RESAMPLING"), parsed_options(job.text("CREATION_OPTIONS"))
    options.update({name: text for name in _PUBLISHING if (text := job.text(name))})
    by_position = {str(position): name for position, name in enumerate(RESAMPLINGS)}
    return {
        "crs": job.crs("TARGET_CRS"),
        "resolution": job.number("RESOLUTION") or None,
        "resampling": by_position.get(resampling or "", resampling),
        "creation_options": options or None,
    }


def warp_input(job: Job, model: Model, feedback: Feedback) -> str:
    from ..rbnc_plugin.raster.warp import warp_raster
    from ..rbnc_plugin.raster.web import format_crs
    from .support.destinations import output_layer, raster_format
    from .support.layers import present

    options, file_format = read_warp_options(job), raster_format(job, "OUTPUT")
    crs = format_crs(file_format, options["crs"], model.crs) or model.crs
    options.update(driver=file_format.driver, extent=job.extent("EXTENT", crs))
    options["mask"], path = read_mask_option(job), job.output_path("OUTPUT")
    warp_raster(
        model, read_sheet(job, "INPUT"), path, inputs=job.inputs, feedback=feedback, **options
    )
    output = output_layer(job, "OUTPUT")
    present(job, output, tr("georeferenced"))
    return output
