"""The commands of the toolbar, the points' menu and the keyboard."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qgis.core import QgsApplication, QgsProject, QgsRasterLayer
from qgis.gui import QgsProjectionSelectionDialog
from qgis.PyQt.QtCore import QObject, pyqtSignal
from qgis.PyQt.QtGui import QIcon, QKeySequence
from qgis.PyQt.QtWidgets import (
    QAction,
    QFileDialog,
    QInputDialog,
    QMenu,
    QToolBar,
    QToolButton,
    QWidget,
)

from ..base.errors import RbncError
from ..base.feedback import Feedback, listed
from ..coordinates.crs import to_wkt
from ..sheet.write_gcps import write_gcps
from ..translation import tr
from . import edits, jobs
from .editing import Editing
from .runner import Runner
from .sheet_dialogs import FrameDialog, GridDialog
from .table import status_icon


class Actions(QObject):
    """Their keys are in `keys`, and not shortcuts of Qt's, which would clash with QGIS's own."""

    tying_toggled = pyqtSignal()

    def __init__(self, panel: QWidget, runner: Runner, feedback: Feedback) -> None:
        super().__init__(panel)
        self._panel, self._runner, self._feedback = panel, runner, feedback
        self._editing: Editing | None = None
        self.keys: dict[str, QAction] = {}
        self._all: list[QAction] = []
        new, standard = self._new, QKeySequence.StandardKey
        self.pick = new(tr("Pick points"), "/mActionCapturePoint.svg", self._pick, checkable=True)
        self.tie = new(
            tr("Pick ties to a neighbouring sheet"),
            "/mActionLink.svg",
            lambda _: self.tying_toggled.emit(),
            "T",
            checkable=True,
        )
        self.by_hand = new(
            tr("Move, turn and scale it by hand, for a rough start"),
            "/mActionMoveFeature.svg",
            lambda e: e.move_by_hand(not e.moving_by_hand),
            "M",
            checkable=True,
        )
        self.previous = new(
            tr("Previous sheet in the folder"), "/mActionArrowLeft.svg", None, "PgUp"
        )
        self.next = new(tr("Next sheet in the folder"), "/mActionArrowRight.svg", None, "PgDown")
        self.turn = new(
            tr("Turn the view clockwise"),
            "/mActionRotateFeature.svg",
            lambda e: e.turn_view(90),
            "R",
        )
        self.turn_menu = QMenu(panel)
        self.turn_menu.addActions(
            [
                new(
                    tr("Turn it anticlockwise"),
                    "/mActionUndo.svg",
                    lambda e: e.turn_view(-90),
                    "Shift+R",
                ),
                new(
                    tr("Turn it back"),
                    "/mActionRefresh.svg",
                    lambda e: e.turn_view(-e.placing.turn),
                ),
            ]
        )
        self.turn_like_map = new(
            tr("Turn it to match the map"), "/north_arrow.svg", Editing.turn_view_like_map
        )
        self.turn_menu.addAction(self.turn_like_map)
        self.undo = new(tr("Undo"), "/mActionUndo.svg", lambda e: e.session.undo(), standard.Undo)
        self.redo = new(tr("Redo"), "/mActionRedo.svg", lambda e: e.session.redo(), standard.Redo)
        self.load = new(tr("Load points…"), "/mActionFileOpen.svg", self._load)
        self.save = new(tr("Save a copy of the points…"), "/mActionFileSaveAs.svg", self._save)
        self.zoom_all = new(
            tr("Zoom to the whole layer"), "/mActionZoomToLayer.svg", Editing.zoom_to_layer
        )
        self.zoom = new(
            tr("Zoom to point"), "/mActionZoomToSelected.svg", Editing.zoom_to_selection, "Z"
        )
        self.disable = self._flag(tr("Disabled"), "disabled", "D")
        self.check = self._flag(tr("Check point: tests the fit, and is not fitted"), "check", "C")
        self.keep = self._flag(tr("Keep: never set aside as a blunder"), "kept", "K")
        self.delete = new(
            tr("Delete point"), "/mActionDeleteSelected.svg", self._delete, standard.Delete
        )
        self.follow = new(
            tr("Jump to the expected place after a first click"),
            "/mActionPanToSelected.svg",
            checkable=True,
        )
        self.follow.setChecked(True)
        self.preview = new(
            tr("Show on the map"), "/mActionShowAllLayers.svg", None, "P", checkable=True
        )
        self.preview.setChecked(True)
        self.mask = new(
            tr("Outline the part to keep"),
            "/mActionCapturePolygon.svg",
            self._draw_mask,
            checkable=True,
        )
        self.find_frame = new(
            tr("Find the map's frame"), "/search.svg", lambda e: e.control.find_frame()
        )
        self.place_frame = new(
            tr("Place the frame…"),
            "/mActionMapSettings.svg",
            lambda e: FrameDialog(panel, e).open(),
        )
        self.find_grid = new(
            tr("Find the grid…"), "/grid.svg", lambda e: GridDialog(panel, e).open()
        )
        self.unmask = new(tr("Remove the mask"), "/mActionRemove.svg", self._remove_mask)
        self.find = new(tr("Find more points"), "/search.svg")
        self.references = QMenu(panel, aboutToShow=self._list_references)
        self.point_menu = QMenu(panel)
        self.point_menu.addActions([self.zoom, self.disable, self.check, self.keep, self.delete])
        for action in self.disable, self.delete:
            self.point_menu.insertSeparator(action)
        self.pick_menu = QMenu(panel)
        self.pick_menu.addAction(self.follow)
        self.mask_menu = QMenu(panel)
        self.mask_menu.addActions([self.find_frame, self.place_frame, self.find_grid, self.unmask])
        self.mask_menu.insertSeparator(self.unmask)

    def fill(self, toolbar: QToolBar) -> None:
        for group in (
            (self.pick, self.tie, self.by_hand, self.find, self.mask),
            (self.undo, self.redo, self.delete),
            (self.zoom_all, self.turn),
            (self.load, self.save),
        ):
            if toolbar.actions():
                toolbar.addSeparator()
            toolbar.addActions(group)
        modes = QToolButton.ToolButtonPopupMode
        for action, menu, mode in (
            (self.find, self.references, modes.InstantPopup),
            (self.mask, self.mask_menu, modes.MenuButtonPopup),
            (self.pick, self.pick_menu, modes.MenuButtonPopup),
            (self.delete, self.point_menu, modes.MenuButtonPopup),
            (self.turn, self.turn_menu, modes.MenuButtonPopup),
        ):
            toolbar.widgetForAction(action).setMenu(menu)
            toolbar.widgetForAction(action).setPopupMode(mode)

    def refresh(self, editing: Editing | None) -> None:
        self._editing = editing
        if editing is None:
            for action in self._all:
                action.setEnabled(False)
            return
        session, raster = editing.session, editing.source.is_raster
        points, rows = session.points, list(session.selection)
        possible = {
            self.undo: session.undo_title,
            self.redo: session.redo_title,
            self.save: len(points) and not editing.fitter.fitting,
            self.find: not self._runner.title,
            **dict.fromkeys((self.tie, self.previous, self.next), raster and editing.source.folder),
            self.by_hand: not editing.fitter.outcome.model,
            self.turn_like_map: editing.fitter.outcome.model,
            self.mask: raster,
            self.find_frame: raster and not editing.control.doing,
            self.place_frame: len(editing.control.corners),
            self.find_grid: raster and points.to_fit.sum() >= 2 and not editing.control.doing,
            self.unmask: points.frame.mask,
            **dict.fromkeys(self.point_menu.actions(), rows),
        }
        for action in self._all:
            action.setEnabled(bool(possible.get(action, True)))
        for action, flags in (
            (self.disable, ~points.enabled),
            (self.check, points.check),
            (self.keep, points.keep),
        ):
            action.setChecked(bool(rows) and bool(flags[rows].all()))
        otherwise = editing.drawing_mask or editing.moving_by_hand or editing.picking.name_tie
        self.pick.setChecked(editing.map_tool.isActive() and not otherwise)
        self.tie.setChecked(editing.picking.name_tie is not None)
        self.by_hand.setChecked(editing.moving_by_hand)
        self.mask.setChecked(editing.drawing_mask)
        for action, title in (self.undo, session.undo_title), (self.redo, session.redo_title):
            name, _, key = action.text().partition("\t")
            action.setToolTip(f"{name}: {title} ({key})" if title else f"{name} ({key})")
        editing.picking.follow = self.follow.isChecked()

    def _new(
        self,
        title: str,
        icon: str | QIcon,
        command: Callable[[Editing], object] | None = None,
        key: Any = None,
        checkable: bool = False,
    ) -> QAction:
        action = QAction(title, self, checkable=checkable)
        action.setIcon(QgsApplication.getThemeIcon(icon) if isinstance(icon, str) else icon)
        action.triggered.connect(partial(self._obey, command))
        if key is not None:
            keys = [QKeySequence(key)] if isinstance(key, str) else QKeySequence.keyBindings(key)
            self.keys.update({each.toString(): action for each in keys})
            shown = keys[0].toString(QKeySequence.SequenceFormat.NativeText)
            action.setText(f"{title}\t{shown}")
            action.setToolTip(f"{title} ({shown})")
        self._all.append(action)
        return action

    def _obey(self, command: Callable[[Editing], object] | None, *_: Any) -> None:
        if self._editing and command:
            try:
                command(self._editing)
            except RbncError as error:
                self._feedback.warn(str(error))
        self.refresh(self._editing)

    def _flag(self, title: str, status: str, key: str) -> QAction:
        return self._new(title, status_icon(status), partial(_toggle, status), key, checkable=True)

    def _pick(self, editing: Editing) -> None:
        wanted, editing.picking.name_tie = self.pick.isChecked(), None
        editing.draw_mask(False)
        editing.move_by_hand(False)
        if editing.map_tool.isActive() and not wanted:
            editing.map.canvas.unsetMapTool(editing.map_tool)
        else:
            editing.map.canvas.setMapTool(editing.map_tool)

    def _draw_mask(self, editing: Editing) -> None:
        editing.draw_mask(not editing.drawing_mask)

    def _remove_mask(self, editing: Editing) -> None:
        editing.outlining.set_mask(tr("Remove the mask"), None)

    def _delete(self, editing: Editing) -> None:
        session = editing.session
        title = tr("Delete {}").format(_named(editing))
        session.change(title, edits.without(session.points, session.selection), [])

    def _list_references(self) -> None:
        self.references.clear()
        self.references.addAction(tr("Find more points by matching with")).setEnabled(False)
        if (editing := self._editing) is None:
            return
        for layer in QgsProject.instance().layerTreeRoot().layerOrder():
            if layer is not editing.source.layer and layer.isSpatial() and layer.crs().isValid():
                find = partial(
                    jobs.find_points, runner=self._runner, reference=layer, feedback=self._feedback
                )
                icon = (
                    "/mIconRaster.svg" if isinstance(layer, QgsRasterLayer) else "/mIconVector.svg"
                )
                entry = self.references.addAction(
                    QgsApplication.getThemeIcon(icon), layer.name().replace("&", "&&")
                )
                entry.triggered.connect(partial(self._obey, find))
        if len(self.references.actions()) == 1:
            self.references.actions()[0].setText(tr("Add a georeferenced layer to match with"))

    def _load(self, editing: Editing) -> None:
        folder = str(editing.source.folder or "")
        path, _ = QFileDialog.getOpenFileName(self._panel, tr("Load Points"), folder)
        if not path:
            return
        loaded, points = editing.store.read(path), editing.session.points
        if loaded.crs is None and editing.placing.crs:
            dialog = QgsProjectionSelectionDialog(self._panel)
            dialog.setMessage(tr("The file names no CRS. Which are its map coordinates in?"))
            dialog.setCrs(QgsProject.instance().crs())
            if not dialog.exec():
                return
            loaded = replace(loaded, crs=to_wkt(dialog.crs()))
        editing.look_for_layer()
        editing.session.change(
            tr("Load points"), edits.masked(loaded, points.frame.mask or loaded.frame.mask), []
        )
        if len(points):
            self._feedback.info(
                tr("Loaded {} points in place of {}. Undo brings those back.").format(
                    len(loaded), len(points)
                )
            )

    def _save(self, editing: Editing) -> None:
        folder = str(editing.source.folder or "")
        kinds = tr("Table (*.csv);;QGIS Georeferencer (*.points);;IIIF annotation (*.json)")
        title = tr("Save a Copy of the Points")
        path, kind = QFileDialog.getSaveFileName(self._panel, title, folder, kinds)
        if not path:
            return
        if not path.lower().endswith((".csv", ".points", ".json")):
            path += kind.partition("*")[2][:-1]
        address = None
        if path.lower().endswith(".json"):
            question = tr("The address of the image's IIIF service")
            address, given = QInputDialog.getText(self._panel, title, question)
            if not given:
                return
        model = editing.fitter.outcome.model
        write_gcps(
            model or editing.session.points, path, image_url=address, feedback=self._feedback
        )
        if model and model.outliers:
            names = listed([model.points.ids[row] for row in model.outliers])
            self._feedback.info(tr("In the copy, these blunders are not in use: {}.").format(names))


def _toggle(status: str, editing: Editing) -> None:
    """Give the selected points a status, or take it away if they all have it."""
    points, rows = editing.session.points, list(editing.session.selection)
    if status == "disabled":
        on = not np.any(points.enabled[rows])
        title = tr("Enable {}") if on else tr("Disable {}")
        points = edits.changed(points, "enabled", rows, on)
    else:
        field, other = ("check", "keep") if status == "check" else ("keep", "check")
        on = not getattr(points, field)[rows].all()
        title = tr("Mark {}") if on else tr("Unmark {}")
        points = edits.changed(edits.changed(points, other, rows, False), field, rows, on)
    editing.session.change(title.format(_named(editing)), points)


def _named(editing: Editing) -> str:
    rows = editing.session.selection
    if len(rows) == 1:
        return tr("point {}").format(editing.session.points.ids[rows[0]])
    return tr("{} points").format(len(rows))
