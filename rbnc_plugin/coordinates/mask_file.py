"""The mask that is kept beside an image, as GeoJSON in source coordinates."""

from __future__ import annotations

import json
import os
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.errors import RbncError
from ..runtime.output import staged
from ..runtime.raster_file import open_raster, raster_files
from ..runtime.raster_names import raster_name
from .frame import SourceFrame
from .mask import Mask
from .mask_input import as_mask, polygons_in
from .raster_source import raster_frame

ENDING = ".mask.geojson"
_MAX_BYTES = 50_000_000


def mask_path(image: Any) -> Path:
    """Where the mask of a raster is kept: sheet.jpg.mask.geojson for sheet.jpg.

    A raster inside an archive or a container has its own, beside that file.
    """
    name = raster_name(image)
    if os.path.exists(name) or not (files := raster_files(open_raster(name))):
        return Path(name + ENDING)
    before, _, inner = name.partition(files[0])
    inner = inner or before  # as in PDF:2:atlas.pdf
    part = "".join(letter if letter.isalnum() else "_" for letter in inner).strip("_")
    return Path(f"{files[0]}.{part}{ENDING}")


def read_mask(image: Any) -> Mask | None:
    """The mask that is kept beside a raster, or None if it has none.

    image: a path or a QGIS raster layer.
    """
    return _saved_mask(image, raster_frame(open_raster(image)))


def save_mask(image: Any, mask: Any) -> Path:
    """Keep a mask beside a raster, where the warp and the other tools find it. Gives its path.

    image: a path or a QGIS raster layer.
    mask: in any form that `warp_raster` takes. None removes the saved mask.
    """
    path, frame = mask_path(image), raster_frame(open_raster(image))
    if mask is None or (mask := as_mask(mask, frame)) is None:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise RbncError(f"Cannot remove {path}: {error.strerror}.") from error
        return path
    features = [
        {"type": "Feature", "properties": {}, "geometry": {"type": "Polygon", "coordinates": rings}}
        for rings in mask.__geo_interface__["coordinates"]
    ]
    document: dict[str, Any] = {
        "type": "FeatureCollection",
        "image": {"size": frame.size, "geotransform": frame.geotransform},
    }
    if frame.crs:  # so that QGIS draws the file on top of the raster
        document["crs"] = {"type": "name", "properties": {"name": frame.crs}}
    with staged(path) as draft:
        draft.write_text(json.dumps({**document, "features": features}) + "\n", "ascii")
    return path


def with_saved_mask(frame: SourceFrame, image: Any) -> SourceFrame:
    """The `frame` of the raster `image`, with the mask that is kept beside it."""
    return replace(frame, mask=_saved_mask(image, frame))


def _saved_mask(image: Any, frame: SourceFrame) -> Mask | None:
    path = mask_path(image)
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
