"""Work off the main thread, of which only the latest counts."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from qgis.core import QgsCoordinateReferenceSystem
from qgis.PyQt.QtCore import QObject, pyqtSignal

from ..base.errors import Cancelled
from ..base.feedback import Feedback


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
