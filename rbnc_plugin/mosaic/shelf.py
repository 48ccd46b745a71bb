"""Where half-drawn blocks wait for their other sheets: in memory, and past a limit on disk."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path

import numpy as np

from ..raster.patches import Window
from .composite import Composite

MEMORY_BYTES = 96 << 20


class Shelf:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._at_hand: dict[Window, Composite] = {}  # the longest unused first
        self._stored: dict[Window, Composite] = {}  # without their pixels
        self._bytes = 0

    def put(self, composite: Composite) -> None:
        self._at_hand[composite.window] = composite
        self._bytes += _size(composite)
        while self._bytes > MEMORY_BYTES:
            oldest = self._at_hand.pop(next(iter(self._at_hand)))
            self._bytes -= _size(oldest)
            with self._path(oldest.window).open("wb") as file:
                np.save(file, oldest.planes.ravel("K"))  # as they lie in memory, which is quick
                np.save(file, oldest.owners)
            self._stored[oldest.window] = replace(oldest, planes=np.empty(0), owners=np.empty(0))

    def take(self, window: Window) -> Composite | None:
        if composite := self._at_hand.pop(window, None):
            self._bytes -= _size(composite)
        elif composite := self._stored.pop(window, None):
            with self._path(window).open("rb") as file:
                composite.planes = composite.bands.blank(window.rows, window.columns)
                composite.planes.ravel("K")[:], composite.owners = np.load(file), np.load(file)
            self._path(window).unlink()
        return composite

    def _path(self, window: Window) -> Path:
        return self._folder / "block {} {} {} {}".format(*window)


def _size(composite: Composite) -> int:
    return composite.planes.nbytes + composite.owners.nbytes
