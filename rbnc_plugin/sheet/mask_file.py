"""The file in which a mask is kept: GeoJSON in source coordinates."""

from __future__ import annotations

import json
import os
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..base.errors import RbncError
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..coordinates.mask_input import as_mask, polygons_in

_MAX_BYTES = 50_000_000


def mask_text(mask: Mask, frame: SourceFrame, *, found: bool = False) -> str:
    """found: whether a run found it, and no person has seen it."""
    features = [
        {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": rings}}
        for rings in mask.__geo_interface__["coordinates"]
    ]
    document: dict[str, Any] = {
        "type": "FeatureCollection",
        "image": {"size": frame.size, "geotransform": frame.geotransform},
    }
    if found:
        document["found"] = _checksum(features)
    if frame.crs:  # so that QGIS draws the file on top of the raster
        document["crs"] = {"type": "name", "properties": {"name": frame.crs}}
    return json.dumps({**document, "features": features}) + "\n"


def mask_in(path: Path, frame: SourceFrame) -> Mask | None:
    """The mask in `frame`. None if there is no such file, or it holds no polygons."""
    if not os.path.isfile(path):
        return None
    try:
        if path.stat().st_size > _MAX_BYTES:
            raise RbncError(f"It is larger than the limit of {_MAX_BYTES / 1e6:.0f} MB.")
        document = json.loads(path.read_bytes())
        if not (polygons := polygons_in(document)):
            return None
        drawn_on = _frame_drawn_on(document.get("image"), frame)
        return as_mask(frame.take_mask(Mask.of(polygons), drawn_on), frame)
    except (RbncError, OSError, ValueError, TypeError, LookupError, RecursionError) as error:
        reason = str(error) if isinstance(error, (RbncError, OSError)) else "It is not GeoJSON."
        raise RbncError(
            f"Cannot use the mask {path}. {reason.rstrip('.')}. Draw it again, or delete the file."
        ) from error


def is_as_found(path: Path) -> bool:
    """Whether the file holds a mask that a run found, and that nobody has changed since."""
    with suppress(OSError, ValueError, TypeError, LookupError, RecursionError):
        if path.stat().st_size <= _MAX_BYTES:
            document = json.loads(path.read_bytes())
            return bool(document["found"] == _checksum(document["features"]))
    return False


def _checksum(features: Any) -> int:
    return zlib.crc32(json.dumps(features).encode())


def _frame_drawn_on(facts: Any, frame: SourceFrame) -> SourceFrame:
    """A mask stays on its pixels when the image later gains, changes or loses a world file."""
    if not facts:
        return frame
    if (size := tuple(facts["size"])) != frame.size:
        sizes = (" × ".join(map(str, each or ())) for each in (size, frame.size))
        raise RbncError(
            "It was drawn on an image of {} pixels, but this one has {}.".format(*sizes)
        )
    geotransform = facts["geotransform"]
    return SourceFrame(geotransform=tuple(geotransform) if geotransform else None)
