"""A map's earlier results, which must not hide the base map while its points are picked."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any

from qgis.core import QgsProject

from .project import Memory
from .source import Source

RESULT_SUFFIX = "_georeferenced"
_NUMBERED = f"{RESULT_SUFFIX}(_[0-9]+)?"


def is_named_as_result(path: Path, start: str | None = None) -> bool:
    """Whether the panel would offer this name, for any map or for the one named `start`."""
    return bool(re.fullmatch(f"{re.escape(start) if start else '.*'}{_NUMBERED}", path.stem))


class EarlierResults:
    def __init__(self, source: Source, memory: Memory) -> None:
        self._source, self._memory = source, memory
        self._hidden: set[str] = set()  # the ids of layers

    def hide(self) -> None:
        for entry in QgsProject.instance().layerTreeRoot().findLayers():
            if entry.itemVisibilityChecked() and self._is_result(entry.layer()):
                entry.setItemVisibilityChecked(False)
                self._hidden.add(entry.layerId())

    def show(self) -> None:
        while self._hidden:
            if entry := QgsProject.instance().layerTreeRoot().findLayer(self._hidden.pop()):
                entry.setItemVisibilityChecked(True)

    def _is_result(self, layer: Any) -> bool:
        if layer is None:
            return False
        path, output = Path(layer.source().partition("|")[0]), self._memory.recall("output")
        beside = path.parent == self._source.folder
        return bool(output and path == Path(output)) or (
            beside and is_named_as_result(path, self._source.sheet.stem)
        )
