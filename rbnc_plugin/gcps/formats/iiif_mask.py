"""The selector of a Georeference Annotation, which tells the part of the image that is the map."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from ...coordinates.mask import Mask
from ...engine.arrays import Array
from ...engine.errors import RbncError
from ..xml_tree import Element

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"


def selected(target: Any) -> Mask | None:
    """The mask of an annotation's `target`, as (x, -y) in its resource's units; None if whole."""
    selectors = target.get("selector") if isinstance(target, dict) else None
    for selector in selectors if isinstance(selectors, list) else [selectors]:
        value = str(selector.get("value", "")) if isinstance(selector, dict) else ""
        if value.lstrip().startswith("<"):
            return Mask.of_rings(ring * (1, -1) for ring in _rings(Element.parse(value)))
        if re.match(r"xywh=(pixel:)?\d", value):
            return Mask.of([[_rectangle(_numbers(value)) * (1, -1)]])
    return None


def _rings(document: Element) -> list[Array]:
    """The standard allows one polygon or rectangle. A path of straight lines can have holes."""
    rings = [_pairs(shape.text("points")) for shape in document.all("svg", "polygon")]
    for shape in document.all("svg", "rect"):
        box = " ".join(shape.text(name) or "0" for name in ("x", "y", "width", "height"))
        rings.append(_rectangle(_numbers(box)))
    for shape in document.all("svg", "path"):
        if re.search("[A-DF-KN-Ya-df-y]", shape.text("d")):
            raise RbncError("Its path has other commands than M, L and Z.")
        rings += [_pairs(part) for part in shape.text("d").split("M")[1:]]
    return rings


def _numbers(text: str) -> Array:
    return np.array(re.findall(_NUMBER, text), dtype=float)


def _pairs(text: str) -> Array:
    if len(numbers := _numbers(text)) % 2:
        raise RbncError("One of its corners lacks a coordinate.")
    return numbers.reshape(-1, 2)


def _rectangle(box: Array) -> Array:
    if len(box) != 4:
        raise RbncError("Its rectangle needs four numbers.")
    return box[:2] + box[2:] * np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
