"""The table of points."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem
from qgis.PyQt.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QModelIndex,
    QSortFilterProxyModel,
    Qt,
    QTimer,
    pyqtSignal,
)
from qgis.PyQt.QtGui import QColor, QIcon, QPainter, QPalette, QPen, QPixmap
from qgis.PyQt.QtWidgets import QAbstractItemView, QHeaderView, QTableView

from ..base.errors import RbncError
from ..coordinates.crs import crs_name, globe_of
from ..gcps.cells import parse_position
from ..model.model import Model
from ..translation import tr
from . import edits
from .editing import Editing
from .symbols import COLOURS, symbol

ID, STATUS, ERROR, PIXELS, MAP_X, MAP_Y, SOURCE_X, SOURCE_Y = range(8)
_Role = Qt.ItemDataRole
_STATUSES = {
    "blunder": tr("Blunder"),
    "doubtful": tr("In doubt"),
    "used": tr("Used"),
    "kept": tr("Kept"),
    "check": tr("Check"),
    "disabled": tr("Disabled"),
}
_WAIT = 250  # ms, at most
_ERROR_HINT = tr(
    "How far the point lies from where the other points put it. In brackets, while they are too "
    "few for that: its residual in the fit of all."
)


class _Points(QAbstractTableModel):
    refused = pyqtSignal(str)

    def __init__(self, parent: Any) -> None:
        super().__init__(parent)
        self.editing: Editing | None = None
        self._points: Any = ()
        self._outcome: Any = None
        self._decimals = 2, 2  # on the map, and in the source
        self._error_decimals: dict[int, int] = {}

    def show(self, editing: Editing | None) -> None:
        points: Any = editing.session.points if editing else ()
        outcome = editing and editing.fitter.outcome
        if points is self._points and outcome is self._outcome:
            return
        count, appended = len(self._points), editing is not None and self.lacks_last(editing)
        if appended:
            self.beginInsertRows(QModelIndex(), count, len(points) - 1)
        elif len(points) != count:
            self.beginResetModel()
        self.editing, self._points, self._outcome = editing, points, outcome
        if editing:
            self._decimals = _decimals(points.crs), _decimals(points.frame.crs)
            self._error_decimals = _error_decimals(editing.fitter.outcome.model)
        if appended:
            self.endInsertRows()
        elif len(points) != count:
            self.endResetModel()
        elif len(points):
            self.dataChanged.emit(self.index(0, 0), self.index(len(points) - 1, SOURCE_Y))
        self.headerDataChanged.emit(Qt.Orientation.Horizontal, 0, SOURCE_Y)

    def lacks_last(self, editing: Editing) -> bool:
        """Whether the session has the same points, and then some more."""
        ids, count = editing.session.points.ids, len(self._points)
        return editing is self.editing and 0 < count < len(ids) and ids[:count] == self._points.ids

    def rowCount(self, parent: Any = None) -> int:
        return 0 if parent is not None and parent.isValid() else len(self._points)

    def columnCount(self, parent: Any = None) -> int:
        return SOURCE_Y + 1

    def headerData(self, column: int, orientation: Any, role: Any = _Role.DisplayRole) -> Any:
        crs = self._points.crs if len(self._points) else None
        if role == _Role.ToolTipRole and column in (ERROR, PIXELS):
            return _ERROR_HINT
        if role == _Role.ToolTipRole and column in (MAP_X, MAP_Y) and crs:
            return crs_name(crs)
        if role != _Role.DisplayRole or orientation != Qt.Orientation.Horizontal:
            return None
        code = _code(crs)
        vector = self.editing is not None and not self.editing.source.is_raster
        return (
            tr("Point"),
            tr("Status"),
            tr("Error (m)") if crs or not len(self._points) else tr("Error"),
            tr("(px)"),
            f"X ({code})" if code else tr("Map X"),
            "Y" if code else tr("Map Y"),
            tr("Layer X") if vector else tr("Image X"),
            tr("Layer Y") if vector else tr("Image Y"),
        )[column]

    def flags(self, index: Any) -> Any:
        flags = Qt.ItemFlag.ItemIsEnabled | Qt.ItemFlag.ItemIsSelectable
        if index.column() == ID:
            return flags | Qt.ItemFlag.ItemIsUserCheckable
        return flags | Qt.ItemFlag.ItemIsEditable if index.column() >= MAP_X else flags

    def data(self, index: Any, role: Any = _Role.DisplayRole) -> Any:
        row, column = index.row(), index.column()
        if role == _Role.DisplayRole:
            return self._text(row, column)
        if role == _Role.EditRole:
            return f"{self._number(row, column):.12g}"
        if role == _Role.UserRole:  # to sort by
            number = self._number(row, column)
            return -1.0 if math.isnan(number) else number
        if role == _Role.CheckStateRole and column == ID:
            return Qt.CheckState.Checked if self._points.enabled[row] else Qt.CheckState.Unchecked
        if role == _Role.DecorationRole and column == STATUS:
            return status_icon(self._outcome.status(self._points, row))
        if role == _Role.TextAlignmentRole and column >= ERROR:
            return int(Qt.AlignmentFlag.AlignRight | Qt.AlignmentFlag.AlignVCenter)
        if role == _Role.BackgroundRole and self._outcome.status(self._points, row) == "blunder":
            return QColor(215, 48, 31, 50)
        if role == _Role.ForegroundRole and not self._points.enabled[row]:
            return QPalette().color(QPalette.ColorGroup.Disabled, QPalette.ColorRole.Text)
        return None

    def setData(self, index: Any, value: Any, role: Any = _Role.EditRole) -> bool:
        if self.editing is None:
            return False
        row, points = index.row(), self.editing.session.points
        if role == _Role.CheckStateRole:
            on = not points.enabled[row]
            title = tr("Enable point {}") if on else tr("Disable point {}")
            changed = edits.changed(points, "enabled", [row], on)
            self.editing.session.change(title.format(points.ids[row]), changed)
        elif value != self.data(index, _Role.EditRole):
            self._move(self.editing, row, index.column(), str(value))
        return True

    def _move(self, editing: Editing, row: int, column: int, text: str) -> None:
        view = editing.map if column < SOURCE_X else editing.image
        crs = self._points.crs if view is editing.map else self._points.frame.crs
        texts = [repr(number) for number in getattr(self._points, view.end)[row].tolist()]
        texts[(column - MAP_X) % 2] = text
        try:
            editing.picking.move(view, row, np.array(parse_position(texts[0], texts[1], crs)))
        except RbncError as error:
            self.refused.emit(str(error))

    def _text(self, row: int, column: int) -> str:
        if column == ID:
            return str(self._points.ids[row])
        if column == STATUS:
            return _STATUSES[self._outcome.status(self._points, row)]
        number = self._number(row, column)
        if column >= MAP_X:
            return f"{number:.{self._decimals[column >= SOURCE_X]}f}"
        if math.isnan(number):
            return ""
        text = f"{number:,.{self._error_decimals[column]}f}"
        tested = np.isfinite(self._outcome.model.residuals[self._outcome.row(self._points, row)])
        return text if tested.all() else f"({text})"

    def _number(self, row: int, column: int) -> float:
        points, model = self._points, self._outcome.model
        if column == ID:
            return float(points.ids[row]) if points.ids[row].isdecimal() else 1e15 + row
        if column == STATUS:
            return float(list(_STATUSES).index(self._outcome.status(points, row)))
        if column >= MAP_X:
            return float((points.target if column < SOURCE_X else points.source)[row, column % 2])
        if (fitted := self._outcome.row(points, row)) is None:
            return math.nan
        if math.isnan(error := math.hypot(*model.residuals[fitted])):
            error = math.hypot(*model.offsets[fitted])
        if column == ERROR:
            return error
        return float(error / model.ground_scale / (model.frame.pixel_size or math.nan))


class PointTable(QTableView):
    """Its selection is the session's."""

    def __init__(self) -> None:
        super().__init__()
        self.points, self._syncing = _Points(self), False
        self._editing: Editing | None = None
        self._soon = QTimer(self, singleShot=True, timeout=self._fill)
        self._sorted = QSortFilterProxyModel(self)
        self._sorted.setSourceModel(self.points)
        self._sorted.setSortRole(_Role.UserRole)
        self.setModel(self._sorted)
        self.setSortingEnabled(True)
        self.sortByColumn(ID, Qt.SortOrder.AscendingOrder)
        self.setSelectionBehavior(QAbstractItemView.SelectionBehavior.SelectRows)
        triggers = QAbstractItemView.EditTrigger
        self.setEditTriggers(triggers.DoubleClicked | triggers.EditKeyPressed)
        self.setHorizontalScrollMode(QAbstractItemView.ScrollMode.ScrollPerPixel)
        self.setContextMenuPolicy(Qt.ContextMenuPolicy.CustomContextMenu)
        self.setAlternatingRowColors(True)
        self.setShowGrid(False)
        self.setWordWrap(False)
        self.verticalHeader().hide()
        self.verticalHeader().setDefaultSectionSize(round(1.45 * self.fontMetrics().height()))
        self.horizontalHeader().setHighlightSections(False)
        self.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Interactive)
        self._fit_columns()
        self.selectionModel().selectionChanged.connect(self._tell_selection)

    def refresh(self, editing: Editing | None) -> None:
        """A new row waits a moment for its error, so that the table is filled and drawn once."""
        self._editing = editing
        if not (editing and editing.fitter.fitting and self.points.lacks_last(editing)):
            self._fill()
        elif not self._soon.isActive():
            self._soon.start(_WAIT)

    def show_selection(self) -> None:
        if rows := self.selectionModel().selectedRows():
            self.scrollTo(rows[0], QAbstractItemView.ScrollHint.PositionAtCenter)

    def _fill(self) -> None:
        editing, self._syncing = self._editing, True
        self._soon.stop()
        scrolled = self.verticalScrollBar().value()
        self.points.show(editing)
        self.verticalScrollBar().setValue(scrolled)
        self.setColumnHidden(PIXELS, editing is not None and not editing.source.is_raster)
        if editing and editing.session.selection != self._selected_rows():
            self._select(editing.session.selection)
        self._fit_columns()
        self._syncing = False

    def _fit_columns(self) -> None:
        """To the heading and the last row: asking every row would be slow."""
        metrics, row = self.fontMetrics(), self.points.rowCount() - 1
        samples = {ID: "0000000", STATUS: f"000{_STATUSES['disabled']}", PIXELS: "000.0"}
        for column in range(SOURCE_Y + 1):
            title = self.points.headerData(column, Qt.Orientation.Horizontal)
            last = self.points.index(row, column).data() if row >= 0 else ""
            texts = title + "00", f"{last}00", samples.get(column, "") + "0"
            width = max(map(metrics.horizontalAdvance, texts))
            self.setColumnWidth(column, max(width, self.columnWidth(column) if row > 0 else 0))

    def _selected_rows(self) -> tuple[int, ...]:
        indices = self.selectionModel().selectedRows()
        return tuple(sorted(self._sorted.mapToSource(index).row() for index in indices))

    def _select(self, rows: tuple[int, ...]) -> None:
        selection, flags = QItemSelection(), QItemSelectionModel.SelectionFlag
        indices = [self._sorted.mapFromSource(self.points.index(row, 0)) for row in rows]
        for index in indices:
            selection.select(index, index)
        self.selectionModel().setCurrentIndex(
            indices[0] if indices else QModelIndex(), flags.NoUpdate
        )
        self.selectionModel().select(selection, flags.ClearAndSelect | flags.Rows)
        if indices:
            self.scrollTo(indices[0])

    def _tell_selection(self) -> None:
        if self.points.editing and not self._syncing:
            self.points.editing.session.select(self._selected_rows())


