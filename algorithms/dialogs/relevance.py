"""Which parameters apply, given what a dialog holds."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ...rbnc_plugin.engine.settings import METHODS

# By name, with None for a parameter that is empty. One that the algorithm lacks is absent.
Values = dict[str, Any]
Rule = Callable[[Values], bool]


def _with(*names: str) -> Rule:
    """One of these is set. An algorithm that has none of them always needs the parameter."""

    def rule(values: Values) -> bool:
        present = [values[name] for name in names if name in values]
        return not present or any(present)

    return rule


def _without(name: str) -> Rule:
    return lambda values: not values.get(name)


def _with_method(*methods: str) -> Rule:
    return lambda values: "METHOD" not in values or list(METHODS)[values["METHOD"] or 0] in methods


def _may_mark_points(values: Values) -> bool:
    return not values["EXACT"] and _with("KEEP", "GCPS", "GCP_FILE")(values)


def _makes_web_tiles(values: Values) -> bool:
    output: Any = values.get("MOSAIC", values["OUTPUT"])
    name = str(output.sink.staticValue() if hasattr(output, "sink") else output)
    by_format = values.get("FORMAT") in ("MBTiles", "XYZ tiles")
    return by_format or name.endswith(("tiles", "{y}.png", "{y}.jpg", "{y}.webp"))


_NETWORKS = "rbnc", "nncc", "bp", "rbf"
_RULES: dict[str, Rule] = {
    "GCP_FILE": _without("GCPS"),
    "GCPS": _without("GCP_FILE"),
    "INDEX": lambda values: not (values.get("GCP_FILE") or values.get("GCPS")),
    "GRID_CRS": _without("REFERENCE"),
    "SOURCE_POINTS": _with("GCPS"),
    "PICK": _with("GCP_FILE", "GCPS"),
    **dict.fromkeys(("COLUMNS", "DECIMAL", "PIXELS_PER_UNIT"), _with("GCP_FILE")),
    "MAP_CRS": lambda values: "METHOD" in values or "MODEL" not in values,  # no use in a check
    "MASK": _without("NO_MASK"),
    "NO_MASK": _without("MASK"),
    **dict.fromkeys(("NEURONS", "SEED"), _with_method(*_NETWORKS)),
    **dict.fromkeys(("TRIALS", "AVERAGE"), _with_method("rbnc", "nncc")),
    "VALIDATE": _with_method(*(method for method in METHODS if method != "auto")),
    "FIND_BLUNDERS": _with_method("auto"),
    "EXACT_KEPT": _may_mark_points,
    "CRITERION": _with("TOLERANCE"),
    **dict.fromkeys(("PROJECT", "AUTHOR", "CLIENT"), _with("REPORT")),
    "SOURCE_SIGMA": _with("ERRORS", "ELLIPSES"),
    **dict.fromkeys(("BLEND", "BALANCE"), _with("MOSAIC")),
    "DPI": _with("FOCAL_LENGTH"),
    **dict.fromkeys(("TITLE", "ATTRIBUTION", "BASE_URL"), _makes_web_tiles),
    "ANNOTATIONS": _with("IMAGE_URL"),
    "GRID_SPACING": _with("GRID"),
}


def applies(parameter: Any, values: Values) -> bool:
    """One that is set always does, so that nothing which shapes the result is out of sight."""
    name = parameter.name()
    if values[name] not in (None, parameter.defaultValue()):
        return True
    if parameter.type() in ("field", "band"):
        return bool(values[parameter.parentLayerParameterName()])
    return name not in _RULES or _RULES[name](values)
