"""The report beside the warp that it describes. Both start cold, so matplotlib's import counts."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

import rbnc
from rbnc.rbnc_plugin.base.units import rounded

from .harness import Bench, require
from .photos import control_points, write_photo
from .table import Row


def report(bench: Bench) -> Iterator[Row]:
    width = round(1500 * bench.size**0.5) * 4
    photo, saved = write_photo(bench.folder / "photo.tif", width), bench.folder / "model.json"
    page = bench.folder / "report.html"
    for count in (313, 2000):
        model = rbnc.fit(control_points(width, count))
        model.save(saved)
        peer = bench.python(_warp, saved, photo, bench.folder / "out.tif")
        ours = bench.python(_report, saved, page)
        text = page.read_text(encoding="utf-8")
        require(rounded(model.accuracy.mean_error) in text, "The report lacks the mean error.")
        require(text.count("<img") == 4, "The report lacks a plot.")
        yield Row(f"Report, {count:,} points", ours, "our default warp of its photo", peer, time=1)
        ours = bench.python(_report, saved, page, photo)  # which reads the whole photo too
        yield Row("The same, with the image", ours, "the same", peer, time=1.5)


def _warp(saved: Path, photo: Path, output: Path) -> None:
    rbnc.warp_raster(rbnc.load(saved), photo, output)


def _report(saved: Path, page: Path, photo: Path | None = None) -> None:
    rbnc.write_report(rbnc.load(saved), page, source=photo)
