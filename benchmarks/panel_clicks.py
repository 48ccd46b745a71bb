"""Run by `qgis --code` for panel.py: add a point a few times, and save the median times."""

import json
import os
import time
import traceback
from pathlib import Path

import numpy as np
import rbnc
from desktop_user import User
from panel_scene import PanelUser
from qgis.core import (
    QgsMapRendererParallelJob,
    QgsMapSettings,
    QgsPointXY,
    QgsProject,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QEventLoop, Qt, QTimer
from qgis.PyQt.QtTest import QTest
from rbnc.scripts.creased_page import Photo

FOLDER = Path(os.environ["RBNC_BENCH_FOLDER"])


def timed(work):
    start = np.array([time.perf_counter(), time.process_time()])
    work()
    return [time.perf_counter(), time.process_time()] - start


def one_round(scene, done, source):
    """The times of a point's second click, of the same view of `done`, and of the fit alone."""
    user, canvas = scene.user, scene.user.canvas
    user.click(scene.on_image(source))
    scene.settle()
    target = scene.truth(scene.editing.picking.begun.position[None])[0]
    at, before = canvas.viewport().mapFromGlobal(scene.on_map(target)), scene.editing.preview.image

    def click():
        loop = QEventLoop()
        scene.editing.preview.drawn.connect(loop.quit)
        QTest.mouseClick(canvas.viewport(), Qt.MouseButton.LeftButton, pos=at)
        loop.exec()
        canvas.viewport().repaint()

    def draw():
        settings = QgsMapSettings(canvas.mapSettings())
        settings.setLayers([done])
        job = QgsMapRendererParallelJob(settings)
        job.start()
        job.waitForFinished()

    clicked = timed(click)
    assert len(scene.model.points) == 50 and scene.editing.preview.image is not before
    assert scene.editing.preview.covers(canvas.center())
    scene.settle()
    megabytes = int(Path("/proc/self/status").read_text().split("VmRSS:")[1].split()[0]) / 1024
    times = clicked, timed(draw), timed(lambda: rbnc.fit(scene.points)), [megabytes] * 2
    scene.editing.session.undo()
    scene.settle()
    return times


def run():
    photo, done = (QgsRasterLayer(str(FOLDER / name)) for name in ("photo.tif", "done.tif"))
    scene, width = PanelUser(User(), Photo(photo.width()).truth), photo.width()
    QgsProject.instance().setCrs(done.crs())
    scene.open_panel(scene.add_layer(photo))
    grid = np.array([(x, -y) for x in np.linspace(0.4, 0.6, 9) for y in (0.3, 0.35, 0.4, 0.45)])
    gaps = np.hypot(*(width * grid[:, None] - scene.points.source).T).min(axis=0)
    source, canvas, results = width * grid[gaps.argmax()], scene.user.canvas, {}
    for view in "whole image", "close up":
        canvas.setExtent(done.extent())
        if view == "close up":
            canvas.setCenter(QgsPointXY(*scene.truth(source[None])[0]))
            canvas.zoomByFactor(done.rasterUnitsPerPixelX() / canvas.mapUnitsPerPixel())
        rounds = [one_round(scene, done, source) for _ in range(5)]
        click, draw, fit, memory = np.median(rounds, axis=0).tolist()
        results[view] = {"click": click, "draw": draw, "fit": fit, "megabytes": memory[0]}
    (FOLDER / "times.json").write_text(json.dumps(results))


def main():
    try:
        run()
    except Exception:
        traceback.print_exc(file=os.fdopen(2, "w", 1))
        os._exit(1)
    os._exit(0)


QTimer.singleShot(0, main)
