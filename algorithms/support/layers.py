"""Writing vector outputs, and giving the layers that QGIS loads their names and styles."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsFeatureSink,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingLayerPostProcessorInterface,
    QgsProviderRegistry,
    QgsWkbTypes,
)
from qgis.PyQt import sip
from qgis.PyQt.QtCore import QMetaType, QVariant

from ...rbnc_plugin.engine.arrays import Array
from ...rbnc_plugin.engine.errors import RbncError
from ...rbnc_plugin.gcps.cells import guarded
from ...rbnc_plugin.runtime.container import tables
from ...rbnc_plugin.runtime.output import refuse_inputs, staged
from .base import tr
from .job import Job, layer_file, qgis_crs

_TABLE = re.compile(r"""ogr:dbname='(.*)' table="(.*?)"|(.*)\|layername=([^|]*)""")
_NOT_A_FILE = re.compile(r"TEMPORARY_OUTPUT$|\w{2,}:|/vsi|.*\|")  # one letter is a Windows drive


def new_field(name: str, kind: str = "f") -> Any:
    """A field for numpy's `kind` of values: "b" flags, "i" integers, "f" numbers, else text."""
    types = QMetaType.Type if Qgis.QGIS_VERSION_INT >= 33800 else QVariant
    text = types.QString if types is QMetaType.Type else types.String
    return QgsField(name, {"b": types.Bool, "i": types.Int, "f": types.Double}.get(kind, text))


@dataclass(frozen=True)
class Sink:
    """An open vector output. `id` is the value to return for it."""

    id: str
    writer: Any

    def add(self, features: list[Any]) -> None:
        if not self.writer.addFeatures(features, QgsFeatureSink.Flag.FastInsert):
            raise RbncError(tr("Cannot write {}: {}").format(self.id, self.writer.lastError()))


@contextmanager
def open_sink(job: Job, name: str, fields: Any, wkb_type: Any, crs: str | None) -> Iterator[Sink]:
    """Open a vector output. A file takes its name only when the block ends without an error."""
    given = job.destination(name) or "TEMPORARY_OUTPUT"
    appends = getattr(job.parameters.get(name), "useRemapping", bool)()
    parameters, final = job.parameters, None
    with ExitStack() as stack:
        if not appends and (_TABLE.match(given) or not _NOT_A_FILE.match(given)):
            draft, final = stack.enter_context(_staged_sink(job, name, given))
            parameters = {**parameters, name: draft}
        writer, made = job.algorithm.parameterAsSink(
            parameters, name, job.context, fields, wkb_type, qgis_crs(crs)
        )
        if writer is None:
            raise RbncError(job.algorithm.invalidSinkError(job.parameters, name))
        stack.callback(sip.delete, writer)  # a file is closed only when its writer is destroyed
        yield Sink(final or made, writer)
        if not writer.flushBuffer():
            raise RbncError(tr("Cannot write {}: {}").format(given, writer.lastError()))


@contextmanager
def _staged_sink(job: Job, name: str, given: str) -> Iterator[tuple[str, str]]:
    """The address to write to, and the layer's address once it is in its place."""
    if table := _TABLE.match(given):
        path, layer = (group for group in table.groups() if group is not None)
        path = path.replace(r"\'", "'")
        _refuse_input_tables(job, path, layer)
        with staged(f"{path}|layername={layer}", (), "vector", job.feedback) as draft:
            quoted = str(draft).replace("\\", "/").replace("'", r"\'")
            address = f"ogr:dbname='{quoted}' table=\"{layer}\" (geom)"
            yield address, job.output_layer(name, f"{path}|layername={layer}")
    else:
        path = job.output_path(name)
        layer = Path(path).stem
        shared = tables(Path(path)).keys() - {layer.lower()}
        with staged(path, job.inputs, "vector", job.feedback) as draft:
            yield (
                str(draft),
                job.output_layer(name, f"{path}|layername={layer}" if shared else path),
            )


