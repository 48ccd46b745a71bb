"""The layer that is being georeferenced."""

from __future__ import annotations

import os
import re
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
from ..coordinates.raster_source import raster_frame
from ..coordinates.source_view import SourceView, shown_view
from ..gcps.on_source import layer_frame
from ..runtime.raster_file import open_raster
from ..translation import tr

_RIM = 0.04  # of an image's size: the corners of a trimmed sheet lie just outside it


@dataclass(frozen=True, eq=False)
class Source:
    layer: Any
    frame: SourceFrame
    view: SourceView  # between the frame and the coordinates in which QGIS draws the layer
    file: Path | None  # None for a layer in memory, in a database or in an archive
    part: str  # which of the file's layers it is, if there are several

    @classmethod
    def of(cls, layer: Any) -> Source:
        if not layer.isValid():
            raise RbncError(tr("The layer {} cannot be read.").format(layer.name()))
        if isinstance(layer, QgsRasterLayer):
            frame = raster_frame(open_raster(layer))
        elif layer.extent().isNull() or not max(layer.extent().width(), layer.extent().height()):
            raise RbncError(tr("The layer {} has nothing to pick points on.").format(layer.name()))
        else:
            frame = layer_frame(to_wkt(layer.crs()) if layer.crs().isValid() else None)
        address = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
        path = address.get("path") or ""
        if not os.path.isfile(path) or address.get("vsiPrefix"):
            return cls(layer, frame, shown_view(frame), None, "")
        part = str(address.get("layerName") or "")
        # A drawing's points, lines and areas are layers of one table, and share their points.
        alone = part in (Path(path).stem, "entities")
        return cls(layer, frame, shown_view(frame), Path(path), "" if alone else part)

    @property
    def is_raster(self) -> bool:
        return self.frame.size is not None

    @property
    def points_file(self) -> Path | None:
        """Where the QGIS Georeferencer looks too."""
        part = "." + re.sub(r"[^\w-]", "_", self.part) if self.part else ""
        return self.file and Path(f"{self.file}{part}.points")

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


def wants_georeferencing(layer: Any) -> bool:
    """Whether a layer has no CRS, lies at its own pixels, or has points beside it."""
    if isinstance(layer, QgsRasterLayer) and layer.providerType() == "gdal":
        box = layer.extent()
        if (box.xMinimum(), box.yMaximum(), box.width()) == (0, 0, layer.width()):
            return True
    elif not isinstance(layer, QgsVectorLayer) or not layer.isSpatial():
        return False
    return not layer.crs().isValid() or os.path.isfile(f"{layer.source()}.points")
