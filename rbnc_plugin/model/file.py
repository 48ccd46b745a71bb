"""The model file: versioned JSON with a checksum. `docs/model-file.md` describes it."""

from __future__ import annotations

import dataclasses
import hashlib
import json
import math
import os
from typing import Any, TypeVar

import numpy as np

from ..coordinates.frame import SourceFrame
from ..engine import findings
from ..engine.accuracy import Accuracy
from ..engine.errors import RbncError
from ..engine.geometric import MODELS, Lens, planes
from ..engine.methods import direct, restraint, structure
from ..engine.networks import kriging, patches, radial, tanh
from ..engine.scaling import Scaling
from ..engine.settings import Settings
from ..engine.transform import Transform
from ..engine.uncertainty import calibration
from ..engine.uncertainty import covariance as uncertainty
from ..runtime.output import PathLike, staged
from .points import ControlPoints

FORMAT = "rbnc-model"
VERSION = 1
MAX_BYTES = 200_000_000

# Only these can be built from a file. Their names and fields are the format: to change one,
# raise VERSION and convert older files in `read`.
_PARTS: tuple[type, ...] = (
    Accuracy,
    ControlPoints,
    Lens,
    Scaling,
    Settings,
    SourceFrame,
    Transform,
    findings.Findings,
    findings.Parameter,
    calibration.LocalScale,
    direct.Remainder,
    kriging.Kriging,
    patches.Patchwork,
    patches.Seam,
    patches.Split,
    radial.Kernel,
    radial.RadialNetwork,
    restraint.Ensemble,
    restraint.Hull,
    tanh.TanhNetworks,
    uncertainty.Uncertainty,
    planes.Degrees,
    planes.Flat,
    planes.Globe,
    planes.Tangent,
    structure.StructureTest,
    *MODELS.values(),
)
_ELEMENTS = {"float": float, "int": np.int64, "bool": bool}

T = TypeVar("T")


def write(model: Any, path: PathLike) -> None:
    body = _encode(model)
    document = {"format": FORMAT, "version": VERSION, "sha256": _checksum(body), "model": body}
    with staged(path) as temporary:
        temporary.write_text(json.dumps(document, separators=(",", ":")) + "\n", encoding="ascii")


def read(path: PathLike, root: type[T]) -> T:
    document = _parse(path)
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise RbncError(f"{path} is not an RBNC model file, but JSON of another kind.")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise RbncError(
            f"{path} has format version {version}, from a newer RBNC Georeferencer; this one "
            f"reads version {VERSION}. Update the plugin."
        )
    edited = f"The model file {path} has been edited or damaged since it was saved. Fit it again."
    try:
        if version != VERSION or document["sha256"] != _checksum(document["model"]):
            raise RbncError(edited)
        model = _decode(document["model"], {part.__name__: part for part in (root, *_PARTS)})
    except (KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise RbncError(edited) from error
    if not isinstance(model, root):
        raise RbncError(edited)
    return model


def _parse(path: PathLike) -> Any:
    try:
        if (size := os.path.getsize(path)) > MAX_BYTES:
            raise RbncError(
                f"{path} holds {size / 1e6:,.0f} MB, past the limit of {MAX_BYTES / 1e6:.0f} MB "
                "for a model file."
            )
        with open(path, "rb") as file:
            content = file.read(MAX_BYTES)
    except OSError as error:
        raise RbncError(f"Cannot read the model file {path}: {error.strerror}.") from error
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() in content[:100] or not content:
            raise RbncError(f"The model file {path} is truncated or damaged.") from error
        raise RbncError(f"{path} is not an RBNC model file.") from error


def _checksum(body: Any) -> str:
    """Of the content and not its layout, so that indenting a file does it no harm."""
    return hashlib.sha256(json.dumps(body, sort_keys=True).encode()).hexdigest()


def _encode(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        names = (field.name for field in dataclasses.fields(value))
        return {"type": type(value).__name__, **{n: _encode(getattr(value, n)) for n in names}}
    if isinstance(value, np.ndarray):
        element = {"f": "float", "i": "int", "b": "bool"}[value.dtype.kind]
        values = np.where(np.isfinite(value), value, np.array(None)).ravel().tolist()
        return {"type": "array", "of": element, "shape": value.shape, "values": values}
    if isinstance(value, (tuple, list)):
        return [_encode(item) for item in value]
    if isinstance(value, np.generic):
        return _encode(value.item())
    if isinstance(value, float) and not math.isfinite(value):
        return {"type": "unknown"}
    return value


def _decode(value: Any, parts: dict[str, type]) -> Any:
    if isinstance(value, list):
        return tuple(_decode(item, parts) for item in value)
    if not isinstance(value, dict):
        return value
    if value["type"] == "unknown":
        return math.nan
    if value["type"] == "array":
        return np.array(value["values"], _ELEMENTS[value["of"]]).reshape(value["shape"])
    fields = {name: _decode(item, parts) for name, item in value.items() if name != "type"}
    return parts[value["type"]](**fields)
