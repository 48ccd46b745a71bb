"""Writing vector files through OGR, for Python and for Processing alike."""

from __future__ import annotations

import codecs
import json
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr

from ..base.arrays import Array
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import spatial_reference
from ..runtime.destination import split_address
from ..runtime.gdal_state import gdal_errors, gdal_options
from ..runtime.output import PathLike, staged
from ..runtime.vector_file import open_vector
from .arrow import Columns
from .wkb import Packed

# Without these, GDAL drops features with no geometry, or changes fields' names.
_LAYER_OPTIONS = {
    "FlatGeobuf": ["SPATIAL_INDEX=NO"],
    "SQLite": ["LAUNDER=NO"],
}
_FILE_OPTIONS = {"GPX": ["GPX_USE_EXTENSIONS=YES"]}
# Databases have two columns of their own: the key and the geometry.
_OWN_COLUMNS = {
    "GPKG": ("fid", "geom"),
    "SQLite": ("ogc_fid", "GEOMETRY"),
    "OpenFileGDB": ("OBJECTID", "SHAPE"),
}
_RESERVED = {"CSV": ("WKT",), "SQLite": ("ogc_fid",)}  # GDAL reads these as no fields
_KEEP_KEYS = ("GPKG", "SQLite")  # which take any whole number for a key
_DRAWINGS = ("DXF", "DGN")  # which have only their own fields
_LISTS = (ogr.OFTIntegerList, ogr.OFTInteger64List, ogr.OFTRealList, ogr.OFTStringList)
_FACETS = ("SubType", "Width", "Precision", "Default", "DomainName", "AlternativeName", "Comment")
_LOSSES = ("has been truncated", "not successfully written", "couldn't be converted")


def pick_driver(path: PathLike, name: str | None) -> gdal.Driver:
    """The driver of that name, or else the first that writes files of the path's ending."""
    file = split_address(path)[0]
    for driver in map(gdal.GetDriver, range(gdal.GetDriverCount())):
        fact = driver.GetMetadataItem  # all of them together are slow to gather
        endings = [f".{ending}" for ending in (fact("DMD_EXTENSIONS") or "").split()]
        if name:
            fits = driver.ShortName.lower() == name.lower()
        else:
            fits = file.lower().endswith(tuple(endings))
        if fits and endings and fact("DCAP_VECTOR") and fact("DCAP_CREATE"):
            return driver
    raise RbncError(
        f"GDAL writes no vector files of the format '{name or Path(file).suffix}'. "
        "End the name with .gpkg for a GeoPackage."
    )


def free_names(wanted: Iterable[str], taken: Iterable[str]) -> list[str]:
    """The names, each with a number if it is taken in any case. Such a name fits a shapefile."""
    wanted, names = list(wanted), []
    used = {name.casefold() for name in taken}
    reserved = {name.casefold() for name in wanted}
    for name in wanted:
        if name.casefold() in used:
            numbered = (f"{name[:8]}_{number}" for number in count(2))
            name = next(each for each in numbered if each.casefold() not in used | reserved)
        used.add(name.casefold())
        names.append(name)
    return names


@dataclass(frozen=True)
class Schema:
    """The columns of the features that a `LayerWriter` is given."""

    fields: Sequence[ogr.FieldDefn]
    key: str = ""  # the name under which the features' ids are a column, if they are one
    geometry_column: str = ""
    from_text: bool = False  # whether a field named WKT is the geometry, as in a CSV file

    @classmethod
    def of(cls, layer: ogr.Layer, dataset: gdal.Dataset) -> Schema:
        key = layer.GetFIDColumn()
        is_field = key.casefold() in (field.name.casefold() for field in layer.schema)
        from_text = dataset.GetDriver().ShortName == "CSV"
        return cls(layer.schema, "" if is_field else key, layer.GetGeometryColumn(), from_text)


class Output:
    """A vector file that is being written. Only this object refers to the open dataset."""

    def __init__(self, driver: gdal.Driver, draft: Path, encoding: str, feedback: Feedback) -> None:
        self.driver, self.encoding, self.feedback = driver, encoding, feedback
        self.format, self.written, self.has_nulls = driver.ShortName, 0, False
        options = _FILE_OPTIONS.get(self.format, [])
        self.dataset = driver.Create(str(draft), 0, 0, 0, gdal.GDT_Unknown, options)

    def copy_domains(self, source: gdal.Dataset) -> None:
        """Keep the fields' lists of allowed values, where the format has them."""
        if self.dataset.TestCapability(ogr.ODsCAddFieldDomain):
            layers = map(source.GetLayer, range(source.GetLayerCount()))
            names = {field.GetDomainName() for layer in layers for field in layer.schema}
            for domain in filter(None, map(source.GetFieldDomain, sorted(names - {""}))):
                self.dataset.AddFieldDomain(domain)


