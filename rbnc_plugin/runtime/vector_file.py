"""The one way to open a vector file for reading."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from osgeo import gdal, ogr

from ..base.errors import RbncError
from .gdal_state import gdal_errors
from .output import PathLike


def open_vector(path: PathLike, drivers: Sequence[str] = ()) -> gdal.Dataset:
    """Open a vector file, whose text is then read in the encoding that the file states.

    path: a path, or any other name that GDAL takes.
    drivers: GDAL's names of the formats to try; by default all.
    """
    name, flags = os.fspath(path), gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR
    with gdal_errors(f"Cannot read {name} as a vector layer"):
        dataset = gdal.OpenEx(name, flags, list(drivers))
        if dataset.GetDriver().ShortName != "ESRI Shapefile" or not dataset.GetLayerCount():
            return dataset
        # QGIS decodes shapefiles itself, and turns GDAL's decoding off for the whole process.
        facts = dataset.GetLayer(0).GetMetadata("SHAPEFILE")
        encoding = facts.get("ENCODING_FROM_CPG") or facts.get("ENCODING_FROM_LDID")
        if not encoding or gdal.GetConfigOption("SHAPE_ENCODING") != "":
            return dataset
        return gdal.OpenEx(name, flags, list(drivers), [f"ENCODING={encoding}"])


@contextmanager
def one_layer(path: PathLike, role: str) -> Iterator[ogr.Layer]:
    """A block that reads a file's only layer of geometries, or the one after `|layername=`."""
    name, _, wanted = os.fspath(path).partition("|layername=")
    dataset = open_vector(name)
    with gdal_errors(f"Cannot read the {role} {name}"):
        layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
        layers = [layer for layer in layers if layer.GetGeomType() != ogr.wkbNone]
        chosen = [layer for layer in layers if wanted in ("", layer.GetName())]
        if len(chosen) != 1:
            names = ", ".join(layer.GetName() for layer in layers) or "none"
            raise RbncError(
                f"The layers of {name} are: {names}. Name the {role}'s, as in "
                f"{name}|layername={role}."
            )
        yield chosen[0]
