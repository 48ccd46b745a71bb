"""FOOTPRINTS: each sheet's outline, with its error."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from qgis.core import (
    QgsFeature,
    QgsFields,
    QgsFillSymbol,
    QgsGeometry,
    QgsPalLayerSettings,
    QgsSingleSymbolRenderer,
    QgsVectorLayerSimpleLabeling,
    QgsWkbTypes,
)

from ...rbnc_plugin.assess.footprints import FIELDS, Footprint
from ...rbnc_plugin.translation import tr
from .job import Job
from .layers import new_field, present
from .sinks import open_sink

_KINDS = {int: "i", float: "f", str: "U"}
_LABEL = (
    "sheet || coalesce('\\n' || round(mean_error, if(mean_error < 10, 2, 0)) || ' ' || unit, '')"
)


def write_footprints(job: Job, footprints: Sequence[Footprint]) -> str | None:
    if (given := job.destination("FOOTPRINTS")) is None:
        return None
    columns, kind = QgsFields(), QgsWkbTypes.Type.MultiPolygon
    for name, values in FIELDS.items():
        columns.append(new_field(name, _KINDS[values]))
    with open_sink(job, "FOOTPRINTS", columns, kind, footprints[0].crs) as sink:
        for footprint in footprints:
            feature = QgsFeature(columns)
            feature.setAttributes(footprint.attributes(given.lower().endswith(".csv")))
            feature.setGeometry(QgsGeometry.fromWkt(footprint.outline.wkt))
            sink.add([feature])
    present(job, sink.id, tr("footprints"), style_footprints)
    return sink.id


def style_footprints(layer: Any) -> None:
    """Outlines that hide nothing of the mosaic, labelled with the sheet's name and error."""
    outline = {"style": "no", "outline_color": "#0072b2", "outline_width": "0.4"}
    layer.setRenderer(QgsSingleSymbolRenderer(QgsFillSymbol.createSimple(outline)))
    labels = QgsPalLayerSettings()
    labels.fieldName, labels.isExpression = _LABEL, True
    text = labels.format()
    text.buffer().setEnabled(True)
    labels.setFormat(text)
    layer.setLabeling(QgsVectorLayerSimpleLabeling(labels))
    layer.setLabelsEnabled(True)