def _refuse_input_tables(job: Job, path: str, name: str) -> None:
    """A new table may go into an input's GeoPackage, but not over the input's own table."""
    for definition in job.algorithm.parameterDefinitions():
        if definition.type() in ("source", "layer"):
            layer = job.layer(definition.name())
            if layer is None:
                continue
            parts = QgsProviderRegistry.instance().decodeUri(layer.providerType(), layer.source())
            if (parts.get("layerName") or layer.name()).casefold() == name.casefold():
                refuse_inputs(path, [layer_file(layer)])


def write_layer(
    job: Job,
    name: str,
    columns: Mapping[str, Any],
    shapes: Array | Sequence[Array] | None = None,
    crs: str | None = None,
) -> str | None:
    """Write a vector output, unless it is skipped, and return its id.

    `columns` holds a sequence for each field, whose values give its type; NaN becomes NULL.
    `shapes` is an (n, 2) array of points, a list of (k, 2) lines, or None for a table.
    """
    if (given := job.destination(name)) is None:
        return None
    ending = Path(given).suffix.lower()
    if ending in (".csv", ".ods", ".xlsx") and isinstance(shapes, np.ndarray) and shapes.ndim == 2:
        columns = {**columns, "target_x": shapes[:, 0], "target_y": shapes[:, 1]}  # no geometry
    fields, arrays = QgsFields(), [np.asarray(values) for values in columns.values()]
    if ending == ".csv":
        arrays = [np.array([*map(guarded, a)], str) if a.dtype.kind == "U" else a for a in arrays]
    for field, values in zip(columns, arrays):
        fields.append(new_field(field, values.dtype.kind))
    wkb_type, geometries = _geometries(shapes)
    with open_sink(job, name, fields, wkb_type, crs) as sink:
        for row in zip(*(values.tolist() for values in arrays)):
            job.stop_if_cancelled()
            feature = QgsFeature(fields)
            feature.setAttributes([_attribute(value) for value in row])
            feature.setGeometry(next(geometries, QgsGeometry()))
            sink.add([feature])
    return sink.id


def _attribute(value: Any) -> Any:
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _geometries(shapes: Array | Sequence[Array] | None) -> tuple[Any, Iterator[Any]]:
    if shapes is None:
        return QgsWkbTypes.Type.NoGeometry, iter(())
    if isinstance(shapes, np.ndarray) and shapes.ndim == 2:
        points = (QgsGeometry.fromPointXY(QgsPointXY(x, y)) for x, y in shapes.tolist())
        return QgsWkbTypes.Type.Point, points
    lines = ([QgsPointXY(x, y) for x, y in line.tolist()] for line in shapes)
    return QgsWkbTypes.Type.LineString, map(QgsGeometry.fromPolylineXY, lines)


class _Styler(QgsProcessingLayerPostProcessorInterface):
    def __init__(self, style: Callable[[Any], object]) -> None:
        super().__init__()
        self._style = style

    def postProcessLayer(self, layer: Any, context: Any, feedback: Any) -> None:
        self._style(layer)
        layer.triggerRepaint()
        _stylers.discard(self)


_stylers: set[_Styler] = set()  # QGIS calls a post-processor only while Python still refers to it


def present(
    job: Job, output: str | None, title: str, style: Callable[[Any], object] | None = None
) -> None:
    """If QGIS will load `output`, name it "<subject> <title>" and call `style` with the layer."""
    if output is None or not job.context.willLoadLayerOnCompletion(output):
        return
    details = job.context.layerToLoadOnCompletionDetails(output)
    descriptions = [each.description() for each in job.algorithm.destinationParameterDefinitions()]
    if details.name in descriptions:  # a name from the user or a modeler chain stays
        details.name = f"{job.subject} {title}".strip()
    if style is not None:
        _stylers.add(styler := _Styler(style))
        details.setPostProcessor(styler)
