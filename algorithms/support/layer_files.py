"""The files and tables that hold a layer of QGIS."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import QgsProviderRegistry, QgsVectorLayer

from ...rbnc_plugin.runtime import container
from ...rbnc_plugin.runtime.sidecars import sidecars
from ...rbnc_plugin.runtime.vector_file import open_vector


def layer_file(layer: Any) -> str:
    """The file that holds a layer, or "" if it lives elsewhere."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(parts.get("path") or "")


def layer_title(layer: Any) -> str:
    """Its name, or its table's: Processing calls a table that it opens itself after the file."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    file = Path(parts.get("path") or "")
    after_file = layer.name() in (file.stem, file.name.partition(".")[0])
    in_container = file.suffix.lower() in container.ENDINGS
    return str((after_file and in_container and parts.get("layerName")) or layer.name())


def layer_parts(layer: Any) -> list[str]:
    """What holds a layer: its table in a container, or else its file and sidecars."""
    parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    path, vector = Path(parts.get("path") or ""), isinstance(layer, QgsVectorLayer)
    if not path.name or not path.exists():
        return []
    if path.suffix.lower() not in container.ENDINGS:
        return [str(file) for file in (path, *sidecars(path, raster=not vector))]
    table = parts.get("layerName")
    if vector and not table:
        dataset = open_vector(path)
        table = dataset.GetLayer(int(parts.get("layerId") or 0)).GetName()
    return [f"{path}|layername={table}" if table else str(path)]
