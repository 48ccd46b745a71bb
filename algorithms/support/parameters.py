"""Parameters that several algorithms declare, the marks that any can take, and their order."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

from qgis.core import (
    QgsProcessing,
    QgsProcessingOutputNumber,
    QgsProcessingParameterDefinition,
    QgsProcessingParameterEnum,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterFile,
    QgsProcessingParameterFileDestination,
    QgsProcessingParameterMultipleLayers,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
)

from ...rbnc_plugin.translation import tr

POINTS = QgsProcessing.SourceType.TypeVectorPoint
LINES = QgsProcessing.SourceType.TypeVectorLine
TABLE = QgsProcessing.SourceType.TypeVector
# A field's usual name, which serves unless another is picked with the parameter NAME_FIELD.
POINT_FIELDS = {
    "source_x": tr("Source x field"),
    "source_y": tr("Source y field"),
    "id": tr("Id field"),
    "enabled": tr("Enabled field"),
    "check": tr("Check point field"),
    "keep": tr("Always keep field"),
    "sigma_x": tr("Standard deviation field, east or both axes"),
    "sigma_y": tr("Standard deviation field, north"),
}


class ManyImages(QgsProcessingParameterMultipleLayers):
    """For `Job.rasters`. QGIS would open each file to check it, and a series has too many."""

    def __init__(self, name: str, label: str) -> None:
        super().__init__(name, label, QgsProcessing.SourceType.TypeRaster)

    def checkValueIsAcceptable(self, value: Any, context: Any = None) -> bool:
        if (
            isinstance(value, list)
            and (others := [each for each in value if not is_file(each)]) != value
        ):
            return not others or super().checkValueIsAcceptable(others, context)
        return bool(super().checkValueIsAcceptable(value, context))


def is_file(value: Any) -> bool:
    return isinstance(value, str) and os.path.isfile(value)


def advanced(parameter: Any, hint: str = "") -> Any:
    """Move a parameter out of the dialog's first view."""
    parameter.setFlags(parameter.flags() | QgsProcessingParameterDefinition.Flag.FlagAdvanced)
    return hinted(parameter, hint) if hint else parameter


def hinted(parameter: Any, hint: str) -> Any:
    """Give a parameter a tooltip."""
    parameter.setHelp(hint)
    return parameter


def choice(name: str, label: str, labels: Iterable[str], default: int = 0) -> Any:
    return QgsProcessingParameterEnum(name, label, [*map(tr, labels)], defaultValue=default)


def whole_number(name: str, label: str, default: int | None, low: int, high: int) -> Any:
    """Without a default it is optional."""
    kind = QgsProcessingParameterNumber.Type.Integer
    return QgsProcessingParameterNumber(name, label, kind, default, default is None, low, high)


def positive_number(name: str, label: str, default: float | None = None) -> Any:
    """Without a default it is optional."""
    kind = QgsProcessingParameterNumber.Type.Double
    number = QgsProcessingParameterNumber(name, label, kind, default, default is None, 0.0)
    number.setMetadata({"widget_wrapper": {"decimals": 9}})  # a drone's pixel, in degrees
    return number


def model_input() -> Any:
    """MODEL, for `Job.model`. QGIS refuses a file that matches no filter, hence "All files"."""
    filters = tr("Models (*.json);;All files (*.*)")
    return QgsProcessingParameterFile("MODEL", tr("Model"), fileFilter=filters)


def model_output(*, optional: bool = False) -> Any:
    filters = tr("Models (*.json);;All files (*.*)")
    return QgsProcessingParameterFileDestination(
        "MODEL", tr("Model"), filters, optional=optional, createByDefault=not optional
    )


def residuals_output() -> Any:
    return QgsProcessingParameterFeatureSink("RESIDUALS", tr("Residuals"), POINTS, optional=True)


def footprints_output(*, by_default: bool = True) -> Any:
    polygons = QgsProcessing.SourceType.TypeVectorPolygon
    return QgsProcessingParameterFeatureSink(
        "FOOTPRINTS", tr("Footprints"), polygons, optional=True, createByDefault=by_default
    )


def report_output(*, by_default: bool = False) -> Any:
    return QgsProcessingParameterFileDestination(
        "REPORT", tr("Report"), tr("HTML files (*.html)"), optional=True, createByDefault=by_default
    )


def error_numbers() -> list[Any]:
    """MEAN_ERROR and RMSE, for `Algorithm.results`."""
    return [
        QgsProcessingOutputNumber("MEAN_ERROR", tr("Mean error")),
        QgsProcessingOutputNumber("RMSE", tr("Root mean square error")),
    ]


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


def _dem(hint: str) -> Any:
    label = tr("Elevation model (DEM)")
    return hinted(QgsProcessingParameterRasterLayer("DEM", label, optional=True), hint)


SECTIONS = {
    tr("Output"): (
        *("FORMAT", "TARGET_CRS", "RESOLUTION", "EXTENT", "RESAMPLING", "CREATION_OPTIONS"),
        *("TITLE", "ATTRIBUTION", "BASE_URL", "NO_MASK", "OVERLAP", "BLEND", "BALANCE"),
        *("MASK", "LOAD"),
    ),
    tr("Control points"): (
        *("GCP_CRS", "SOURCE_X_FIELD", "SOURCE_Y_FIELD", "ID_FIELD", "ENABLED_FIELD"),
        *("CHECK_FIELD", "KEEP_FIELD", "SIGMA_X_FIELD", "SIGMA_Y_FIELD"),
        *("SOURCE_POINTS", "SOURCE_ID_FIELD", "PICK", "COLUMNS", "DECIMAL", "PIXELS_PER_UNIT"),
        *("DROP", "KEEP", "TARGET_SIGMA", "SOURCE_SIGMA", "TIES"),
        *("INDEX", "INDEX_FIELD", "GRID_CRS"),
    ),
    tr("Fit"): (
        *("MAP_CRS", "METHOD", "GEOMETRY", "NEURONS", "TRIALS", "AVERAGE", "SEED"),
        *("VALIDATE", "FIND_BLUNDERS", "EXACT", "EXACT_KEPT", "FOCAL_LENGTH", "DPI"),
    ),
    tr("Report"): ("TOLERANCE", "CRITERION", "PROJECT", "AUTHOR", "CLIENT"),
}
_SECTION_OF = {name: title for title, names in SECTIONS.items() for name in names}
_PLACES = {name: place for place, name in enumerate(_SECTION_OF)}


def is_advanced(parameter: Any) -> bool:
    return bool(parameter.flags() & QgsProcessingParameterDefinition.Flag.FlagAdvanced)


def section_of(name: str) -> str | None:
    """The title above an advanced parameter. None for one that a single algorithm has."""
    return _SECTION_OF.get(name)


def in_order(parameters: list[Any]) -> list[Any]:
    """The plain parameters with DEM last, the algorithm's own advanced ones, sections, outputs."""

    def place(parameter: Any) -> tuple[bool, bool, int]:
        advanced = is_advanced(parameter)
        within = _PLACES.get(parameter.name(), -1) if advanced else parameter.name() == "DEM"
        return parameter.isDestination(), advanced, within

    return sorted(parameters, key=place)
