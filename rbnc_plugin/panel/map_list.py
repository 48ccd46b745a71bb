"""The list of the maps on a scan: the first, its insets, and its other pages."""

from __future__ import annotations

from contextlib import suppress

from qgis.PyQt.QtCore import pyqtSignal
from qgis.PyQt.QtWidgets import QComboBox, QInputDialog

from ..base.errors import RbncError
from ..runtime.raster_names import raster_name
from ..sheet.sheet import Sheet
from ..translation import tr
from .editing import Editing
from .opening import layer_source
from .project import map_titles


class MapList(QComboBox):
    map_chosen = pyqtSignal(str)  # its title, which may be new
    page_chosen = pyqtSignal(str)  # the source of a layer that shows it

    def __init__(self) -> None:
        super().__init__(toolTip=tr("The maps on this scan. Each has its own points and mask."))
        self._editing: Editing | None = None
        self._in_hand = 0
        self.activated.connect(self._choose)
        self.hide()

    def refresh(self, editing: Editing | None) -> None:
        if editing is self._editing:
            return
        self._editing = editing
        self.clear()
        self.setVisible(editing is not None and editing.source.is_raster)
        if editing is None or not editing.source.is_raster:
            return
        sheet, titles = editing.source.sheet, map_titles(editing.source)
        for title in titles:
            self.addItem(title or tr("Main map"), ("map", title))
        self.addItem(tr("Add a map, such as an inset…"), ("new", ""))
        with suppress(RbncError):
            file, shown = sheet.image.page
            later = (sheet if file == sheet.image else Sheet.of(file)).later_pages
            for page in (file, *later):
                if (number := raster_name(page).page[1]) != shown:
                    source = layer_source(sheet.image.renamed(page))
                    self.addItem(tr("Page {}").format(number), ("page", source))
        self._in_hand = titles.index(sheet.title)
        self.setCurrentIndex(self._in_hand)

    def _choose(self, index: int) -> None:
        kind, value = self.itemData(index)
        self.setCurrentIndex(self._in_hand)
        if kind == "page":
            self.page_chosen.emit(value)
        elif kind == "map":
            self.map_chosen.emit(value)
        else:
            title, given = QInputDialog.getText(
                self, tr("Add a Map"), tr("Its name"), text=tr("inset")
            )
            if given and title.strip():
                self.map_chosen.emit(title.strip())
