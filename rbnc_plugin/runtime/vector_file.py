"""The one way to open a vector file for reading."""

from __future__ import annotations

import os
from collections.abc import Sequence

from osgeo import gdal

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
