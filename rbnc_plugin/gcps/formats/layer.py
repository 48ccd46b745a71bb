"""A layer in a vector file: points with the fields source_x and source_y, or link lines."""

from __future__ import annotations

from osgeo import ogr

from ...base.errors import RbncError
from ...coordinates.crs import to_wkt
from ...coordinates.source_view import defined_crs
from ...model.points import ControlPoints
from ...runtime.gdal_state import gdal_errors
from ...runtime.vector_file import open_vector
from ..columns import optional_places
from ..file import GcpFile, check_count
from ..layers import LayerContent, Vertex, read_layer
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
        dataset = open_vector(file.name, [driver])
        layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
        layers = [layer for layer in layers if layer.GetGeomType() != ogr.wkbNone]  # as styles are
        if not layers:
            raise RbncError("It has no layer of points or lines.")
        has_maps = "map" in optional_places([field.name for field in layers[0].schema])
        index, file = file.choose_part([layer.GetName() for layer in layers], "layer", has_maps)
        layer = layers[index]
        check_count(layer.GetFeatureCount())
        fields, features = [field.name for field in layer.schema], list(layer)
        values = [list(map(feature.GetField, range(len(fields)))) for feature in features]
        if key := layer.GetFIDColumn():  # QGIS shows it as a field
            fields.append(key)
            values = [[*row, feature.GetFID()] for row, feature in zip(values, features)]
        crs = defined_crs(to_wkt(layer.GetSpatialRef()))
        content = LayerContent(layer.GetName(), crs, fields, values, list(map(_vertices, features)))
    return read_layer(content, file)


def _vertices(feature: ogr.Feature) -> list[Vertex]:
    geometry = feature.GetGeometryRef()
    whole = geometry and geometry.GetLinearGeometry()
    if not whole or whole.IsEmpty() or whole.GetDimension() > 1 or whole.GetGeometryCount() > 1:
        return []
    part = whole.GetGeometryRef(0) if whole.GetGeometryCount() else whole
    return [vertex[: 3 if part.Is3D() else 2] for vertex in part.GetPoints() or ()]
