"""Writing columns as a layer, and giving the layers that QGIS loads their names and styles."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import (
    Qgis,
    QgsFeature,
    QgsField,
    QgsFields,
    QgsGeometry,
    QgsPointXY,
    QgsProcessingLayerPostProcessorInterface,
    QgsWkbTypes,
)
from qgis.PyQt.QtCore import QMetaType, QVariant

from ...rbnc_plugin.base.arrays import Array
from ...rbnc_plugin.gcps.cells import guarded
from .job import Job
from .sinks import open_sink


def new_field(name: str, kind: str = "f") -> Any:
    """A field for numpy's `kind` of values: "b" flags, "i" integers, "f" numbers, else text."""
    types = QMetaType.Type if Qgis.QGIS_VERSION_INT >= 33800 else QVariant
    text = types.QString if types is QMetaType.Type else types.String
    return QgsField(name, {"b": types.Bool, "i": types.Int, "f": types.Double}.get(kind, text))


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
        columns, shapes = {**columns, "target_x": shapes[:, 0], "target_y": shapes[:, 1]}, None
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
