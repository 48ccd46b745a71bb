"""Vector outputs. A file or a table takes its place only when the whole run has ended well."""

from __future__ import annotations

import codecs
import json
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from osgeo import ogr
from qgis.core import QgsFeatureSink, QgsField, QgsFieldConstraints, QgsFields, QgsWkbTypes
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMetaType, Qt, QVariant

from ...rbnc_plugin.base.errors import RbncError
from ...rbnc_plugin.runtime.container import tables
from ...rbnc_plugin.runtime.destination import split_address
from ...rbnc_plugin.runtime.output import readable, staged_table
from ...rbnc_plugin.translation import tr
from ...rbnc_plugin.vector.writer import (
    LayerWriter,
    Output,
    Schema,
    create_vector,
    free_names,
    pick_driver,
)
from .destinations import SinkAddress, appends, output_layer, sink_address
from .job import Job, qgis_crs
from .layer_files import layer_file
from .postgis import PostgisTable

Setter = Callable[[ogr.Feature, int, Any], object]


@dataclass(frozen=True)
class Sink:
    """An open vector output. `id` is the value to return for it."""

    id: str
    add: Callable[[list[Any]], object]  # takes QgsFeatures


@contextmanager
def open_sink(
    job: Job,
    name: str,
    fields: Any,
    wkb_type: Any,
    crs: str | None,
    *,
    like: Any = None,
    keep_ids: bool = True,
) -> Iterator[Sink]:
    """Open the vector output `name`.

    `like` is the layer whose fields come first in `fields`, and whose key and geometry column a
    file keeps. `keep_ids` is false if one of its features may come more than once.
    """
    address = sink_address(job, name)
    if address.provider == "ogr":
        with open_file(job, name, address) as (output, table, made):
            column = address.geometry_column
            yield Sink(
                made, file_adder(output, table, fields, wkb_type, crs, like, keep_ids, column)
            )
    elif address.provider == "postgres":
        database = PostgisTable(address.uri)
        fields = _renamed(fields, [database.geometry_column])
        with staged_table(database.commit, database.discard), ExitStack() as stack:
            draft = _qgis_sink(job, name, database.draft_address, fields, wkb_type, crs, stack)
            yield Sink(output_layer(job, name, database.address), draft.add)
    elif appends(job, name):
        held: list[Any] = []
        stack = ExitStack()
        layer = _qgis_sink(job, name, job.parameters[name], fields, wkb_type, crs, stack)
        with staged_table(partial(layer.add, held), stack.close):
            yield Sink(layer.id, held.extend)
    else:
        with ExitStack() as stack:
            yield _qgis_sink(job, name, job.parameters.get(name), fields, wkb_type, crs, stack)


def output_encoding(job: Job, name: str) -> str:
    """The encoding chosen in the dialog. Its default, "System", is UTF-8 for us."""
    chosen = getattr(job.parameters.get(name), "createOptions", {}).get("fileEncoding") or "System"
    if chosen.lower() == "system":
        return "UTF-8"
    try:
        known = codecs.lookup(chosen).name
    except LookupError:
        raise RbncError(tr("The encoding {} is not known. Choose UTF-8.").format(chosen)) from None
    return known.upper() if known.startswith(("cp", "utf")) else str(chosen)  # as GDAL spells it


def _qgis_sink(
    job: Job, name: str, value: Any, fields: Any, wkb_type: Any, crs: str | None, stack: ExitStack
) -> Sink:
    """A sink that QGIS makes for the parameter's `value`, and that `stack` closes."""
    writer, made = job.algorithm.parameterAsSink(
        {**job.parameters, name: value}, name, job.context, fields, wkb_type, qgis_crs(crs)
    )
    if writer is None:
        raise RbncError(job.algorithm.invalidSinkError(job.parameters, name))
    stack.callback(sip.delete, writer)

    def add(features: list[Any]) -> None:
        added = writer.addFeatures(features, QgsFeatureSink.Flag.FastInsert)
        if not (added and writer.flushBuffer()):
            raise RbncError(tr("Cannot write the output {}: {}").format(name, writer.lastError()))

    return Sink(made, add)


def _renamed(fields: Any, taken: list[str]) -> QgsFields:
    """QGIS would drop a field that has the geometry column's name."""
    renamed = QgsFields()
    for field, name in zip(map(QgsField, fields), free_names(fields.names(), taken)):
        field.setName(name)
        field.setConstraints(QgsFieldConstraints())
        renamed.append(field)
    return renamed


@contextmanager
def open_file(job: Job, name: str, address: SinkAddress) -> Iterator[tuple[Output, str, str]]:
    """The file of the output `name`, the name of its table there, and the output's id."""
    path, named = split_address(address.uri)
    table = named or Path(path).stem
    others = {*tables(Path(path)), *tables(readable(path))} - {table.lower()}
    driver, encoding = pick_driver(path, address.driver), output_encoding(job, name)
    with create_vector(address.uri, driver, job.inputs, job.feedback, encoding) as output:
        layer = f"{path}|layername={table}" if named or others else path
        yield output, table, output_layer(job, name, layer)


