"""Upgrading the files of release 0.2.0. It turns JSON into JSON, and uses none of our classes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

Written = dict[str, Any]


def upgrade(written: Any) -> Any:
    """A version 2 file's `model`, or any value in it, as version 3 writes it."""
    if isinstance(written, list) and written and isinstance(written[0], dict):
        return [upgrade(item) for item in written]
    if not isinstance(written, dict):
        return written
    if written["part"] in _UPGRADES:
        return _UPGRADES[written["part"]](written)
    return {key: upgrade(value) for key, value in written.items()}


def _field(kernels: list[Any], variances: list[float], **terms: float) -> Written:
    return {"part": "random-field", "kernels": kernels, "variances": variances, **terms}


def _kept(old: Written, *keys: str) -> Written:
    return {key: old[key] for key in ("scaling", "centres", *keys)}


def _kriging(old: Written) -> Written:
    variance = old["variance"]
    noise = variance * old["noise"]
    return {
        "part": "kriging",
        **_kept(old),
        "field": _field([old["kernel"]], [variance], shear=0, bend=variance * old["bend"]),
        "noises": [[[noise * one]] for one in old["noises"]],
        "noise": [[noise]],
    }


def _expected_error(old: Written) -> Written:
    *variances, bend = old["variances"]
    return {
        "part": "posterior",
        **_kept(old, "geometry", "root", "noises", "noise"),
        "field": _field(old["kernels"], variances, shear=0, bend=bend, reach=old["reach"]),
        "ties": [],
        "nugget": 0,
    }


def _sheet_uncertainty(old: Written) -> Written:
    factor, kernel = old["factor"], old["distortion"]["kernel"]
    bumps, shear, bend, noise = (
        factor * old["distortion"][key] ** 2 for key in ("bumps", "shear", "bend", "point_noise")
    )
    # A position's own variance was that of a kernel whose tip is not rounded.
    tip = math.exp(-kernel["rounding"] / kernel["width"]) if kernel["shape"] == "exponential" else 1
    root = old["freedom"] * math.sqrt(factor) * np.eye(len(old["geometry"]["coefficients"]))
    return {
        "part": "posterior",
        **_kept(old, "geometry"),
        "field": _field([kernel], [bumps], shear=shear, bend=bend),
        "noises": np.multiply.outer(old["noises"], factor * np.eye(2)).tolist(),
        "noise": (noise * np.eye(2)).tolist(),
        "root": root.tolist(),
        "ties": np.multiply(old["ties"], factor).tolist(),
        "nugget": bumps * (1 - tip),
    }


_UPGRADES = {
    "kriging": _kriging,
    "expected-error": _expected_error,
    "sheet-uncertainty": _sheet_uncertainty,
}
