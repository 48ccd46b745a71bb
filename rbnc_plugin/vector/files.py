"""Reading and writing vector files through OGR."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from osgeo import gdal, ogr

from ..coordinates.crs import spatial_reference
from ..engine.errors import RbncError
from ..engine.feedback import Feedback
from ..runtime.gdal_errors import gdal_errors
from ..runtime.output import PathLike, staged
from .mover import free_names

# Without these, GDAL drops geometries, features with no geometry, or letters beyond Latin-1.
_LAYER_OPTIONS = {
    "CSV": ["GEOMETRY=AS_WKT"],
    "ESRI Shapefile": ["ENCODING=UTF-8"],
    "FlatGeobuf": ["SPATIAL_INDEX=NO"],
}


def open_vector(path: PathLike) -> gdal.Dataset:
    with gdal_errors(f"Cannot read {path} as a vector layer"):
        return gdal.OpenEx(os.fspath(path), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR)


def read_features(layer: ogr.Layer) -> Iterator[tuple[ogr.Feature, bytes]]:
    """Each feature, with its geometry as WKB."""
    layer.ResetReading()
    for feature in iter(layer.GetNextFeature, None):
        # The method of this name keeps a weak set for each feature, which costs a fifth of the job.
        geometry = ogr._ogr.Feature_GetGeometryRef(feature)
        wkb = b"" if geometry is None else bytes(geometry.ExportToIsoWkb(ogr.wkbNDR))
        yield feature, wkb


def pick_driver(path: PathLike, name: str | None) -> gdal.Driver:
    """The driver of that name, or else the first that writes files of the path's ending."""
    for driver in map(gdal.GetDriver, range(gdal.GetDriverCount())):
        facts = driver.GetMetadata() or {}
        endings = [f".{ending}" for ending in facts.get("DMD_EXTENSIONS", "").split()]
        if name:
            fits = driver.ShortName.lower() == name.lower()
        else:
            fits = os.fspath(path).lower().endswith(tuple(endings))
        if fits and endings and "DCAP_VECTOR" in facts and "DCAP_CREATE" in facts:
            if "DCAP_NONSPATIAL" in facts:
                raise RbncError(f"The format {driver.LongName} cannot hold geometries.")
            return driver
    raise RbncError(
        f"GDAL writes no vector files of the format '{name or Path(path).suffix}'. "
        "End the name with .gpkg for a GeoPackage."
    )


class Output:
    """A vector file that is being written. Only this object refers to the open dataset."""

    def __init__(self, driver: gdal.Driver, draft: Path) -> None:
        self.format, self.written, self.has_nulls = driver.ShortName, 0, False
        self.dataset = driver.Create(str(draft), 0, 0, 0, gdal.GDT_Unknown)

    def copy_domains(self, source: gdal.Dataset) -> None:
        """Keep the fields' lists of allowed values, where the format has them."""
        if self.dataset.TestCapability(ogr.ODsCAddFieldDomain):
            layers = map(source.GetLayer, range(source.GetLayerCount()))
            names = {field.GetDomainName() for layer in layers for field in layer.schema}
            for domain in filter(None, map(source.GetFieldDomain, sorted(names - {""}))):
                self.dataset.AddFieldDomain(domain)


@contextmanager
def create_vector(
    path: PathLike, driver: gdal.Driver, inputs: Sequence[PathLike], feedback: Feedback
) -> Iterator[Output]:
    """A new file, which takes its place only when the block ends without an error."""
    with staged(path, inputs, "vector", feedback) as draft, gdal_errors(f"Cannot write {path}"):
        output = Output(driver, draft)
        try:
            whole = output.dataset.TestCapability(ogr.ODsCTransactions)
            if whole:
                output.dataset.StartTransaction()
            yield output
            if whole:
                output.dataset.CommitTransaction()
        finally:
            output.dataset = None  # closes the file
        if output.has_nulls and _count_features(draft) < output.written:
            raise RbncError(
                f"The format {output.format} drops features that have no geometry. "
                "Write a GeoPackage."
            )


def _count_features(path: Path) -> int:
    dataset = open_vector(path)
    return sum(dataset.GetLayer(i).GetFeatureCount() for i in range(dataset.GetLayerCount()))


class LayerWriter:
    """A new layer with the fields of `like`, and more of real numbers."""

    def __init__(
        self,
        output: Output,
        name: str,
        like: ogr.Layer,
        geometry_type: int,
        crs: str | None,
        more: Sequence[str],
        keep_ids: bool,
    ) -> None:
        options, fields = list(_LAYER_OPTIONS.get(output.format, ())), like.schema
        self._keep_ids = keep_ids and bool(like.GetFIDColumn()) and output.format == "GPKG"
        if self._keep_ids:
            options.append(f"FID={like.GetFIDColumn()}")
        elif output.format == "GPKG":  # an ordinary field may be called "fid" too
            options.append(f"FID={free_names(['fid'], (field.name for field in fields))[0]}")
        reference = spatial_reference(crs) if crs else None
        if output.format == "GeoJSON" and reference and not reference.GetAuthorityCode(None):
            raise RbncError("GeoJSON cannot name a CRS that has no code. Write a GeoPackage.")
        self._layer = output.dataset.CreateLayer(name, reference, geometry_type, options)
        definition = self._layer.GetLayerDefn()
        built_in = {
            field.name: place for place, field in enumerate(self._layer.schema)
        }  # as in DXF
        places = []
        for field in [*fields, *(ogr.FieldDefn(each, ogr.OFTReal) for each in more)]:
            if not keep_ids:  # a feature may come more than once
                field.SetUnique(False)
            if field.name not in built_in:
                self._layer.CreateField(field)
            places.append(built_in.get(field.name, definition.GetFieldCount() - 1))
        self._own, self._more = places[: len(fields)], places[len(fields) :]
        self._feature, self._output = ogr.Feature(definition), output

    def write(self, original: ogr.Feature, wkb: bytes, values: Sequence[Any] = ()) -> None:
        feature = self._feature
        feature.SetFromWithMap(original, True, self._own)
        if self._keep_ids:
            feature.SetFID(original.GetFID())
        if wkb:
            feature.SetGeometry(ogr.CreateGeometryFromWkb(wkb))
        elif original.GetGeometryRef() is not None:
            feature.SetGeometry(None)
        self._output.written += 1
        self._output.has_nulls |= not wkb
        for place, value in zip(self._more, values):
            if value is None:
                feature.SetFieldNull(place)
            else:  # SetField itself spends twice as long on finding the value's type
                ogr._ogr.Feature_SetField(feature, place, value)
        if self._layer.CreateFeature(feature):
            raise RuntimeError(f"feature {original.GetFID()} was refused")
