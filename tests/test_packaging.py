"""The plugin as users get it: a ZIP in a profile, a wheel, or a checkout by pip."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from checkout import ROOT
from osgeo import gdal
from qgis.core import Qgis
from qgis.PyQt.QtCore import QSettings
from rbnc.scripts import package

IN_PROFILE = """
import sys
for name in ("scipy", "sklearn", "matplotlib"):
    sys.modules[name] = None
from qgis import utils
from qgis.core import QgsApplication
application = QgsApplication([], True)
application.initQgis()
utils.plugin_paths = [sys.argv[1], application.pkgDataPath() + "/python/plugins"]
sys.path[:0] = utils.plugin_paths
utils.updateAvailablePlugins()
import processing
from processing.core.Processing import Processing
Processing.initialize()

sys.modules["numpy"], numpy = None, sys.modules.get("numpy")
sys.modules["osgeo"], osgeo = None, sys.modules.get("osgeo")
for again in range(2):
    assert utils.loadPlugin("rbnc") and utils.startPlugin("rbnc")
    loaded = application.processingRegistry().providerById("rbnc").algorithms()
    assert len(loaded) == len(sys.modules["rbnc.algorithms.provider"].ALGORITHMS) >= 13
    if not again:
        assert utils.unloadPlugin("rbnc")
        assert application.processingRegistry().providerById("rbnc") is None
del sys.modules["numpy"], sys.modules["osgeo"]
sys.modules.update({module.__name__: module for module in (numpy, osgeo) if module})

outputs = {"OUTPUT": "out.tif", "MODEL": "m.json", "RESIDUALS": "r.gpkg", "REPORT": "r.html"}
processing.run("rbnc:georeferenceraster", {"INPUT": "sheet.jpg", **outputs})
files = {"INPUT": "traced.gpkg", "MODEL": "m.json", "OUTPUT": "v.gpkg"}
processing.run("rbnc:transformvector", files)
print(sys.modules["rbnc"].__file__)

# An upgrade must not mix old modules with new ones.
assert sys.modules["rbnc"].georeference_folder and utils.unloadPlugin("rbnc")
ours = [module for name, module in sys.modules.items() if name.startswith("rbnc.")]
assert (stale := [module for module in ours if not hasattr(module, "__path__")]) == [], stale
application.exitQgis()
"""
AS_LIBRARY = """
import sys
sys.modules["qgis"] = None
sys.path.insert(0, sys.argv[1])
import rbnc
model = rbnc.fit(rbnc.read_gcps("sheet.jpg"))
rbnc.warp_raster(model, "sheet.jpg", "out.tif")
rbnc.transform_vector(model, "traced.gpkg", "v.gpkg")
rbnc.write_report(model, "r.html")
print(rbnc.__file__)
"""


def call(*command, cwd, **variables):
    command, variables = list(map(str, command)), {**os.environ, **variables}
    done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def assert_main_job_ran(folder):
    assert gdal.Open(str(folder / "out.tif")).GetSpatialRef().GetAuthorityCode(None) == "3035"
    placed = gdal.OpenEx(str(folder / "v.gpkg"))
    assert placed.GetLayer(0).GetExtent()[0] > 1e6
    assert "</html>" in (folder / "r.html").read_text(encoding="utf-8")


@pytest.fixture
def plugin(tmp_path):
    """The plugin's folder in a fresh profile, unpacked from the ZIP."""
    return package.install(package.write_zip(tmp_path), tmp_path / "qgis/profiles/default")


@pytest.fixture
def checkout(tmp_path):
    """A copy of the source, since building leaves files behind."""
    left_out = shutil.ignore_patterns(".*", "build", "dist", "__pycache__", "*.egg-info")
    return Path(shutil.copytree(ROOT, tmp_path / "checkout", ignore=left_out))


