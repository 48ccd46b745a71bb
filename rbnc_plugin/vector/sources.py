"""A vector file or a layer of QGIS that is only read, to be matched or reported on."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from osgeo import ogr

from ..base.errors import RbncError
from ..coordinates.crs import to_wkt
from ..coordinates.source_view import defined_crs
from ..runtime.destination import split_address
from ..runtime.raster_names import raster_name
from ..runtime.vector_file import open_vector
from ..sheet.sheet import Sheet
from .arrow import has_columns, read_columns
from .files import FileLayer
from .mover import BATCH_FEATURES, in_batches
from .wkb import Packed


def sheet_unless_vector(source: Any) -> Sheet | None:
    """A raster's first map; None for a vector file or layer."""
    if hasattr(source, "getFeatures"):
        return None
    try:
        return Sheet.of(source)
    except RbncError:
        with suppress(RbncError):
            if open_vector(split_address(raster_name(source))[0]).GetLayerCount():
                return None
        raise


@dataclass(frozen=True, eq=False)
class VectorSource:
    name: str
    crs: str | None
    layer: Any  # a `FileLayer`, or a source of QGIS's features

    def features(self) -> Iterator[tuple[Any, bytes]]:
        if isinstance(self.layer, FileLayer):
            return self.layer.features()
        return ((each, each.geometry().asWkb().data()) for each in self.layer.getFeatures())

    def geometries(self) -> Iterator[Packed]:
        """In batches, by the fastest way."""
        file = self.layer
        by_columns = isinstance(file, FileLayer) and has_columns(file.layer, file.dataset)
        batches = (
            read_columns(file.layer, BATCH_FEATURES)
            if by_columns
            else in_batches(self.features(), 1)
        )
        return (geometries for _, geometries in batches)

    def label(self, feature: Any) -> tuple[int, str]:
        """A feature's id, and the value of its first field besides that."""
        if isinstance(self.layer, FileLayer):
            return feature.GetFID(), feature.GetFieldAsString(0) if feature.GetFieldCount() else ""
        values = zip(feature.fields().names(), feature.attributes())
        first = next((value for name, value in values if name != "fid"), None)
        return feature.id(), str(first) if isinstance(first, (str, int, float)) else ""


def vector_sources(source: Any) -> list[VectorSource]:
    """All layers of a file that have geometries, "file|layername=one", or QGIS's features."""
    if hasattr(source, "getFeatures"):
        crs = source.sourceCrs()
        label = defined_crs(to_wkt(crs)) if crs.isValid() else None
        return [VectorSource(source.sourceName(), label, source)]
    path, table = split_address(source)
    dataset, found = open_vector(path), []
    for layer in map(dataset.GetLayer, range(dataset.GetLayerCount())):
        if layer.GetGeomType() != ogr.wkbNone and table in (None, layer.GetName()):
            name = layer.GetName() if table or dataset.GetLayerCount() > 1 else Path(path).name
            file = FileLayer(dataset, layer, to_wkt(layer.GetSpatialRef()), layer.GetGeomType())
            found.append(VectorSource(name, defined_crs(file.crs), file))
    if not found:
        which = f"no layer '{table}'" if table else "no layer"
        raise RbncError(f"{path} has {which} with geometries.")
    return found
