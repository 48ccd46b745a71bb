"""`python -m benchmarks [JOB ...]`: time each job beside its peer, and print the ratios."""

from __future__ import annotations

import argparse
import compileall
import os
import platform
import sys
import tempfile
from importlib import import_module
from pathlib import Path

import numpy as np
import rbnc
from osgeo import gdal

from .harness import Bench
from .table import HEADER

JOBS = {  # name: module.function, which takes a Bench and yields Rows
    "warp": "rasters.warp",
    "georeference": "rasters.georeference",
    "fivepoints": "rasters.five_points",
    "gigapixel": "rasters.gigapixel",
    "formats": "formats.formats",
    "cubic": "formats.cubic",
    "twosheets": "formats.two_sheets",
    "toolbox": "toolbox.every_algorithm",
    "sheets": "sheets.frame_grid_and_fit",
    "mosaic": "mosaics.beside_gdalwarp",
    "bigmosaic": "mosaics.thousand_sheets",
    "terrain": "terrain.frame",
    "terrainmemory": "terrain.memory",
    "qualitymap": "rasters.quality",
    "fit": "fits.default",
    "points": "fits.many_points",
    "protocol": "fits.protocol",
    "matching": "matching.beside_sift",
    "unlike": "matching.unlike_pairs",
    "bigmatch": "matching.gigapixel",
    "shapes": "shapes.real_pairs",
    "bigshapes": "shapes.ten_million",
    "panel": "panel.clicks",
    "adjust": "adjustment.many_sheets",
    "flight": "flights.beside_sift",
    "bigflight": "flights.ten_times",
    "report": "report.report",
    "vectors": "vectors.transform",
    "vertices": "vectors.ten_million",
}


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("jobs", nargs="*", metavar="JOB", help=f"of {', '.join(JOBS)}; default all")
    parser.add_argument(
        "--repeats", type=int, default=3, help="runs of a quick job; the best counts"
    )
    parser.add_argument("--size", type=float, default=1, help="a share of each input, for a trial")
    arguments = parser.parse_args()
    if unknown := set(arguments.jobs) - set(JOBS):
        parser.error(f"no such job: {', '.join(sorted(unknown))}")
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}, "
        f"numpy {np.__version__}, GDAL {gdal.__version__}\n\n{HEADER}"
    )
    gdal.UseExceptions()
    # An installed plugin has its bytecode, as the peers do, even under PYTHONDONTWRITEBYTECODE.
    for package in ("algorithms", "rbnc_plugin"):
        compileall.compile_dir(Path(rbnc.__file__).parent / package, quiet=1)
    missed = 0
    for name in arguments.jobs or JOBS:
        module, function = JOBS[name].split(".")
        job = getattr(import_module(f".{module}", __package__), function)
        with tempfile.TemporaryDirectory(prefix="rbnc-bench-") as folder:
            for row in job(Bench(Path(folder), arguments.repeats, arguments.size)):
                print(row, flush=True)
                missed += not row.met
    print(f"\nTargets missed: {missed}")
    return int(missed > 0 and arguments.size == 1)


if __name__ == "__main__":
    sys.exit(main())
