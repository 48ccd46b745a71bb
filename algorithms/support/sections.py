"""The order of the parameters, which is the same in every algorithm."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingParameterDefinition

from .base import tr

SECTIONS = {
    tr("Output"): (
        *("FORMAT", "TARGET_CRS", "RESOLUTION", "EXTENT", "RESAMPLING", "CREATION_OPTIONS"),
        *("NO_MASK", "OVERLAP", "BLEND"),
    ),
    tr("Control points"): (
        *("GCP_CRS", "SOURCE_X_FIELD", "SOURCE_Y_FIELD", "ID_FIELD", "ENABLED_FIELD"),
        *("CHECK_FIELD", "KEEP_FIELD", "SIGMA_X_FIELD", "SIGMA_Y_FIELD"),
        *("SOURCE_POINTS", "SOURCE_ID_FIELD", "PICK", "COLUMNS", "DECIMAL", "PIXELS_PER_UNIT"),
        *("DROP", "KEEP", "TARGET_SIGMA", "SOURCE_SIGMA", "TIES"),
    ),
    tr("Fit"): (
        *("MAP_CRS", "METHOD", "GEOMETRY", "NEURONS", "TRIALS", "AVERAGE", "SEED"),
        *("VALIDATE", "FIND_BLUNDERS", "EXACT", "EXACT_KEPT"),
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
