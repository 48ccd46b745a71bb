"""Features in columns, through GDAL's Arrow interface: several times faster than one by one.

The attributes stay in GDAL's memory from reading to writing. Only the geometry's column is looked
at and exchanged, by way of the two structures of Arrow's C data interface, whose layout is fixed.
"""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from ctypes import POINTER, c_char_p, c_int64, c_void_p
from dataclasses import dataclass
from typing import Any

import numpy as np
from osgeo import gdal, ogr

from ..base.arrays import Array
from .wkb import Packed

# These come back from Arrow as they went in. Times lose their zones, and coded values their codes.
_PLAIN = (ogr.OFTInteger, ogr.OFTInteger64, ogr.OFTReal, ogr.OFTString, ogr.OFTDate)
_NULLABLE = 2


class _Array(ctypes.Structure):
    _fields_ = (
        *(
            (name, c_int64)
            for name in ("length", "null_count", "offset", "n_buffers", "n_children")
        ),
        *((name, POINTER(c_void_p)) for name in ("buffers", "children")),
        *((name, c_void_p) for name in ("dictionary", "release", "private_data")),
    )


class _ArrowSchema(ctypes.Structure):
    _fields_ = (
        *((name, c_char_p) for name in ("format", "name", "metadata")),
        *((name, c_int64) for name in ("flags", "n_children")),
        ("children", POINTER(c_void_p)),
        *((name, c_void_p) for name in ("dictionary", "release", "private_data")),
    )


def has_columns(layer: ogr.Layer, dataset: gdal.Dataset) -> bool:
    """Whether the layer can go into a GeoPackage by columns, and arrive as it would otherwise."""
    return (
        hasattr(layer, "WriteArrowBatch")  # since GDAL 3.8
        and dataset.GetDriver().ShortName == "GPKG"
        and os.path.isfile(dataset.GetDescription())
        and bool(layer.GetFIDColumn() and layer.GetGeometryColumn())
        and all(field.type in _PLAIN and not field.GetDomainName() for field in layer.schema)
    )


@dataclass(frozen=True, eq=False)
class Columns:
    """A batch of features, as GDAL gave it."""

    schema: ogr.ArrowSchema
    array: ogr.ArrowArray
    key: str
    geometry: str

    def _parts(self) -> tuple[_ArrowSchema, _Array, int]:
        """The two structures, and the place of the geometry among their children."""
        schema = _ArrowSchema.from_address(self.schema._getPtr())
        names = [
            _ArrowSchema.from_address(each).name for each in schema.children[: schema.n_children]
        ]
        return (
            schema,
            _Array.from_address(self.array._getPtr()),
            names.index(self.geometry.encode()),
        )

    def geometries(self) -> Packed:
        _, array, place = self._parts()
        column = _Array.from_address(array.children[place])
        offsets = np.frombuffer(
            ctypes.string_at(column.buffers[1], 4 * column.length + 4), np.int32
        )
        packed = Packed(
            ctypes.string_at(column.buffers[2], int(offsets[-1])), offsets.astype(np.intp)
        )
        if packed.little_endian:
            return packed
        read = (wkb and ogr.CreateGeometryFromWkb(wkb) for wkb in packed.split())
        return Packed.of([each and bytes(each.ExportToIsoWkb(ogr.wkbNDR)) for each in read])

    def write(self, layer: ogr.Layer, geometries: Packed, more: dict[str, Array]) -> None:
        """Write the features with new geometries, and `more` columns in which NaN is null."""
        schema, array, place = self._parts()
        offsets, data = (
            geometries.offsets.astype(np.int32),
            np.frombuffer(geometries.data, np.uint8),
        )
        tables: list[tuple[Array, ...]] = [(np.diff(offsets) > 0, offsets, data)]
        tables += [(np.isfinite(values), np.ascontiguousarray(values)) for values in more.values()]
        # The structures hold bare addresses, so these lists must live until all is written.
        buffers = [(np.packbits(valid, bitorder="little"), *rest) for valid, *rest in tables]
        columns = [
            _Array(array.length, int((~table[0]).sum()), 0, len(own), 0, _addresses(own))
            for table, own in zip(tables, buffers)
        ]
        fields = [_ArrowSchema(b"g", name.encode(), None, _NULLABLE) for name in more]
        children = array.children[: array.n_children]
        children[place], *added = map(ctypes.addressof, columns)
        described = [*schema.children[: schema.n_children], *map(ctypes.addressof, fields)]
        options = [f"FID={self.key}", f"GEOMETRY_NAME={self.geometry}"]
        with _children(array, children + added), _children(schema, described):
            if layer.WriteArrowBatch(self.schema, self.array, options):
                raise RuntimeError("a batch of features was refused")


def read_columns(layer: ogr.Layer, features: int) -> Iterator[tuple[Columns, Packed]]:
    """Batches of so many features, each with its geometries."""
    stream = layer.GetArrowStream([f"MAX_FEATURES_IN_BATCH={features}"])
    schema, key, geometry = stream.GetSchema(), layer.GetFIDColumn(), layer.GetGeometryColumn()
    while (array := stream.GetNextRecordBatch()) is not None:
        columns = Columns(schema, array, key, geometry)
        yield columns, columns.geometries()


def _addresses(arrays: Sequence[Array]) -> Any:
    return (c_void_p * len(arrays))(*(array.ctypes.data for array in arrays))


@contextmanager
def _children(parent: _Array | _ArrowSchema, children: list[int]) -> Iterator[None]:
    """Lend the structure other children. GDAL frees it by its own."""
    own = parent.n_children, ctypes.cast(parent.children, c_void_p).value or 0
    parent.n_children, parent.children = len(children), (c_void_p * len(children))(*children)
    try:
        yield
    finally:
        parent.n_children, parent.children = own[0], ctypes.cast(own[1], POINTER(c_void_p))
