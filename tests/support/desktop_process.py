"""The real QGIS desktop on a virtual screen, with this checkout as its plugin, and offline."""

import os
import shutil
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SCREEN = 1600, 1000

# The keys of the news feed and of the plugin updates have moved between versions.
SETTINGS = r"""
[PythonPlugins]
processing=true
rbnc=true
[app]
news-feed\items\httpsfeedqgisorg\disabled=true
plugin_installer\checkOnStart=false
projections\promptWhenMultipleTransformsExist=false
[core]
NewsFeed\httpsfeedqgisorg\disabled=true
[fonts]
downloadMissingFonts=false
[plugin-manager]
automatically-check-for-updates=false
[qgis]
checkVersion=false
askToSaveProjectChanges=false
"""


def missing_programs():
    return [name for name in ("qgis", "Xvfb", "xdotool") if not shutil.which(name)]


@contextmanager
def running_desktop(folder, script, pass_fds=(), **variables):
    """Start QGIS with a new profile in `folder`, have it run `script`, and give its process.

    What it prints goes to desktop.log there. QT_SCALE_FACTOR=2 gives a high-DPI screen.
    """
    profile = folder / "profiles/default"
    (profile / "python/plugins").mkdir(parents=True)
    (profile / "python/plugins/rbnc").symlink_to(ROOT)
    (profile / "QGIS").mkdir()
    for version in (3, 4):
        (profile / f"QGIS/QGIS{version}.ini").write_text(SETTINGS)
    # A virtual environment's packages, such as pytest, are unknown to QGIS's own Python.
    packages = [path for path in sys.path if path.startswith(sys.prefix) and "-packages" in path]
    with ExitStack() as stack:
        log = stack.enter_context(open(folder / "desktop.log", "w"))
        environment = {
            **os.environ,
            "DISPLAY": stack.enter_context(_virtual_screen(log)),
            "PROJ_NETWORK": "OFF",
            "PYTHONPATH": os.pathsep.join(
                [str(Path(__file__).parent), *packages, os.environ.get("PYTHONPATH", "")]
            ),
            "QT_QPA_PLATFORM": "xcb",
            **variables,
        }
        environment.pop("QGIS_CUSTOM_CONFIG_PATH", None)
        command = ["qgis", "--nologo", "--noversioncheck", "--lang", "en_US"]
        command += ["--profiles-path", folder, "--code", script]
        qgis = subprocess.Popen(command, env=environment, stdout=log, stderr=log, pass_fds=pass_fds)
        stack.callback(qgis.wait)
        stack.callback(qgis.kill)
        yield qgis


@contextmanager
def _virtual_screen(log):
    """Xvfb picks a free display itself, and prints its number once it is ready."""
    scale = float(os.environ.get("QT_SCALE_FACTOR", 1))
    width, height = (round(side * scale) for side in SCREEN)
    command = ["Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-dpi", "96"]
    command += ["-screen", "0", f"{width}x{height}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, text=True) as server:
        try:
            yield f":{int(server.stdout.readline())}"
        finally:
            server.terminate()
