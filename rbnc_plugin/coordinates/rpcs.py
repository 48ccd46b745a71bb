"""A satellite image's rational polynomial coefficients, as one array in GDAL's order."""

from __future__ import annotations

import numpy as np

from ..base.arrays import Array

_AXES = "LINE", "SAMP", "LAT", "LONG", "HEIGHT"
SCALARS = tuple(f"{axis}_{kind}" for kind in ("OFF", "SCALE") for axis in _AXES)
POLYNOMIALS = "LINE_NUM_COEFF", "LINE_DEN_COEFF", "SAMP_NUM_COEFF", "SAMP_DEN_COEFF"
COUNT = len(SCALARS) + 20 * len(POLYNOMIALS)


def rpcs_of(metadata: dict[str, str] | None) -> Array | None:
    """The 90 numbers in GDAL's RPC `metadata`, or None if any is missing."""
    try:
        words = {key: text.replace(",", " ").split() for key, text in (metadata or {}).items()}
        scalars = [words[key][0] for key in SCALARS]  # a unit may follow, such as "pixels"
        rpcs = np.array(scalars + [word for key in POLYNOMIALS for word in words[key]], float)
    except (LookupError, ValueError):
        return None
    return rpcs if len(rpcs) == COUNT and np.isfinite(rpcs).all() else None


def rpc_metadata(rpcs: Array) -> dict[str, str]:
    """GDAL's RPC metadata for the 90 numbers `rpcs`."""
    scalars, polynomials = rpcs[: len(SCALARS)], rpcs[len(SCALARS) :].reshape(-1, 20)
    texts = [
        *map(repr, scalars.tolist()),
        *(" ".join(map(repr, row)) for row in polynomials.tolist()),
    ]
    return dict(zip((*SCALARS, *POLYNOMIALS), texts))
