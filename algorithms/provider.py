"""The Processing provider: the list of our algorithms."""

from __future__ import annotations

from typing import Any

from qgis.core import QgsProcessingProvider
from qgis.PyQt.QtGui import QIcon

from .adjust_sheets import AdjustSheets
from .base import RESOURCES, plugin_icon
from .check_model import CheckModel
from .compare_methods import CompareMethods
from .export_gcps import ExportGcps
from .export_model import ExportModel
from .find_grid import FindGrid
from .find_mask import FindMask
from .fit_model import FitModel
from .georeference_folder import GeoreferenceFolder
from .georeference_raster import GeoreferenceRaster
from .import_gcps import ImportGcps
from .match_points import MatchPoints
from .match_vectors import MatchVectors
from .mosaic import Mosaic
from .quality_map import QualityMap
from .suggest_points import SuggestPoints
from .transform_vector import TransformVector
from .transform_vectors import TransformVectors
from .warp_raster import WarpRaster
from .warp_rasters import WarpRasters

ALGORITHMS = (
    AdjustSheets,
    CheckModel,
    CompareMethods,
    ExportGcps,
    ExportModel,
    FindGrid,
    FindMask,
    FitModel,
    GeoreferenceFolder,
    GeoreferenceRaster,
    ImportGcps,
    MatchPoints,
    MatchVectors,
    Mosaic,
    QualityMap,
    SuggestPoints,
    TransformVector,
    TransformVectors,
    WarpRaster,
    WarpRasters,
)
_COPIED_FORMATS = (
    ("COG", "tif"),
    ("PNG", "png"),
    ("JPEG", "jpg"),
    ("JPEG", "jpeg"),
    ("JP2OpenJPEG", "jp2"),
    ("WEBP", "webp"),
    ("MBTiles", "mbtiles"),
    ("KMLSUPEROVERLAY", "kmz"),
    ("XYZ tiles", "tiles"),
)

# From QGIS 4.2 on it is the second, a widget inside a window or a dock.
_DIALOG_BASES = ("QgsProcessingAlgorithmDialogBase", "QgsProcessingAlgorithmWidgetBase")


class RbncProvider(QgsProcessingProvider):
    def id(self) -> str:
        return "rbnc"

    def name(self) -> str:
        return "RBNC Georeferencer"

    def icon(self) -> QIcon:
        return plugin_icon()

    def svgIconPath(self) -> str:
        return str(RESOURCES / "icon.svg")

    def supportedOutputRasterLayerExtensions(self) -> list[str]:
        """QGIS lists only the formats that can be written block by block; the warp knows more."""
        usual = super().supportedOutputRasterLayerExtensions()
        return list(dict.fromkeys([*usual, *(ending for _driver, ending in _COPIED_FORMATS)]))

    def supportedOutputRasterLayerFormatAndExtensions(self) -> list[tuple[str, str]]:
        """QGIS 4 asks this instead, and wants each ending with its driver."""
        usual: list[tuple[str, str]] = getattr(
            super(), "supportedOutputRasterLayerFormatAndExtensions", list
        )()
        return [*usual, *(pair for pair in _COPIED_FORMATS if pair not in usual)]

    def notice_window(self, window: Any) -> None:
        """Adopt the window if it is a dialog of ours. Processing has no hook for all its kinds."""
        is_for_a_run = any(window.inherits(base) for base in _DIALOG_BASES)
        if is_for_a_run or type(window).__name__ == "ModelerParametersDialog":
            algorithm = window.algorithm() if hasattr(window, "algorithm") else None
            if algorithm is not None and algorithm.id().startswith(f"{self.id()}:"):
                from .dialogs.adopt import adopt

                adopt(window)

    def loadAlgorithms(self) -> None:
        for algorithm in ALGORITHMS:
            self.addAlgorithm(algorithm())
