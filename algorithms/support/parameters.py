"""Parameters that several algorithms declare, and the marks that any parameter can take."""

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
)

from .base import tr

POINTS = QgsProcessing.SourceType.TypeVectorPoint
LINES = QgsProcessing.SourceType.TypeVectorLine
TABLE = QgsProcessing.SourceType.TypeVector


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
