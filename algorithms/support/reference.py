"""Any map layer as the reference of a match. QGIS draws those that are not raster files."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import unquote

import numpy as np
from qgis.core import (
    QgsFillSymbol,
    QgsLineSymbol,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsMarkerSymbol,
    QgsNetworkAccessManager,
    QgsNetworkReplyContent,
    QgsRasterBlockFeedback,
    QgsRasterLayer,
    QgsRectangle,
    QgsSingleSymbolRenderer,
    QgsVectorLayer,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QEventLoop, QSize, Qt, QTimer
from qgis.PyQt.QtGui import QColor, QImage, QPainter
from qgis.PyQt.QtNetwork import QNetworkReply, QNetworkRequest

from ...rbnc_plugin.base.arrays import Array
from ...rbnc_plugin.base.bounds import Bounds
from ...rbnc_plugin.base.errors import RbncError
from ...rbnc_plugin.base.feedback import Feedback
from ...rbnc_plugin.matching.drawn import Drawable
from ...rbnc_plugin.runtime.raster_names import RasterName, raster_name
from ...rbnc_plugin.translation import tr
from .job import crs_wkt, is_null

_DPI = 96
_FINER, _STRIP = 4, 384  # times that tiles are enlarged; rows drawn at once
_POLL_MS = 100
_OPENSTREETMAP, _MOST_TILES = "tile.openstreetmap.org", 5000  # at which QGIS's own tools refuse


def as_reference(layer: Any) -> RasterName | Drawable:
    """A map layer of QGIS, as `match_points` and `georeference_folder` take their reference.

    layer: A raster file, XYZ or vector tiles, WMS, WMTS, a vector layer or a mesh.
    """
    return raster_name(layer) if layer.providerType() == "gdal" else DrawnLayer(layer)


def read_reference(algorithm: Any, parameters: Any, context: Any) -> RasterName | Drawable | None:
    """The parameter REFERENCE as `match_points` takes it; None if it is empty."""
    if is_null(given := parameters.get("REFERENCE")):
        return None
    if (layer := algorithm.parameterAsLayer(parameters, "REFERENCE", context)) is None:
        raise RbncError(tr("The reference {} cannot be opened as a layer.").format(given))
    return as_reference(layer)


class DrawnLayer(Drawable):
    """Web layers come through QGIS's own network settings, credentials and cache."""

    def __init__(self, layer: Any) -> None:
        self.name, self._tiles = layer.name(), 0
        if not layer.isValid():
            reason = layer.error().summary()
            raise RbncError(
                tr("The layer {} cannot be opened. {}").format(self.name, reason).strip()
            )
        self._layer = layer.clone()  # the user may remove theirs during the run
        self.crs, box = crs_wkt(layer.crs()), layer.extent()
        self.extent = Bounds(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())
        self.has_pixels = isinstance(layer, QgsRasterLayer)
        if self.has_pixels:
            self.pixel_sizes = tuple(layer.dataProvider().nativeResolutions())

    def __repr__(self) -> str:
        return f"<DrawnLayer {self._layer.publicSource()}>"

    def features(self) -> Any:
        return self._layer.clone() if isinstance(self._layer, QgsVectorLayer) else None

    def _spare_openstreetmap(self, size: tuple[int, int]) -> None:
        """Its tile usage policy forbids bulk downloads."""
        if _OPENSTREETMAP in unquote(self._layer.source()).lower():
            self._tiles += int(np.prod(np.ceil(np.divide(size, 256)) + 1))
            if self._tiles > _MOST_TILES:
                complaint = tr(
                    "This run would fetch over {:,} tiles from OpenStreetMap's own servers, which "
                    "its usage policy forbids. Use another tile server, or a local copy."
                )
                raise RbncError(complaint.format(_MOST_TILES))

    def draw(self, bounds: Bounds, size: tuple[int, int], feedback: Feedback) -> Array:
        self._spare_openstreetmap(size)
        layer = self._layer.clone()  # for this thread alone
        paint = _raster_block if self.has_pixels else _rendered
        image, errors = paint(layer, QgsRectangle(*bounds), size, feedback)
        feedback.step(1)
        image = image.convertToFormat(QImage.Format.Format_RGBA8888)
        colours = np.zeros((4, size[1], size[0]), np.uint8)
        if not image.isNull():
            values = np.frombuffer(image.constBits().asstring(image.sizeInBytes()), np.uint8)
            colours = values.reshape(size[1], size[0], 4).transpose(2, 0, 1)
        if not colours[3].any():
            complaint = tr("Nothing of the layer {} could be drawn around the image. {}")
            cause = errors[0] if errors else tr("It has no data there.")
            raise RbncError(complaint.format(self.name, cause))
        if errors and not colours[3].all():
            feedback.warn(tr("Part of the layer {} is missing. {}").format(self.name, errors[0]))
        # A mostly empty layer, such as one of roads, is an overlay: its gaps are blank paper.
        is_picture = self.has_pixels and (bool(errors) or colours[3].mean() > 128)
        return _on_white(colours, keep_gaps=is_picture)


