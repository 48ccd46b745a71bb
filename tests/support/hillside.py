"""Made-up hills, and sensors that see them. None of it uses the plugin's own mathematics."""

from dataclasses import dataclass, replace

import numpy as np
import rbnc
from rasters import write
from rbnc.rbnc_plugin.coordinates.crs import reprojection
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

CRS = "EPSG:32632"
MIDDLE = np.array([500_000.0, 5_400_000.0])
SIZE = 600, 400


def hills(xy):
    x, y = (xy - MIDDLE).T
    return 500 + 60 * np.sin(x / 170 + 1) * np.cos(y / 210) + 25 * np.sin((x + y) / 130)


def wall(xy):
    """Gentle ground, and a wall 60 m high from 100 to 140 m north of the middle."""
    x, y = (xy - MIDDLE).T
    return 500 + 10 * np.sin(x / 150) + 60 * ((y > 100) & (y < 140))


def write_dem(path, heights=hills, cell=5.0, reach=1200, crs=CRS, **options):
    along = np.arange(-reach + cell / 2, reach, cell)
    x, y = np.meshgrid(along, -along)
    values = heights(np.column_stack([x.ravel(), y.ravel()]) + MIDDLE).reshape(x.shape)
    geotransform = MIDDLE[0] - reach, cell, 0, MIDDLE[1] + reach, 0, -cell
    return write(path, values.astype(np.float32), geotransform=geotransform, crs=crs, **options)


@dataclass(frozen=True)
class Photo:
    """A camera that looks at the middle from `distance` metres, tilted towards the north."""

    tilt: float = 0.0
    swing: float = 25.0
    distance: float = 900.0
    focal: float = 600.0
    barrel: float = 0.0
    centre: tuple = (300.0, -200.0)

    @property
    def axes(self):
        (cos, turn_cos), (sin, turn_sin) = (
            f(np.radians([self.tilt, self.swing])) for f in (np.cos, np.sin)
        )
        swung = np.array([[turn_cos, turn_sin, 0], [-turn_sin, turn_cos, 0], [0, 0, 1]])
        return swung @ [[1, 0, 0], [0, cos, sin], [0, -sin, cos]]

    @property
    def position(self):
        return np.append(MIDDLE, 500) + self.distance * self.axes[2]

    def __call__(self, xy, heights):
        seen = (np.column_stack([xy, heights]) - self.position) @ self.axes.T
        ideal = seen[:, :2] / np.where(seen[:, 2:] < 0, -seen[:, 2:], np.nan)
        squares = (ideal**2).sum(axis=1, keepdims=True)
        factor = np.where(squares < 0.8, 1 - self.barrel * squares, np.nan)
        return self.focal * ideal * factor + self.centre


def scanner(xy, heights):
    """A satellite: parallel rays, pixels that are not quite square, and a slant of 20°."""
    return np.column_stack([xy - MIDDLE, heights - 500]) @ np.array(
        [[0.62, 0.11], [-0.08, 0.66], [0.2, -0.13]]
    ) + (300, -200)


def sightings(sensor, count, heights=hills, seed=0):
    """The source and target positions of `count` places spread over the image."""
    rng = np.random.default_rng(seed)
    xy = MIDDLE + rng.uniform(-1100, 1100, (30 * count + 3000, 2))
    source = sensor(xy, heights(xy))
    inside = ((source * [1, -1] > 10) & (source * [1, -1] < np.subtract(SIZE, 10))).all(axis=1)
    source, xy, picked = source[inside], xy[inside], [0]
    gaps = np.full(len(xy), np.inf)
    while len(picked) < count:
        gaps = np.minimum(gaps, np.hypot(*(source - source[picked[-1]]).T))
        picked.append(gaps.argmax())
    return source[picked], xy[picked]


def clicks(sensor, count, heights=hills, noise=0.3, seed=0, **changes):
    source, target = sightings(sensor, count, heights, seed)
    source = source + np.random.default_rng(seed).normal(0, noise, source.shape)
    points = rbnc.ControlPoints.of(source, target, CRS, frame=SourceFrame("pixel", size=SIZE))
    return replace(points, **changes)


def miss(model, sensor, heights=hills):
    """The mean error in pixels at other places than the control points."""
    source, target = sightings(sensor, 150, heights, seed=99)
    return np.hypot(*(model.inverse(target) - source).T).mean()


def write_scene(path, planes, shift=(0.0, 0.0)):
    """An image with RPCs that describe `scanner`, but for an error of `shift` pixels."""
    rng = np.random.default_rng(0)
    xy, heights = MIDDLE + rng.uniform(-1500, 1500, (200, 2)), rng.uniform(300, 700, 200)
    lonlat = reprojection(CRS, "EPSG:4326")(xy)
    longitude, latitude = reprojection(CRS, "EPSG:4326")(MIDDLE[None])[0]
    x, y, z = *((lonlat - (longitude, latitude)) / 0.02).T, (heights - 500) / 200
    terms = np.column_stack([1 + 0 * x, x, y, z, x * y, x * z, y * z, x * x, y * y])
    centres = scanner(xy, heights) * (1, -1) - 0.5 + shift
    samples, lines = np.linalg.lstsq(terms, (centres - (300, 200)) / 500, rcond=None)[0].T
    offsets = {"LINE": 200, "SAMP": 300, "LAT": latitude, "LONG": longitude, "HEIGHT": 500}
    scales = {"LINE": 500, "SAMP": 500, "LAT": 0.02, "LONG": 0.02, "HEIGHT": 200}
    rpcs = {f"{key}_OFF": str(value) for key, value in offsets.items()}
    rpcs.update({f"{key}_SCALE": str(value) for key, value in scales.items()})
    for name, numerator in ("LINE", lines), ("SAMP", samples):
        rpcs[f"{name}_NUM_COEFF"] = " ".join(map(str, [*numerator, *[0] * 11]))
        rpcs[f"{name}_DEN_COEFF"] = " ".join(map(str, [1, *[0] * 19]))
    return write(path, planes, edit=lambda dataset: dataset.SetMetadata(rpcs, "RPC"))
