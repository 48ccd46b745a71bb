"""The "control points" group of parameters, and how it is read."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingParameterCrs,
    QgsProcessingParameterFeatureSource,
    QgsProcessingParameterField,
    QgsProcessingParameterFile,
    QgsProcessingParameterMapLayer,
    QgsProcessingParameterString,
)

from ...rbnc_plugin.base.errors import RbncError
from ...rbnc_plugin.translation import tr
from .parameters import (
    LINES,
    POINT_FIELDS,
    POINTS,
    advanced,
    choice,
    dem_parameter,
    hinted,
    positive_number,
)

if TYPE_CHECKING:
    from ...rbnc_plugin.coordinates.frame import SourceFrame
    from ...rbnc_plugin.model.points import ControlPoints
    from ...rbnc_plugin.runtime.output import PathLike
    from ...rbnc_plugin.sheet.sheet import Sheet
    from .job import Job

_DECIMALS = {"": tr("Automatic"), ".": tr("Point"), ",": tr("Comma")}


def control_point_parameters(*, source: bool = True) -> list[Any]:
    """The whole group. Pass `source=False` where INPUT is what the points were picked on."""
    layer = QgsProcessingParameterFeatureSource(
        "GCPS", tr("Control point layer"), [POINTS, LINES], optional=True
    )
    file = gcp_file_parameter("GCP_FILE", optional=True)
    return [
        *([source_parameter()] if source else []),
        hinted(
            file,
            tr(
                "A QGIS .points file, a table or another list of control points. With no file "
                "and no layer, the image's .points file or embedded control points serve."
            ),
        ),
        hinted(layer, tr("Points with the fields source_x and source_y, or link lines.")),
        gcp_crs_parameter(),
        map_crs_parameter(),
        dem_parameter(),
        *layer_parameters("GCPS"),
        *file_parameters(),
        advanced(
            positive_number("TARGET_SIGMA", tr("Accuracy on the map, in metres")),
            tr("A standard deviation, for points that state none. Without a CRS, in target units."),
        ),
        advanced(
            positive_number("SOURCE_SIGMA", tr("Accuracy in the source, in pixels")),
            tr("A standard deviation, for points that state none. On a map layer, in its units."),
        ),
    ]


def gcp_file_parameter(name: str, *, optional: bool = False) -> Any:
    # QGIS's usual filter, *.*, refuses a name without an ending, such as GRASS's POINTS.
    label, every_file = tr("Control point file"), tr("All files (*)")
    return QgsProcessingParameterFile(name, label, optional=optional, fileFilter=every_file)


def gcp_crs_parameter() -> Any:
    label = tr("CRS of the control points, if they name none")
    return QgsProcessingParameterCrs("GCP_CRS", label, optional=True)


def map_crs_parameter() -> Any:
    return advanced(
        QgsProcessingParameterCrs("MAP_CRS", tr("The map's own projection"), optional=True),
        tr("If the map names it, a few points place the whole sheet. The output's CRS stays."),
    )


def source_parameter() -> Any:
    kinds = QgsProcessing.SourceType.TypeRaster, QgsProcessing.SourceType.TypeVectorAnyGeometry
    label = tr("Image or layer that the points were picked on")
    return QgsProcessingParameterMapLayer("SOURCE", label, optional=True, types=kinds)


def layer_parameters(layer: str) -> list[Any]:
    """How the control point layer in the parameter `layer` is read."""

    def field(name: str, label: str, parent: str) -> Any:
        return QgsProcessingParameterField(name, label, None, parent, optional=True)

    usual = tr("If not set, the control point layer's field '{}' serves.")
    paired = tr("Layer of source points, paired by id")
    return [
        *(
            advanced(field(f"{name.upper()}_FIELD", label, layer), usual.format(name))
            for name, label in POINT_FIELDS.items()
        ),
        advanced(
            QgsProcessingParameterFeatureSource("SOURCE_POINTS", paired, [POINTS], optional=True),
            tr("Each is paired with the control point of the same id, in place of source fields."),
        ),
        advanced(
            field("SOURCE_ID_FIELD", tr("Id field of the source points"), "SOURCE_POINTS"),
            tr("If not set, it has the same name as in the control point layer."),
        ),
    ]


def pick_parameter() -> Any:
    return advanced(
        QgsProcessingParameterString("PICK", tr("Map, image or sheet"), optional=True),
        tr("Its name, or its number from 1, where the file or the scan holds several."),
    )


def file_parameters() -> list[Any]:
    """What a control point file may leave open."""
    return [
        pick_parameter(),
        advanced(
            QgsProcessingParameterString("COLUMNS", tr("Column order"), optional=True),
            tr("For a table without known titles, such as id,source_x,source_y,target_x,target_y."),
        ),
        advanced(choice("DECIMAL", tr("Decimal mark"), _DECIMALS.values())),
        advanced(
            positive_number("PIXELS_PER_UNIT", tr("Pixels per source unit")),
            tr("For a file whose source positions are not in pixels, such as a scan's dpi."),
        ),
    ]


def read_control_points(
    job: Job, source: str = "SOURCE", *, frame: SourceFrame | None = None, optional: bool = False
) -> Any:
    """The group's `ControlPoints`, tied to the layer in the parameter `source`, or else to `frame`.

    With `optional`, None if neither a layer nor a file is given.
    """
    from .gcp_layer import read_gcp_layer

    picked_on: Any = read_source(job, source) or frame
    path, has_layer = job.file("GCP_FILE"), job.features("GCPS") is not None
    if path and has_layer:
        raise RbncError(tr("Choose either a control point layer or a file, not both."))
    if has_layer:
        return completed(job, read_gcp_layer(job, "GCPS", picked_on))
    if not path:
        if optional:
            return None
        if not isinstance(picked_on, os.PathLike):
            raise RbncError(tr("There are no control points. Choose a layer or a file of them."))
    return completed(job, read_gcp_file(job, path or picked_on, picked_on))


def read_source(job: Job, name: str = "SOURCE") -> Sheet | SourceFrame | None:
    """What the points were picked on: a map on a raster, or a vector layer's frame."""
    from ...rbnc_plugin.gcps.on_source import layer_frame
    from .job import crs_wkt

    layer = job.layer(name)
    if layer is None:
        return None
    return layer_frame(crs_wkt(layer.crs())) if hasattr(layer, "fields") else read_sheet(job, name)


