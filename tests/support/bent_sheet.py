"""A simulated sheet with smooth distortion, for the tests of checks, suggestions and reports."""

import numpy as np
import rbnc
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

CRS = "EPSG:25832"
FRAME = SourceFrame("pixel", size=(1000, 800))


def truth(source):
    """Pixels of 2 m, bent by up to 12 m. On the central meridian, grid north is true north."""
    x, y = np.transpose(source)
    bend = 12 * np.column_stack([np.sin(x / 210 + y / 330), np.cos(y / 170 - x / 400)])
    return 2 * np.asarray(source) + bend + (499_000, 5_900_000)


def measured(count, seed=0, noise=0.5, box=((0, -800), (1000, 0)), **options):
    generator = np.random.default_rng(seed)
    source = generator.uniform(*box, (count, 2))
    target = truth(source) + generator.normal(0, noise, (count, 2))
    return rbnc.ControlPoints.of(source, target, **{"crs": CRS, "frame": FRAME, **options})
