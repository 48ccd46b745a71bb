"""Outputs that the project already shows: their layers are refreshed in place."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsDataProvider,
    QgsDataSourceUri,
    QgsProject,
    QgsProviderRegistry,
    QgsRasterLayer,
)

from .worker_thread import on_main_thread


def refresh_loaded(outputs: Iterable[Any], context: Any) -> None:
    """Reopen the layers that show any of a run's `outputs`, and load no second layer for them.

    A layer keeps its name, its style and its place in the legend.
    """
    if not on_main_thread():  # a step of a modeler chain before QGIS 3.36; layers are off limits
        return
    loading = context.layersToLoadOnCompletion()
    layers = list((context.project() or QgsProject.instance()).mapLayers().values())
    for output in chain(*(each if isinstance(each, list) else [each] for each in outputs)):
        if not isinstance(output, str):
            continue
        for layer in layers:
            if not _shows(layer, output) or layer.isEditable():
                continue
            _reopen(layer)
            details = loading.pop(output, None)
            if details is not None and details.postProcessor() is not None:
                details.postProcessor().postProcessLayer(layer, context, None)
    context.setLayersToLoadOnCompletion(loading)


def _shows(layer: Any, output: str) -> bool:
    """Whether a layer's data is `output`: a file, a table in one, a database table or a folder."""
    provider = layer.providerType()
    if provider == "postgres":
        return _table(layer.source()) == _table(output.partition("://")[2] or output)
    if provider not in ("gdal", "ogr"):
        return False
    path, table = _file(provider, layer.source())
    new_path, new_table = _file(provider, output)
    if new_path.is_dir():
        return new_path in path.parents
    if table and not new_table:
        return path == new_path and (table == new_path.stem.casefold() or _is_alone(layer))
    return path == new_path and (not table or table == new_table)


def _file(provider: str, address: str) -> tuple[Path, str]:
    parts = QgsProviderRegistry.instance().decodeUri(provider, address)
    path = os.path.realpath(parts.get("path") or address)
    return Path(path), str(parts.get("layerName") or "").casefold()


def _is_alone(layer: Any) -> bool:
    """Whether the layer's file, as it is now, holds one layer only, and of that name."""
    path, table = _file(layer.providerType(), layer.source())
    parts = QgsProviderRegistry.instance().querySublayers(str(path))
    return [part.name().casefold() for part in parts] == [table]


def _table(address: str) -> tuple[str, ...]:
    uri = QgsDataSourceUri(address)
    return uri.service(), uri.host(), uri.port(), uri.database(), uri.schema(), uri.table()


def _reopen(layer: Any) -> None:
    bands = _bands(layer)
    options = QgsDataProvider.ProviderOptions()
    options.transformContext = layer.transformContext()
    with _keeping_aux_xml(layer):
        layer.reload()  # lets go of the old file, which QGIS would otherwise share with the new
    layer.setDataSource(layer.source(), layer.name(), layer.providerType(), options)
    if layer.isValid() and _bands(layer) != bands:  # then the old style cannot fit
        fresh = QgsRasterLayer(layer.source())
        layer.setRenderer(fresh.renderer().clone())
    layer.triggerRepaint()


def _bands(layer: Any) -> list[tuple[int, int]]:
    if not isinstance(layer, QgsRasterLayer) or not layer.isValid():
        return []
    data, numbers = layer.dataProvider(), range(1, layer.bandCount() + 1)
    return [(data.dataType(band), data.colorInterpretation(band)) for band in numbers]


@contextmanager
def _keeping_aux_xml(layer: Any) -> Iterator[None]:
    """On closing the old raster, GDAL writes its statistics and position over the new one's."""
    if layer.providerType() != "gdal":
        yield
        return
    sidecar = Path(f"{_file('gdal', layer.source())[0]}.aux.xml")
    content = sidecar.read_bytes() if sidecar.exists() else None
    yield
    if content is None:
        sidecar.unlink(missing_ok=True)
    else:
        sidecar.write_bytes(content)
