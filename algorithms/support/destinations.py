"""What a run's destination parameters mean, and whether they may be written."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from qgis.core import (
    Qgis,
    QgsDataSourceUri,
    QgsProcessingUtils,
    QgsVectorLayer,
)

from ...rbnc_plugin.base.errors import RbncError
from ...rbnc_plugin.raster.formats import Format
from ...rbnc_plugin.runtime import container
from ...rbnc_plugin.runtime.destination import Destination, split_address
from ...rbnc_plugin.runtime.output import check_output
from ...rbnc_plugin.translation import tr
from ...rbnc_plugin.vector.writer import pick_driver
from .job import Job
from .layer_files import layer_parts
from .postgis import PostgisTable

_PROVIDER = re.compile(r"(\w{3,}):(?://)?(.*)", re.DOTALL)  # one letter is a Windows drive


@dataclass(frozen=True)
class SinkAddress:
    """Where a vector output goes. `provider` is empty where QGIS can do no harm by itself."""

    provider: str
    uri: str = ""  # for "ogr", a path or a table as `split_address` reads it
    driver: str | None = None
    geometry_column: str = ""


def appends(job: Job, name: str) -> bool:
    """Whether the user chose to add the features to an existing layer."""
    return bool(getattr(job.parameters.get(name), "useRemapping", bool)())


def chosen_format(job: Job, name: str) -> str | None:
    """The driver that the save dialog of QGIS 4 names, where the file's ending cannot."""
    given = job.parameters.get(name)
    return None if isinstance(given, str) else getattr(given, "format", str)() or None


def sink_address(job: Job, name: str) -> SinkAddress:
    given = job.destination(name) or "TEMPORARY_OUTPUT"
    if given == "TEMPORARY_OUTPUT" or given.startswith(("memory:", "/vsimem/")):
        return SinkAddress("")
    if appends(job, name):
        return SinkAddress("")
    if given.startswith("/vsi"):
        return SinkAddress("ogr", given)
    if not (found := _PROVIDER.match(given)):
        path = given if split_address(given)[1] else job.output_path(name)
        return SinkAddress("ogr", path, chosen_format(job, name))
    provider, uri = found[1].lower(), QgsDataSourceUri(found[2])
    if provider not in ("ogr", "spatialite"):
        return SinkAddress("postgres" if provider == "postgis" else provider, found[2])
    path = uri.database() or found[2]
    return SinkAddress(
        "ogr",
        f"{path}|layername={uri.table()}" if uri.table() else path,
        "SQLite" if provider == "spatialite" else None,
        uri.geometryColumn(),
    )


def raster_format(job: Job, name: str) -> Format:
    driver = job.text("FORMAT") or chosen_format(job, name)
    return Format.of(job.output_path(name), driver, job.text("CREATION_OPTIONS"))


def raster_address(job: Job, name: str) -> str:
    """A raster output's path, with its table if the path alone would not tell; or its folder."""
    address = str(raster_format(job, name).address(job.output_path(name)))
    file, table = split_address(address)
    if table is None:
        return address
    rasters = {each for each, kind in container.tables(Path(file)).items() if kind == "raster"}
    if table == Path(file).stem and rasters <= {table.lower()}:
        return file
    # Older releases of Processing load only a name that starts with a path.
    return address if Qgis.QGIS_VERSION_INT >= 34000 else f"{file}|option:TABLE={table}"


def output_layer(job: Job, name: str, address: str | None = None) -> str:
    """`address`, or else a raster output's, which QGIS loads afterwards if the user asked."""
    hints = QgsProcessingUtils.LayerHint  # a GeoPackage opens as either
    kind = hints.Vector if address else hints.Raster
    address = address or raster_address(job, name)
    given: Any = job.parameters.get(name)
    project = getattr(given, "destinationProject", None)
    if project and (kind == hints.Vector or raster_format(job, name).kind != "folder"):
        title = given.destinationName or job.algorithm.parameterDefinition(name).description()
        details = job.context.LayerDetails(title, project, name, kind)
        job.context.addLayerToLoadOnCompletion(address, details)
    return address


def check_destinations(job: Job) -> None:
    """Raise if an output may not be written, or cannot be."""
    taken = set()
    for definition in job.algorithm.destinationParameterDefinitions():
        given = job.destination(definition.name())
        if not given or given == "TEMPORARY_OUTPUT":
            continue
        if (place := _checked(job, definition.name(), definition.type())) in taken:
            raise RbncError(tr("Two outputs are both named {}. Rename one.").format(place[-1]))
        if place:
            taken.add(place)


def check_tables(job: Job, addresses: list[str]) -> None:
    """Raise if one of these vector tables may not be written."""
    for address in addresses:
        _refuse_unsaved_edits(job, check_output(address, job.inputs, "vector"))


def _checked(job: Job, name: str, kind: str) -> tuple[str, ...]:
    """Check one output, and return what tells it from the others."""
    if kind == "sink":
        address = sink_address(job, name)
        if address.provider != "ogr":
            return _checked_table(job, address)
        pick_driver(address.uri, address.driver)
        destination = check_output(address.uri, job.inputs, "vector")
    elif kind == "rasterDestination":
        file_format = raster_format(job, name)
        path = file_format.address(job.output_path(name))
        destination = check_output(path, job.inputs, file_format.kind)
    elif kind == "folderDestination":
        destination = check_output(job.output_file(name) or "", (), "folder")
    elif job.algorithm.parameterDefinition(name).defaultFileExtension() == "gpkg":
        return ()  # of several tables, which the algorithm gives to `check_tables`
    else:
        destination = check_output(job.output_file(name) or "", job.inputs)
    _refuse_unsaved_edits(job, destination)
    if destination.path.suffix.lower() in container.ENDINGS:
        return str(destination.path), destination.table.lower()
    return (str(destination.path),)


def _checked_table(job: Job, address: SinkAddress) -> tuple[str, ...]:
    if not address.provider:
        return ()
    uri = QgsDataSourceUri(address.uri)
    if address.provider == "postgres":
        PostgisTable(address.uri).check(job.input_layers)
    elif QgsVectorLayer(address.uri, "", address.provider).isValid():
        complaint = tr(
            "The table {} exists, and in this kind of database it cannot be replaced safely. "
            "Delete it first, or choose another name."
        )
        raise RbncError(complaint.format(uri.table()))
    return uri.connectionInfo(False), uri.schema(), uri.table()


def _refuse_unsaved_edits(job: Job, destination: Destination) -> None:
    project = job.context.project()
    for layer in project.mapLayers().values() if project else ():
        if isinstance(layer, QgsVectorLayer) and layer.isEditable():
            for file, table in map(split_address, layer_parts(layer)):
                same_table = table is None or table.lower() == destination.table.lower()
                if same_table and Path(file).resolve() == destination.path:
                    complaint = tr(
                        "The output would replace the layer {}, which is being edited. "
                        "Stop editing it, or choose another name."
                    )
                    raise RbncError(complaint.format(layer.name()))
