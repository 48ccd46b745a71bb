"""A landscape and a distorted copy of it, for the tests of matching."""

import numpy as np
from rasters import write
from rbnc.benchmarks.pairs import Copy, landscape
from rbnc.rbnc_plugin.coordinates.crs import to_wkt

LAND = landscape(560, 420)
COPY = Copy(LAND)
VALUES = COPY.values().clip(1, 255).astype(np.uint8)
UTM, CORNER = to_wkt(32632), np.array([500_000, 6_650_000])  # at 60° N, with pixels of 1 m


def on_the_map(path, values, shift=0):
    geotransform = CORNER[0] + shift, 1, 0, CORNER[1], 0, -1
    return write(path, values.astype(np.uint8), geotransform=geotransform, crs=UTM)
