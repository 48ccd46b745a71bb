"""A drone's flight from its folder to a mosaic: beside OpenCV's SIFT, and at ten times the size."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import cv2
import rbnc
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.scripts.flown import MadeUpFlight

from .harness import Bench, require
from .table import Row

_OVERLAP = 0.1  # of a photo


def beside_sift(bench: Bench) -> Iterator[Row]:
    folder = Path(os.environ.get("RBNC_DATA", ""), "photos/brighton")
    if not folder.exists():
        return
    photos, output = sorted(folder.iterdir()), bench.folder / "placed"
    measures = [bench.python(_place, folder, output)]
    models = {photo: rbnc.load(output / f"{photo.stem}.rbnc.json") for photo in photos}
    pairs = [pair for pair in combinations(photos, 2) if _overlap(*map(models.get, pair))]
    peers = {way: bench.python(_sift, photos, pairs, way) for way in ("brute force", "a k-d tree")}
    shutil.rmtree(output)
    outputs = {"OUTPUT": output, "MOSAIC": output / "all.tif"}
    once = replace(bench, repeats=1)  # a second run would skip what is done
    for ours in once.algorithm("rbnc:georeferencefolder", INPUT=folder, ADJUST=True, **outputs):
        measures.append(ours)
        shutil.rmtree(output)
    for (way, peer), ours in product(peers.items(), measures):
        job = f"A flight of {len(photos)} photos to a mosaic"
        yield Row(job, ours, f"SIFT on its {len(pairs)} pairs, by {way}", peer, faster=2)


def ten_times(bench: Bench) -> Iterator[Row]:
    for enlarged, strips, each in (1, 4, 5), (4, 2, 4):
        measures = []
        for flight in (
            MadeUpFlight(strips, each, 1000),
            MadeUpFlight(5 * strips // 2, 4 * each, 1000),
        ):
            folder, output = (
                bench.folder / f"{name}-{len(flight.poses)}" for name in ("in", "out")
            )
            photos = flight.write(folder, enlarged)
            measures.append(bench.python(_place, folder, output))
            pixels = grid_over((100, 100, 900, 650), 3, 3)
            for number, photo in enumerate(photos):
                landed = rbnc.load(output / f"{photo.stem}.rbnc.json").forward(
                    enlarged * pixels * (1, -1)
                )
                miss = lengths(landed - flight.landed(number, pixels)).max()
                require(miss < 2, f"{photo.name} is {miss} m off.")
        job = f"A flight of {len(photos)} photos of {0.75 * enlarged**2:g} megapixels"
        yield Row(job, measures[1], "a tenth of it", measures[0], time=12)


def _place(folder: Path, output: Path) -> None:
    shutil.rmtree(output, ignore_errors=True)
    rbnc.georeference_folder(folder, output, adjust=True, mosaic=output / "all.tif")


def _overlap(first: rbnc.Model, second: rbnc.Model) -> bool:
    seen = second.inverse(first.forward(grid_over(first.bounds, 10, 10)))
    return ((seen > second.bounds.low) & (seen < second.bounds.high)).all(axis=1).mean() >= _OVERLAP


def _sift(photos: list[Path], pairs: list[tuple[Path, Path]], way: str) -> int:
    """Each photo's features once, and each pair by Lowe's ratio."""
    sift, ties = cv2.SIFT_create(), 0
    looks = {
        photo: sift.detectAndCompute(cv2.imread(str(photo), cv2.IMREAD_GRAYSCALE), None)[1]
        for photo in photos
    }
    for first, second in pairs:
        tree = {"algorithm": 1, "trees": 5}, {"checks": 50}
        matcher = cv2.BFMatcher() if way == "brute force" else cv2.FlannBasedMatcher(*tree)
        found = matcher.knnMatch(looks[first], looks[second], k=2)
        ties += sum(best.distance < 0.7 * other.distance for best, other in found)
    return ties
