"""RESIDUALS: a control point layer that also holds each point's error, and its style of arrows."""

from __future__ import annotations

from typing import Any

import numpy as np
from qgis.core import (
    QgsArrowSymbolLayer,
    QgsCategorizedSymbolRenderer,
    QgsExpressionContextUtils,
    QgsGeometryGeneratorSymbolLayer,
    QgsMarkerSymbol,
    QgsPalLayerSettings,
    QgsRendererCategory,
    QgsRuleBasedLabeling,
    QgsTextFormat,
    QgsVectorLayerUtils,
)
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtGui import QColor

from ...rbnc_plugin.base.arrays import Array, lengths, solve_pairs
from ...rbnc_plugin.base.units import round_below
from ...rbnc_plugin.model.model import Model
from ...rbnc_plugin.model.points import ControlPoints
from ...rbnc_plugin.translation import tr
from .gcp_layer import write_gcp_layer
from .job import Job
from .layers import present

_STATUSES = {  # legend, colour, marker
    "used": (tr("Control point"), "#0072b2", "circle"),
    "check": (tr("Check point"), "#009e73", "square"),
    "blunder": (tr("Blunder, set aside"), "#d7301f", "diamond"),
    "recheck": (tr("Control point to re-check"), "#e69f00", "diamond"),
    "disabled": (tr("Disabled"), "#8c8c8c", "triangle"),
}
_TO_RECHECK = "recheck", "blunder"
_TYPICAL_ARROW, _LONGEST_ARROW = 0.035, 0.2  # shares of the points' spread


def write_residuals(
    job: Job, model: Model, points: ControlPoints, residuals: Array, status: Any, **extra: Array
) -> str | None:
    """Write RESIDUALS for points in the model's CRS, with (n, 2) residuals in its error units.

    `status` holds "used", "check", "blunder" or "disabled" for each point.
    """
    if job.destination("RESIDUALS") is None:
        return None
    shift = solve_pairs(model.ground_jacobian(points.target), residuals)
    offsets = model.residuals_at(points.source, points.target)
    columns = {
        "status": status,
        "error": lengths(residuals),
        "error_x": residuals[:, 0],
        "error_y": residuals[:, 1],
        "dx": shift[:, 0],
        "dy": shift[:, 1],
        "offset": lengths(offsets),
        "offset_x": offsets[:, 0],
        "offset_y": offsets[:, 1],
    }
    output = write_gcp_layer(job, "RESIDUALS", points, {**columns, **extra})
    trusted = np.isin(status, ("used", "check"))
    spread = float(lengths(np.ptp(points.target[trusted], axis=0))) if trusted.any() else 0.0
    factor = _exaggeration(lengths(shift[trusted]), spread)
    present(job, output, tr("residuals"), lambda layer: _style(layer, factor, spread))
    return output


def _exaggeration(errors: Array, spread: float) -> float:
    """1, 2 or 5 times a power of ten, so that most arrows are seen and few cross."""
    errors = errors[errors > 1e-9 * spread]  # less is rounding
    wanted = _TYPICAL_ARROW * spread / np.quantile(errors, 0.75) if len(errors) else 1
    return round_below(max(float(wanted), 1))


def _style(layer: Any, factor: float, spread: float) -> None:
    QgsExpressionContextUtils.setLayerVariable(layer, "arrow_scale", factor)
    categories = []
    kind = "status"
    present_here = layer.uniqueValues(layer.fields().lookupField("status"))
    if any(layer.uniqueValues(layer.fields().lookupField("recheck"))):
        kind = """if("recheck" AND "status" != 'blunder', 'recheck', "status")"""
        present_here = set(QgsVectorLayerUtils.getValues(layer, kind)[0])
        _label(layer)
    for status, (label, colour, _shape) in _STATUSES.items():
        if status not in present_here:
            continue
        scale = "@arrow_scale"
        if status in ("used", "check", "recheck"):
            label = tr("{}, error × {:,.0f}").format(label, factor)
        else:  # these can be off by any distance
            scale = f"min({scale}, {_LONGEST_ARROW * spread!r} / sqrt(dx^2 + dy^2))"
        symbol = _marker(status)
        symbol.insertSymbolLayer(0, _arrow(scale, colour))
        categories.append(QgsRendererCategory(status, symbol, label))
    layer.setRenderer(QgsCategorizedSymbolRenderer(kind, categories))
    layer.setDisplayExpression('"id"')


def _label(layer: Any) -> None:
    """Name the points to re-check on the map."""
    text = QgsTextFormat()
    text.setColor(QColor(_STATUSES["blunder"][1]))
    text.buffer().setEnabled(True)
    settings = QgsPalLayerSettings()
    settings.fieldName, settings.dist = "id", 2.5
    settings.setFormat(text)
    rules = QgsRuleBasedLabeling.Rule(None)
    rules.appendChild(QgsRuleBasedLabeling.Rule(settings, filterExp='"recheck"'))
    layer.setLabeling(QgsRuleBasedLabeling(rules))
    layer.setLabelsEnabled(True)


def style_control_points(layer: Any) -> None:
    """The same markers without arrows, for points that have not been fitted."""
    categories = [
        QgsRendererCategory(status, _marker(status), _STATUSES[status][0])
        for status in ("used", "check", "disabled")
    ]
    status = """if("enabled", if("check", 'check', 'used'), 'disabled')"""
    layer.setRenderer(QgsCategorizedSymbolRenderer(status, categories))
    layer.setDisplayExpression('"id"')


def _marker(status: str) -> Any:
    _label, colour, shape = _STATUSES[status]
    size = "4" if status in _TO_RECHECK else "2.2"
    return QgsMarkerSymbol.createSimple(
        {"name": shape, "color": colour, "outline_color": "white", "size": size}
    )


def _arrow(scale: str, colour: str) -> Any:
    arrow = QgsArrowSymbolLayer()
    arrow.setIsCurved(False)
    arrow.setArrowStartWidth(0.35)
    arrow.setArrowWidth(0.35)
    arrow.setHeadLength(1.4)
    arrow.setHeadThickness(0.7)
    arrow.setColor(QColor(colour))
    arrow.subSymbol().symbolLayer(0).setStrokeStyle(Qt.PenStyle.NoPen)
    line = f"make_line($geometry, translate($geometry, dx * {scale}, dy * {scale}))"
    generator = QgsGeometryGeneratorSymbolLayer.create(
        {"geometryModifier": f"if(error > 0, {line}, NULL)", "SymbolType": "Line"}
    )
    generator.subSymbol().changeSymbolLayer(0, arrow)
    return generator
