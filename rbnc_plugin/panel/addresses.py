"""Opening a IIIF image or annotation by its address, from a server that may be slow."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from html import escape
from typing import NamedTuple, TypeVar

from qgis.PyQt.QtCore import Qt, QTimer
from qgis.PyQt.QtWidgets import QInputDialog, QMessageBox, QProgressDialog, QWidget

from ..base.errors import Cancelled, RbncError
from ..gcps.file import GcpFile
from ..gcps.formats.iiif import image_address
from ..runtime.raster_file import open_raster
from ..runtime.raster_names import is_address, raster_name
from ..translation import tr

Result = TypeVar("Result")
_LOOK = 30  # ms between two looks for the answer


class Fetched(NamedTuple):
    image: str  # as a layer's source
    annotation: str | None  # the text of the one that led to it


def ask_for_address(parent: QWidget) -> Fetched:
    """An annotation's image is fetched only once the user has seen its address."""
    title, question = tr("Open by Address"), tr("A IIIF image's info.json, or an annotation")
    address, given = QInputDialog.getText(parent, title, question)
    if not given or not (address := address.strip()):
        raise Cancelled
    if not is_address(address):
        raise RbncError(tr("An address begins with https:// or http://."))
    image, annotation = address, None
    if not address.endswith("/info.json"):
        file = GcpFile(address)
        annotation = _waited_for(parent, address, lambda: file.text)
        if not (image := image_address(file) or ""):
            raise RbncError(tr("That is neither an info.json nor an annotation on an image."))
        question = tr("Open its image, {}?").format(escape(image))
        if QMessageBox.question(parent, title, question) != QMessageBox.StandardButton.Yes:
            raise Cancelled
    _waited_for(parent, image, lambda: open_raster(image))  # which gives the reason for a failure
    return Fetched(str(raster_name(image)), annotation)


def _waited_for(parent: QWidget, address: str, fetch: Callable[[], Result]) -> Result:
    """GDAL cannot break a request off, so after a cancel its thread is left to end by itself."""
    answer: Future[Result] = Future()

    def run() -> None:
        try:
            answer.set_result(fetch())
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    text = tr("Waiting for {}…").format(escape(address.split("/")[2]))
    dialog = QProgressDialog(text, tr("Cancel"), 0, 0, parent, windowTitle=tr("Open by Address"))
    dialog.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
    QTimer(dialog, timeout=lambda: answer.done() and dialog.accept()).start(_LOOK)
    if not dialog.exec():
        raise Cancelled
    return answer.result()
