"""The dock: it lays the widgets out, and starts and ends the work on a layer."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from html import escape
from typing import Any

from qgis.core import (
    Qgis,
    QgsApplication,
    QgsMapLayerProxyModel,
    QgsProject,
)
from qgis.gui import (
    QgsDockWidget,
    QgsMapCanvas,
    QgsMapCanvasSnappingUtils,
    QgsMapLayerComboBox,
    QgsMessageBar,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor
from qgis.PyQt.QtWidgets import (
    QGridLayout,
    QHBoxLayout,
    QLabel,
    QMenu,
    QSizePolicy,
    QSlider,
    QSplitter,
    QToolBar,
    QToolButton,
    QVBoxLayout,
    QWidget,
)

from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..translation import tr
from .actions import Actions
from .browsing import Browsing
from .editing import BACKDROP, FADED, Editing
from .folder import Folder
from .footer import Footer
from .help import show_help
from .keys import Keys
from .map_list import MapList
from .neighbours import Neighbours
from .options import OptionsBox
from .pages import PageButtons
from .project import with_its_map
from .prompt import Prompt
from .runner import Runner
from .sheet_list import SheetList
from .source import Source, wants_georeferencing
from .summary import Summary
from .table import MAP_X, PointTable
from .tying import Tying

_OPACITY = 70  # per cent, at first; a vector layer's lines hide nothing
_SHARE = 0.42  # of the window's width, at first
_LEAST_SECONDS = 5  # for which a message shows
_HALVES = 2000, 1000  # the image's share of the panel, and that of the rest


class Panel(QgsDockWidget):
    def __init__(self, iface: Any) -> None:
        super().__init__(tr("RBNC Georeferencer"), iface.mainWindow())
        self.setObjectName("rbncPanel")
        self.editing: Editing | None = None
        self._map = iface.mapCanvas()
        self._paused = ""  # the id of the layer that was in hand when the dock was closed
        self.folder = Folder(self)
        self.neighbours = Neighbours(self._map, self.folder)
        self._tying: Tying | None = None
        self._feedback = Feedback(
            info=partial(self._tell, Qgis.MessageLevel.Success),
            warn=partial(self._tell, Qgis.MessageLevel.Warning),
        )
        self._browsing = Browsing(self, self._feedback)
        self._make_widgets(iface)
        self._lay_out()
        self._connect()
        window = iface.mainWindow()
        iface.addTabifiedDockWidget(Qt.DockWidgetArea.RightDockWidgetArea, self, [], True)
        window.restoreDockWidget(self)  # to where the user left it
        window.resizeDocks([self], [round(_SHARE * window.width())], Qt.Orientation.Horizontal)
        self._refresh()

    def edit(self, layer: Any, title: str | None = None) -> None:
        """Work on this layer, or on none. `title` picks another of its maps, or adds one."""
        if self.editing and self.editing.source.layer is layer and title is None:
            return
        self._stop_editing()
        self.messages.clearWidgets()
        if layer is not None:
            try:
                source = with_its_map(Source.of(layer), title)
                if source.sheet.title and title is None:
                    news = tr("This layer shows '{}', one of several maps on its scan.")
                    self._feedback.info(news.format(source.sheet.title))
                self.editing = editing = Editing(source, self._map, self.canvas, self._feedback)
            except RbncError as error:
                self._feedback.warn(str(error))
            else:
                editing.changed.connect(self._refresh)
                editing.outdated.connect(self._restart, Qt.ConnectionType.QueuedConnection)
                editing.session.changed.connect(partial(self.actions.preview.setChecked, True))
                editing.picking.menu_wanted.connect(self.actions.point_menu.popup)
                self.actions.preview.setChecked(True)
                self.opacity.setValue(_OPACITY if editing.source.is_raster else 100)
                self._set_opacity()
        self._name_layer(layer if self.editing else None)
        in_hand = self.editing and self.editing.source
        self.folder.follow(in_hand.sheet if in_hand and in_hand.is_raster else None)
        if self.editing and self.folder.path:
            self._tying = Tying(self.editing, self.folder, self.neighbours, self._feedback)
        _note_open_layer(layer.id() if self.editing else "")
        self._refresh()

    def offer(self, layer: Any) -> None:
        """Work on this layer if there is no other work, and it plainly wants georeferencing."""
        if self.editing is None and layer is not None and wants_georeferencing(layer):
            self.edit(layer)

    def shut_down(self) -> None:
        """Let go of all that is not the dock's own."""
        self._stop_editing()
        self.neighbours.close()
        self.folder.close()
        self._map.removeEventFilter(self._keys)
        self._map.mapToolSet.disconnect(self._refresh)
        QgsProject.instance().layersWillBeRemoved.disconnect(self._lose_layers)
        QgsProject.instance().layersAdded.disconnect(self._refresh)

    def enterEvent(self, event: Any) -> None:
        super().enterEvent(event)
        if self.editing:
            self.editing.notice_outside_changes()

    def resizeEvent(self, event: Any) -> None:
        """Docked at the bottom, the table goes beside the image."""
        super().resizeEvent(event)
        wide = self.width() > 1.4 * self.height()
        self._halves.setOrientation(Qt.Orientation.Horizontal if wide else Qt.Orientation.Vertical)

    def _make_widgets(self, iface: Any) -> None:
        self.runner = Runner(self)
        self.actions = Actions(self, self.runner, self._feedback)
        self.toolbar = QToolBar(iconSize=iface.iconSize(True))
        self.actions.fill(self.toolbar)
        self.toolbar.addWidget(_expanding(QWidget()))
        self.help = self.toolbar.addAction(_icon("/mActionHelpContents.svg"), tr("Help"))
        self.layers = QgsMapLayerComboBox(toolTip=tr("The layer to georeference"))
        kinds = QgsMapLayerProxyModel.Filter
        self.layers.setFilters(kinds.RasterLayer | kinds.HasGeometry)
        self.layers.setExcludedProviders(["wms", "wcs", "arcgismapserver"])
        self.layers.setAllowEmptyLayer(True, tr("Choose a layer to georeference…"))
        self._name_layer(None)
        self.maps = MapList()
        self.maps.setMinimumContentsLength(8)
        self.maps.setSizeAdjustPolicy(
            MapList.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.open = QToolButton(icon=_icon("/mActionAddRasterLayer.svg"), autoRaise=True)
        self.open.setToolTip(tr("Open a scan, a photo or a drawing…"))
        self.open.setMenu(QMenu(self.open))
        self.open.setPopupMode(QToolButton.ToolButtonPopupMode.MenuButtonPopup)
        self.open_address = self.open.menu().addAction(tr("Open a IIIF image or annotation…"))
        self.opacity = QSlider(Qt.Orientation.Horizontal, maximum=100, value=_OPACITY)
        self.opacity.setToolTip(tr("Opacity on the map"))
        self.canvas = QgsMapCanvas()
        self.canvas.setCanvasColor(QColor(BACKDROP))
        self.canvas.enableAntiAliasing(True)
        self.canvas.setParallelRenderingEnabled(True)
        self._snapping = QgsMapCanvasSnappingUtils(self.canvas)  # the canvas does not own it
        self.canvas.setSnappingUtils(self._snapping)
        self.canvas.setMinimumHeight(6 * self.fontMetrics().height())
        self.messages = QgsMessageBar()
        self.unsaved = QLabel(wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.unsaved.setStyleSheet("background: #ffe9a8; color: black; padding: 4px")
        self.table, self.sheets, self.options = PointTable(), SheetList(self.folder), OptionsBox()
        for page in self.table, self.sheets.rows:
            page.setMinimumHeight(4 * self.fontMetrics().height())
        self.pages = PageButtons(
            {tr("Points"): self.table, tr("Sheets"): self.sheets, tr("Options"): self.options}
        )
        self.prompt, self.summary = Prompt(), Summary(self.pages)
        self.footer = Footer(self.runner, self._feedback)
        self._keys = Keys(self.actions, self.prompt)

    def _lay_out(self) -> None:
        top = QHBoxLayout()
        for widget, stretch in (
            (_button(self.actions.previous), 0),
            (self.layers, 3),
            (_button(self.actions.next), 0),
            (self.maps, 1),
            (self.open, 0),
            (_button(self.actions.preview), 0),
            (self.opacity, 1),
        ):
            top.addWidget(widget, stretch)
        top.setSpacing(2)
        top.insertSpacing(5, 12)
        # Over the image, since a message that pushed it aside would spoil the next click.
        image = QWidget()
        over = QGridLayout(image)
        over.setContentsMargins(0, 0, 0, 0)
        over.addWidget(self.canvas, 0, 0)
        over.addWidget(self.messages, 0, 0, Qt.AlignmentFlag.AlignTop)
        self._halves = QSplitter(childrenCollapsible=False)
        self._halves.addWidget(_column(image, self.prompt, growing=0))
        pages = _column(self.table, self.sheets, self.options, growing=0)
        self._halves.addWidget(_column(self.summary, pages, self.unsaved, self.footer, growing=1))
        self._halves.setSizes(list(_HALVES))
        self._halves.setHandleWidth(6)
        self.pages.turn_to(self.table)
        body = _column(self.toolbar, self._halves, growing=1)
        body.layout().insertLayout(1, top)
        body.layout().setContentsMargins(4, 0, 4, 4)
        self.setWidget(body)

    def _connect(self) -> None:
        self.layers.activated.connect(lambda: self.edit(self.layers.currentLayer()))
        self.open.clicked.connect(lambda: self._browsing.open_file())
        self.maps.map_chosen.connect(self._browsing.choose_map)
        self.maps.page_chosen.connect(self._browsing.open)
        self.open_address.triggered.connect(lambda: self._browsing.open_address())
        self.help.triggered.connect(lambda: show_help(self))
        self.opacity.valueChanged.connect(lambda: self.actions.preview.setChecked(True))
        self.opacity.valueChanged.connect(self._set_opacity)
        self.actions.preview.toggled.connect(self._set_opacity)
        self.footer.georeferenced.connect(partial(self.actions.preview.setChecked, False))
        self.options.untouched.clicked.connect(self.footer.leave_untouched)
        self.footer.untouched_changed.connect(self.options.untouched.setChecked)
        self.pages.turned.connect(self._share_room, Qt.ConnectionType.QueuedConnection)
        self.sheets.chosen.connect(self._browsing.go_to)
        self.actions.previous.triggered.connect(lambda: self._browsing.step(-1))
        self.actions.next.triggered.connect(lambda: self._browsing.step(1))
        self.actions.tying_toggled.connect(self._toggle_tying)
        self.summary.show_wanted.connect(self._show_point)
        self.table.doubleClicked.connect(
            lambda index: index.column() < MAP_X and self.actions.zoom.trigger()
        )
        self.table.customContextMenuRequested.connect(
            lambda at: self.actions.point_menu.popup(self.table.viewport().mapToGlobal(at))
        )
        for complaint in self.prompt.refused, self.table.points.refused, self.runner.failed:
            complaint.connect(self._feedback.warn)
        self.runner.changed.connect(self._refresh)
        self.closed.connect(self._pause)
        self.opened.connect(self._resume, Qt.ConnectionType.QueuedConnection)  # once laid out
        self._map.mapToolSet.connect(self._refresh)
        QgsProject.instance().layersWillBeRemoved.connect(self._lose_layers)
        QgsProject.instance().layersAdded.connect(self._refresh)
        for widget in self, self._map, self.canvas, self.table, self.sheets.rows:
            widget.installEventFilter(self._keys)

    def _refresh(self, *_: Any) -> None:
        parts = self.actions, self._keys, self.prompt, self.summary, self.table, self.options
        for part in (*parts, self.footer, self.maps, self.sheets):
            part.refresh(self.editing)
        button, in_use = self.pages.buttons[self.options], self.options.in_use
        button.setText(tr("Options ({})").format(len(in_use)) if in_use else tr("Options"))
        button.setToolTip(", ".join(in_use))
        self._fade_neighbours()
        self.opacity.setEnabled(self.editing is not None)
        problem = self.editing.store.problem if self.editing else ""
        self.unsaved.setVisible(bool(problem))
        self.unsaved.setText(
            tr(
                "Your work cannot be saved beside the layer, so it is kept in the project. "
                "Save the project."
            )
        )
        self.unsaved.setToolTip(f"<p>{escape(problem)}</p>")

    def _tell(self, level: Any, text: str) -> None:
        label = QLabel(text, wordWrap=True, textFormat=Qt.TextFormat.PlainText)
        self.messages.clearWidgets()
        self.messages.pushWidget(_expanding(label), level, _LEAST_SECONDS + len(text) // 12)

    def _name_layer(self, layer: Any) -> None:
        self.layers.setLayer(layer)
        if layer is None:
            self.layers.setCurrentIndex(0)  # the invitation to choose

    def _chosen_opacity(self) -> float:
        return float(self.opacity.value() / 100 * self.actions.preview.isChecked())

    def _set_opacity(self) -> None:
        if self.editing:
            self.editing.set_opacity(self._chosen_opacity())

    def _fade_neighbours(self) -> None:
        """As the preview does, unless it is on them that the user looks for a place."""
        opacity = self._chosen_opacity()
        if editing := self.editing:
            opacity = 1 if editing.picking.name_tie else opacity * (FADED if editing.seeking else 1)
        self.neighbours.set_opacity(opacity)

    def _show_point(self, row: int) -> None:
        if self.editing and not self.editing.fitter.fitting:
            self.editing.session.select([row])
            self.editing.zoom_to_selection()
            if not self.table.isVisible():
                self.pages.turn_to(self.table)
            self.table.show_selection()

    def _toggle_tying(self) -> None:
        if (editing := self.editing) and self._tying:
            editing.picking.name_tie = None if editing.picking.name_tie else self._tying.name_new
            self.folder.wake()
            self._map.setMapTool(editing.map_tool)
            editing.draw_mask(False)
            editing.move_by_hand(False)

    def _share_room(self, with_page: bool) -> None:
        self.canvas.setFocus()
        if self._halves.orientation() == Qt.Orientation.Vertical:
            self._halves.setSizes(list(_HALVES) if with_page else [_HALVES[0] * 100, 1])

    def _stop_editing(self, layer_stays: bool = True) -> None:
        editing, self.editing, self._tying = self.editing, None, None
        if editing:
            self.runner.stop()
            self._refresh()
            editing.changed.disconnect(self._refresh)
            editing.close(layer_stays)

    def _restart(self) -> None:
        if self.editing:
            layer = self.editing.source.layer
            self._stop_editing()
            self.edit(layer)

    def _pause(self) -> None:
        self._paused = self.editing.source.layer.id() if self.editing else ""
        self.edit(None)

    def _resume(self) -> None:
        layer, self._paused = QgsProject.instance().mapLayer(self._paused), ""
        if self.editing is None and layer is not None:
            self.edit(layer)

    def _lose_layers(self, ids: list[str]) -> None:
        if self.editing and self.editing.source.layer.id() in ids:
            self._stop_editing(layer_stays=False)
            self._name_layer(None)
            self.folder.follow(None)
        elif self.editing and self.editing.session.state.dem in ids:
            session = self.editing.session
            session.change(tr("Remove the DEM"), replace(session.state, dem=""))


def _note_open_layer(layer_id: str) -> None:
    """So that the panel opens with the project."""
    project = QgsProject.instance()
    if project.readEntry("rbnc", "open", "")[0] != layer_id:
        project.writeEntry("rbnc", "open", layer_id)


def _icon(name: str) -> Any:
    return QgsApplication.getThemeIcon(name)


def _button(action: Any) -> QToolButton:
    button = QToolButton(autoRaise=True)
    button.setDefaultAction(action)
    return button


def _expanding(widget: QWidget) -> QWidget:
    widget.setSizePolicy(QSizePolicy.Policy.Expanding, QSizePolicy.Policy.Preferred)
    return widget


def _column(*widgets: QWidget, growing: int) -> QWidget:
    column = QWidget()
    layout = QVBoxLayout(column)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(4)
    for widget in widgets:
        layout.addWidget(widget)
    layout.setStretch(growing, 1)
    return column
