"""Upgrading the files of release 0.1.0. It turns JSON into JSON, and uses none of our classes."""

from __future__ import annotations

from typing import Any

import numpy as np

# Version 1 named each object by its class.
_TAGS = {
    "Accuracy": "accuracy",
    "Affine": "affine",
    "ControlPoints": "points",
    "Cubic": "polynomial3",
    "Degrees": "degrees",
    "Ensemble": "ensemble",
    "Findings": "findings",
    "Flat": "flat",
    "Globe": "globe",
    "Hull": "hull",
    "Kernel": "kernel",
    "Kriging": "kriging",
    "Lens": "lens",
    "LocalScale": "local-scale",
    "MatchedPoints": "points",
    "Model": "model",
    "Parameter": "parameter",
    "Patchwork": "patchwork",
    "Projective": "projective",
    "Quadratic": "polynomial2",
    "RadialNetwork": "radial-network",
    "Remainder": "remainder",
    "Scaling": "scaling",
    "Seam": "seam",
    "Settings": "settings",
    "Similarity": "similarity",
    "SourceFrame": "frame",
    "Split": "branch",
    "StructureTest": "structure-test",
    "Tangent": "tangent",
    "TanhNetworks": "tanh-networks",
    "Transform": "transform",
    "Uncertainty": "uncertainty",
}
# What the release took for granted, and so left out of its files.
_IMPLIED: dict[str, dict[str, Any]] = {
    "degrees": {"wrap_beyond": 0.6},
    "ensemble": {"handover": 0.3},
    "hull": {"power": 16},
    "local-scale": {"prior_points": 4, "falloff": 4},
    "structure-test": {"exact": False},
    "uncertainty": {"margin_radii": [0.85, 1.35], "margin_factors": [1.0, 1.6]},
}


def upgrade(written: Any) -> Any:
    """A version 1 file's `model`, or any value in it, as version 2 writes it."""
    if isinstance(written, list):
        return [upgrade(item) for item in written]
    if not isinstance(written, dict):
        return written
    if written["type"] == "unknown":
        return None
    if written["type"] == "array":
        return np.array(written["values"], object).reshape(written["shape"]).tolist()
    tag = _TAGS[written["type"]]
    part = {key: upgrade(value) for key, value in written.items() if key != "type"}
    if tag == "patchwork":
        part["patches"] = part.pop("parts")
    if tag == "transform":
        part["stages"] = _stages(
            part.pop("geometry"), part.pop("correction"), part.pop("in_source")
        )
    return {"part": tag, **part, **_IMPLIED.get(tag, {})}


def _stages(geometry: Any, shift: Any, in_source: bool) -> list[Any]:
    if shift is None:
        return [geometry]
    correction = {"part": "correction", "shift": shift}
    return [correction, geometry] if in_source else [geometry, correction]
