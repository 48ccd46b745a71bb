"""The tests in this folder run inside the real QGIS desktop, which starts once for all of them.

The pytest that you start sends each test's name to a second one in the desktop, and shows its
reports as its own. So fixtures, -k and -x work as ever, and a crash fails one test only.
"""

import multiprocessing
import os
import shutil
import signal
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
import rigs
from desktop_process import ROOT, missing_programs, running_desktop

INSIDE = "RBNC_DESKTOP_PIPE" in os.environ
PATIENCE = int(os.environ.get("RBNC_DESKTOP_PATIENCE", 300))  # seconds for one test


class RemoteDesktop:
    def __init__(self, session):
        self._stack = ExitStack()
        self._folder = Path(self._stack.enter_context(tempfile.TemporaryDirectory()))
        self._connection, theirs = multiprocessing.Pipe()
        with theirs:
            script, pipe = ROOT / "tests/support/desktop_session.py", theirs.fileno()
            desktop = running_desktop(self._folder, script, [pipe], RBNC_DESKTOP_PIPE=str(pipe))
            self._process = self._stack.enter_context(desktop)
        files = sorted({str(item.path) for item in session.items if is_ours(item)})
        options = f"--rootdir={ROOT}", f"--tb={session.config.option.tbstyle}"
        self._connection.send([*files, *options, "-p", "no:cacheprovider"])

    def run(self, item, following):
        """The test's reports, or None if the desktop crashed or hangs."""
        with suppress(EOFError, OSError):
            self._connection.send((item.nodeid, following and following.nodeid))
            if self._connection.poll(PATIENCE):
                unpack = item.config.hook.pytest_report_from_serializable
                return [unpack(config=item.config, data=each) for each in self._connection.recv()]
            self._process.send_signal(signal.SIGUSR1)
            time.sleep(1)
        return None

    def log(self):
        lines = (self._folder / "desktop.log").read_text(errors="replace").splitlines()
        return "\n".join(
            [
                line
                for line in lines
                if "-packages/" not in line and "Extension modules" not in line
            ][-60:]
        )

    def close(self):
        self._stack.close()


REMOTE = pytest.StashKey()


def is_ours(item):
    return Path(__file__).parent in item.path.parents


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    if absent := missing_programs():
        rigs.missing(f"the desktop tests need {', '.join(absent)}")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_protocol(item, nextitem):
    if INSIDE or not is_ours(item) or missing_programs():
        return None
    stash = item.config.stash
    item.session._setupstate.teardown_exact(nextitem)  # what the last test left for this one
    if REMOTE not in stash:
        stash[REMOTE] = RemoteDesktop(item.session)
        item.config.add_cleanup(stash[REMOTE].close)
    item.ihook.pytest_runtest_logstart(nodeid=item.nodeid, location=item.location)
    reports = stash[REMOTE].run(item, nextitem)
    if reports is None:
        story = f"The desktop crashed or hangs. Its log ends:\n{stash[REMOTE].log()}"
        reports = [pytest.TestReport(item.nodeid, item.location, {}, "failed", story, "call")]
        stash[REMOTE].close()
        del stash[REMOTE]
    for report in reports:
        item.ihook.pytest_runtest_logreport(report=report)
    item.ihook.pytest_runtest_logfinish(nodeid=item.nodeid, location=item.location)
    return True


@pytest.fixture(scope="session")
def processing():
    """The desktop has started Processing and the plugin itself."""
    return import_module("processing")


@pytest.fixture
def user(monkeypatch):
    """A `desktop_user.User` before an empty project. An exception in a Qt slot fails the test."""
    from desktop_user import User

    raised = []
    monkeypatch.setattr(sys, "excepthook", lambda kind, error, trace: raised.append(error))
    user = User()
    yield user
    user.tidy_up()
    if raised:
        raise raised[0]


@pytest.fixture(scope="session")
def _demo_images(tmp_path_factory):
    from rbnc.scripts.creased_page import Photo, draw_sheet

    folder = tmp_path_factory.mktemp("images")
    draw_sheet(folder / "Europe.tif", 1600)
    Photo(1600).shoot(folder / "Europe.tif", folder / "photo.jpg")
    return folder


@pytest.fixture
def photo(_demo_images, tmp_path):
    """The demo's photo of a creased map, 1600 × 1200, in a folder of its own and with no points."""
    return Path(shutil.copy(_demo_images / "photo.jpg", tmp_path))


@pytest.fixture
def scene(user, _demo_images, request, monkeypatch):
    """A `panel_scene.PanelUser`, with the flat map as the project's base map."""
    from panel_scene import PanelUser
    from rbnc.scripts.creased_page import Photo

    # On a busy machine, a message would be gone before the test reads it.
    monkeypatch.setattr("rbnc.rbnc_plugin.panel.dock._LEAST_SECONDS", 1000)
    scene = PanelUser(user, Photo(1600).truth)
    scene.base_map = scene.add_layer(_demo_images / "Europe.tif")
    yield scene
    if scene.panel is not None:
        user.screenshot(request.node.name)
        scene.panel.close()


@pytest.fixture
def laptop(user, scene):
    """The same, in a window of 1366 × 768, with a panel that has not been open before."""
    from qgis.utils import plugins

    def start_anew():
        plugins["rbnc"].unload()
        user.pause(0.1)
        user.delete_later()
        plugins["rbnc"].initGui()

    user.window.setGeometry(0, 0, 1366, 768)
    start_anew()
    yield scene
    user.screenshot("laptop")
    start_anew()


@pytest.fixture
def placed(scene, photo):
    """The same, with the photo in the panel, and twelve good points in the file beside it."""
    import rbnc

    source = np.array([(x, y) for x in (330, 640, 950, 1260) for y in (-330, -610, -890)], float)
    rbnc.write_gcps(rbnc.ControlPoints.of(source, scene.truth(source), 3035), f"{photo}.points")
    scene.open_panel(scene.add_layer(photo))
    scene.user.canvas.setExtent(scene.base_map.extent())
    scene.user.canvas.refresh()
    scene.settle()
    return scene
