"""The resampling methods, and which of them suits a raster."""

from __future__ import annotations

from collections.abc import Callable

from ..engine.errors import RbncError
from ..engine.feedback import Feedback
from .bands import Bands
from .resample import KERNEL_RADII

PICKING = ("near", "mode", "max", "min", "med", "q1", "q3")  # these make no new values
RESAMPLINGS = (*PICKING, *KERNEL_RADII, "average", "rms", "sum")


def choose_resampling(
    asked: str | None, bands: Bands, are_classes: Callable[[], bool], feedback: Feedback
) -> str:
    """GDAL's name of the method. `are_classes` reads pixels, and is asked only if need be."""
    if asked in (None, "auto"):
        return "near" if are_classes() else "bilinear"
    name = str(asked).lower()
    name = "near" if name in ("nearest", "nearestneighbour") else name
    if name not in RESAMPLINGS:
        raise RbncError(f"The resampling must be one of {', '.join(RESAMPLINGS)}, not {asked!r}.")
    if bands.colours == "palette" and name not in PICKING:
        feedback.warn(f"'{name}' would mix a palette's numbers into wrong colours; using 'near'.")
        return "near"
    return name