def test_the_zip_is_named_for_the_one_version_and_holds_only_the_plugin(tmp_path):
    path = package.write_zip(tmp_path)
    version = re.search(r'^version = "(.*)"', (ROOT / "pyproject.toml").read_text(), re.M)[1]
    names = zipfile.ZipFile(path).namelist()
    assert path.name == f"rbnc-{version}.zip"
    assert {"rbnc/metadata.txt", "rbnc/LICENSE", "rbnc/resources/icon.svg"} <= set(names)
    assert {"rbnc/py.typed", "rbnc/__init__.pyi"} <= set(names)
    assert not [name for name in names if not name.startswith("rbnc/") or name.endswith(".pyc")]


def test_the_zip_starts_light_reloads_and_runs_without_optional_libraries(plugin, workspace):
    profiles = str(plugin.parents[4])
    script = sys.executable, "-c", IN_PROFILE, plugin.parent
    assert str(plugin) in call(*script, cwd=workspace, QGIS_CUSTOM_CONFIG_PATH=profiles)
    assert_main_job_ran(workspace)


def test_installing_replaces_an_older_copy_but_never_a_checkout(plugin, tmp_path):
    (plugin / "stale.py").touch()
    package.install(package.write_zip(tmp_path), plugin.parents[2])
    assert not (plugin / "stale.py").exists()
    (plugin / ".git").mkdir()
    with pytest.raises(SystemExit, match="checkout"):
        package.install(package.write_zip(tmp_path), plugin.parents[2])


@pytest.mark.parametrize(
    "policy, last, opened",
    [(None, "Zürich, fed", "Zürich, fed"), (1, "Zürich, fed", "office"), (0, "gone", "office")],
)
def test_installing_picks_the_profile_that_qgis_opens(tmp_path, monkeypatch, policy, last, opened):
    monkeypatch.setenv("QGIS_CUSTOM_CONFIG_PATH", str(tmp_path))
    for name in "default", "office", "Zürich, fed":
        (tmp_path / "profiles" / name).mkdir(parents=True)
    settings = QSettings(str(tmp_path / "profiles/profiles.ini"), QSettings.Format.IniFormat)
    settings.setValue("core/defaultProfile", "office")
    settings.setValue("core/lastProfile", last)
    if policy is not None:
        settings.setValue("core/selectionPolicy", policy)
    settings.sync()
    assert package.active_profile() == tmp_path / "profiles" / opened


@pytest.mark.skipif(Qgis.QGIS_VERSION_INT < 33400, reason="Debian 12's qgis_process is broken")
def test_qgis_process(plugin, workspace):
    profiles = {"QGIS_CUSTOM_CONFIG_PATH": str(plugin.parents[4])}
    call("qgis_process", "plugins", "enable", "rbnc", cwd=workspace, **profiles)
    command = "qgis_process --json run rbnc:georeferenceraster -- INPUT=sheet.jpg OUTPUT=out.tif"
    printed = call(*command.split(), "RESAMPLING=cubic", cwd=workspace, **profiles)
    assert json.loads(printed)["results"]["RMSE"] > 0
    assert gdal.Open(str(workspace / "out.tif")).RasterCount == 4


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_pip_installs_all_that_ships(route, checkout, plugin, workspace, tmp_path):
    pip, site = (sys.executable, "-m", "pip", "--quiet"), tmp_path / "site"
    if route == "wheel":
        call(*pip, "wheel", "--no-deps", checkout, cwd=tmp_path)
        (requirement,) = tmp_path.glob("rbnc-*.whl")
    else:
        git = "git", "-c", "user.name=test", "-c", "user.email=test@example.org"
        for step in ("init", "add .", "commit --no-gpg-sign -m test"):
            call(*git, *step.split(), cwd=checkout)
        requirement = f"git+{checkout.as_uri()}"
    call(*pip, "install", "--no-deps", "--no-compile", "--target", site, requirement, cwd=tmp_path)

    def files(folder):
        return {str(path.relative_to(folder)) for path in folder.rglob("*")}

    assert files(site / "rbnc") == files(plugin) - {"LICENSE", "README.md"}
    assert str(site) in call(sys.executable, "-c", AS_LIBRARY, site, cwd=workspace)
    assert_main_job_ran(workspace)