def file_adder(
    output: Output,
    table: str,
    fields: Any,
    wkb_type: Any,
    crs: str | None,
    like: Any,
    keep_ids: bool = True,
    geometry_column: str = "",
) -> Callable[[list[Any]], None]:
    """Make a table, and return what adds QgsFeatures to it. See `open_sink`."""
    features = _OgrFeatures(fields, like, geometry_column)
    writer = LayerWriter(output, table, features.schema, ogr_type(wkb_type), crs, keep_ids=keep_ids)

    def add(batch: list[Any]) -> None:
        for feature in batch:
            writer.write(features.of(feature), feature.geometry().asWkb().data())

    return add


def ogr_type(wkb_type: Any) -> int:
    flat = int(QgsWkbTypes.flatType(wkb_type))
    return int(ogr.GT_SetModifier(flat, QgsWkbTypes.hasZ(wkb_type), QgsWkbTypes.hasM(wkb_type)))


def _set_number(feature: ogr.Feature, place: int, value: Any) -> None:
    ogr._ogr.Feature_SetField(feature, place, value)  # SetField is slow to find the value's type


def _set_integer(feature: ogr.Feature, place: int, value: Any) -> None:
    feature.SetFieldInteger64(place, int(value))


def _set_text(feature: ogr.Feature, place: int, value: Any) -> None:
    feature.SetFieldString(place, value.asWkt() if hasattr(value, "asWkt") else str(value))


def _set_time(feature: ogr.Feature, place: int, value: Any) -> None:
    text = value if isinstance(value, str) else value.toString(Qt.DateFormat.ISODateWithMs)
    if text:
        feature.SetFieldString(place, text)
    else:
        feature.SetFieldNull(place)


def _set_json(feature: ogr.Feature, place: int, value: Any) -> None:
    text = json.dumps(value, ensure_ascii=False, default=lambda v: None if _is_null(v) else str(v))
    feature.SetFieldString(place, text)


def _set_bytes(feature: ogr.Feature, place: int, value: Any) -> None:
    feature.SetFieldBinaryFromHexString(place, bytes(value).hex())


def _is_null(value: Any) -> bool:
    return value is None or isinstance(value, QVariant)  # only NULL arrives as a QVariant


_TEXT = ogr.OFTString, ogr.OFSTNone, _set_text
_TYPES: dict[int, tuple[int, int, Setter]] = {
    getattr(QMetaType.Type, name): kind
    for names, kind in {
        "Bool": (ogr.OFTInteger, ogr.OFSTBoolean, _set_integer),
        "Int": (ogr.OFTInteger, ogr.OFSTNone, _set_integer),
        "UInt LongLong ULongLong": (ogr.OFTInteger64, ogr.OFSTNone, _set_integer),
        "Double": (ogr.OFTReal, ogr.OFSTNone, _set_number),
        "QDate": (ogr.OFTDate, ogr.OFSTNone, _set_time),
        "QTime": (ogr.OFTTime, ogr.OFSTNone, _set_time),
        "QDateTime": (ogr.OFTDateTime, ogr.OFSTNone, _set_time),
        "QByteArray": (ogr.OFTBinary, ogr.OFSTNone, _set_bytes),
        "QVariantMap QVariantList QStringList": (ogr.OFTString, ogr.OFSTJSON, _set_json),
    }.items()
    for name in names.split()
}


class _OgrFeatures:
    """QGIS's features as OGR would have read them from the layer's file."""

    def __init__(self, fields: Any, like: Any, geometry_column: str) -> None:
        self._key = _key_of(like)
        self._setters: list[tuple[int, Setter]] = []
        columns, definition = [], ogr.FeatureDefn()
        for index, field in enumerate(fields):
            if index != self._key:
                kind, subtype, setter = _TYPES.get(field.type(), _TEXT)
                columns.append(column := ogr.FieldDefn(field.name(), kind))
                column.SetSubType(subtype)
                if kind == ogr.OFTString or (kind == ogr.OFTReal and field.precision() > 0):
                    column.SetWidth(max(field.length(), 0))
                    column.SetPrecision(max(field.precision(), 0))
                column.SetAlternativeName(field.alias())
                definition.AddFieldDefn(column)
                self._setters.append((index, setter))
        key = "" if self._key is None else fields[self._key].name()
        from_text = like is not None and layer_file(like).lower().endswith((".csv", ".tsv"))
        self.schema = Schema(columns, key, geometry_column, from_text)
        self._feature = ogr.Feature(definition)

    def of(self, feature: Any) -> ogr.Feature:
        """The attributes, in one feature that each call fills anew."""
        values, filled = feature.attributes(), self._feature
        if self._key is not None:
            filled.SetFID(values[self._key])
        for place, (index, setter) in enumerate(self._setters):
            if _is_null(value := values[index]):
                filled.SetFieldNull(place)
            else:
                setter(filled, place, value)
        return filled


def _key_of(layer: Any) -> int | None:
    """The place of a key that is one whole number. Unsaved features may lack it, or repeat it."""
    if layer is None or layer.isModified() or len(keys := layer.primaryKeyAttributes()) != 1:
        return None
    kind, subtype, _setter = _TYPES.get(layer.fields()[keys[0]].type(), _TEXT)
    return keys[0] if kind in (ogr.OFTInteger, ogr.OFTInteger64) and not subtype else None