def read_sheet(job: Job, name: str) -> Sheet:
    """The raster's map that PICK names, if its own points serve. Else its first."""
    sheet = job.sheet(name)
    return (
        sheet.picked(job.text("PICK"))
        if takes_saved_points(job) and len(sheet.maps()) > 1
        else sheet
    )


def takes_saved_points(job: Job) -> bool:
    """Whether the algorithm takes control points, and was given neither a layer nor a file."""
    takes_points = job.algorithm.parameterDefinition("GCP_FILE") is not None
    return takes_points and not job.file("GCP_FILE") and job.features("GCPS") is None


def read_gcp_file(job: Job, path: PathLike, source: Sheet | SourceFrame | None) -> ControlPoints:
    from ...rbnc_plugin.sheet.reading import read_gcps

    return read_gcps(
        path,
        source,
        crs=job.crs("GCP_CRS"),
        pick=job.text("PICK"),
        columns=job.text("COLUMNS"),
        decimal=job.choice("DECIMAL", _DECIMALS) or None,
        pixels_per_unit=job.number("PIXELS_PER_UNIT"),
        feedback=job.feedback.part(0, 0),
    )


def completed(job: Job, points: ControlPoints) -> ControlPoints:
    """With the deviations and the map's projection that the parameters give."""
    from ...rbnc_plugin.model.points import covariances

    for field, name in ("target_covariance", "TARGET_SIGMA"), ("source_covariance", "SOURCE_SIGMA"):
        if getattr(points, field) is None and (sigma := job.number(name)):
            change: dict[str, Any] = {field: covariances(sigma, points.ids)}
            points = replace(points, **change)
    return replace(points, map_crs=job.crs("MAP_CRS") or points.map_crs)
