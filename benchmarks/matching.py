"""Matching beside OpenCV's SIFT with RANSAC. Neither side is given rough points."""

from __future__ import annotations

import csv
import os
from collections.abc import Callable, Iterator
from pathlib import Path

import cv2
import numpy as np
import rbnc
import rbnc.rbnc_plugin.matching.matcher  # like OpenCV, loaded before the clock starts
from osgeo import gdal
from rbnc.rbnc_plugin.base.arrays import Array, lengths

from .harness import Bench, require
from .pairs import Copy, grey, landscape, save
from .table import Row

_REAL = "zhang-1.png", "basel-1798.jpg", "hamburg-square.png", "seneca-447.jpg"


def beside_sift(bench: Bench) -> Iterator[Row]:
    side = max(np.sqrt(bench.size), 0.3)
    originals = {"a drawn landscape": landscape(round(3000 * side), round(2000 * side))}
    if data := os.environ.get("RBNC_DATA"):
        originals.update({name: grey(Path(data, "images", name)) for name in _REAL})
    for name, original in originals.items():
        copy = Copy(original)
        image = save(bench.folder / "image.tif", copy.values())
        reference = save(bench.folder / "reference.tif", original)
        ours, sift = (bench.python(way, image, reference) for way in (_match, _sift))
        grid, points = copy.textured(), ours.result
        at_points = [copy.errors(points.source, points.target), copy.errors(*sift.result[:2])]
        placed = cv2.perspectiveTransform(grid[None], sift.result[2])[0]
        of_model = [copy.errors(grid, rbnc.fit(points).forward(grid)), copy.errors(grid, placed)]
        errors = np.array([[each.mean() for each in pair] for pair in (at_points, of_model)]).T
        require((errors[0] < errors[1]).all(), f"SIFT is the more accurate on {name}: {errors}")
        text = "points {:.2f} px off, model {:.2f} px"
        job = f"Match {name}, {original.size / 1e6:.1f} megapixels: {text.format(*errors[0])}"
        peer = f"SIFT and RANSAC: {text.format(*errors[1])}"
        faster = 2 if original.size >= 1e6 else 1
        yield Row(job, ours, peer, sift, faster=faster)
        files = {"INPUT": image, "REFERENCE": reference, "OUTPUT": bench.folder / "points.gpkg"}
        yield Row(job, bench.processing("rbnc:matchpoints", **files), peer, sift, faster=faster)


def unlike_pairs(bench: Bench) -> Iterator[Row]:
    """Real pairs with landmarks. A model is right within 3 px, or 1.5 times their own residual."""
    folder = Path(os.environ.get("RBNC_DATA", ""), "pairs")
    if not (folder / "SOURCES.tsv").exists():
        return
    with (folder / "SOURCES.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    rows = rows[: max(round(len(rows) * bench.size), 1)]
    pairs = [folder / row["pair"] for row in rows]
    limits = np.array([max(3, 1.5 * float(row["truth_residual_px"])) for row in rows])
    ours, sift = (bench.python(_errors, way, pairs) for way in (_placed_by_us, _placed_by_sift))
    tallies = [
        f"{(run.result < limits).sum()} right, {(run.result >= limits).sum()} wrong"
        for run in (ours, sift)
    ]
    require(not (ours.result >= limits).any(), f"Some real pairs match wrongly: {tallies[0]}")
    job = f"Match and fit {len(pairs)} pairs of unlike images: {tallies[0]}"
    yield Row(job, ours, f"SIFT and RANSAC: {tallies[1]}", sift)


def _errors(place: Callable[[Path, Array], Array], pairs: list[Path]) -> Array:
    """The mean at each pair's landmarks; NaN where there is no model."""
    errors = []
    for pair in pairs:
        marks = np.loadtxt(pair / "truth.csv", delimiter=",", skiprows=1) * [1, -1, 1, -1]
        errors.append(lengths(place(pair, marks[:, :2]) - marks[:, 2:]).mean())
    return np.array(errors)


def _placed_by_us(pair: Path, marks: Array) -> Array:
    quiet = rbnc.Feedback().muted()
    try:
        points = rbnc.match_points(pair / "image.jpg", pair / "reference.jpg", feedback=quiet)
    except rbnc.RbncError:
        return marks * np.nan
    return np.nan_to_num(rbnc.fit(points, feedback=quiet).forward(marks), nan=np.inf)


def _placed_by_sift(pair: Path, marks: Array) -> Array:
    try:
        source, _, homography = _sift(pair / "image.jpg", pair / "reference.jpg")
    except (cv2.error, ValueError, TypeError):  # too few features agree
        return marks * np.nan
    if len(source) < 10:  # the tutorial's least count
        return marks * np.nan
    return cv2.perspectiveTransform(marks[None].copy(), homography)[0]


def gigapixel(bench: Bench) -> Iterator[Row]:
    """The worst case: the image covers the whole reference, which has no overviews."""
    copy = Copy(landscape(2000, 2000))
    image = save(bench.folder / "image.tif", copy.values())
    original, runs = save(bench.folder / "original.tif", copy.original), []
    for pixels in 1e8 * bench.size, 1e9 * bench.size:
        side, reference = int(np.sqrt(pixels)) + 1, bench.folder / "reference.tif"
        options = f"-outsize {side} {side} -r bilinear -a_ullr 0 0 2000 -2000 -co TILED=YES"
        gdal.Translate(str(reference), str(original), options=options)
        runs.append(bench.python(_match, image, reference))
        points = runs[-1].result
        error = copy.errors(points.source, points.target).mean()
        require(len(points) > 200 and error < 0.1, f"{len(points)} points, {error} px off")
    job = f"Match to a reference of {side**2 / 1e6:,.0f} megapixels"
    yield Row(job, runs[1], "a tenth of it", runs[0], time=11, megabytes=1000)


def _match(image: Path, reference: Path) -> rbnc.ControlPoints:
    return rbnc.match_points(image, reference)


def _sift(image: Path, reference: Path) -> tuple[Array, Array, Array]:
    """As in OpenCV's tutorial: a k-d tree, Lowe's ratio and a homography. In (column, -row)."""
    sift = cv2.SIFT_create(enable_precise_upscale=True)
    (ours, looks), (theirs, known) = (
        sift.detectAndCompute(cv2.imread(str(path), cv2.IMREAD_GRAYSCALE), None)
        for path in (image, reference)
    )
    matcher = cv2.FlannBasedMatcher({"algorithm": 1, "trees": 5}, {"checks": 50})
    pairs = [
        (ours[best.queryIdx].pt, theirs[best.trainIdx].pt)
        for best, second in matcher.knnMatch(looks, known, k=2)
        if best.distance < 0.7 * second.distance
    ]
    source, target = (np.swapaxes(pairs, 0, 1) + 0.5) * [1, -1]
    homography, inliers = cv2.findHomography(source, target, cv2.RANSAC, 5.0)
    return source[inliers[:, 0] > 0], target[inliers[:, 0] > 0], homography
