"""rbnc:mosaic, and the options for seams, which the folder tool shares."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessingParameterBoolean,
    QgsProcessingParameterFile,
    QgsProcessingParameterRasterDestination,
)

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.control_points import gcp_crs_parameter
from .support.fit_settings import read_settings, settings_parameters
from .support.parameters import (
    ManyImages,
    advanced,
    choice,
    dem_parameter,
    footprints_output,
    hinted,
    positive_number,
)
from .warp_raster import read_warp_options, warp_parameters

if TYPE_CHECKING:
    from .support.job import Job

_OVERLAPS = {
    "middle": tr("They meet midway, and a finer inset lies on top"),
    "first": tr("The first in the list lies on top"),
    "last": tr("The last in the list lies on top"),
}


class Mosaic(Algorithm):
    ID = "mosaic"
    TITLE = tr("Mosaic sheets")
    GROUP = "georeference"
    TAGS = tr("mosaic,merge,series,sheets,seamless,stitch,blend,footprints,index")
    HELP = tr(
        "Joins the sheets of a series into one raster, each cut to its mask and resampled once.\n"
        "Give the scans themselves. A sheet's model is the .rbnc.json file of its name, in the "
        "folder of models or beside the image. Without one, its control points are fitted.\n"
        "Grey, palette and colour sheets can be mixed, as can CRSs and pixel sizes. The footprints "
        "show each sheet's outline and error.\n"
        "Other formats, such as COG, web tiles and KMZ, are under Advanced Parameters."
    )

    def inputs(self) -> list[Any]:
        folder = QgsProcessingParameterFile.Behavior.Folder
        return [
            ManyImages("INPUT", tr("Images")),
            hinted(
                QgsProcessingParameterFile("MODELS", tr("Folder of models"), folder, optional=True),
                tr("The output of 'Adjust sheets together' or 'Georeference folder'."),
            ),
            blend_parameter(),
            balance_parameter(),
            advanced(choice("OVERLAP", tr("Where sheets overlap"), _OVERLAPS.values())),
            advanced(dem_parameter()),
            advanced(gcp_crs_parameter()),
            *warp_parameters(),
            *settings_parameters(),
            QgsProcessingParameterRasterDestination("OUTPUT", tr("Mosaic")),
            footprints_output(),
        ]

    def validateInputCrs(self, parameters: Any, context: Any) -> bool:
        """Sheets may differ in their CRS, and QGIS would open them all to compare."""
        return True

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.series.mosaic.job import mosaic
        from .support.destinations import output_layer, raster_format
        from .support.footprints import write_footprints
        from .support.job import crs_wkt

        extent_crs = job.value("ExtentCrs", "EXTENT")
        footprints = mosaic(
            job.rasters("INPUT"),
            job.output_path("OUTPUT"),
            blend=job.number("BLEND") or 0,
            balance=job.flag("BALANCE"),
            overlap=job.choice("OVERLAP", _OVERLAPS),
            models=job.file("MODELS"),
            dem=job.dem(),
            gcp_crs=job.crs("GCP_CRS"),
            settings=read_settings(job),
            extent=job.extent("EXTENT", None),
            extent_crs=extent_crs and crs_wkt(extent_crs),
            driver=raster_format(job, "OUTPUT").driver,
            inputs=job.inputs,
            feedback=job.feedback,
            **read_warp_options(job),
        )
        output = output_layer(job, "OUTPUT")
        return {"OUTPUT": output, "FOOTPRINTS": write_footprints(job, footprints)}


def balance_parameter() -> Any:
    return hinted(
        QgsProcessingParameterBoolean("BALANCE", tr("Even out brightness and colour"), False),
        tr("Between the sheets of the mosaic, paper tone included. It changes their values."),
    )


def blend_parameter() -> Any:
    blend = positive_number("BLEND", tr("Blend along the seams, in pixels"), 0)
    blend.setMetadata({"widget_wrapper": {"decimals": 0}})
    return hinted(blend, tr("Where sheets overlap, one fades into the other over this width."))
