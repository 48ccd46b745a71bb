"""The list of the folder's sheets, with each one's state and error."""

from __future__ import annotations

from importlib import import_module
from typing import Any

from qgis.core import QgsProcessingOutputLayerDefinition, QgsProject
from qgis.PyQt.QtCore import Qt, QTimer, pyqtSignal
from qgis.PyQt.QtWidgets import (
    QHBoxLayout,
    QHeaderView,
    QPushButton,
    QTreeWidget,
    QTreeWidgetItem,
    QWidget,
)

from ..series.ties import TIE_PREFIX
from ..translation import tr
from .editing import Editing
from .fitter import Outcome
from .folder import Folder, Member
from .results import RESULT_SUFFIX
from .summary import expected_error

NAME, STATE, POINTS, ERROR = range(4)
_PAUSE = 100  # ms, so that a large folder is not listed anew for each sheet that is read


class SheetList(QWidget):
    chosen = pyqtSignal(object)  # a `Member`

    def __init__(self, folder: Folder) -> None:
        super().__init__()
        self._folder, self._members = folder, list[Member]()
        self._editing: Editing | None = None
        self.dialog: Any = None  # the mosaic's, which Qt alone would not keep alive
        self._soon = QTimer(self, singleShot=True, interval=_PAUSE, timeout=self._fill)
        self.rows = QTreeWidget(rootIsDecorated=False, alternatingRowColors=True)
        self.rows.setHeaderLabels([tr("Sheet"), tr("State"), tr("Points"), tr("Expected error")])
        self.rows.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.rows.clicked.connect(lambda index: self.chosen.emit(self._members[index.row()]))
        self.mosaic = QPushButton(tr("Mosaic…"), clicked=self._open_dialog)
        self.mosaic.setToolTip(tr("Adjust the folder's sheets together, and join them"))
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.rows, 1)
        layout.addWidget(self.mosaic, 0, Qt.AlignmentFlag.AlignTop)
        folder.changed.connect(self._schedule)

    @property
    def busy(self) -> bool:
        return bool(self._soon.isActive())

    def refresh(self, editing: Editing | None) -> None:
        is_new, self._editing = editing is not self._editing, editing
        self.mosaic.setEnabled(self._folder.path is not None)
        if self.isVisible() and is_new and not self._folder.is_awake:
            self._folder.wake()
        self._schedule()

    def showEvent(self, _event: object) -> None:
        self._folder.wake()

    def _schedule(self) -> None:
        if self.isVisible() and not self.busy:
            self._soon.start()

    def _fill(self) -> None:
        self._members = self._folder.members
        while self.rows.topLevelItemCount() > len(self._members):
            self.rows.takeTopLevelItem(0)
        for row, member in enumerate(self._members):
            item = self.rows.topLevelItem(row) or QTreeWidgetItem(self.rows)
            outcome, count = member.outcome, member.point_count
            if self._editing and self._folder.is_in_hand(member):
                outcome, count = self._editing.fitter.outcome, len(self._editing.session.points)
                if item is not self.rows.currentItem():
                    self.rows.setCurrentItem(item)
            state = _state(outcome, count) if self._folder.is_read(member) else "…"
            error = expected_error(outcome.model) if outcome.model else ""
            for column, text in enumerate((member.name, state, str(count or ""), error)):
                item.setText(column, text)

    def _open_dialog(self) -> None:
        if folder := self._folder.path:
            output = folder.with_name(f"{folder.name}{RESULT_SUFFIX}")
            mosaic = str(output / "mosaic.tif"), QgsProject.instance()
            parameters = {
                "INPUT": str(folder),
                "ADJUST": True,
                "OUTPUT": str(output),
                "MOSAIC": QgsProcessingOutputLayerDefinition(*mosaic),
            }
            create = import_module("processing").createAlgorithmDialog
            self.dialog = create("rbnc:georeferencefolder", parameters)
            self.dialog.show()


def _state(outcome: Outcome, point_count: int) -> str:
    if (model := outcome.model) is None:
        begun = tr("Too few points") if point_count else tr("Not begun")
        return tr("Has a problem") if outcome.problem else begun
    if model.outliers or model.to_recheck:
        return tr("Check its points")
    by_ties = all(name.startswith(TIE_PREFIX) for name in model.points.ids)
    return tr("Placed by ties") if by_ties else tr("Placed")
