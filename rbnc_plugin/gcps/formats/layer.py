"""A layer in a vector file: points with the fields source_x and source_y, or link lines."""

from __future__ import annotations

from typing import Any

from osgeo import gdal, ogr

from ...coordinates.crs import to_wkt
from ...coordinates.frame import SourceFrame
from ...coordinates.source_view import defined_crs
from ...engine.errors import RbncError
from ...model.points import ControlPoints
from ...runtime.gdal_errors import gdal_errors
from ..columns import COORDINATES, optional_places
from ..file import GcpFile, check_count
from ..pairs import from_drawn
from ..table import points_from_table
from . import raster

_DRIVERS = {
    ".fgb": "FlatGeobuf",
    ".geojson": "GeoJSON",
    ".gpkg": "GPKG",
    ".json": "GeoJSON",
    ".shp": "ESRI Shapefile",
    ".sqlite": "SQLite",
}


def recognises(file: GcpFile) -> bool:
    ending = file.path.suffix.lower()
    return (
        ending in _DRIVERS
        and bool(file.start)
        and not (ending == ".gpkg" and raster.holds_image(file))
    )


def read(file: GcpFile) -> ControlPoints:
    driver = _DRIVERS[file.path.suffix.lower()]
    with gdal_errors("It is neither a vector layer nor a Georeference Annotation"):
        dataset = gdal.OpenEx(file.name, gdal.OF_VECTOR | gdal.OF_VERBOSE_ERROR, [driver])
        layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
        layer = layers[file.choose([layer.GetName() for layer in layers], "layer")]
        check_count(layer.GetFeatureCount())
        crs, names = (
            defined_crs(to_wkt(layer.GetSpatialRef())),
            [field.name for field in layer.schema],
        )
        features = list(layer)
        shapes = [_vertices(feature, row) for row, feature in enumerate(features, 1)]
        links = all(len(vertices) > 1 for vertices in shapes)
        places = optional_places(names) if links else _point_fields(names)
        rows = [
            [
                *map(feature.GetField, places.values()),
                *(vertices[0][:2] if links else ()),
                *vertices[-1][:2],
            ]
            for feature, vertices in zip(features, shapes)
        ]
    points = points_from_table([*places, *(COORDINATES if links else COORDINATES[2:])], rows, crs)
    return (
        from_drawn(points, crs or file.crs, file.frame or SourceFrame(), file.feedback)
        if links
        else points
    )


def _point_fields(names: list[str]) -> dict[str, int]:
    keys = [name.casefold() for name in names]
    if not set(COORDINATES[:2]) <= set(keys):
        raise RbncError("It needs the fields source_x and source_y, or link lines in every row.")
    return {**optional_places(names), **{role: keys.index(role) for role in COORDINATES[:2]}}


def _vertices(feature: ogr.Feature, row: int) -> list[Any]:
    geometry = feature.GetGeometryRef()
    if geometry and geometry.GetGeometryName() in ("MULTIPOINT", "MULTILINESTRING"):
        geometry = geometry.GetGeometryRef(0) if geometry.GetGeometryCount() == 1 else None
    if (
        not geometry
        or geometry.GetGeometryName() not in ("POINT", "LINESTRING")
        or geometry.IsEmpty()
    ):
        raise RbncError(f"Row {row} must hold one point or one line. Mend or delete it.")
    return list(geometry.GetPoints())
