"""Transforming a vector file with GDAL alone."""

from __future__ import annotations

import os
from contextlib import ExitStack
from itertools import repeat
from pathlib import Path

from osgeo import gdal, ogr

from ..coordinates.crs import to_wkt
from ..engine.errors import RbncError
from ..engine.feedback import DEFAULT_FEEDBACK, Feedback
from ..model.model import Model
from ..runtime.blas import single_threaded_blas
from ..runtime.container import PROJECTS
from ..runtime.destination import split_address
from ..runtime.output import PathLike, check_output, together
from ..runtime.vector_file import open_vector
from .files import read_features
from .mover import Options, move_features
from .route import output_crs
from .uncertainty import ELLIPSE_FIELDS
from .writer import LayerWriter, Output, Schema, create_vector, pick_driver


@single_threaded_blas()
def transform_vector(
    model: Model,
    source: PathLike,
    output: PathLike,
    *,
    inverse: bool = False,
    layer: str | None = None,
    driver: str | None = None,
    errors: bool = False,
    ellipses: PathLike | None = None,
    source_sigma: float | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write the layers of `source`, or the one named `layer`, to `output`, moved by the model.

    `inverse` takes them from the target to the source. `driver` is GDAL's name of a format; by
    default the file's ending tells. The other layers of an existing GeoPackage are kept.

    `errors` adds the fields error_95, length_sd and area_sd, and `ellipses` names a file for the
    95 % error ellipses of points. Both count `source_sigma`, the standard deviation of a traced
    vertex in source units.
    """
    options = Options(inverse, errors, ellipses is not None, source_sigma)
    if ellipses and os.path.realpath(ellipses) == os.path.realpath(output):
        raise RbncError(f"The output and the ellipses are both named {output}. Rename one.")
    dataset, writer = open_vector(source), pick_driver(output, driver)
    layers = _pick_layers(dataset, layer, writer)
    inputs = [source, *(dataset.GetFileList() or ())]
    file, table = split_address(output)
    names = [each.GetName() for each in layers]
    if len(layers) == 1 and (table or dataset.GetLayerCount() == 1):
        names = [table or Path(file).stem]  # as in QGIS, a file's only layer is named after it
    with together(), ExitStack() as stack:
        drawn = None
        if ellipses:
            creation = create_vector(ellipses, pick_driver(ellipses, None), inputs, feedback)
            drawn = stack.enter_context(creation)
        for name in names:
            check_output(f"{file}|layername={name}", inputs, "vector")
        address = f"{file}|layername={names[0]}"
        placed = stack.enter_context(create_vector(address, writer, inputs, feedback))
        placed.copy_domains(dataset)
        for index, (each, name) in enumerate(zip(layers, names)):
            part = feedback.part(index / len(layers), (index + 1) / len(layers))
            schema = Schema.of(each, dataset)
            _transform_layer(model, each, schema, name, placed, drawn, options, part)


def _pick_layers(dataset: gdal.Dataset, name: str | None, writer: gdal.Driver) -> list[ogr.Layer]:
    layers = [dataset.GetLayer(index) for index in range(dataset.GetLayerCount())]
    path, names = dataset.GetDescription(), ", ".join(layer.GetName() for layer in layers)
    if name is not None and not (layers := [each for each in layers if each.GetName() == name]):
        raise RbncError(f"{path} has no layer '{name}'. It holds: {names}.")
    spatial = [layer for layer in layers if layer.GetLayerDefn().GetGeomFieldCount()]
    if not spatial:
        raise RbncError(f"There are no geometries to transform in {name or path}.")
    for layer in spatial:
        if layer.GetLayerDefn().GetGeomFieldCount() > 1:
            raise RbncError(f"The layer {layer.GetName()} has more than one geometry column.")
    if writer.ShortName == "GPKG" or writer.GetMetadataItem("DCAP_MULTIPLE_VECTOR_LAYERS"):
        return [layer for layer in layers if layer.GetName() != PROJECTS]  # of the unmoved layers
    if len(spatial) > 1:
        raise RbncError(
            f"{path} holds several layers ({names}), and a file of the format {writer.ShortName} "
            "holds one. Pick one with layer=, or write a GeoPackage."
        )
    return spatial


def _transform_layer(
    model: Model,
    layer: ogr.Layer,
    schema: Schema,
    name: str,
    placed: Output,
    drawn: Output | None,
    options: Options,
    feedback: Feedback,
) -> None:
    kind, crs = layer.GetGeomType(), output_crs(model, options.inverse)
    more = () if kind == ogr.wkbNone else options.error_fields(_dimension(kind))
    writer = LayerWriter(placed, name, schema, kind, crs, more)
    ellipses = None
    if drawn and kind != ogr.wkbNone and not _dimension(kind):
        ellipses = LayerWriter(
            drawn, f"{name}_ellipses", schema, ogr.wkbPolygon, crs, ELLIPSE_FIELDS, keep_ids=False
        )
    count, label = layer.GetFeatureCount(), to_wkt(layer.GetSpatialRef())
    for batch in move_features(model, read_features(layer), count, label, options, feedback):
        for row in zip(batch.features, batch.geometries, batch.errors or repeat(())):
            writer.write(*row)
        if ellipses:
            for ellipse in batch.ellipses:
                ellipses.write(*ellipse)


def _dimension(geometry_type: int) -> int | None:
    """0 for points, 1 for lines, 2 for polygons; None for a type that may hold any."""
    for dimension, kinds in enumerate(
        (
            (ogr.wkbPoint, ogr.wkbMultiPoint),
            (ogr.wkbCurve, ogr.wkbMultiCurve),
            (ogr.wkbSurface, ogr.wkbMultiSurface),
        )
    ):
        if any(ogr.GT_IsSubClassOf(geometry_type, kind) for kind in kinds):
            return dimension
    return None
