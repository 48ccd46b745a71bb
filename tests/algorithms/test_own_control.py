"""An index and a printed grid through Processing."""

import pytest
import rbnc
from gridded_sheets import Quad, write_index
from qgis.core import QgsProcessingException
from rasters import write

SHEET = Quad()


@pytest.fixture
def scan(tmp_path):
    (tmp_path / "scans").mkdir()
    return write(tmp_path / "scans/72p15.tif", SHEET.scan())


@pytest.fixture
def index(tmp_path):
    footprints = {"72 P/15": SHEET.corners, "72 P/16": SHEET.corners + 0.25}
    return {"INDEX": write_index(tmp_path / "index.gpkg", footprints), "INDEX_FIELD": "sheet"}


def placed(run, scan, **parameters):
    model = scan.parent.parent / "model.json"
    run(
        "georeferenceraster", INPUT=scan, OUTPUT=model.with_name("a.tif"), MODEL=model, **parameters
    )
    return rbnc.load(model)


def test_the_crossings_go_on_to_the_next_step_of_a_chain(run, scan, tmp_path):
    rbnc.write_gcps(SHEET.points(), f"{scan}.points")
    found = run("findgrid", INPUT=scan, GRID_CRS="EPSG:32632", OUTPUT=tmp_path / "grid.gpkg")
    model = placed(run, scan, GCPS=found["OUTPUT"])
    assert len(model.points) > 40
    assert SHEET.error(model) < 0.4


def test_a_scan_without_a_grid_gives_no_points(run, scan, tmp_path):
    write(scan, Quad(style="none").scan())
    rbnc.write_gcps(SHEET.points(), f"{scan}.points")
    with pytest.raises(QgsProcessingException, match="grid"):
        run("findgrid", INPUT=scan, GRID_CRS="EPSG:32632", OUTPUT=tmp_path / "grid.gpkg")
    assert not (tmp_path / "grid.gpkg").exists()


def test_one_raster_by_the_index_alone_and_with_its_grid(run, scan, index):
    by_frame = placed(run, scan, **index)
    assert len(by_frame.points) == 4
    assert SHEET.error(by_frame) < 2.5
    by_grid = placed(run, scan, **index, GRID_CRS="EPSG:32632")
    assert SHEET.error(by_grid) < 0.4
    assert by_grid.frame.mask is not None


def test_one_raster_by_its_saved_points_and_its_grid(run, scan):
    rbnc.write_gcps(SHEET.points(), f"{scan}.points")
    assert SHEET.error(placed(run, scan, GRID_CRS="EPSG:32632")) < 0.4


def test_a_name_that_the_index_lacks(run, scan, index):
    with pytest.raises(QgsProcessingException, match="No name in the index matches 'other'"):
        placed(run, scan.rename(scan.with_name("other.tif")), **index)


def test_a_folder(run, scan, index, tmp_path):
    outputs = {"OUTPUT": tmp_path / "out", "MOSAIC": tmp_path / "all.tif"}
    run("georeferencefolder", INPUT=scan.parent, **index, GRID_CRS="EPSG:32632", **outputs)
    assert SHEET.error(rbnc.load(tmp_path / "out/72p15.rbnc.json")) < 0.4
    assert outputs["MOSAIC"].exists()
