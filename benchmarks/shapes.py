"""Matching vector layers, beside the matching of two images of two megapixels."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import rbnc
import rbnc.rbnc_plugin.matching.layers  # loaded before the clock starts
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.base.arrays import Array, as_pairs, lengths
from rbnc.rbnc_plugin.vector.wkb import polygons_wkb

from .harness import Bench, require
from .pairs import Copy, landscape, save
from .table import Row

_VERTICES, _SPACING = 25, 30  # of a building, and the metres between buildings
_STARTS = {"3 % off": (0.02, 1, 0.02), "turned and in feet": (2, 1 / 0.3048, 10)}


def real_pairs(bench: Bench) -> Iterator[Row]:
    pairs = sorted(Path(os.environ.get("RBNC_DATA", ""), "shapes").glob("*/layer.geojson"))
    if not pairs:
        return
    original = landscape(1732, 1155)
    image = save(bench.folder / "image.tif", Copy(original).values())
    peer = bench.python(_match, image, save(bench.folder / "reference.tif", original))
    for layer in pairs[: max(round(len(pairs) * bench.size), 1)]:
        for start, (turn, scale, shift) in _STARTS.items():
            moved, factor = bench.folder / "moved.gpkg", scale * np.exp(1j * turn)
            before, after = _misplace(layer, moved, factor, shift)
            ours = bench.python(_match, moved, layer.with_name("reference.geojson"))
            links = ours.result
            truth = as_pairs((links.source @ [1, 1j] - after) / factor + before)
            slip = np.median(lengths(links.target - truth))
            require(slip < 25, f"The links of {layer.parent.name} are {slip} m off.")
            job = f"Match {layer.parent.name}, {start}"
            yield Row(job, ours, "Two images of 2 megapixels", peer, time=3)


def _misplace(layer: Path, moved: Path, factor: complex, shift: float) -> tuple[complex, complex]:
    """Turn and scale it, and shift it by a share of its size. Gives its middle before and after."""
    dataset = ogr.Open(str(layer))
    left, right, bottom, top = dataset.GetLayer(0).GetExtent()
    before = complex(left + right, bottom + top) / 2
    after = before + shift * complex(right - left, top - bottom) / 2
    offset, (a, b) = after - factor * before, (factor.real, factor.imag)
    affine = (
        f"+proj=affine +xoff={offset.real} +yoff={offset.imag} +s11={a} +s12={-b} +s21={b} +s22={a}"
    )
    moved.unlink(missing_ok=True)
    gdal.VectorTranslate(str(moved), str(layer), options=["-ct", affine])
    return before, after


def ten_million(bench: Bench) -> Iterator[Row]:
    runs = []
    for count in (round(each * bench.size) for each in (40_000, 400_000)):
        rng, side = np.random.default_rng(0), _SPACING * count**0.5
        circle = as_pairs(np.exp(2j * np.pi * np.arange(_VERTICES) / (_VERTICES - 1)))
        rings = rng.uniform(0, side, (count, 1, 2)) + rng.uniform(4, 12, (count, 1, 2)) * circle
        rings[:, -1] = rings[:, 0]
        reference = _write(bench.folder / f"reference{count}.gpkg", rings)
        layer = _write(bench.folder / f"layer{count}.gpkg", _bent(rings, side))
        runs.append(bench.python(_match, layer, reference))
        corners = rings[:: count // 500 + 1, 0]
        error = np.median(
            lengths(rbnc.fit(runs[-1].result).forward(_bent(corners, side)) - corners)
        )
        require(error < 1, f"{count:,} buildings are placed {error} m off.")
    job = f"Match two layers of {count * _VERTICES:,} vertices each"
    yield Row(job, runs[1], "a tenth of it", runs[0], time=12, megabytes=1000)


def _bent(xy: Array, side: float) -> Array:
    return xy + side * (0.01 + 0.003 * np.sin(4 * xy[..., ::-1] / side))


def _write(path: Path, rings: Array) -> Path:
    dataset = ogr.GetDriverByName("GPKG").CreateDataSource(str(path))
    layer = dataset.CreateLayer("buildings", None, ogr.wkbPolygon, ["SPATIAL_INDEX=NO"])
    layer.StartTransaction()
    for wkb in polygons_wkb(rings):
        feature = ogr.Feature(layer.GetLayerDefn())
        feature.SetGeometry(ogr.CreateGeometryFromWkb(wkb))
        layer.CreateFeature(feature)
    layer.CommitTransaction()
    return path


def _match(layer: Path, reference: Path) -> rbnc.ControlPoints:
    return rbnc.match_points(layer, reference, feedback=rbnc.Feedback().muted())
