"""What an algorithm must mind when a dialog runs it off the main thread."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from qgis.core import QgsCoordinateReferenceSystem
from qgis.PyQt.QtCore import QCoreApplication, QThread


def on_main_thread() -> bool:
    return bool(QThread.currentThread() == QCoreApplication.instance().thread())


@contextmanager
def fresh_crs_cache() -> Iterator[None]:
    """Keep the CRSs that a worker thread makes out of QGIS's cache.

    Qt ends an idle worker after half a minute. QGIS then strips the definition from each cached
    CRS that was made there, but goes on handing it out as valid if another thread has used it.
    A CRS outside the cache is left whole. Emptying the cache beforehand as well removes those
    that other algorithms have spoilt.
    """
    if on_main_thread():
        yield
        return
    QgsCoordinateReferenceSystem.invalidateCache()
    try:
        yield
    finally:
        QgsCoordinateReferenceSystem.invalidateCache()
