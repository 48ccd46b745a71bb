"""Transforming a vector file with GDAL alone."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from itertools import chain, count
from pathlib import Path

from osgeo import gdal

from ..base.errors import RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import to_wkt
from ..model.model import Model
from ..runtime.blas import single_threaded_blas
from ..runtime.container import PROJECTS
from ..runtime.destination import split_address
from ..runtime.output import PathLike, check_output, together
from ..runtime.vector_file import open_vector
from ..sheet.inputs import files_of
from .dxf import can_rewrite, rewritten
from .files import FileCopy, FileLayer
from .mover import Moving, move_layers
from .route import output_crs
from .writer import create_vector, pick_driver


@single_threaded_blas()
def transform_vector(
    model: Model,
    source: PathLike | Sequence[PathLike],
    output: PathLike,
    *,
    inverse: bool = False,
    bend: bool = True,
    layer: str | Sequence[str] | None = None,
    driver: str | None = None,
    errors: bool = False,
    ellipses: PathLike | None = None,
    source_sigma: float | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> None:
    """Write the layers of one or more vector files to `output`, moved by the model.

    model: What `fit` or `load` returns.
    source: A vector file, or a list of them. Layers that go through together keep their junctions.
    output: The file to write. The other layers of an existing GeoPackage are kept.
    inverse: Take the layers from the target to the source.
    bend: False moves the vertices and adds none, so that straight edges stay straight.
    layer: The name of the layer to move, or a list of names. By default, all are moved.
    driver: GDAL's name of the output's format. By default the file's ending tells.
    errors: Add the fields error_95, length_sd and area_sd.
    ellipses: A file for the 95 % error ellipses of points.
    source_sigma: The standard deviation of a traced vertex, in source units. Both count it.
    feedback: Receives the progress and the log, and can cancel.
    """
    options = Moving(inverse, errors, ellipses is not None, source_sigma, bend)
    if ellipses and os.path.realpath(ellipses) == os.path.realpath(output):
        raise RbncError(f"The output and the ellipses are both named {output}. Rename one.")
    paths = [source] if isinstance(source, (str, os.PathLike)) else list(source)
    datasets, writer = [open_vector(path) for path in paths], pick_driver(output, driver)
    layers = _pick_layers(datasets, [layer] if isinstance(layer, str) else layer, writer)
    inputs = [
        *paths,
        *files_of(model),
        *(file for dataset in datasets for file in dataset.GetFileList() or ()),
    ]
    if (
        len(paths) == 1
        and writer.ShortName == "DXF"
        and can_rewrite(model, paths[0], output, options)
    ):
        with rewritten(model, paths[0], output, options, inputs, feedback) as drawing:
            move_layers(model, [drawing], options, feedback)
        return
    file, table = split_address(output)
    names = table_names(_own_name(each) for each in layers)
    if len(layers) == 1 and (table or layers[0].dataset.GetLayerCount() == 1):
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
        for dataset in datasets:
            placed.copy_domains(dataset)
        crs = output_crs(model, inverse)
        copies = [FileCopy(*each, placed, drawn, crs, options) for each in zip(layers, names)]
        move_layers(model, copies, options, feedback)


def table_names(wanted: Iterable[str]) -> list[str]:
    """The names, with a number on any that an earlier one has taken."""
    names: dict[str, str] = {}
    for name in wanted:
        numbered = chain([name], (f"{name}_{number}" for number in count(2)))
        free = next(each for each in numbered if each.casefold() not in names)
        names[free.casefold()] = free
    return list(names.values())


def _own_name(layer: FileLayer) -> str:
    """The layer of any DXF file is called "entities", which tells nothing."""
    if layer.dataset.GetDriver().ShortName == "DXF":
        return Path(layer.dataset.GetDescription()).stem
    return str(layer.layer.GetName())


def _pick_layers(
    datasets: list[gdal.Dataset], wanted: Sequence[str] | None, writer: gdal.Driver
) -> list[FileLayer]:
    found = [(each, each.GetLayer(i)) for each in datasets for i in range(each.GetLayerCount())]
    files = ", ".join(each.GetDescription() for each in datasets)
    names = [layer.GetName() for _, layer in found]
    for name in wanted or ():
        if name not in names:
            raise RbncError(f"{files} has no layer '{name}'. It holds: {', '.join(names)}.")
    layers = [
        FileLayer(dataset, layer, to_wkt(layer.GetSpatialRef()), layer.GetGeomType())
        for (dataset, layer), name in zip(found, names)
        if name != PROJECTS
        and (wanted is None or name in wanted)  # projects show the unmoved layers
    ]
    columns = [each.layer.GetLayerDefn().GetGeomFieldCount() for each in layers]
    spatial = [each for each, number in zip(layers, columns) if number]
    if not spatial:
        raise RbncError(f"There are no geometries to transform in {', '.join(wanted or [files])}.")
    for each, number in zip(layers, columns):
        if number > 1:
            raise RbncError(f"The layer {each.layer.GetName()} has more than one geometry column.")
    if writer.ShortName == "GPKG" or writer.GetMetadataItem("DCAP_MULTIPLE_VECTOR_LAYERS"):
        return layers
    if len(spatial) > 1:
        raise RbncError(
            f"{files} holds several layers ({', '.join(names)}), and a file of the format "
            f"{writer.ShortName} holds one. Pick one with layer=, or write a GeoPackage."
        )
    return spatial
