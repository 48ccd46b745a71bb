"""A file of several vector layers, which the panel opens and places whole."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from qgis.core import Qgis, QgsProject, QgsProviderRegistry, QgsVectorLayer, QgsWkbTypes

_WHOLE = "rbnc/whole"  # a property of the layers that were opened together


def file_of(layer: Any) -> str:
    address = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
    return str(address.get("path") or "")


def is_dxf(layer: Any) -> bool:
    return file_of(layer).lower().endswith(".dxf")


def is_whole(layer: Any) -> bool:
    """Whether the layer stands for its file. QGIS shows a DXF as points, lines and areas."""
    return is_dxf(layer) or bool(layer.customProperty(_WHOLE) and len(tables(file_of(layer))) > 1)


def shown_with(layer: Any) -> list[Any]:
    """The layer, and the others of the project that are placed with it, from the top down."""
    if not (is_dxf(layer) or layer.customProperty(_WHOLE)):
        return [layer]
    others = QgsProject.instance().layerTreeRoot().layerOrder()
    own = [
        one for one in others if isinstance(one, QgsVectorLayer) and file_of(one) == file_of(layer)
    ]
    return own if layer in own else [layer, *own]


def _parts(path: str, *flags: Any) -> list[Any]:
    files = QgsProviderRegistry.instance().providerMetadata("ogr")
    parts = files.querySublayers(path, *flags)
    return [part for part in parts if part.wkbType() != QgsWkbTypes.Type.NoGeometry]


def tables(path: str) -> list[str]:
    """The addresses of the file's layers that have geometries."""
    return [part.uri() for part in _parts(path)]


def add_layers(path: str, crs: Any = None) -> list[Any]:
    """Show all of a vector file in the project. The layer with most lines comes first."""
    project, layers = QgsProject.instance(), []
    shown = {layer.source(): layer for layer in project.mapLayers().values()}
    parts = _parts(path, Qgis.SublayerQueryFlag.ResolveGeometryType)
    for part in sorted(parts, key=lambda part: -int(QgsWkbTypes.geometryType(part.wkbType()))):
        if (layer := shown.get(part.uri())) is None:
            name = Path(path).stem if part.name() == "entities" else part.name()
            if sum(other.name() == part.name() for other in parts) > 1:
                name += f" ({QgsWkbTypes.displayString(QgsWkbTypes.flatType(part.wkbType()))})"
            options = QgsVectorLayer.LayerOptions()
            options.skipCrsValidation = True  # a drawing has none
            layer = QgsVectorLayer(part.uri(), name, "ogr", options)
            if crs is not None and not layer.crs().isValid():
                layer.setCrs(crs)
            project.addMapLayer(layer)
        layer.setCustomProperty(_WHOLE, True)
        layers.append(layer)
    points = QgsWkbTypes.GeometryType.PointGeometry
    return sorted(layers, key=lambda one: (one.geometryType() == points, -one.featureCount()))
