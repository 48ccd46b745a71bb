"""The two questions of a sheet that places itself: where its frame lies, and what its grid is."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem, QgsMapLayerProxyModel, QgsProject
from qgis.gui import QgsFieldComboBox, QgsMapLayerComboBox, QgsProjectionSelectionWidget
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import (
    QComboBox,
    QDialog,
    QDialogButtonBox,
    QFormLayout,
    QGridLayout,
    QLabel,
    QLineEdit,
    QTabWidget,
    QVBoxLayout,
    QWidget,
)

from ..base.errors import RbncError
from ..coordinates.crs import geographic, to_wkt
from ..gcps.angles import parse_angle
from ..gcps.cells import parse_position
from ..margins.index import IndexEntry, SheetIndex
from ..translation import tr
from .editing import Editing


class _Question(QDialog):
    """It stays open while its answer is refused, and shows why."""

    def __init__(self, parent: QWidget, title: str, editing: Editing, body: QWidget) -> None:
        super().__init__(parent, windowTitle=title)
        self.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        self.setMinimumWidth(60 * self.fontMetrics().averageCharWidth())
        self.editing = editing
        self.complaint = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText, visible=False)
        self.complaint.setStyleSheet("background: #ffe9a8; color: black; padding: 4px")
        kinds = QDialogButtonBox.StandardButton
        self.buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel, objectName="rbncAnswer")
        self.buttons.accepted.connect(self._try)
        self.buttons.rejected.connect(self.reject)
        layout = QVBoxLayout(self)
        for widget in body, self.complaint, self.buttons:
            layout.addWidget(widget)

    def answer(self) -> None:
        raise NotImplementedError

    def _try(self) -> None:
        try:
            self.answer()
        except RbncError as error:
            self.complaint.setText(str(error))
            self.complaint.show()
            self.resize(self.width(), self.layout().totalHeightForWidth(self.width()))
        else:
            self.accept()


class FrameDialog(_Question):
    def __init__(self, parent: QWidget, editing: Editing) -> None:
        self.tabs = QTabWidget()
        super().__init__(parent, tr("Place the Frame"), editing, self.tabs)
        names = tr("West"), tr("South"), tr("East"), tr("North")
        self.edges = [QLineEdit() for _ in names]
        self.crs = _crs_widget(_recalled("corners") or "EPSG:4326")
        typed = QGridLayout(page := QWidget())
        hint = tr("As printed at the corners: numbers, or degrees such as 87°45' or 87 45 E.")
        typed.addWidget(QLabel(hint, wordWrap=True), 0, 0, 1, 4)
        for name, field, place in zip(names, self.edges, ((2, 0), (3, 1), (2, 2), (1, 1))):
            typed.addLayout(row := QFormLayout(), *place, 1, 2)
            row.addRow(name, field)
        typed.addWidget(self.crs, 4, 0, 1, 4)
        self.tabs.addTab(page, tr("Type its edges"))

        self.index, self.field, self.sheet = QgsMapLayerComboBox(), QgsFieldComboBox(), QComboBox()
        self.index.setFilters(QgsMapLayerProxyModel.Filter.PolygonLayer)
        self.sheet.setEditable(True)
        listed = QFormLayout(page := QWidget())
        labels = tr("Index"), tr("Field of names"), tr("Sheet")
        for label, widget in zip(labels, (self.index, self.field, self.sheet)):
            listed.addRow(label, widget)
        self.tabs.addTab(page, tr("Pick it from an index"))
        self._read: SheetIndex | None = None
        layer = QgsProject.instance().mapLayer(_recalled("index"))
        if layer is not None:
            self.index.setLayer(layer)
        self.field.setLayer(self.index.currentLayer())
        self.field.setField(_recalled("index_field"))
        self.index.layerChanged.connect(self.field.setLayer)
        self.field.fieldChanged.connect(self._list_sheets)
        self.tabs.currentChanged.connect(self._list_sheets)
        self.tabs.setCurrentIndex(int(layer is not None))
        self.edges[0].setFocus()

    def answer(self) -> None:
        if self.tabs.currentIndex() == 0:
            if not (crs := to_wkt(self.crs.crs())):
                raise RbncError(tr("Choose the CRS of the corners."))
            west, south, east, north = (field.text() for field in self.edges)
            if any(map(parse_angle, (west, south, east, north))):
                crs = geographic(crs) or crs
            box = *parse_position(west, south, crs), *parse_position(east, north, crs)
            self.editing.control.place_frame(IndexEntry.of_box(*box, crs))
            _remember(corners=self.crs.crs().authid() or crs, index="")
        else:
            index = self._read or self._read_index()
            self.editing.control.place_frame(index.entry(self.sheet.currentText()))
            _remember(index=self.index.currentLayer().id(), index_field=self.field.currentField())

    def _read_index(self) -> SheetIndex:
        if (layer := self.index.currentLayer()) is None:
            raise RbncError(tr("Add a layer of the sheets' footprints to the project."))
        return SheetIndex.read(layer, self.field.currentField())

    def _list_sheets(self, *_: Any) -> None:
        """The one that the scan is named after comes chosen."""
        self.sheet.clear()
        self._read = None
        with suppress(RbncError):  # the answer gives the reason
            if self.tabs.currentIndex():
                self._read = self._read_index()
                self.sheet.addItems(sorted(self._read.names))
                self.sheet.setCurrentText("")
                self.sheet.setCurrentText(self._read.entry_of(self.editing.source.sheet).name)


class GridDialog(_Question):
    def __init__(self, parent: QWidget, editing: Editing) -> None:
        form = QFormLayout(body := QWidget())
        super().__init__(parent, tr("Find the Grid"), editing, body)
        points = editing.session.points
        self.crs = _crs_widget((points.crs and _recalled("grid")) or points.crs or "")
        hint = tr("The sheet's margin names it. For a graticule, choose longitude and latitude.")
        form.setContentsMargins(0, 0, 0, 0)
        form.addRow(tr("CRS of the printed grid"), self.crs)
        form.addRow(QLabel(hint, wordWrap=True))

    def answer(self) -> None:
        crs = to_wkt(self.crs.crs())
        _remember(grid=self.crs.crs().authid() or crs or "")
        self.editing.control.find_grid(crs)


def _crs_widget(crs: str) -> Any:
    widget = QgsProjectionSelectionWidget()
    widget.setCrs(QgsCoordinateReferenceSystem(crs))
    return widget


def _recalled(name: str) -> str:
    """A series' next sheet has the same index and the same grid."""
    return str(QgsProject.instance().readEntry("rbnc", f"series/{name}", "")[0])


def _remember(**values: str) -> None:
    for name, value in values.items():
        QgsProject.instance().writeEntry("rbnc", f"series/{name}", value)