def _symbol(kind: Any) -> Any:
    """Areas are filled, as land is against the sea; outlines part those that touch."""
    if kind == QgsWkbTypes.GeometryType.PolygonGeometry:
        outline = {"outline_color": "#787878", "outline_width": "1", "outline_width_unit": "Pixel"}
        return QgsFillSymbol.createSimple({"color": "#909090", **outline})
    if kind == QgsWkbTypes.GeometryType.LineGeometry:
        return QgsLineSymbol.createSimple({"color": "black", "width": "2", "width_unit": "Pixel"})
    return QgsMarkerSymbol.createSimple({"color": "black", "size": "5", "size_unit": "Pixel"})


def _raster_block(
    layer: Any, box: Any, size: tuple[int, int], feedback: Feedback
) -> tuple[Any, list[str]]:
    """The layer's picture and what went wrong. A map renderer would be up to a pixel off."""
    told, errors = QgsRasterBlockFeedback(), []

    def note_failure(reply: Any) -> None:
        if reply.error() != QNetworkReply.NetworkError.NoError:
            status = reply.attribute(QNetworkRequest.Attribute.HttpStatusCodeAttribute)
            reason = f"HTTP {status}" if status else reply.errorString()
            host = reply.request().url().host()  # the rest of the address may hold a key
            errors.append(tr("The server {} failed: {}.").format(host, reason))

    replies = QgsNetworkAccessManager.instance().finished[QgsNetworkReplyContent]
    replies.connect(note_failure)
    try:
        with _on_cancel(feedback, told.cancel):
            layer.renderer().setOpacity(1)
            if "type=xyz" in layer.source():
                image = _tiles(layer, box, size, told)
            else:
                image = layer.renderer().block(1, box, *size, told).image().copy()
    finally:
        replies.disconnect(note_failure)
    return image, errors + told.errors()


def _tiles(layer: Any, box: Any, size: tuple[int, int], told: Any) -> Any:
    """Newer QGIS rounds each tile outwards to whole pixels, so they are drawn enlarged."""
    (columns, rows), pixel = size, box.width() / size[0]
    parts = dict(part.partition("=")[::2] for part in layer.source().split("&"))
    coarser = sum(each > 1.01 * pixel for each in layer.dataProvider().nativeResolutions())
    parts["zmax"] = str(int(parts.get("zmin") or 0) + coarser)  # or deeper tiles would be fetched
    source = "&".join(f"{key}={value}" for key, value in parts.items())
    limited = QgsRasterLayer(source, layer.name(), layer.providerType())
    image = QImage(columns, rows, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    with QPainter(image) as painter:
        for top in range(0, rows, _STRIP):
            height, north = min(_STRIP, rows - top), box.yMaximum() - top * pixel
            strip = QgsRectangle(box.xMinimum(), north - height * pixel, box.xMaximum(), north)
            block = limited.dataProvider().block(1, strip, _FINER * columns, _FINER * height, told)
            if told.isCanceled():
                break
            smooth = Qt.TransformationMode.SmoothTransformation
            painter.drawImage(0, top, block.image().scaled(columns, height, transformMode=smooth))
    return image


def _rendered(
    layer: Any, box: Any, size: tuple[int, int], feedback: Feedback
) -> tuple[Any, list[str]]:
    """The same for vectors, in a style that suits matching, and for vector tiles and meshes."""
    layer.setScaleBasedVisibility(False)
    layer.setOpacity(1)
    if isinstance(layer, QgsVectorLayer):
        layer.setRenderer(QgsSingleSymbolRenderer(_symbol(layer.geometryType())))
    settings = QgsMapSettings()
    settings.setLayers([layer])
    settings.setDestinationCrs(layer.crs())
    settings.setOutputSize(QSize(*size))
    settings.setOutputDpi(_DPI)
    settings.setExtent(box)
    settings.setBackgroundColor(QColor(255, 255, 255, 0))
    settings.setFlag(QgsMapSettings.Flag.DrawLabeling, False)
    job, loop = QgsMapRendererSequentialJob(settings), QEventLoop()
    job.finished.connect(loop.quit)
    with _on_cancel(feedback, job.cancelWithoutBlocking):
        job.start()
        if job.isActive():
            loop.exec(QEventLoop.ProcessEventsFlag.ExcludeUserInputEvents)
    return job.renderedImage(), [error.message for error in job.errors()]


@contextmanager
def _on_cancel(feedback: Feedback, stop: Callable[[], object]) -> Iterator[None]:
    """Call `stop` if the user cancels while this thread waits in an event loop."""
    timer = QTimer()
    timer.timeout.connect(lambda: feedback.cancelled() and stop())
    timer.start(_POLL_MS)
    try:
        yield
    finally:
        timer.stop()


def _on_white(colours: Array, *, keep_gaps: bool) -> Array:
    """What is see-through shows white paper. With `keep_gaps`, what is empty stays so."""
    opacity = colours[3].astype(np.uint16)
    shown = np.empty(colours.shape, np.uint8)
    shown[:3] = 255 - (255 - colours[:3]) * opacity // 255
    shown[3] = colours[3] if keep_gaps else 255
    return shown