@cache
def status_icon(status: str) -> QIcon:
    """The symbol that a point has on the map."""
    picture = QPixmap(48, 48)
    picture.fill(QColor(0, 0, 0, 0))
    painter, path = QPainter(picture), symbol(status, 24, 24, 14)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    painter.fillPath(path, QColor("white"))
    painter.strokePath(path, QPen(QColor(COLOURS[status]), 5))
    painter.end()
    return QIcon(picture)


@cache
def _code(crs: str | None) -> str:
    """Such as "EPSG:3035"; empty if it has none."""
    return str(QgsCoordinateReferenceSystem.fromWkt(crs or "").authid()) if crs else ""


@cache
def _decimals(crs: str | None) -> int:
    return 7 if crs and globe_of(crs) else 2


def _error_decimals(model: Model | None) -> dict[int, int]:
    """The same in each row, and enough for two digits of the usual error."""
    errors = np.hypot(*model.residuals.T) if model else np.empty(0)
    if model is None or not np.isfinite(errors).any():
        return {ERROR: 1, PIXELS: 1}
    usual = float(np.nanmedian(errors))
    in_pixels = usual / model.ground_scale / (model.frame.pixel_size or 1)
    digits = 1 - math.floor(math.log10(max(usual, 1e-3)))
    return {ERROR: max(digits, 0), PIXELS: 1 if in_pixels > 0.5 else 2}
