"""Georeference a photo of a creased map through Processing, and measure the true error."""

from __future__ import annotations

import argparse
import os
from pathlib import Path
from typing import Any

import numpy as np
from qgis.core import QgsRasterLayer, QgsRectangle
from qgis.PyQt.QtCore import QRect, Qt
from qgis.PyQt.QtGui import QColor, QImage, QPainter

from ..rbnc_plugin.engine.accuracy import Accuracy
from ..rbnc_plugin.engine.settings import GEOMETRIES, METHODS
from ..rbnc_plugin.model.model import load
from ..rbnc_plugin.model.points import ControlPoints
from ..rbnc_plugin.sheet.write_gcps import write_gcps
from .creased_page import SHEET, Photo, countries, draw, draw_sheet
from .headless import start_processing

NOISE = 0.5  # pixels
PEERS = {
    "Projective fit": {
        "METHOD": list(METHODS).index("geometric"),
        "GEOMETRY": list(GEOMETRIES).index("projective"),
    },
    "Thin-plate spline": {"METHOD": list(METHODS).index("tps")},
}


def run_demo(processing: Any, folder: Path, photo: Photo) -> dict[str, Accuracy]:
    """Leave the inputs and results in `folder`, and return each method's true error."""
    path, points = folder / "photo.jpg", photo.pick_points(18, NOISE)
    draw_sheet(folder / "sheet.tif", photo.width)
    photo.shoot(folder / "sheet.tif", path)
    write_gcps(points, f"{path}.points")
    image = _open_quietly(path)
    print(f"A photo of a creased map, with {len(points)} control points each {NOISE} px off.")

    outputs = {
        "OUTPUT": str(folder / "georeferenced.tif"),
        "MODEL": str(folder / "photo.rbnc.json"),
        "RESIDUALS": str(folder / "residuals.gpkg"),
        "REPORT": str(folder / "report.html"),
    }
    ours = processing.run("rbnc:georeferenceraster", {"INPUT": image, **outputs})
    fits = {
        label: processing.run(
            "rbnc:fitmodel", {"SOURCE": image, "MODEL": "TEMPORARY_OUTPUT", **peer}
        )
        for label, peer in PEERS.items()
    }
    fits["RBNC Georeferencer"] = ours
    probes = photo.positions(100)
    errors = {
        label: Accuracy.of(load(fit["MODEL"]).residuals_at(probes, photo.truth(probes)))
        for label, fit in fits.items()
    }
    _draw_before_and_after(photo, points, folder)
    return errors


def _open_quietly(path: Path) -> Any:
    """QGIS writes an error straight to stderr on opening an image that is not georeferenced."""
    stderr = os.dup(2)
    with open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 2)
    try:
        return QgsRasterLayer(str(path), path.stem)
    finally:
        os.dup2(stderr, 2)
        os.close(stderr)


def _draw_before_and_after(photo: Photo, points: ControlPoints, folder: Path) -> None:
    width, height, gap = 600, 450, 12
    picture = QImage(2 * width + gap, height + 32, QImage.Format.Format_RGB32)
    picture.fill(QColor("white"))
    extent = QgsRectangle(SHEET)
    extent.scale(1.06)
    layers = [
        countries(style="no", outline_color="#c2185b", outline_width="0.15"),
        QgsRasterLayer(str(folder / "georeferenced.tif")),
    ]
    panels = {
        "Before: a photo of a creased page, and control points": QImage(str(folder / "photo.jpg")),
        "After: georeferenced, under the true borders in red": draw(
            layers, extent, 2 * width, "white", 192
        ),
    }
    painter = QPainter(picture)
    painter.setRenderHint(QPainter.RenderHint.Antialiasing)
    smoothly = Qt.TransformationMode.SmoothTransformation
    for left, (caption, panel) in zip((0, width + gap), panels.items()):
        painter.drawImage(left, 0, panel.scaledToWidth(width, smoothly))
        painter.drawText(QRect(left, height, width, 32), Qt.AlignmentFlag.AlignCenter, caption)
    painter.setPen(QColor("white"))
    painter.setBrush(QColor("#0072b2"))
    for x, y in np.rint(points.source * (1, -1) * width / photo.width).astype(int).tolist():
        painter.drawEllipse(x - 3, y - 3, 6, 6)
    painter.end()
    picture.save(str(folder / "before-after.png"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, default=Path("build/demo"))
    folder = parser.parse_args().folder.resolve()
    folder.mkdir(parents=True, exist_ok=True)
    errors = run_demo(start_processing(folder / ".profile"), folder, Photo(1600))
    print(f"\n{'True error over the page, km':30}{'mean':>8}{'95 %':>8}{'worst':>8}")
    for label, error in errors.items():
        figures = error.mean_error, error.p95, error.maximum
        print(f"{label:30}" + "".join(f"{metres / 1000:8.1f}" for metres in figures))
    print(f"\nThe photo, the GeoTIFF, before-after.png and report.html are in {folder}")


if __name__ == "__main__":
    main()
