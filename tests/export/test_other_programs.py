"""Exports, by the rules of the programs that read them."""

import re
import shlex
import struct
import subprocess

import numpy as np
import pytest
import rbnc
from checkout import ROOT
from osgeo import gdal, ogr
from rasters import fitted, turned, write

GREEK_GRID = 2100  # its datum lies over 300 m from WGS 84


def survey(seed=0):
    rng = np.random.default_rng(seed)
    old = rng.uniform(0, rng.uniform(500, 9000), (12, 2)) + np.array([350_000, 4_480_000])
    return rbnc.fit(old, old + 2 * np.sin(old[:, ::-1] / 4000) + 3, GREEK_GRID)


@pytest.mark.parametrize("seed", range(40))
def test_a_grids_nodes_can_be_counted_by_rounding_down(tmp_path, seed):
    rbnc.export_model(survey(seed), tmp_path / "a.gsb", tolerance=0.05)
    header = (tmp_path / "a.gsb").read_bytes()[15 * 16 :]
    south, north, east, west, up, across, count = struct.unpack(
        "<" + "8xd" * 6 + "8xi", header[:108]
    )
    assert (1 + int((north - south) / up)) * (1 + int((west - east) / across)) == count


def test_the_manuals_recipes_for_a_grid_hold_on_a_far_datum(run, tmp_path):
    model = survey()
    pipeline = rbnc.export_model(model, tmp_path / "survey.gsb", tolerance=0.01)
    x, y = model.points.source[0]
    (tmp_path / "old.csv").write_text(f"WKT,id\nPOINT ({x} {y}),1")
    gdal.VectorTranslate(
        str(tmp_path / "old.gpkg"), str(tmp_path / "old.csv"), options="-a_srs EPSG:2100"
    )
    [command] = re.findall(
        r"^ogr2ogr .*old.gpkg$", (ROOT / "docs/export.md").read_text("utf-8"), re.M
    )
    subprocess.run(
        [w.replace("$PIPELINE", pipeline) for w in shlex.split(command)], cwd=tmp_path, check=True
    )
    options = f'-ct "{pipeline}" -s_srs EPSG:2100 -t_srs EPSG:2100'
    old, output = tmp_path / "old.gpkg", tmp_path / "qgis.gpkg"
    run("gdal:convertformat", INPUT=old, OPTIONS=options, OUTPUT=output)
    for name in "moved.gpkg", "qgis.gpkg":
        dataset = ogr.Open(str(tmp_path / name))
        [feature] = dataset.GetLayer(0)
        assert feature.geometry().GetPoint_2D() == pytest.approx(model.forward([x, y])[0], abs=0.02)


@pytest.mark.parametrize("folder", ["Sheet #3", "a;b"])
@pytest.mark.parametrize("name", ["a.gsb", "a.json"])
def test_a_path_that_proj_would_cut_is_refused(tmp_path, folder, name):
    with pytest.raises(rbnc.RbncError, match="PROJ ends a path"):
        rbnc.export_model(survey(), tmp_path / folder / name)
    assert not (tmp_path / folder / name).exists()


def test_a_webps_world_file_is_heeded_or_refused(tmp_path):
    if gdal.GetDriverByName("WEBP") is None:
        pytest.skip("this GDAL lacks the driver")
    image = write(tmp_path / "a.webp", np.zeros((3, 40, 50), np.uint8), driver="WEBP")
    try:
        rbnc.export_model(fitted(image, turned(0), geometry="affine"), tmp_path / "a.wld")
    except rbnc.RbncError as error:
        assert "WebP" in str(error)
    else:
        assert gdal.Open(str(image)).GetGeoTransform()[0] == pytest.approx(500_000)
