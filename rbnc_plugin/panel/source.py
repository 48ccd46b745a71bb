"""The layer that is being georeferenced."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsProviderRegistry, QgsRasterLayer, QgsVectorLayer

from ..base.arrays import Array
from ..base.bounds import Bounds
from ..base.errors import RbncError
from ..coordinates.crs import to_wkt
from ..coordinates.frame import SourceFrame
from ..coordinates.source_view import SourceView, shown_view
from ..gcps.on_source import layer_frame
from ..runtime.raster_names import RasterName
from ..runtime.sidecars import world_file_endings
from ..sheet.sheet import Sheet, base_in
from ..translation import tr

_RIM = 0.04  # of an image's size: the corners of a trimmed sheet lie just outside it


@dataclass(frozen=True, eq=False)
class Source:
    layer: Any
    sheet: Sheet  # the map on it that is in hand
    view: SourceView  # between the frame and the coordinates in which QGIS draws the layer

    @classmethod
    def of(cls, layer: Any) -> Source:
        """With the layer's first map."""
        if not layer.isValid():
            raise RbncError(tr("The layer {} cannot be read.").format(layer.name()))
        sheet = _raster_sheet(layer) if isinstance(layer, QgsRasterLayer) else _vector_sheet(layer)
        return cls(layer, sheet, shown_view(sheet.frame))

    @property
    def frame(self) -> SourceFrame:
        return self.sheet.frame

    @property
    def folder(self) -> Path | None:
        """None for a layer in memory or in a database."""
        return self.sheet.base and self.sheet.base.parent

    @property
    def is_raster(self) -> bool:
        return self.frame.size is not None

    @property
    def is_placed(self) -> bool:
        """Whether it is a raster that has a place on the Earth already."""
        frame = self.frame
        return (
            self.is_raster and bool(self.view.crs) and (frame.kind == "map" or frame.shown_warped)
        )

    @property
    def table(self) -> str:
        return _table_of(self.layer)

    def stamp(self) -> list[tuple[int, int]]:
        """It changes with a raster's file, and with any that places it."""
        path = self.sheet.path
        endings = (*world_file_endings(path), ".wld", f"{path.suffix}.aux.xml")
        files = [path, *(path.with_name(path.stem + ending) for ending in endings)]
        found = [file.stat() for file in files if self.is_raster and os.path.isfile(file)]
        return [(facts.st_size, facts.st_mtime_ns) for facts in found]

    @property
    def bounds(self) -> Bounds:
        """The layer as QGIS draws it, with room for a vector layer's symbols."""
        box = self.layer.extent()
        if not self.is_raster:
            box.grow(0.05 * max(box.width(), box.height()))
        return Bounds(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())

    def holds(self, source: Array) -> bool:
        """Whether a control point can lie at this source position."""
        if not self.is_raster:
            return bool(np.isfinite(source).all())
        return bool(
            (np.abs(self.frame.to_pixels(source) / self.frame.size - 0.5) < 0.5 + _RIM).all()
        )


def _raster_sheet(layer: Any) -> Sheet:
    """The layer is read again if its file has since been replaced, or gained a world file."""
    frame, box = (sheet := Sheet.of(layer)).frame, layer.extent()
    shown = box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum()
    gap = np.abs(np.subtract(shown, frame.bounds or shown)).max() / (frame.pixel_size or 1)
    turned = frame.geotransform and any(frame.geotransform[2:5:2])  # QGIS rounds such an extent
    if frame.shown_warped or gap < (2 if turned else 0.01):
        return sheet
    assigned = layer.crs()
    layer.setDataSource(layer.source(), layer.name(), layer.providerType())
    if not layer.crs().isValid():
        layer.setCrs(assigned)
    return Sheet.of(layer)


def _vector_sheet(layer: Any) -> Sheet:
    if layer.extent().isNull() or not max(layer.extent().width(), layer.extent().height()):
        raise RbncError(tr("The layer {} has nothing to pick points on.").format(layer.name()))
    frame = layer_frame(to_wkt(layer.crs()) if layer.crs().isValid() else None)
    address = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path = address.get("path") or ""
    if not os.path.isfile(path) or address.get("vsiPrefix"):
        return Sheet(RasterName(layer.id()), frame, (), None)
    return Sheet(RasterName(path), frame, (), base_in(path, _table_of(layer)))


def _table_of(layer: Any) -> str:
    """Which of a file's layers it is. A drawing's points, lines and areas count as the file."""
    address = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return "" if address.get("layerName") in (None, "entities") else str(address["layerName"])


def wants_georeferencing(layer: Any) -> bool:
    """Whether a layer has no CRS, lies at its own pixels, or has points beside it."""
    if isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal":
        box = layer.extent()
        if (box.xMinimum(), box.yMaximum(), box.width()) == (0, 0, layer.width()):
            return True
    elif not isinstance(layer, QgsVectorLayer) or not layer.isSpatial():
        return False
    return not layer.crs().isValid() or os.path.isfile(f"{layer.source()}.points")
