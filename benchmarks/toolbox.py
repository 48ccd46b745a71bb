"""Every algorithm on a real scan, each on what the earlier ones wrote, beside the scan's warp."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .formats import PAIR, plain_warps, with_corners
from .harness import Bench
from .table import Row


def every_algorithm(bench: Bench) -> Iterator[Row]:
    (folder := bench.folder / "scans").mkdir()
    if not all(scans := [with_corners(folder, name) for name in PAIR]):
        return
    warp = bench.python(plain_warps, scans[:1], bench.folder / "warped.tif")
    for name, parameters in _runs(scans, bench.folder):
        for ours in bench.algorithm(f"rbnc:{name}", **parameters):
            yield Row(name, ours, "the scan's warp from Python", warp)


def _runs(scans: list[Any], out: Path) -> list[tuple[str, dict[str, Any]]]:
    roads, others = sorted(Path(os.environ["RBNC_DATA"], "shapes/kano-roads").glob("*.geojson"))
    image, both = {"INPUT": scans[0]}, [str(scan) for scan in scans]
    points = {"GCP_FILE": out / "grid.gpkg", "SOURCE": scans[0]}
    model, of_roads = {"MODEL": out / "model.json"}, {"MODEL": out / "roads.json"}
    return [
        ("georeferenceraster", {**image, "OUTPUT": out / "a.tif", "REPORT": out / "a.html"}),
        ("findmask", {**image, "OUTPUT": out / "mask.gpkg"}),
        ("findgrid", {**image, "OUTPUT": out / "grid.gpkg"}),
        ("exportgcps", {"INPUT": out / "grid.gpkg", "OUTPUT": out / "grid.csv"}),
        ("importgcps", {"INPUT": out / "grid.csv", "OUTPUT": out / "imported.gpkg"}),
        ("comparemethods", {**points, "OUTPUT": out / "scores.csv"}),
        ("fitmodel", {**points, **model}),
        ("checkmodel", {**points, **model}),
        ("qualitymap", {**model, "OUTPUT": out / "quality.tif"}),
        ("suggestpoints", {**model, "OUTPUT": out / "suggested.gpkg"}),
        ("exportmodel", {**model, "OUTPUT": out / "mesh.json"}),
        ("warpraster", {**image, **model, "OUTPUT": out / "b.tif"}),
        ("warprasters", {"INPUT": both[:1], **model, "OUTPUT": out / "bands"}),
        ("matchpoints", {**image, "REFERENCE": out / "b.tif", "OUTPUT": out / "matches.gpkg"}),
        ("adjustsheets", {"INPUT": both, "OUTPUT": out / "models"}),
        ("mosaic", {"INPUT": both, "OUTPUT": out / "mosaic.tif"}),
        ("georeferencefolder", {"INPUT": scans[0].parent, "OUTPUT": "TEMPORARY_OUTPUT"}),
        ("matchvectors", {"INPUT": roads, "REFERENCE": others, "OUTPUT": out / "links.gpkg"}),
        ("fitmodel", {"GCP_FILE": out / "links.gpkg", "SOURCE": roads, **of_roads}),
        ("transformvector", {"INPUT": roads, **of_roads, "OUTPUT": out / "roads.gpkg"}),
        ("transformvectors", {"LAYERS": [str(roads)], **of_roads, "OUTPUT": out / "layers.gpkg"}),
    ]
