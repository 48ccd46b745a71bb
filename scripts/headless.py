"""QGIS without a window, for the demo, the tests and the benchmarks."""

from __future__ import annotations

import atexit
import gc
import os
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr
from qgis.core import QgsApplication, QgsMapLayer
from qgis.PyQt import sip

_running: list[Any] = []  # QGIS stops when Python lets go of these


def start_processing(profile: Path) -> Any:
    """Start QGIS, Processing and the plugin `rbnc`, and return the `processing` module."""
    if not _running:
        os.environ.setdefault("QT_QPA_PLATFORM", "offscreen")
        os.environ["QGIS_CUSTOM_CONFIG_PATH"] = str(profile)
        application = QgsApplication([], True)
        application.initQgis()
        atexit.register(_stop, application)
        sys.path.append(str(Path(application.pkgDataPath(), "python", "plugins")))
        import_module("processing.core.Processing").Processing.initialize()
        plugin = import_module("rbnc").classFactory(None)
        plugin.initProcessing()
        _running.extend([application, plugin])
    return import_module("processing")


def _stop(application: Any) -> None:
    """QGIS closes every file that GDAL has open. Python would crash in closing one again."""
    for each in gc.get_objects():
        if issubclass(type(each), (gdal.Dataset, ogr.DataSource)) and vars(each).get("this"):
            each.thisown = False
        is_layer = issubclass(type(each), QgsMapLayer) and not sip.isdeleted(each)
        if is_layer and sip.ispyowned(each):
            sip.delete(each)
    application.exitQgis()