@contextmanager
def create_vector(
    path: PathLike,
    driver: gdal.Driver,
    inputs: Sequence[PathLike],
    feedback: Feedback,
    encoding: str = "UTF-8",
) -> Iterator[Output]:
    """A new file, which takes its place only when the block ends without an error.

    `encoding` serves the formats that leave a choice: shapefiles, MapInfo's and CSV.
    """
    file = split_address(path)[0]
    with staged(path, inputs, "vector", feedback) as draft:
        with gdal_errors(f"Cannot write {file}") as warnings:
            output = Output(driver, draft, encoding, feedback)
            try:
                whole = output.dataset.TestCapability(ogr.ODsCTransactions)
                if whole:
                    output.dataset.StartTransaction()
                yield output
                if whole:
                    output.dataset.CommitTransaction()
            finally:
                output.dataset = None  # closes the file
        for warning in warnings:
            if any(loss in warning for loss in _LOSSES):
                raise RbncError(
                    f"{file} cannot hold every value, in the format {output.format} and the "
                    f"encoding {encoding}. Write a GeoPackage. GDAL says: {warning}"
                )
        if output.has_nulls and _count_features(draft) < output.written:
            raise RbncError(
                f"The format {output.format} drops features that have no geometry. "
                "Write a GeoPackage."
            )
        if output.format == "CSV" and draft.is_file():
            recode(draft, encoding)


def recode(draft: Path, encoding: str) -> None:
    """Turn a text file from UTF-8, the only one that GDAL writes, into `encoding`."""
    if codecs.lookup(encoding).name == "utf-8":
        return
    original = draft.replace(draft.parent.with_name("utf-8"))
    with (
        original.open(encoding="utf-8-sig", newline="") as lines,
        draft.open("w", encoding=encoding, newline="") as recoded,
    ):
        try:
            recoded.writelines(lines)
        except UnicodeEncodeError as error:
            raise RbncError(
                f"The encoding {encoding} has no '{error.object[error.start]}'. "
                f"Write {draft.name} in UTF-8."
            ) from error


def _count_features(path: Path) -> int:
    dataset = open_vector(path)
    return sum(dataset.GetLayer(i).GetFeatureCount() for i in range(dataset.GetLayerCount()))


