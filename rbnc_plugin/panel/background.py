"""Work off the main thread: any of which only the latest counts, and QGIS drawing the layer."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np
from qgis.core import QgsCoordinateReferenceSystem, QgsMapRendererParallelJob, QgsMapSettings
from qgis.PyQt.QtCore import QObject, QSize, Qt, pyqtSignal
from qgis.PyQt.QtGui import QColor, QImage

from ..base.arrays import Array
from ..base.errors import Cancelled
from ..base.feedback import Feedback
from ..coordinates.frame import SourceFrame
from .drawings import shown_with


class Background(QObject):
    """One thread. New work cancels the old, whose result is dropped."""

    _finished = pyqtSignal(object, object)

    def __init__(self) -> None:
        super().__init__()
        self._thread = ThreadPoolExecutor(1, "rbnc-panel")
        self._latest: Any = None
        self._finished.connect(self._deliver)

    @property
    def busy(self) -> bool:
        return self._latest is not None

    def start(self, work: Callable[[Feedback], Any], deliver: Callable[[Any], object]) -> None:
        """Run `work`, and then `deliver` with its result on the main thread."""
        ticket = self._latest = (deliver,)
        feedback = Feedback(cancelled=lambda: self._latest is not ticket).muted()

        def run() -> Any:
            feedback.step(0)
            return work(feedback)

        self._thread.submit(run).add_done_callback(lambda done: self._finished.emit(ticket, done))

    def cancel(self) -> None:
        self._latest = None

    def close(self) -> None:
        self.cancel()
        # QGIS spoils the cached CRSs that a thread has made, when that thread ends.
        self._thread.submit(QgsCoordinateReferenceSystem.invalidateCache)
        self._thread.shutdown()

    def _deliver(self, ticket: Any, done: Any) -> None:
        if ticket is self._latest:
            self._latest = None
            if not isinstance(done.exception(), Cancelled):
                ticket[0](done.result())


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
        settings.setLayers(shown_with(self._layer))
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
