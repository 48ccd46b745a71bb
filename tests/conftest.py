"""Register the checkout as the package `rbnc`, and share fixtures."""

import importlib.util
import os
import shutil
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, Phase, settings
from osgeo import gdal

ROOT = Path(__file__).parents[1]
if "rbnc" not in sys.modules:  # in the desktop, QGIS has loaded it
    _spec = importlib.util.spec_from_file_location(
        "rbnc", ROOT / "__init__.py", submodule_search_locations=[str(ROOT)]
    )
    sys.modules["rbnc"] = importlib.util.module_from_spec(_spec)
    _spec.loader.exec_module(sys.modules["rbnc"])


class SkipOnImportOfQgis:
    """In a Python without QGIS, a test or a file of tests that imports it is skipped."""

    def find_spec(self, name, path=None, target=None):
        if name == "qgis":
            pytest.skip("needs QGIS", allow_module_level=True)


if importlib.util.find_spec("qgis") is None:
    sys.meta_path.append(SkipOnImportOfQgis())

settings.register_profile(
    "seeded",
    derandomize=True,
    phases=[Phase.explicit, Phase.generate],  # shrinking a failed fit takes minutes
    database=None,
    deadline=None,
    max_examples=50,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")
# Hypothesis also draws the numbers that it finds in loaded source files, so that a test's examples
# would depend on which tests ran before it. No setting turns that off.
with suppress(ImportError):
    import_module("hypothesis.internal.conjecture.providers").is_local_module_file = lambda _: False


@pytest.fixture(scope="session")
def real_data():
    """The folder of real control points and images."""
    if not os.environ.get("RBNC_DATA"):
        pytest.skip("real-data tests are skipped: RBNC_DATA is not set")
    return Path(os.environ["RBNC_DATA"])


@pytest.fixture(scope="session")
def processing(tmp_path_factory):
    """QGIS's `processing` module, with the plugin started in a profile of its own."""
    from rbnc.scripts.headless import start_processing

    return start_processing(tmp_path_factory.mktemp("profile"))


@pytest.fixture
def run(processing):
    """`run("fitmodel", GCP_FILE=path, ...)` gives the outputs, and leaves the log in `run.log`.

    With `load=True` the layers are named, styled and added to the project, as after a dialog.
    """
    from qgis.core import QgsProcessingFeedback, QgsProject

    def run(name, *, load=False, feedback=None, **parameters):
        feedback = feedback or QgsProcessingFeedback()
        given = {key: str(v) if isinstance(v, Path) else v for key, v in parameters.items()}
        start = processing.runAndLoadResults if load else processing.run
        try:
            return start(name if ":" in name else f"rbnc:{name}", given, feedback=feedback)
        finally:
            run.log = feedback.textLog()

    yield run
    QgsProject.instance().clear()


@pytest.fixture(scope="session")
def _workspace(processing, tmp_path_factory):
    import rbnc
    from gridded_sheets import Quad, write_index
    from rasters import write as write_raster
    from rbnc.scripts.creased_page import Photo, draw_sheet
    from rbnc.scripts.flown import MadeUpFlight
    from towns import bent, streets, write

    folder, photo = tmp_path_factory.mktemp("workspace"), Photo(640)
    draw_sheet(folder / "reference.tif", photo.width)
    photo.shoot(folder / "reference.tif", folder / "sheet.jpg")
    rbnc.write_gcps(photo.pick_points(9, noise=0.2), folder / "sheet.jpg.points")
    rbnc.fit(rbnc.read_gcps(folder / "sheet.jpg")).save(folder / "sheet.rbnc.json")
    shapes = "LineString (150 -120, 480 -330)", "LineString (200 -380, 330 -240, 500 -150)"
    traced = "\n".join(["WKT,name", *(f'"{wkt}",road {n}' for n, wkt in enumerate(shapes, 1))])
    (folder / "traced.csv").write_text(traced)
    gdal.VectorTranslate(
        str(folder / "traced.gpkg"),
        str(folder / "traced.csv"),
        options="-nlt LINESTRING -select name",
    )
    (folder / "traced.csv").unlink()
    write(folder / "old_roads.gpkg", bent(streets()))
    write(folder / "official_roads.gpkg", streets())
    (folder / "scans").mkdir()
    for name in ("north.jpg", "south.jpg"):
        for ending in ("", ".points"):
            shutil.copy(folder / f"sheet.jpg{ending}", folder / "scans" / f"{name}{ending}")
    MadeUpFlight(2, 2).write(folder / "flight")
    _, width, _, _, _, height = gdal.Open(str(folder / "reference.tif")).GetGeoTransform()
    for band, size in ("B02", "100%"), ("B11", "50%"):
        options = f"-b 1 -outsize {size} {size}"
        scene = gdal.Translate(
            str(folder / f"{band}.tif"), str(folder / "reference.tif"), options=options
        )
        scene.SetGeoTransform(np.add(scene.GetGeoTransform(), (2.3 * width, 0, 0, height, 0, 0)))
        del scene
    (folder / "quads").mkdir()
    quad = Quad()
    shutil.copy(write_raster(folder / "quad.tif", quad.scan()), folder / "quads/72P15.tif")
    rbnc.write_gcps(quad.points(), folder / "quad.tif.points")
    write_index(folder / "sheet_index.gpkg", {"72 P/15": quad.corners})
    return folder


@pytest.fixture
def workspace(_workspace, tmp_path):
    """A folder with the files that the manual's examples name: the demo's photo, but small."""
    return Path(shutil.copytree(_workspace, tmp_path / "work"))