class LayerWriter:
    """A new layer with the columns of `schema`, and `more` of real numbers.

    Every value arrives. The key stays the key where the format has one and `keep_ids` says that
    no feature comes twice; otherwise it becomes a field. A field whose name is taken gets a number.
    """

    def __init__(
        self,
        output: Output,
        name: str,
        schema: Schema,
        geometry_type: int,
        crs: str | None,
        more: Sequence[str] = (),
        keep_ids: bool = True,
    ) -> None:
        self._output, self._spatial = output, geometry_type != ogr.wkbNone
        self._keep_ids = keep_ids and bool(schema.key) and output.format in _KEEP_KEYS
        fields = [_storable(field, output, keep_ids) for field in schema.fields]
        if schema.key and not self._keep_ids:
            key = "point_fid" if schema.key == "fid" and not keep_ids else schema.key
            fields.insert(0, ogr.FieldDefn(key, ogr.OFTInteger64))
        first = len(fields) - len(schema.fields)
        fields += [ogr.FieldDefn(each, ogr.OFTReal) for each in more]
        self._reserved = _RESERVED.get(output.format, ()) if self._spatial else ()
        self._names = free_names((field.name for field in fields), self._reserved)
        self._layer = self._create(name, schema, geometry_type, crs)
        own_names = [field.name for field in schema.fields]
        self._unrenamed = self._keep_ids and self._names[: len(own_names)] == own_names
        places = self._add_fields(fields, schema)
        self._key_place = places[0] if first else -1
        self._own = places[first : first + len(schema.fields)]
        self._more = places[first + len(schema.fields) :]
        self._lists = [  # as JSON text, which GDAL writes by itself only in newer releases
            (index, place)
            for index, (field, place) in enumerate(zip(schema.fields, self._own))
            if place >= 0 and field.type in _LISTS and fields[first + index].type == ogr.OFTString
        ]
        self._feature = ogr.Feature(self._layer.GetLayerDefn())

    def _create(self, name: str, schema: Schema, kind: int, crs: str | None) -> ogr.Layer:
        output = self._output
        if self._spatial and output.driver.GetMetadataItem("DCAP_NONSPATIAL"):
            raise RbncError(f"The format {output.driver.LongName} cannot hold geometries.")
        reference = spatial_reference(crs) if crs and self._spatial else None
        if output.format == "GeoJSON" and reference and not reference.GetAuthorityCode(None):
            raise RbncError("GeoJSON cannot name a CRS that has no code. Write a GeoPackage.")
        options = list(_LAYER_OPTIONS.get(output.format, ()))
        if output.format == "CSV" and self._spatial:
            options.append("GEOMETRY=AS_WKT")
        if output.format in _OWN_COLUMNS:
            key, geometry = _OWN_COLUMNS[output.format]
            wanted = schema.key if self._keep_ids else key, schema.geometry_column or geometry
            key, geometry = free_names(wanted, self._names)
            options += [f"FID={key}", f"GEOMETRY_NAME={geometry}"]
        if output.format in ("ESRI Shapefile", "MapInfo File"):
            options.append(f"ENCODING={output.encoding}")
        with gdal_options(SHAPE_ENCODING=output.encoding):  # which QGIS clears for the process
            return output.dataset.CreateLayer(name, reference, kind, options)

    def _add_fields(self, fields: list[ogr.FieldDefn], schema: Schema) -> list[int]:
        """Each field's place in the layer, or -1."""
        output, definition = self._output, self._layer.GetLayerDefn()
        own = [] if output.format == "CSV" else self._layer.schema  # as in DXF and KML
        built_in = {field.name.casefold(): place for place, field in enumerate(own)}
        places, left_out = [], []
        for field, name in zip(fields, self._names):
            if schema.from_text and field.name.upper() == "WKT" and "WKT" in self._reserved:
                places.append(-1)  # the new geometry takes its place
            elif name.casefold() in built_in:
                places.append(built_in[name.casefold()])
            elif output.format in _DRAWINGS:
                places.append(-1)
                left_out.append(name)
            else:
                if name != field.name:
                    output.feedback.info(f"The field '{field.name}' is written as '{name}'.")
                    field.SetName(name)
                self._layer.CreateField(field)
                places.append(definition.GetFieldCount() - 1)
        if left_out:
            output.feedback.warn(f"{output.format} has no place for: {', '.join(left_out)}.")
        return places

    @property
    def takes_columns(self) -> bool:
        """Whether `write_columns` serves: the key and every field have kept their names."""
        return self._output.format == "GPKG" and self._unrenamed

    def write_columns(self, columns: Columns, geometries: Packed, values: Array) -> None:
        """`write` for a whole batch, with a row of `values` for each of the `more` fields."""
        names = self._names[len(self._names) - len(self._more) :]
        columns.write(self._layer, geometries, dict(zip(names, values)))
        self._output.written += len(geometries)

    def write(self, original: ogr.Feature, wkb: bytes, values: Sequence[Any] = ()) -> None:
        """Write the attributes and style of `original`, with a new geometry and `more` values."""
        feature = self._feature
        feature.SetFromWithMap(original, True, self._own)
        for index, place in self._lists:
            if (items := original.GetField(index)) is not None:
                feature.SetFieldString(place, json.dumps(items, ensure_ascii=False))
        if self._keep_ids:
            feature.SetFID(original.GetFID())
        elif self._key_place >= 0:
            feature.SetFieldInteger64(self._key_place, original.GetFID())
        if wkb:
            feature.SetGeometry(ogr.CreateGeometryFromWkb(wkb))
        elif self._spatial:
            feature.SetGeometry(None)
            self._output.has_nulls = True
        self._output.written += 1
        for place, value in zip(self._more, values):
            if place < 0:
                continue
            if value is None:
                feature.SetFieldNull(place)
            else:  # SetField itself spends twice as long on finding the value's type
                ogr._ogr.Feature_SetField(feature, place, value)
        if self._layer.CreateFeature(feature):
            raise RuntimeError(f"feature {original.GetFID()} was refused")


def _storable(field: ogr.FieldDefn, output: Output, unique: bool) -> ogr.FieldDefn:
    """A copy of the field, as text if the format has no such type."""
    types = (output.driver.GetMetadataItem("DMD_CREATIONFIELDDATATYPES") or "").split()
    cut_to_dates = output.format == "ESRI Shapefile" and field.type == ogr.OFTDateTime
    as_text = field.type in (*_LISTS, ogr.OFTBinary, ogr.OFTDate, ogr.OFTTime, ogr.OFTDateTime)
    if cut_to_dates or (as_text and ogr.GetFieldTypeName(field.type) not in types):
        copy = ogr.FieldDefn(field.name, ogr.OFTString)
        copy.SetSubType(ogr.OFSTJSON if field.type in _LISTS else ogr.OFSTNone)
        return copy
    copy = ogr.FieldDefn(field.name, field.type)
    for facet in _FACETS:
        if hasattr(field, f"Get{facet}") and (value := getattr(field, f"Get{facet}")()):
            getattr(copy, f"Set{facet}")(value)
    copy.SetNullable(field.IsNullable())
    copy.SetUnique(unique and field.IsUnique())
    return copy
