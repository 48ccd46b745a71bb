"""What the project remembers: which map each layer shows, and a record of each map."""

from __future__ import annotations

import json
from dataclasses import replace
from itertools import count
from typing import Any

from qgis.core import QgsProject

from ..translation import tr
from .source import Source

_OF_THE_LAYER = "scan", "map", "hidden"  # all else that 0.2.0 kept with a layer is its map's


class Memory:
    """An entry in one of the project's tables."""

    def __init__(self, table: str, key: str, start: dict[str, Any] | None = None) -> None:
        self._table, self._key = table, key
        self._values: dict[str, Any] = _entries(table).get(key) or start or {}

    def recall(self, name: str) -> Any:
        return self._values.get(name, "")

    def remember(self, **values: Any) -> None:
        if any(self.recall(name) != value for name, value in values.items()):
            self._values.update(values)
            _write(self._table, {**_entries(self._table), self._key: self._values})


def with_its_map(source: Source, title: str | None) -> Source:
    """The layer with the map `title`, or else its last. A duplicate takes one of its own."""
    layer, scan = source.layer, source.sheet
    memory = Memory("layers", layer.id())
    if title is None and memory.recall("scan") == scan.name:
        title = memory.recall("map")
    elif title is None:
        taken = _taken_by_others(source) if source.is_raster else set()
        new = (tr("map {}").format(number) for number in count(2))
        titles = (each for titles in (map_titles(source), new) for each in titles)
        title = next(each for each in titles if each not in taken)
    sheet = scan.titled(title) if title else scan
    memory.remember(scan=scan.name, map=sheet.title)
    return replace(source, sheet=sheet)


def map_titles(source: Source) -> list[str]:
    """Of all maps on the scan: the one in hand, those in files, and those in the project alone."""
    start = _key(replace(source, sheet=replace(source.sheet, title="")))
    unsaved = (key for key, entry in _entries("sheets").items() if _is_unsaved(entry))
    titles = {key.removeprefix(start) for key in unsaved if key.startswith(start)}
    return sorted({source.sheet.title, *titles, *(each.title for each in source.sheet.maps())})


def memory_of(source: Source) -> Memory:
    """The record of the map in hand. It follows the image, whichever layer shows that."""
    sheet, layers = source.sheet, _entries("layers")
    of_layer = layers.get(source.layer.id(), {})
    start = {name: value for name, value in of_layer.items() if name not in _OF_THE_LAYER}
    if start:
        layers[source.layer.id()] = {n: of_layer[n] for n in _OF_THE_LAYER if n in of_layer}
        _write("layers", layers)
    identity = f"{sheet.name} {sheet.sample}"
    for entry in _entries("sheets").values():  # an image that has moved, with no files to follow it
        if entry.get("identity") == identity and _is_unsaved(entry) and not sheet.sidecar:
            start = {**entry, "output": ""}
    memory = Memory("sheets", _key(source), start)
    memory.remember(layer=source.layer.id(), identity=identity)
    return memory


def _taken_by_others(source: Source) -> set[str]:
    layer, project = source.layer, QgsProject.instance()
    return {
        entry.get("map", "")
        for key, entry in _entries("layers").items()
        if entry.get("scan") == source.sheet.name
        and key != layer.id()
        and project.mapLayer(key).source() == layer.source()
    }


def _key(source: Source) -> str:
    return f"{source.sheet.base or source.sheet.image}|{source.sheet.title}"


def _is_unsaved(entry: dict[str, Any]) -> bool:
    return bool(entry.get("points_problem") or entry.get("mask_problem"))


def _entries(table: str) -> dict[str, dict[str, Any]]:
    """Those of layers that are gone are dropped, unless they hold work that is in no file."""
    project = QgsProject.instance()
    return {
        key: entry
        for key, entry in json.loads(project.readEntry("rbnc", table, "{}")[0]).items()
        if project.mapLayer(entry.get("layer", key)) is not None
        or (table == "sheets" and _is_unsaved(entry))
    }


def _write(table: str, entries: dict[str, dict[str, Any]]) -> None:
    QgsProject.instance().writeEntry("rbnc", table, json.dumps(entries))
