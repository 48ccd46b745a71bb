"""From a click in the real desktop to the redrawn preview, beside QGIS drawing a finished file."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path

import rbnc
from osgeo import gdal
from rbnc.tests.support.desktop_process import missing_programs, running_desktop

from .harness import Bench, require
from .photos import control_points, write_photo
from .table import Measure, Row

_PEER = "twice QGIS's drawing of the GeoTIFF, plus the fit"


def clicks(bench: Bench) -> Iterator[Row]:
    require(not missing_programs(), f"This benchmark needs {', '.join(missing_programs())}.")
    memory = float("inf")
    for width in 1632, max(round(36_516 * bench.size**0.5), 1632):
        folder = bench.folder / str(width)
        prepare(folder, width)
        for view, times in measure(folder).items():
            job = f"Click to preview, {width**2 * 0.75 / 1e6:,.0f} MP, 50 points, {view}"
            ours = Measure("Desktop", *times["click"], times["megabytes"])
            allowed = (2 * draw + fit for draw, fit in zip(times["draw"], times["fit"]))
            yield Row(job, ours, _PEER, Measure("Desktop", *allowed, 0), time=1, megabytes=memory)
        memory = round(1.25 * ours.megabytes)  # the large image may take little more


def prepare(folder: Path, width: int) -> None:
    """A photo with 49 points, and the same georeferenced; both tiled, with overviews."""
    folder.mkdir()
    photo, points = write_photo(folder / "photo.tif", width), control_points(width, 49)
    rbnc.write_gcps(points, f"{photo}.points")
    rbnc.warp_raster(rbnc.fit(points), photo, folder / "done.tif")
    for path in photo, folder / "done.tif":
        levels = [2**level for level in range(1, 10) if width / 2**level > 250]
        gdal.Open(str(path), gdal.GA_Update).BuildOverviews("NEAREST", levels)


def measure(folder: Path) -> dict[str, dict]:
    script = Path(__file__).with_name("panel_clicks.py")
    with running_desktop(folder, script, RBNC_BENCH_FOLDER=str(folder)) as desktop:
        require(desktop.wait(600) == 0, (folder / "desktop.log").read_text())
    return json.loads((folder / "times.json").read_text())
