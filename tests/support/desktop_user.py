"""A user at the QGIS desktop. The mouse and the keys are the X server's, moved by xdotool."""

import subprocess
import time
from contextlib import contextmanager

from desktop_process import ROOT, SCREEN
from qgis.core import Qgis, QgsApplication, QgsPointXY, QgsProject
from qgis.PyQt.QtCore import QEvent, QEventLoop, QPoint, Qt, QThreadPool, QTimer
from qgis.PyQt.QtWidgets import QApplication, QDialog
from qgis.utils import iface

BUTTONS = {"left": 1, "middle": 2, "right": 3, "wheel up": 4, "wheel down": 5}


class User:
    """A `place` is a widget, for its centre, or a position on the screen, as `on_map` gives."""

    def __init__(self):
        QApplication.setAttribute(Qt.ApplicationAttribute.AA_DontUseNativeDialogs)
        QApplication.setDoubleClickInterval(1)  # a test's clicks follow each other too closely
        self.window, self.canvas = iface.mainWindow(), iface.mapCanvas()
        self.window.setGeometry(0, 0, *SCREEN)
        iface.newProject(False)
        self.focus(self.window)
        self._answering = False
        self._watch = QTimer(timeout=self._refuse_surprises)
        self._watch.start(1000)

    def _refuse_surprises(self):
        """A modal dialog that no test answers would hang the desktop."""
        if (dialog := QApplication.activeModalWidget()) and not self._answering:
            self.screenshot("unexpected-dialog")
            dialog.close()
            raise AssertionError(f"nobody expected the dialog '{dialog.windowTitle()}'")

    def pause(self, seconds=0.02):
        """Let the desktop work."""
        loop = QEventLoop()
        QTimer.singleShot(round(1000 * seconds), loop.quit)
        loop.exec()

    def wait_until(self, condition, seconds=60):
        """The first true value of `condition()`."""
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"still waiting after {seconds} s"
            self.pause()
        return value

    def wait_for_map(self, canvas=None):
        self.pause(0.1)  # a canvas starts to draw from a timer
        self.wait_until(lambda: not (canvas or self.canvas).isDrawing())

    def take_a_break(self):
        """End the idle worker threads, as Qt does after half a minute."""
        tasks = QgsApplication.taskManager()
        self.wait_until(lambda: not tasks.countActiveTasks())
        self.wait_for_map()
        for pool in QThreadPool.globalInstance(), *tasks.findChildren(QThreadPool):
            self.wait_until(lambda pool=pool: not pool.activeThreadCount())
            pool.waitForDone()
        self.pause(0.1)

    def focus(self, widget):
        """There is no window manager to do it."""
        self.pause()
        widget.window().raise_()
        widget.window().activateWindow()
        self.wait_until(widget.window().isActiveWindow)

    def on_map(self, x, y, canvas=None):
        """The place on the screen of a position in the canvas's CRS."""
        canvas = canvas or self.canvas
        pixel = canvas.getCoordinateTransform().transform(QgsPointXY(x, y))
        at = QPoint(round(pixel.x()), round(pixel.y()))
        assert canvas.viewport().rect().contains(at), f"{x}, {y} is out of view"
        return canvas.viewport().mapToGlobal(at)

    def on_cell(self, table, row, column):
        index = table.model().index(row, column)
        table.scrollTo(index)
        return table.viewport().mapToGlobal(table.visualRect(index).center())

    def move(self, place):
        if not isinstance(place, QPoint):
            assert place.isVisible(), f"{place} is hidden"
            place = place.mapToGlobal(place.rect().center())
        scale = self.window.devicePixelRatioF()
        self._send("mousemove", round(place.x() * scale), round(place.y() * scale))

    def click(self, place, button="left"):
        self.move(place)
        self._send("click", "--delay", 0, BUTTONS[button])

    def double_click(self, place):
        self.move(place)
        QApplication.setDoubleClickInterval(1000)
        self._send("click", "--repeat", 2, "--delay", 10, 1)
        QApplication.setDoubleClickInterval(1)

    def drag(self, start, end):
        self.move(start)
        self._send("mousedown", 1)
        self.move((start + end) / 2)
        self.move(end)
        self._send("mouseup", 1)

    def press(self, *keys):
        """Keys by their X names, such as "ctrl+z", "Delete" or "Left"."""
        self._send("key", "--delay", 1, *keys)

    def type(self, text):
        """A line break at the end presses Return."""
        self._send("type", "--delay", 1, "--", text.rstrip("\n"))
        if text.endswith("\n"):
            self.press("Return")

    def fill(self, field, text):
        """Type over what a field holds."""
        self.click(field)
        self.press("ctrl+a")
        self.type(str(text))

    @contextmanager
    def answering(self, answer):
        """Call `answer(dialog)` on the modal dialog or menu that the block opens, to close it."""
        answered = []

        def look():
            if dialog := QApplication.activePopupWidget() or QApplication.activeModalWidget():
                timer.stop()
                try:
                    if isinstance(dialog, QDialog):
                        self.focus(dialog)
                    answer(dialog)
                    self.wait_until(lambda: not dialog.isVisible(), 10)
                    answered.append(dialog)
                except BaseException:
                    dialog.close()
                    raise

        timer = QTimer(timeout=look)
        timer.start(20)
        self._answering = True
        try:
            yield
            self.wait_until(lambda: not timer.isActive())
        finally:
            timer.stop()
            self._answering = False
        assert answered, "the answer failed"
        self.focus(self.window)

    def screenshot(self, name, widget=None):
        """Save the screen, or one widget, under build/screenshots/, and return the QImage."""
        self.pause()
        picture = widget.grab() if widget else QApplication.primaryScreen().grabWindow(0)
        folder = ROOT / "build/screenshots" / Qgis.version().rpartition(".")[0]
        folder.mkdir(parents=True, exist_ok=True)
        picture.save(str(folder / f"{name.replace('/', '-')}.png"))
        return picture.toImage()

    def tidy_up(self):
        for window in QApplication.topLevelWidgets():
            if isinstance(window, QDialog) and window.isVisible():
                window.close()
        iface.messageBar().clearWidgets()
        QgsProject.instance().clear()
        self._watch.stop()
        self.pause()
        self.delete_later()

    def delete_later(self):
        """What Qt would do on its return to the main loop."""
        QApplication.sendPostedEvents(None, QEvent.Type.DeferredDelete)

    def _send(self, *words):
        subprocess.run(["xdotool", *map(str, words)], check=True)
        QApplication.sync()  # a round trip to the server, after which the events have arrived
        self.pause(0.005)
