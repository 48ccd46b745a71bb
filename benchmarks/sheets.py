"""A real sheet that places itself by its frame and its grid, beside the same scan's warp."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.coordinates.crs import geographic, to_wkt
from rbnc.rbnc_plugin.margins.index import IndexEntry
from rbnc.rbnc_plugin.margins.placing import by_index
from rbnc.rbnc_plugin.margins.scan import Scan

from .harness import Bench, require
from .table import Row

_SHEETS = {"soi-72p15-1924.jpg": "a graticule", "soi-63p14-1918.jpg": "a grid"}


def frame_grid_and_fit(bench: Bench) -> Iterator[Row]:
    folder, scan = Path(os.environ.get("RBNC_DATA", ""), "sheets"), bench.folder / "scan.jpg"
    for name, megapixels in product(_SHEETS if folder.exists() else (), (35, 350)):
        truth = json.loads((folder / "truth.json").read_text())[name]
        crs = to_wkt(truth["grid_crs"])
        size = np.array(gdal.Info(str(folder / name), format="json")["size"])
        wanted = (size * (max(megapixels * bench.size, 9) * 1e6 / size.prod()) ** 0.5).astype(int)
        resized = "-outsize {} {} -r bilinear -co QUALITY=85".format(*wanted)
        gdal.Translate(str(scan), str(folder / name), options=resized)
        entry = IndexEntry.of_box(*truth["degrees"], geographic(crs))
        ours = bench.python(_place, scan, entry, crs)
        model, (pixels, places) = ours.result, np.hsplit(np.array(truth["crossings"]), 2)
        error = lengths(model.inverse(places) * size / wanted * (1, -1) - pixels).mean()
        require(error < 1, f"The labelled crossings of {name} are missed by {error} pixels.")
        peer = bench.python(_warp, model, scan, bench.folder / "out.tif")
        job = f"Frame, {_SHEETS[name]} and fit, {wanted.prod() / 1e6:.0f} megapixels"
        yield Row(job, ours, "its warp", peer, time=3, megabytes=600)


def _place(scan: Path, entry: IndexEntry, crs: str) -> rbnc.Model:
    quiet = rbnc.Feedback().muted()
    return rbnc.fit(by_index(Scan.read(scan, quiet), None, entry, crs, quiet))


def _warp(model: rbnc.Model, scan: Path, output: Path) -> None:
    rbnc.warp_raster(model, scan, output)
