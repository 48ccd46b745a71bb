"""Having QGIS draw a part of the layer, in its own style, into a picture."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from qgis.core import QgsMapRendererParallelJob, QgsMapSettings
from qgis.PyQt.QtCore import QObject, QSize, Qt
from qgis.PyQt.QtGui import QColor, QImage

from ..base.arrays import Array
from ..coordinates.frame import SourceFrame


@dataclass(frozen=True, eq=False)
class Rendering:
    image: Any  # a QImage
    frame: SourceFrame  # places its pixels

    def grey(self) -> Array:
        """(rows, columns), as on white paper."""
        image = self.image.convertToFormat(QImage.Format.Format_RGBA8888_Premultiplied)
        pixels = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
        pixels = pixels.reshape(image.height(), image.width(), 4).astype(float)
        return pixels[..., :3].mean(axis=2) + 255 - pixels[..., 3]


class Drawing(QObject):
    """One picture at a time, in QGIS's own threads."""

    def __init__(self, layer: Any) -> None:
        super().__init__()
        self._layer = layer
        self._job: Any = None
        self._deliver: Callable[[Rendering], object] = lambda picture: None

    @property
    def busy(self) -> bool:
        return self._job is not None

    def start(
        self, box: Any, pixel: float, dpi: float, deliver: Callable[[Rendering], object]
    ) -> None:
        """Draw the QgsRectangle `box`, with pixels of the size `pixel`."""
        settings = QgsMapSettings()
        settings.setLayers([self._layer])
        settings.setDestinationCrs(self._layer.crs())
        settings.setBackgroundColor(QColor(0, 0, 0, 0))
        settings.setOutputDpi(dpi)
        settings.setOutputSize(
            QSize(*(max(round(side / pixel), 1) for side in (box.width(), box.height())))
        )
        settings.setExtent(box)
        self._job, self._deliver = QgsMapRendererParallelJob(settings), deliver
        # Queued, since the job must outlive its own signal.
        self._job.finished.connect(self._finish, Qt.ConnectionType.QueuedConnection)
        self._job.start()

    def close(self) -> None:
        job, self._job = self._job, None
        if job is not None:
            job.cancel()

    def _finish(self) -> None:
        job, self._job = self._job, None
        if job is not None:
            image, settings = job.renderedImage(), job.mapSettings()
            box, pixel = settings.visibleExtent(), settings.mapUnitsPerPixel()
            geotransform = box.xMinimum(), pixel, 0.0, box.yMaximum(), 0.0, -pixel
            size = image.width(), image.height()
            self._deliver(Rendering(image, SourceFrame("map", None, size, geotransform)))
