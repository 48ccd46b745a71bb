"""The choices that most maps do without."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsMapLayerProxyModel,
    QgsProject,
    QgsRasterLayer,
)
from qgis.gui import QgsMapLayerComboBox, QgsProjectionSelectionWidget
from qgis.PyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QWidget

from ..coordinates.crs import to_wkt
from ..engine.settings import GEOMETRIES
from ..translation import tr
from .editing import Editing
from .session import State


class OptionsBox(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.in_use: list[str] = []  # the choices that are not the usual ones
        self._editing: Editing | None = None
        self._no_dems: list[str] = []
        self._shown_crs: str | None = None
        self.fit = QComboBox(activated=self._choose_geometry)
        for name, label in GEOMETRIES.items():
            self.fit.addItem(label, name)
        self.map_crs = QgsProjectionSelectionWidget()
        self.map_crs.setOptionVisible(QgsProjectionSelectionWidget.CrsOption.CrsNotSet, True)
        self.map_crs.setNotSetText(tr("Unknown"))
        self.map_crs.crsChanged.connect(self._choose_projection)
        self.dem = QgsMapLayerComboBox()
        self.dem.setFilters(QgsMapLayerProxyModel.Filter.RasterLayer)
        self.dem.setExcludedProviders(["wms", "wcs", "arcgismapserver", "virtualraster"])
        self.dem.setAllowEmptyLayer(True, tr("None: the ground is flat"))
        self.dem.setCurrentIndex(0)
        self.dem.activated.connect(self._choose_dem)
        self.exact = QCheckBox(tr("Pass exactly through the points"), clicked=self._choose_exact)
        self.untouched = QCheckBox(tr("Do not resample: save a VRT that refers to the image"))
        layout = QFormLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(3)
        for label, field, hint in (
            (tr("Geometric fit"), self.fit, tr("Automatic weighs them all by the evidence.")),
            (
                tr("Map's projection"),
                self.map_crs,
                tr("The one that it was drawn in. It helps most with few points."),
            ),
            (
                tr("Elevation (DEM)"),
                self.dem,
                tr("For a photo of hilly ground. It needs four points."),
            ),
        ):
            field.setToolTip(hint)
            layout.addRow(label, field)
        layout.addRow(self.exact)
        layout.addRow(self.untouched)

    def refresh(self, editing: Editing | None) -> None:
        self._editing = None  # so that showing a choice does not make it
        self.setEnabled(editing is not None)
        self.in_use = _in_use(editing.session.state, editing.dem) if editing else []
        if editing is None:
            return
        state = editing.session.state
        self.fit.setCurrentIndex(self.fit.findData(state.settings.geometry))
        if state.points.map_crs != self._shown_crs:
            self._shown_crs = state.points.map_crs
            self.map_crs.setCrs(QgsCoordinateReferenceSystem.fromWkt(self._shown_crs or ""))
        self._list_dems(editing)
        self.dem.setLayer(editing.dem)
        self.dem.setCurrentIndex(max(self.dem.currentIndex(), 0))
        self.exact.setChecked(bool(state.settings.exact))
        self.untouched.setEnabled(editing.source.is_raster)
        self._editing = editing

    def _list_dems(self, editing: Editing) -> None:
        others = [
            layer
            for layer in QgsProject.instance().mapLayers().values()
            if layer is editing.source.layer or not (layer is editing.dem or _has_heights(layer))
        ]
        # The list that QGIS keeps cannot be asked: it may hold layers that are gone.
        if (ids := [layer.id() for layer in others]) != self._no_dems:
            self._no_dems = ids
            self.dem.setExceptedLayerList(others)

    def _change(self, title: str, **changes: Any) -> None:
        if editing := self._editing:
            editing.session.change(title, replace(editing.session.state, **changes))

    def _choose_geometry(self) -> None:
        if editing := self._editing:
            settings = replace(editing.session.state.settings, geometry=self.fit.currentData())
            self._change(tr("Change the geometric fit"), settings=settings)

    def _choose_exact(self, exact: bool) -> None:
        if editing := self._editing:
            settings = replace(editing.session.state.settings, exact=exact)
            self._change(tr("Change the exactness"), settings=settings)

    def _choose_projection(self, crs: Any) -> None:
        if editing := self._editing:
            self._shown_crs = to_wkt(crs) if crs.isValid() else None
            points = replace(editing.session.points, map_crs=self._shown_crs)
            self._change(tr("Change the map's projection"), points=points)

    def _choose_dem(self) -> None:
        layer = self.dem.currentLayer()
        self._change(tr("Change the DEM"), dem="" if layer is None else layer.id())


def _has_heights(layer: Any) -> bool:
    """One band, in a CRS. A band of bytes is a grey picture, or classes."""
    if not (isinstance(layer, QgsRasterLayer) and layer.isValid() and layer.crs().isValid()):
        return False
    return bool(layer.bandCount() == 1 and layer.dataProvider().dataTypeSize(1) > 1)


def _in_use(state: State, dem: Any) -> list[str]:
    names = [] if state.settings.geometry == "auto" else [GEOMETRIES[state.settings.geometry]]
    if state.settings.exact:
        names.append(tr("exact"))
    if state.points.map_crs:
        names.append(tr("own projection"))
    if dem is not None:
        names.append(tr("DEM"))
    return names
