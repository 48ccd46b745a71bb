"""The object that QGIS starts and stops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from qgis import utils
from qgis.core import QgsApplication, QgsMapLayerType, QgsProject
from qgis.PyQt.QtWidgets import QAction, QApplication

from .translation import tr


class RbncPlugin:
    """Adds our provider to Processing and our panel to the window, and takes them out again.

    The panel is made, and its code is read, only when it is first asked for.
    """

    def __init__(self, make_provider: Callable[[], Any]) -> None:
        self._make_provider, self._iface = make_provider, utils.iface
        self._provider: Any = None
        self._open: Any = None
        self._for_layer: Any = None
        self._panel: Any = None

    def initProcessing(self) -> None:
        """All that `qgis_process` calls."""
        if self._provider is None:
            self._provider = self._make_provider()
            QgsApplication.processingRegistry().addProvider(self._provider)

    def initGui(self) -> None:
        self.initProcessing()
        if (iface := self._iface) is None:
            return
        icon, window = self._provider.icon(), iface.mainWindow()
        self._open = QAction(icon, tr("RBNC Georeferencer…"), window, objectName="rbncOpenPanel")
        self._open.triggered.connect(self._open_panel)
        iface.rasterMenu().addAction(self._open)
        iface.addToolBarIcon(self._open)
        self._for_layer = QAction(icon, tr("Georeference with RBNC…"), window)
        self._for_layer.triggered.connect(lambda: self._show_panel().edit(iface.activeLayer()))
        for kind in QgsMapLayerType.RasterLayer, QgsMapLayerType.VectorLayer:
            iface.addCustomActionForLayerType(self._for_layer, "", kind, True)
        iface.projectRead.connect(self._reopen_panel)
        QApplication.instance().focusChanged.connect(self._notice_window)

    def unload(self) -> None:
        iface = self._iface
        if self._panel is not None:
            self._panel.shut_down()
            iface.removeDockWidget(self._panel)
            self._panel.deleteLater()
        if self._open is not None:
            iface.projectRead.disconnect(self._reopen_panel)
            QApplication.instance().focusChanged.disconnect(self._notice_window)
            iface.rasterMenu().removeAction(self._open)
            iface.removeToolBarIcon(self._open)
            iface.removeCustomActionForLayerType(self._for_layer)
            self._open.deleteLater()
            self._for_layer.deleteLater()
        if self._provider is not None:
            QgsApplication.processingRegistry().removeProvider(self._provider)
        self._provider = self._open = self._for_layer = self._panel = None

    def _notice_window(self) -> None:
        widget = QApplication.focusWidget() or QApplication.activeWindow()
        while widget is not None:
            self._provider.notice_window(widget)
            widget = None if widget.isWindow() else widget.parentWidget()

    def _show_panel(self) -> Any:
        if self._panel is None:
            from .panel.dock import Panel

            self._panel = Panel(self._iface)
        self._panel.setUserVisible(True)
        return self._panel

    def _open_panel(self) -> None:
        self._show_panel().offer(self._iface.activeLayer())

    def _reopen_panel(self) -> None:
        project = QgsProject.instance()
        layer = project.mapLayer(project.readEntry("rbnc", "open", "")[0])
        if layer is not None:
            self._show_panel().edit(layer)
