"""The panel's last row: where the result goes, and the button that writes it."""

from __future__ import annotations

import os
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from qgis.core import QgsApplication, QgsProcessingOutputLayerDefinition, QgsProject
from qgis.gui import QgsFileWidget
from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import (
    QHBoxLayout,
    QLabel,
    QMessageBox,
    QProgressBar,
    QPushButton,
    QStackedWidget,
    QToolButton,
    QWidget,
)

from ..base.feedback import Feedback
from ..runtime.destination import is_locked
from ..translation import tr
from . import jobs
from .editing import Editing
from .runner import Runner


class Footer(QStackedWidget):
    """While anything slow runs, its progress takes the place of the buttons."""

    georeferenced = pyqtSignal()
    untouched_changed = pyqtSignal(bool)  # whether the output is a VRT

    def __init__(self, runner: Runner, feedback: Feedback) -> None:
        super().__init__()
        self._runner, self._feedback = runner, feedback
        self._editing: Editing | None = None
        self._released: list[tuple[str, str]] = []  # layers and their sources, during a run
        self.output = QgsFileWidget()
        self.output.setStorageMode(QgsFileWidget.StorageMode.SaveFile)
        self.output.setConfirmOverwrite(False)  # we ask when it comes to that
        self.start = QPushButton(tr("Georeference"), clicked=self._georeference)
        self.start.setIcon(QgsApplication.getThemeIcon("/mActionStart.svg"))
        self.more = QToolButton(clicked=self._open_dialog, autoRaise=True)
        self.more.setIcon(QgsApplication.getThemeIcon("/processingAlgorithm.svg"))
        self.more.setToolTip(tr("Open the algorithm's dialog, for a report, another CRS and more"))
        self.doing, self.progress = QLabel(), QProgressBar()
        self.cancel = QPushButton(tr("Cancel"), clicked=self._cancel)
        self.addWidget(_row(QLabel(tr("Save as")), self.output, self.start, self.more))
        self.addWidget(_row(self.doing, self.progress, self.cancel))
        self.setFixedHeight(self.sizeHint().height())
        self.output.fileChanged.connect(
            lambda path: self.untouched_changed.emit(path.strip().lower().endswith(".vrt"))
        )
        runner.progressed.connect(lambda share: self.progress.setValue(round(share)))

    def refresh(self, editing: Editing | None) -> None:
        if editing is not self._editing:
            self._editing = editing
            self._offer_output(editing)
        ready = editing is not None and editing.fitter.outcome.model is not None
        self.output.setEnabled(editing is not None)
        self.start.setEnabled(ready)
        self.more.setEnabled(ready)
        running = self._runner.title and f"{self._runner.title}…"
        self.doing.setText(running or (editing.doing if editing else ""))
        self.setCurrentIndex(int(bool(self.doing.text())))
        self.progress.setMaximum(100 if running or not self.doing.text() else 0)  # 0: no end known
        if not self._runner.title:
            self.progress.setValue(0)
            released, self._released = self._released, []
            for layer_id, source in released:
                _set_source(QgsProject.instance().mapLayer(layer_id), source)

    def leave_untouched(self, untouched: bool) -> None:
        """Write a VRT, which refers to the image, or else a GeoTIFF."""
        if editing := self._editing:
            path = Path(self._path(editing))
            self.output.setFilePath(str(path.with_suffix(".vrt" if untouched else ".tif")))

    def _cancel(self) -> None:
        if self._runner.title:
            self._runner.cancel()
        elif self._editing:
            self._editing.cancel()

    def _offer_output(self, editing: Editing | None) -> None:
        if editing is None:
            self.output.setFilePath("")
            return
        self.output.setFilePath(
            editing.store.memory.recall("output") or str(jobs.usual_output(editing.source))
        )
        rasters = tr(
            "GeoTIFF (*.tif);;Virtual raster, not resampled (*.vrt);;PNG (*.png);;JPEG (*.jpg);;"
            "GeoPackage (*.gpkg);;Web tiles (*.tiles);;MBTiles (*.mbtiles);;KMZ (*.kmz)"
        )
        vectors = tr("GeoPackage (*.gpkg);;Shapefile (*.shp);;GeoJSON (*.geojson);;DXF (*.dxf)")
        self.output.setFilter(
            (rasters if editing.source.is_raster else vectors) + tr(";;All files (*)")
        )

    def _path(self, editing: Editing) -> str:
        """A bare name goes beside the layer, and gets the usual ending."""
        usual = jobs.usual_output(editing.source)
        path = usual.parent / Path(self.output.filePath().strip() or usual).expanduser()
        return str(path if path.suffix else path.with_suffix(usual.suffix))

    def _georeference(self) -> None:
        if (editing := self._editing) is None:
            return
        path = self._path(editing)
        if os.path.exists(path) and path != editing.store.memory.recall("output"):
            question = tr("{} exists. Replace it?").format(Path(path).name)
            if (
                QMessageBox.question(self, tr("Georeference"), question)
                != QMessageBox.StandardButton.Yes
            ):
                return
        self.output.setFilePath(path)
        locked = os.path.isfile(path) and is_locked(Path(path))
        released = _release_layers(path) if locked else []
        then = partial(self._finish, editing, path)
        jobs.georeference(editing, self._runner, path, not released, then)
        self._released = released

    def _finish(self, editing: Editing, path: str, _outputs: dict[str, Any]) -> None:
        editing.store.memory.remember(output=path)
        editing.results.show()
        self.georeferenced.emit()
        model = editing.fitter.outcome.model
        known = model.findings.warnings if model else ()  # the panel shows these already
        warnings = [warning for warning in self._runner.warnings if warning not in known]
        saved = tr("Saved {}, and added it to the map.").format(Path(path).name)
        if os.path.isdir(path):
            saved = tr("Saved the tiles. Open index.html in {} to see them.").format(
                Path(path).name
            )
        (self._feedback.warn if warnings else self._feedback.info)(" ".join([saved, *warnings]))

    def _open_dialog(self) -> None:
        if editing := self._editing:
            name, parameters = jobs.fit_parameters(editing)
            if editing.source.is_raster:
                output = self._path(editing), QgsProject.instance()
                parameters["OUTPUT"] = QgsProcessingOutputLayerDefinition(*output)
            import_module("processing").execAlgorithmDialog(f"rbnc:{name}", parameters)


def _release_layers(path: str) -> list[tuple[str, str]]:
    """Windows replaces no file that a layer has open. Each keeps its style and its place."""
    released = []
    for layer in QgsProject.instance().mapLayers().values():
        file = layer.source().partition("|")[0]
        if os.path.isfile(file) and os.path.samefile(file, path) and not layer.isEditable():
            released.append((layer.id(), layer.source()))
            _set_source(layer, "")
    return released


def _set_source(layer: Any, source: str) -> None:
    if layer is not None:
        layer.setDataSource(source, layer.name(), layer.providerType())
        layer.triggerRepaint()


def _row(*widgets: QWidget) -> QWidget:
    row = QWidget()
    layout = QHBoxLayout(row)
    layout.setContentsMargins(0, 0, 0, 0)
    for widget in widgets:
        layout.addWidget(widget)
    return row
