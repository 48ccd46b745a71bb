"""Turning and scaling the text and symbols of a drawing, which OGR keeps in style strings.

A style reads like LABEL(t:"Main St",a:10,s:2.5g). Angles are in degrees anticlockwise, and a size
that ends in g is in the drawing's own units.
"""

from __future__ import annotations

import math
import re

import numpy as np
from osgeo import gdal, ogr

from ..base.arrays import Array

STYLE_FIELD = "OGR_STYLE"  # in any format, OGR takes this field for the style
_DRAWINGS = ("DXF", "DWG", "CAD", "DGN", "DGNv8", "MapInfo File")
_QUOTED = r'"(?:\\.|[^"\\])*"'
_TOOL = re.compile(rf'(\w+)\(((?:{_QUOTED}|[^")])*)\)', re.DOTALL)
_PARAMETER = re.compile(rf'(\w+):((?:{_QUOTED}|[^",])*)', re.DOTALL)
_NUMBER = re.compile(r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?")


def has_styles(layer: ogr.Layer, dataset: gdal.Dataset) -> bool:
    drawing = dataset.GetDriver().ShortName in _DRAWINGS
    return drawing or layer.GetLayerDefn().GetFieldIndex(STYLE_FIELD) >= 0


def restyle(feature: ogr.Feature, slopes: Array) -> None:
    """Give the feature the style that it has after a move with this 2 x 2 Jacobian."""
    if (style := feature.GetStyleString()) and np.isfinite(slopes).all():
        feature.SetStyleString(style := moved_style(style, slopes))
        if (place := feature.GetFieldIndex(STYLE_FIELD)) >= 0:
            feature.SetFieldString(place, style)


def moved_style(style: str, slopes: Array) -> str:
    """Text follows its base line. It stays readable where the model mirrors."""

    def moved(tool: re.Match[str]) -> str:
        if tool[1] not in ("LABEL", "SYMBOL"):
            return tool[0]
        values = dict(_PARAMETER.findall(tool[2]))
        turn = math.radians(_number(values.get("a"), "") or 0)
        x, y = slopes @ (math.cos(turn), math.sin(turn))
        if not (along := math.hypot(x, y)) or not (across := abs(np.linalg.det(slopes)) / along):
            return tool[0]
        values["a"] = _text(round(math.degrees(math.atan2(y, x)), 4) % 360)
        if (size := _number(values.get("s"), "g")) is not None:
            values["s"] = _text(size * across) + "g"
        if tool[1] == "LABEL" and abs(along / across - 1) > 0.01:
            values["w"] = _text((_number(values.get("w"), "") or 100) * along / across)
        if any(offset := [_number(values.get(key), "g") or 0 for key in ("dx", "dy")]):
            values["dx"], values["dy"] = (_text(each) + "g" for each in slopes @ offset)
        return f"{tool[1]}({','.join(f'{key}:{value}' for key, value in values.items())})"

    return _TOOL.sub(moved, style)


def _number(text: str | None, unit: str) -> float | None:
    """The number, if the text is one in this unit."""
    found = _NUMBER.match(text or "")
    return float(found[0]) if found and found.string[found.end() :] == unit else None


def _text(number: float) -> str:
    return str(np.format_float_positional(number, 6, fractional=False, trim="-"))
