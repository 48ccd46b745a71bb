"""The line under the image that says what to click next, and the fields for typed coordinates."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsProject
from qgis.gui import QgsProjectionSelectionWidget
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QHBoxLayout, QLabel, QLineEdit, QSizePolicy, QToolButton, QWidget

from ..base.errors import RbncError
from ..coordinates.crs import to_wkt
from ..gcps.cells import parse_position
from ..translation import tr
from .editing import Editing


class Prompt(QWidget):
    """It keeps its height when the fields come and go, so that the image does not move."""

    refused = pyqtSignal(str)

    def __init__(self) -> None:
        super().__init__()
        self._editing: Editing | None = None
        self.label = QLabel(wordWrap=True, alignment=Qt.AlignmentFlag.AlignVCenter)
        self.label.setFixedHeight(2 * self.fontMetrics().lineSpacing() + 2)
        self.east = QLineEdit(placeholderText=tr("X or longitude"), returnPressed=self._add)
        self.north = QLineEdit(placeholderText=tr("Y or latitude"), returnPressed=self._add)
        for field in self.east, self.north:
            field.setToolTip(tr("A number, or degrees such as 7°35'20\"E or 7 35 20 E."))
        self.crs = QgsProjectionSelectionWidget()
        unset = QgsProjectionSelectionWidget.CrsOption.CrsNotSet
        self.crs.setOptionVisible(unset, True)
        self.crs.setNotSetText(tr("As on the map"))
        self.crs.setToolTip(tr("The CRS of the typed coordinates"))
        self.crs.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        self.add = QToolButton(text=tr("Add"), clicked=self._add)
        self.label.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        self._fields = self.east, self.north, self.crs, self.add
        for widget, stretch in zip((self.label, *self._fields), (4, 3, 3, 5, 0)):
            layout.addWidget(widget, stretch)
        self.setFixedHeight(self.sizeHint().height())

    def refresh(self, editing: Editing | None) -> None:
        if editing and editing is not self._editing and (crs := _typing_crs(editing)).isValid():
            self.crs.setCrs(crs)
        self._editing = editing
        self.label.setText(_instruction(editing))
        typing = bool(editing and editing.seeking and not editing.picking.name_tie)
        for field in self._fields:
            field.setVisible(typing)
        if not typing:
            self.east.clear()
            self.north.clear()

    def start_typing(self, text: str) -> None:
        self.east.setFocus()
        self.east.insert(text)

    def _add(self) -> None:
        empty = [field for field in (self.east, self.north) if not field.text().strip()]
        if empty:
            empty[0].setFocus()
        elif editing := self._editing:
            chosen = self.crs.crs() if self.crs.crs().isValid() else QgsProject.instance().crs()
            crs = to_wkt(chosen) if chosen.isValid() else editing.placing.crs
            try:
                position = parse_position(self.east.text(), self.north.text(), crs)
                editing.image.canvas.setFocus()
                code = chosen.authid()  # which is saved, and is shorter
                editing.picking.finish_at(np.array(position), code if "EPSG:" in code else crs)
            except RbncError as error:
                self.refused.emit(str(error))


def _typing_crs(editing: Editing) -> Any:
    """The one last typed in. Degrees go on in their own datum; else the last map's choice stays."""
    state = editing.session.state
    crs = QgsCoordinateReferenceSystem(state.typing_crs or state.points.crs or "")
    return crs if state.typing_crs or crs.isGeographic() else QgsCoordinateReferenceSystem()


def _instruction(editing: Editing | None) -> str:
    if editing is None:
        return tr("Choose a layer above, or open a scan or a photo. Put a base map in the project.")
    if editing.moving_by_hand:
        return tr("Drag the picture on the map to move it, and a corner to turn and scale it.")
    if editing.drawing_mask:
        return tr(
            "Click around the part to keep, and right-click to finish. Drag a corner to move it."
        )
    begun, raster = editing.picking.begun, editing.source.is_raster
    if editing.picking.name_tie and editing.seeking:
        return tr("Now click the same place on the neighbour, in the map. Esc cancels.")
    if editing.picking.name_tie and not begun:
        return tr("Click a place that a neighbour shows too: on the image, then on the neighbour.")
    if editing.seeking:
        return tr("Now click it on the map, or type:")
    if begun:
        where = tr("on the image above") if raster else tr("in the layer above")
        return tr("Now click the same place {}. Esc cancels.").format(where)
    if len(editing.session.selection) == 1:
        return tr("Click a new place, or move the selected point: drag it, or use the arrow keys.")
    if len(editing.control.corners) and not len(editing.session.points):
        return tr("Next, 'Place the frame' in the same menu. Or click a place that you know.")
    where = tr("on the image") if raster else tr("in the layer")
    return tr("Click a place that you know {}, then the same place on the map.").format(where)
