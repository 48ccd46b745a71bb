"""Save a model of every kind, and pin its results. Run it with a release, into that one's folder.

PYTHONPATH=tests/support python tests/model/released/save_examples.py FOLDER
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import hillside
import numpy as np
import rbnc
from osgeo import gdal
from rbnc.benchmarks.pairs import Copy, landscape, save
from rbnc.benchmarks.simulated_series import Series
from rbnc.scripts.flown import MadeUpFlight

GEOMETRIES = "similarity", "affine", "projective", "polynomial2", "polynomial3", "rigid"
METHODS = "rbnc", "nncc", "bp", "rbf", "tps"
CORNER = np.array([500_000, 5_400_000])


def scattered(count):
    return np.random.default_rng(count).uniform(0, 1000, (count, 2)).round(1) * [1, -1]


def noise(count, sigma=0.3):
    return np.random.default_rng(1).normal(0, sigma, (count, 2))


def wavy(xy):
    return xy @ [[1.9, 0.4], [-0.5, 2.1]] + 12 * np.sin(xy[:, ::-1] / 170) + CORNER


def through_a_lens(xy):
    unit = (xy - [500, -500]) / 700
    ideal = unit / (1 - 0.2 * (unit**2).sum(axis=1, keepdims=True))
    return 900 * ideal / (1 + 0.2 * ideal[:, 1:]) + CORNER


def around_the_pole(xy):
    x, y = (xy - [500, 600]).T
    return np.column_stack([np.degrees(np.arctan2(x, -y)), 90 - np.hypot(x, y) / 200])


def fitted(count, truth=wavy, sigma=0.3, crs=32632, **options):
    source = scattered(count)
    return rbnc.fit(source, truth(source) + noise(count, sigma), crs, **options)


def in_mercator(xy):
    longitude, northing = (xy / 1000 + [0, 1.6]).T
    return np.degrees(np.column_stack([longitude, np.arctan(np.sinh(northing))]))


def pinned_but_for_two(xy):
    return xy + np.where(np.arange(len(xy))[:, None] < 2, [6, -4], 0)


def models(scratch):
    for geometry in GEOMETRIES:
        yield geometry, fitted(14, method="geometric", geometry=geometry)
    for method in METHODS:
        yield method, fitted(24, method=method, trials=3, neurons=4)
    yield "ensemble", fitted(40)
    yield (
        "ensemble-median",
        fitted(60, lambda xy: wavy(xy) + 20 * np.tanh(xy / 90 - 5), average="median"),
    )
    yield "lens", fitted(30, through_a_lens)
    yield "patched", fitted(520)
    yield "uneven-noise", fitted(60, sigma=np.where(scattered(60)[:, :1] > 600, 6, 0.1))
    yield "three-points", fitted(3, crs=None)
    yield "weighted", fitted(4, target_sigma=2, source_sigma=0.5)
    yield "mirrored", fitted(8, lambda xy: xy[:, ::-1] * 2.0, geometry="similarity")
    yield "unvalidated", fitted(12, method="tps", validate=False)
    yield "blunder", fitted(25, lambda xy: wavy(xy) + 400 * (np.arange(25) == 3)[:, None], drop=[5])
    yield "degrees", fitted(16, lambda xy: (wavy(xy) - CORNER) / 100 + [170, 40], 0.003, 4326)
    yield "tangent", fitted(16, around_the_pole, 0.001, 4326)

    copy = Copy(land := landscape(400, 300))
    image, reference = save(scratch / "a.tif", copy.values()), save(scratch / "b.tif", land)
    yield "matched", rbnc.fit(rbnc.match_points(image, reference, copy.clicks(), count=30))

    source = scattered(9)
    rows = np.hstack([wavy(source) + noise(9), np.zeros((9, 1)), source * [1, -1]])
    raster = gdal.GetDriverByName("GTiff").Create(str(scratch / "gcps.tif"), 1000, 1000)
    raster.SetGCPs([gdal.GCP(*row) for row in rows.tolist()], fitted(3).crs)
    raster = None
    yield "embedded-gcps", rbnc.fit(rbnc.read_gcps(scratch / "gcps.tif"))

    rings = [[(50, -50), (950, -60), (940, -950), (40, -940)], [(99, -99), (300, -99), (99, -300)]]
    rbnc.save_mask(scratch / "gcps.tif", rings)
    yield "masked", rbnc.fit(rbnc.read_gcps(scratch / "gcps.tif"))
    yield "six-points", fitted(6)
    yield "exact", fitted(24, exact=True)
    yield "exact-kept", fitted(12, exact="keep", keep=[1, 7])
    yield "rubber-sheet", fitted(16, pinned_but_for_two, 0, None)
    yield "mercator", fitted(12, in_mercator, 0.001, 4326)
    yield "map-plane", fitted(6, lambda xy: xy / 500 + [8, 49], 0.001, 4326, map_crs=32632)
    series = Series(seed=0)
    del series.sheets[1, 1]
    adjusted = rbnc.adjust(series.sheets, series.ties)
    yield "adjusted", adjusted[0, 1]
    yield "adjusted-by-ties-alone", adjusted[1, 1]
    photos = MadeUpFlight(strips=1).write(scratch)
    yield "flight", rbnc.adjust_images(photos)[photos[1].stem]


def models_on_terrain(scratch, dem):
    photo = hillside.Photo(tilt=15, barrel=0.08)
    yield "camera", rbnc.fit(hillside.clicks(photo, 14), dem=dem)
    yield "camera-exact", rbnc.fit(hillside.clicks(photo, 10), dem=dem, exact=True)
    yield "dlt", rbnc.fit(hillside.clicks(photo, 12), dem=dem, geometry="projective")
    yield "affine3d", rbnc.fit(hillside.clicks(hillside.scanner, 10), dem=dem, geometry="affine")
    points = hillside.clicks(photo, 80, noise=0.1)
    creased = replace(points, source=points.source + 3 * np.sin(points.source[:, ::-1] / 60))
    yield "camera-corrected", rbnc.fit(creased, dem=dem)

    scene = hillside.write_scene(scratch / "scene.tif", np.zeros((400, 600), np.uint8), (3, -2))
    from_rpcs = rbnc.read_gcps(scene)
    yield "rpc", rbnc.fit(from_rpcs, dem=dem)
    points = replace(hillside.clicks(hillside.scanner, 5), frame=from_rpcs.frame)
    yield "rpc-refined", rbnc.fit(points, dem=dem)

    photos = {"a": hillside.Photo(swing=3), "b": hillside.Photo(tilt=6, swing=-2)}
    ground = hillside.sightings(photos["a"], 15, seed=1)[1]
    marks = {name: photo(ground, hillside.hills(ground)) for name, photo in photos.items()}
    ties = {row: {name: xy[row] for name, xy in marks.items()} for row in range(len(ground))}
    sheets = {name: hillside.clicks(photo, 7) for name, photo in photos.items()}
    yield "camera-adjusted", rbnc.adjust(sheets, ties, dem=dem)["a"]


def pins(model):
    """Results among the points, on their rim, and far beyond them."""
    fitted = model.points.source[model.used] if model.used.any() else model.anchors
    middle, reach = fitted.mean(axis=0), np.ptp(fitted, axis=0) / 2
    steps = np.array([0.1, 0.3, 0.5, 0.7, 0.9, 1.0, 1.1, 1.25, 1.5, 2, 3])
    turns = 2.4 * np.arange(len(steps))
    source = middle + reach * steps[:, None] * np.column_stack([np.cos(turns), np.sin(turns)])
    target = model.geometric(source)
    arrays = {
        "source": source,
        "geometric": target,
        "forward": model.forward(source),
        "inverse": model.inverse(target),
        "covariance": model.covariance(source),
        "own_covariance": model.covariance(source, noise=False),
        "joint_covariance": model.joint_covariance(source[::5]),
        "residuals": model.residuals[:8],
    }
    facts = {
        "mean_error": model.accuracy.mean_error,
        "outliers": model.outliers,
        "geometry": model.findings.geometry,
        "notes": model.findings.notes,
        "warnings": model.findings.warnings,
    }
    return {**{name: values.tolist() for name, values in arrays.items()}, **facts}


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with tempfile.TemporaryDirectory() as scratch:
        dem = hillside.write_dem(Path(scratch, "dem.tif"), cell=30.0)
        gdal.Translate(str(folder / "dem.tif"), str(dem), creationOptions=["COMPRESS=DEFLATE"])
        for name, model in [*models(Path(scratch)), *models_on_terrain(Path(scratch), dem)]:
            model.save(folder / f"{name}.json")
            (folder / f"{name}.pins").write_text(json.dumps(pins(model)) + "\n")
