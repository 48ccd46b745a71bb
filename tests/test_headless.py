"""QGIS without a window."""

import subprocess
import sys

import numpy as np
import pytest
from rasters import write
from vector_cases import write_layer

LEAVES_FILES_OPEN = """
import sys
from osgeo import gdal, ogr
from qgis.core import QgsRasterLayer
from rbnc.scripts.headless import start_processing

profile, raster, layer = sys.argv[1:]
start_processing(profile)
still_open = gdal.Open(raster), ogr.Open(layer), QgsRasterLayer(raster)
"""


def test_python_ends_cleanly_with_files_still_open(tmp_path):
    pytest.importorskip("qgis")
    raster = write(tmp_path / "a.tif", np.zeros((9, 9), np.uint8))
    layer = write_layer(tmp_path / "a.gpkg", ["POINT (1 2)"])
    command = [sys.executable, "-c", LEAVES_FILES_OPEN, tmp_path / "profile", raster, layer]
    ended = subprocess.run(command, capture_output=True, text=True, check=False)
    assert ended.returncode == 0, ended.stderr
