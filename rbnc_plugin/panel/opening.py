"""From a file that the user names to the layer that shows it."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProject, QgsProviderRegistry, QgsRasterLayer
from qgis.PyQt.QtWidgets import (
    QDialog,
    QDialogButtonBox,
    QFileDialog,
    QFormLayout,
    QSpinBox,
    QWidget,
)

from ..base.errors import RbncError
from ..runtime.raster_names import RasterName, raster_name
from ..sheet.sheet import Sheet, labelled
from ..translation import tr
from . import drawings

_MOST_DPI = 2400


def layer_source(image: RasterName) -> str:
    return "|option:".join([image, *image.open_options])


def raster_layer(source: str) -> Any:
    file, page = raster_name(source).page
    options = QgsRasterLayer.LayerOptions()
    options.skipCrsValidation = True  # a scan has none
    return QgsRasterLayer(source, labelled(Path(file).stem, page), "gdal", options)


def layer_in_project(source: str) -> Any:
    """The layer that shows it, or None."""
    layers = QgsProject.instance().mapLayers().values()
    return next((layer for layer in layers if layer.source() == source), None)


def add_layer(source: str) -> Any:
    """An image; or a drawing, of whose layers the first is given."""
    if (layer := raster_layer(source)).isValid():
        return QgsProject.instance().addMapLayer(layer)
    if (layer := next(iter(drawings.add_layers(source)), None)) is None:
        complaint = tr("{} is no image that QGIS can open, and no drawing.")
        raise RbncError(complaint.format(Path(raster_name(source).page[0]).name))
    return layer


def ask_for_file(parent: QWidget) -> str | None:
    """The source of a layer; None if the user cancels."""
    kinds = QgsProviderRegistry.instance().fileRasterFilters().split(";;")
    kinds.insert(1, tr("Drawings (*.dxf *.DXF *.gpkg *.GPKG)"))
    title = tr("Open a Scan, a Photo or a Drawing")
    path, _ = QFileDialog.getOpenFileName(parent, title, "", ";;".join(kinds))
    if path.lower().endswith(".pdf"):
        dialog = PageDialog(parent, Sheet.of(path))
        source = dialog.source() if dialog.exec() else None
        dialog.deleteLater()
        return source
    return path or None


class PageDialog(QDialog):
    """Which page of a PDF, and how finely it is drawn."""

    def __init__(self, parent: QWidget, first: Sheet) -> None:
        super().__init__(parent, windowTitle=first.path.name)
        self._pages = [first.image, *first.later_pages]
        self.page = QSpinBox(minimum=1, maximum=len(self._pages))
        self.page.setSuffix(tr(" of {}").format(len(self._pages)))
        self.dpi = QSpinBox(minimum=0, maximum=_MOST_DPI, singleStep=50, suffix=tr(" dpi"))
        self.dpi.setSpecialValueText(tr("As in the file"))
        self.dpi.setToolTip(tr("A scan has its own. A drawing is otherwise drawn at 150 dpi."))
        kinds = QDialogButtonBox.StandardButton
        buttons = QDialogButtonBox(kinds.Ok | kinds.Cancel)
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)
        layout = QFormLayout(self)
        layout.addRow(tr("Page"), self.page)
        layout.addRow(tr("Resolution"), self.dpi)
        layout.addRow(buttons)

    def source(self) -> str:
        page, dpi = self._pages[self.page.value() - 1], self.dpi.value()
        return f"{page}|option:DPI={dpi}" if dpi else str(page)
