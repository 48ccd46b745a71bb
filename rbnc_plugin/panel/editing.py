"""The work on one map: its session, its fit, and what the two canvases show of them."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from qgis.core import QgsProject, QgsRectangle, QgsSnappingConfig, QgsTolerance
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal
from qgis.PyQt.QtGui import QColor

from ..base.arrays import Array, solve_pairs
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..model.points import ControlPoints
from ..runtime.raster_names import raster_name
from ..sheet.sheet import Sheet
from ..translation import tr
from . import edits
from .drawings import shown_with
from .fitter import Fitter
from .marks import Markings, Marks
from .outline import Outlining
from .picking import Picking
from .placing import Placing, mask_rings
from .project import Memory
from .session import Session
from .sheet_control import SheetControl
from .source import Source
from .store import Store
from .view import CanvasView, Tool

BACKDROP = "#8a8a8a"  # behind an image: it shows the edge of white paper, and suits any theme
_FADED = 0.3  # of the preview's opacity, while the user looks for a place beneath it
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
        self.control = SheetControl(source, self.session, feedback)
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

    def set_opacity(self, opacity: float) -> None:
        self._opacity = opacity
        self._refresh()

    def zoom_to_layer(self) -> None:
        self._show_whole_layer()
        if model := self.fitter.outcome.model:
            self.map.zoom_to(self.placing.footprint(model))

    def zoom_to_selection(self) -> None:
        """Both views come to show the same ground."""
        points, model = (
            self.session.points.take(np.array(self.session.selection, int)),
            self.fitter.outcome.model,
        )
        if not len(points):
            return
        whole = (self.source.frame.bounds or self.source.bounds).size
        in_view = np.ptp(
            self.image.at_pixels(np.array([[0, 0], [self.image.canvas.width(), 0]])), axis=0
        )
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
        box = QgsRectangle(*self.source.bounds)
        box.scale(1.04)
        self.image.canvas.setExtent(box)
        self.image.canvas.refresh()

    def _take_change(self) -> None:
        self.placing.join_crs(self.session.points)
        self.store.save(self.session.state)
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
            self.placing.by_model(model)
            if self._look_for_layer and not self.map.shows_well(
                ground := self.placing.footprint(model)
            ):
                self.map.zoom_to(ground)
        elif not outcome.problem or self.preview.image is None:  # or else it stays where it was
            self.placing.roughly(self.session.points)
        self._look_for_layer = False
        self._after_preview.start(_PREVIEW_FIRST)

    def _follow_view(self) -> None:
        if not (len(self.session.points) or self.picking.begun or self.fitter.outcome.model):
            self.placing.roughly(self.session.points)

    def _refresh(self) -> None:
        seeking = self.picking.begun is not None and self.picking.begun.end == "source"
        if self.picking.begun and not self.map_tool.isActive():
            self.map.canvas.setMapTool(self.map_tool)
        self.preview.set_opacity(self._opacity * (_FADED if seeking else 1))
        on_map, on_image = (
            points_scene(view, self.session, self.fitter, self.picking)
            for view in (self.map, self.image)
        )
        outlining = self.outlining if self.drawing_mask else None
        self.marks[self.map].show_scene(on_map)
        self.marks[self.image].show_scene(
            with_mask(on_image, self.source, self.session.points, outlining)
        )
        self.changed.emit()


def points_scene(view: CanvasView, session: Session, fitter: Fitter, picking: Picking) -> Markings:
    points, model = picking.dragged or session.points, fitter.outcome.model
    begun, expected, on_map = picking.begun, picking.expected, view.end == "target"
    shown = {"points": getattr(points, view.end)}
    if begun and begun.end == view.end:
        shown["begun"] = begun.position[None]
    elif expected:
        shown.update(expected=expected.position[None], ellipse=expected.ellipse)
    if model and fitter.suggestion is not None and not begun:
        source = fitter.suggestion[None]
        shown["suggested"] = model.forward(source) if on_map else source
    if model and on_map and not fitter.fitting:
        targets = model.points.target
        shown["predicted"] = targets - solve_pairs(model.ground_jacobian(targets), model.residuals)
    return Markings(
        labels=points.ids,
        statuses=[fitter.outcome.status(points, row) for row in range(len(points))],
        selection=session.selection,
        mask=(),
        **{name: view.to_canvas(positions) for name, positions in shown.items()},
    )


def with_mask(
    scene: Markings, source: Source, points: ControlPoints, outlining: Outlining | None
) -> Markings:
    """The image's scene with its mask, and with what is being done to that."""
    if outlining and outlining.dragged:
        points = edits.masked(points, outlining.dragged)
    scene, mask = replace(scene, mask=mask_rings(source, points)), points.frame.mask
    if outlining is None:
        return scene
    scene = replace(scene, suggested=np.empty((0, 2)))
    if corners := outlining.corners:
        pointer = [] if outlining.pointer is None else [outlining.pointer]
        outline = source.view.from_source(np.array([*corners, *pointer, corners[0]]))
        return replace(scene, outline=outline, handles=outline[: len(corners)])
    return replace(scene, handles=source.view.from_source(mask.vertices)) if mask else scene
