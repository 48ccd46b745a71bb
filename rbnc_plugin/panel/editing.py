"""The work on one map: its session, its fit, and what the two canvases show of them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from qgis.core import QgsProject, QgsSnappingConfig, QgsTolerance
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QColor

from ..base.arrays import Array, lengths
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..runtime.raster_names import raster_name
from ..sheet.sheet import Sheet
from ..translation import tr
from .by_hand import ByHand
from .drawings import shown_with
from .fitter import Fitter
from .marks import Marks
from .outline import Outlining
from .picking import Picking
from .placing import Placing
from .project import Memory
from .results import EarlierResults
from .scenes import points_scene, with_handles, with_mask
from .session import Session
from .sheet_control import SheetControl
from .source import Source
from .store import Store
from .view import CanvasView, Tool

BACKDROP = "#8a8a8a"  # behind an image: it shows the edge of white paper, and suits any theme
FADED = 0.3  # of the preview's opacity, while the user looks for a place beneath it
_PREVIEW_FIRST = 30  # ms for which a fit's arrows and figures leave the processor to its preview
_CLOSE_UP = 6  # a zoom to one point shows this fraction of the layer, or less


class Editing(QObject):
    changed = pyqtSignal()  # anything that the panel shows
    outdated = pyqtSignal()  # the layer's coordinates now mean something else

    def __init__(
        self, source: Source, map_canvas: Any, image_canvas: Any, feedback: Feedback
    ) -> None:
        super().__init__()
        self.source, self._feedback, layer = source, feedback, source.layer
        self._stamp, self._of_layer = source.stamp(), Memory("layers", layer.id())
        self.store = Store(source, feedback)
        self.session, self.fitter = Session(self.store.load()), Fitter(source)
        self.placing, self.image = Placing(map_canvas, source), CanvasView(image_canvas, "source")
        self.image.to_canvas, self.image.from_canvas = (
            source.view.from_source,
            source.view.to_source,
        )
        self.map, self.preview = self.placing.view, self.placing.preview
        self.picking = Picking(source, self.session, self.fitter, self.placing, self.image)
        self.outlining = Outlining(self.session)
        self.control = SheetControl(source, self.session, self.image, feedback)
        self.by_hand = ByHand(self.session, self.placing)
        self.results = EarlierResults(source, self.store.memory)
        self.map_tool, self.image_tool = (
            Tool(self.map, self.picking),
            Tool(self.image, self.picking, self._snapped),
        )
        self.marks = {view: Marks(view.canvas) for view in (self.image, self.map)}
        self._opacity = 1.0
        self._after_preview = QTimer(self, singleShot=True, timeout=self._refresh)
        self._look_for_layer = True  # once it has a place
        self._links = [
            (self.session.changed, self._take_change),
            (self.session.selected, self._refresh),
            (self.fitter.fitted, self._take_fit),
            (self.fitter.suggested, self._refresh),
            (self._after_preview.timeout, self.fitter.suggest),
            (self.picking.changed, self._refresh),
            (self.outlining.changed, self._refresh),
            (self.by_hand.changed, self._refresh),
            (self.fitter.dragging_on, self.changed),
            (self.control.changed, self._refresh),
            (self.control.placed, self.look_for_layer),
            (self.picking.refused, feedback.warn),
            (self.outlining.refused, feedback.warn),
            (layer.crsChanged, self.outdated),
            (layer.dataSourceChanged, self.outdated),
            (map_canvas.extentsChanged, self._follow_view),
            (map_canvas.destinationCrsChanged, self._take_crs),
            (map_canvas.transformContextChanged, self._take_crs),
        ]
        self.placing.join_crs(self.session.points)
        for signal, slot in self._links:
            signal.connect(slot)
        self._show_layer()
        map_canvas.setMapTool(self.map_tool)
        self._refit()

    @property
    def busy(self) -> bool:
        """Whether a fit, a preview or a suggestion is still to come."""
        return (
            self.fitter.busy
            or self.preview.busy
            or self._after_preview.isActive()
            or bool(self.control.doing)
        )

    @property
    def dem(self) -> Any:
        """The chosen raster layer, or None."""
        return QgsProject.instance().mapLayer(self.session.state.dem)

    @property
    def drawing_mask(self) -> bool:
        return self.image_tool.mode is self.outlining

    @property
    def seeking(self) -> bool:
        """Whether the user looks on the map for the place that they have clicked on the image."""
        return self.picking.begun is not None and self.picking.begun.end == "source"

    @property
    def moving_by_hand(self) -> bool:
        return self.map_tool.mode is self.by_hand

    @property
    def doing(self) -> str:
        """What takes long enough to be shown and cancelled; empty if nothing does."""
        return self.control.doing or (tr("Fitting…") if self.fitter.is_slow else "")

    def cancel(self) -> None:
        """What it is `doing`."""
        (self.control if self.control.doing else self.fitter).cancel()

    def notice_outside_changes(self) -> None:
        """Take in points or a mask that another program has saved, as a step to undo."""
        if (stamp := self.source.stamp()) != self._stamp:
            self._stamp = stamp
            with suppress(RbncError):  # it may be half written
                now, before = Sheet.of(self.source.layer).frame, self.source.frame
                if (now.size, now.geotransform) != (before.size, before.geotransform):
                    self.outdated.emit()
                    return
        if state := self.store.reloaded(self.session.state):
            self.session.change(tr("Reload the changed files"), state, [])
            self._feedback.info(
                tr("The points or the mask were changed outside, and are reloaded.")
            )

    def draw_mask(self, drawing: bool) -> None:
        self.image_tool.mode = self.outlining if drawing else self.picking
        self.outlining.finish()
        self.picking.cancel()

    def move_by_hand(self, moving: bool) -> None:
        self.map_tool.mode = self.by_hand if moving else self.picking
        if moving:
            self.map.canvas.setMapTool(self.map_tool)
        self.picking.cancel()

    def turn_view(self, degrees: float) -> None:
        """Clockwise. The image's pixels stay as they are."""
        whole = self.image.shows_all(self.source.view.to_source(self.source.bounds.ring))
        self.placing.turn = turn = (self.image.canvas.rotation() + degrees + 180) % 360 - 180
        self.image.canvas.setRotation(turn)
        self.store.memory.remember(turn=turn or "")
        if whole:
            self._show_whole_layer()
        self.image.canvas.refresh()
        self._follow_view()

    def turn_view_like_map(self) -> None:
        if model := self.fitter.outcome.model:
            ends = model.anchors.mean(axis=0) + np.array([[0, 0], [model.source_radius / 100, 0]])
            turn = self.map.direction(*model.forward(ends)) - self.image.direction(*ends)
            self.turn_view(float(np.nan_to_num(turn)))

    def set_opacity(self, opacity: float) -> None:
        self._opacity = opacity
        self._refresh()

    def zoom_to_layer(self) -> None:
        self._show_whole_layer()
        if model := self.fitter.outcome.model:
            self.map.zoom_to(self.placing.footprint(model))
        elif (ground := self._own_ground()) is not None:
            self.map.zoom_to(ground)

    def zoom_to_selection(self) -> None:
        """Both views come to show the same ground."""
        points, model = (
            self.session.points.take(np.array(self.session.selection, int)),
            self.fitter.outcome.model,
        )
        if not len(points):
            return
        whole = (self.source.frame.bounds or self.source.bounds).size
        top = self.image.at_pixels(np.array([[0, 0], [self.image.canvas.width(), 0]]))
        in_view = lengths(top[:1] - top[1:])
        shape = np.array([1, self.image.canvas.height() / self.image.canvas.width()])
        reach = (
            np.fmin(whole.max() / _CLOSE_UP, in_view.max() / 1.1) / 2 * np.array([-shape, shape])
        )
        self.image.zoom_to((points.source[:, None] + reach).reshape(-1, 2))
        if model is None:
            self.map.centre_on(points.target.mean(axis=0), points.target)
            return
        around = points.target[:, None] + reach @ model.jacobian(points.source).transpose(0, 2, 1)
        self.map.zoom_to(np.vstack([points.target, around.reshape(-1, 2)]))

    def look_for_layer(self) -> None:
        """After the next fit, go to the layer unless it is well in view."""
        self._look_for_layer = True

    def close(self, layer_stays: bool) -> None:
        for signal, slot in self._links:
            signal.disconnect(slot)
        for view, tool in (self.map, self.map_tool), (self.image, self.image_tool):
            view.canvas.unsetMapTool(tool)
            tool.deleteLater()
            self.marks[view].remove()
        self._after_preview.stop()
        self.results.show()
        self.control.close()
        self.fitter.close()
        self.preview.close()
        self.image.canvas.stopRendering()
        self.image.canvas.setLayers([])
        if layer_stays and self._of_layer.recall("hidden") and (entry := self._legend_entry()):
            entry.setItemVisibilityChecked(True)
            self._of_layer.remember(hidden="")

    def _snapped(self, position: Array, reach: float) -> Array | None:
        """A mask's corner has to come away from where it is."""
        return None if self.drawing_mask else self.control.snapped(position, reach)

    def _own_ground(self) -> Array | None:
        """The targets that a placed raster covers."""
        return self.placing.own_target(self.source.view.to_source(self.source.bounds.ring))

    def _legend_entry(self) -> Any:
        return QgsProject.instance().layerTreeRoot().findLayer(self.source.layer.id())

    def _show_layer(self) -> None:
        """In the panel, and not on the map, where it would lie beneath its own preview."""
        canvas, layer = self.image.canvas, self.source.layer
        canvas.setDestinationCrs(layer.crs())
        canvas.setCanvasColor(
            QColor(BACKDROP) if self.source.is_raster else self.map.canvas.canvasColor()
        )
        canvas.setLayers(shown_with(layer))
        self.placing.turn = self.store.memory.recall("turn") or 0
        canvas.setRotation(self.placing.turn)
        self._show_whole_layer()
        canvas.setMapTool(self.image_tool)
        snapping = QgsSnappingConfig(QgsProject.instance())
        snapping.setEnabled(not self.source.is_raster)
        snapping.setMode(QgsSnappingConfig.SnappingMode.AllLayers)
        snapping.setTypeFlag(QgsSnappingConfig.SnappingTypes.VertexFlag)
        snapping.setUnits(QgsTolerance.UnitType.Pixels)
        snapping.setTolerance(10)
        canvas.snappingUtils().setConfig(snapping)
        if (entry := self._legend_entry()) and entry.itemVisibilityChecked():
            entry.setItemVisibilityChecked(False)
            self._of_layer.remember(hidden=True)

    def _show_whole_layer(self) -> None:
        self.image.zoom_to_shown(self.source.bounds.ring, 1.04)

    def _take_change(self) -> None:
        self.placing.join_crs(self.session.points)
        self.store.save(self.session.state)
        self.results.hide()
        self._refit()
        self.picking.cancel()

    def _refit(self) -> None:
        points, dem = self.session.points, None
        if not len(points):  # a scene's RPCs need none
            points = replace(points, crs=self.placing.crs)
        if self.dem is not None:
            dem = raster_name(self.dem)
        self.fitter.refit(points, self.session.state.settings, dem)

    def _take_crs(self) -> None:
        self.placing.join_crs(self.session.points, again=True)
        self.preview.clear()
        if len(self.session.points):
            self._take_fit()
        else:
            self._refit()

    def _take_fit(self) -> None:
        outcome = self.fitter.outcome
        if model := outcome.model:
            self.map_tool.mode = self.picking
            self.placing.by_model(model)
            if self._look_for_layer and not self.map.shows_well(
                ground := self.placing.footprint(model)
            ):
                self.map.zoom_to(ground)
        elif not outcome.problem or self.preview.image is None:  # or else it stays where it was
            self.placing.roughly(self.session.points)
            own = self._own_ground() if self._look_for_layer else None
            if own is not None and not self.map.shows_well(own):
                self.map.zoom_to(own)
        self._look_for_layer = False
        self._after_preview.start(_PREVIEW_FIRST)

    def _follow_view(self) -> None:
        if not (len(self.session.points) or self.picking.begun or self.fitter.outcome.model):
            self.placing.roughly(self.session.points)
            if self.moving_by_hand:
                self._refresh()

    def _refresh(self) -> None:
        if self.picking.begun:
            self.results.hide()
            self.map_tool.mode = self.picking
            if not self.map_tool.isActive():
                self.map.canvas.setMapTool(self.map_tool)
        self.preview.set_opacity(self._opacity * (FADED if self.seeking else 1))
        on_map, on_image = (
            points_scene(view, self.session, self.fitter, self.picking)
            for view in (self.map, self.image)
        )
        outlining = self.outlining if self.drawing_mask else None
        if self.moving_by_hand:
            on_map = with_handles(on_map, self.placing.rough_corners())
        self.marks[self.map].show_scene(on_map)
        self.marks[self.image].show_scene(
            with_mask(on_image, self.source, self.session.points, outlining)
        )
        self.changed.emit()
