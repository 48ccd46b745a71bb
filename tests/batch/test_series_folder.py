"""A whole series through the folder tool: masks, adjustment, mosaic, footprints and reports."""

import html
import re
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from urllib.parse import unquote

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, scene, sheet
from framed_sheets import Sheet
from gcp_samples import saved
from osgeo import ogr
from rasters import Result, fitted, turned, write

PLACES = {"a": (0, 0), "b": (300, 0), "south/c <&>": (0, 240), "south/d": (300, 240)}
SHEETS = [f"{name}.tif" for name in PLACES]


@pytest.fixture
def scans(tmp_path):
    """Four sheets that abut, with masks, and points that are a pixel or two off."""
    folder, rng = tmp_path / "scans", np.random.default_rng(1)
    (folder / "south").mkdir(parents=True)
    for name, place in PLACES.items():
        image, model = sheet(folder / f"{name}.tif", *place, (300, 240), turn=rng.normal())
        points = replace(model.points, target=model.points.target + rng.normal(0, 1.5, (9, 2)))
        rbnc.write_gcps(points, f"{image}.points")
    return folder


def run_all(scans, **options):
    out = scans.parent / "out"
    whole = {
        "mosaic": out / "all.tif",
        "footprints": out / "index.gpkg",
        "report": out / "all.html",
    }
    results = rbnc.georeference_folder(scans, out, **{"adjust": True, **whole, **options})
    return {result.image: result for result in results}


def statuses(results):
    return {result.status for result in results.values()}


def stamps(folder, pattern):
    return {path: path.stat().st_mtime_ns for path in folder.rglob(pattern)}


def gap(results):
    """Between the two northern sheets, at their corners."""
    west, east = (results[name].footprint.outline.vertices for name in SHEETS[:2])
    corners = [(each, side) for each, side in ((west, 1), (east, -1))]
    ends = [[xy[np.argmax(xy @ (side, up))] for up in (-1, 1)] for xy, side in corners]
    return np.linalg.norm(np.subtract(*ends), axis=1).max()


def test_one_run_makes_everything_and_a_second_redoes_nothing(scans, tmp_path):
    out, first = tmp_path / "out", run_all(scans)
    assert list(first) == SHEETS and statuses(first) == {"done"}
    assert first["a.tif"].points == 9 and first["a.tif"].method.endswith("adjustment")
    result = Result(out / "all.tif")
    assert result.shown[6:-6, 6:-6].all()
    assert np.abs(result.planes[:3] - scene(result.centres))[:, result.shown].mean() < 1.5
    index = ogr.Open(str(out / "index.gpkg"))
    assert [feature["ties"] > 0 for feature in index.GetLayer()] == [True] * 4
    del index, result

    page = (out / "all.html").read_text("utf-8")
    links = {out / unquote(html.unescape(link)) for link in re.findall('href="(.*?)"', page)}
    assert links == {out / f"{name}.html" for name in PLACES} and all(map(type(out).exists, links))
    assert "All 4 sheets are placed" in page and "<&>" not in page

    before = {**stamps(out, "*.tif"), **stamps(out, "?.html"), **stamps(out, "*.json")}
    second = run_all(scans)
    assert statuses(second) == {"skipped"} and gap(second) == gap(first) < 0.3
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert gap(run_all(scans, adjust=False)) > 0.6


def test_a_run_resumes_and_follows_changes(scans, tmp_path):
    out = tmp_path / "out"
    with pytest.raises(rbnc.Cancelled):
        run_all(scans, report=None, feedback=rbnc.Feedback(cancelled=(out / "b.tif").exists))
    adjusted = stamps(out / ".rbnc_adjusted", "*")
    results = run_all(scans, report=None)
    assert [result.status for result in results.values()] == ["skipped"] * 2 + ["done"] * 2
    assert adjusted == stamps(out / ".rbnc_adjusted", "*")

    drawn = stamps(out, "all.tif")
    assert statuses(run_all(scans, report=None, blend=5)) == {"skipped"}
    assert drawn != stamps(out, "all.tif")
    rbnc.save_mask(scans / "a.tif", [(50, -50), (200, -50), (200, -200), (50, -200)])
    assert run_all(scans, report=None, blend=5)["a.tif"].status == "done"
    assert not Result(out / "all.tif").shown[20, 20]


def test_bad_sheets_stop_no_others_and_ties_place_a_bare_one(scans, tmp_path):
    saved(scans / "broken.jpg", "no image")
    write(scans / "spot.tif", np.full((240, 240), 200, np.uint8))
    saved(scans / "spot.tif.points", "#CRS: EPSG:32632\nmapX,mapY,sourceX,sourceY,enable\n")
    with open(scans / "spot.tif.points", "a") as file:
        file.writelines(f"500000,5400000,{n},-{n * n % 230},1\n" for n in (20, 60, 110, 200))
    (scans / "b.tif.points").unlink()
    west, east = (rbnc.read_mask(scans / name).vertices for name in SHEETS[:2])
    marks = [(1, "a", west[1]), (1, "b", east[0]), (2, "a", west[2]), (2, "b", east[3])]
    marks.append((2, "broken", (5, -5)))
    rows = (f"{tie},{name},{x},{y}" for tie, name, (x, y) in marks)
    saved(tmp_path / "ties.csv", "\n".join(["tie,sheet,x,y", *rows]))
    results = run_all(scans, ties=tmp_path / "ties.csv")
    assert {name for name, result in results.items() if result.status != "done"} == {
        "broken.jpg",
        "spot.tif",
    }
    assert results["b.tif"].points == 0
    assert results["b.tif"].footprint.outline.bounds[2] - ORIGIN[0] == pytest.approx(600, abs=6)
    page = (tmp_path / "out/all.html").read_text("utf-8")
    assert "4 of 6 images are placed" in page and "<b>broken.jpg</b> is not on the map" in page


@pytest.mark.parametrize("kind", ["threads", "processes"])
def test_on_an_executor(scans, kind):
    spawned = ProcessPoolExecutor(1, get_context("spawn"))
    with spawned, ThreadPoolExecutor(2) as threads:
        results = run_all(scans, executor=threads if kind == "threads" else spawned, report=None)
    assert statuses(results) == {"done"} and gap(results) < 0.3


def test_on_a_dask_cluster(scans, tmp_path):
    distributed = pytest.importorskip("distributed")
    local = {"processes": False, "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(n_workers=1, host="127.0.0.1", protocol="tcp", **local)
    with cluster, distributed.Client(cluster) as client:
        for expected in ("done", "skipped"):
            results = run_all(scans, executor=client.get_executor(), report=None)
            assert statuses(results) == {expected} and gap(results) < 0.3


@pytest.mark.parametrize("name", ["all.tif", "all.mbtiles", "tiles/{z}/{x}/{y}.png"])
def test_a_mosaic_among_the_scans_is_no_sheet(scans, name):
    for expected in ("done", "skipped"):
        results = run_all(scans, adjust=False, report=None, mosaic=scans / name)
        assert list(results) == SHEETS and statuses(results) == {expected}


@pytest.mark.parametrize(
    ("option", "name", "complaint"),
    [
        ("mosaic", "scans/a.tif", "would replace an input"),
        ("mosaic", "out/a.tif", "name of another output"),
        ("mosaic", "out/all.vrt", "cannot be a VRT"),
        ("report", "out/b.html", "name of another output"),
        ("ties", "lost.csv", "lost.csv"),
    ],
)
def test_mistakes_are_refused_before_the_work(scans, tmp_path, option, name, complaint):
    with pytest.raises(rbnc.RbncError, match=complaint):
        run_all(scans, **{option: tmp_path / name})
    assert not (tmp_path / "out").exists()


def test_a_page_of_the_users_own_is_kept(scans, tmp_path):
    (tmp_path / "out").mkdir()
    saved(tmp_path / "out/a.html", "mine")
    result = run_all(scans, adjust=False, mosaic=None)["a.tif"]
    assert "a.html is in the way" in result.message and result.footprint
    assert (tmp_path / "out/a.html").read_text() == "mine"


def test_masks_are_found_and_kept_but_never_replaced(tmp_path):
    folder, drawn = tmp_path / "scans", [(300, -300), (400, -300), (400, -400)]
    folder.mkdir()
    for name, frame in (("framed", "double"), ("masked", "double"), ("plain", "none")):
        image = write(folder / f"{name}.tif", Sheet(frame, "sparse", width=600).scan())
        rbnc.write_gcps(fitted(image, turned(0), nodes=3).points, f"{image}.points")
    rbnc.save_mask(folder / "masked.tif", drawn)
    for expected in ("done", "skipped"):
        results = rbnc.georeference_folder(folder, tmp_path / "out", find_masks=True)
        assert {result.status for result in results} == {expected}
    assert Sheet(width=600).error(rbnc.read_mask(folder / "framed.tif")) < 3
    assert Result(tmp_path / "out/framed.tif").frame.size == pytest.approx((492, 372), abs=6)
    assert len(rbnc.read_mask(folder / "masked.tif").vertices) == 3
    assert "Not sure" in results[2].message and rbnc.read_mask(folder / "plain.tif") is None


def test_processing_loads_the_result_once(run, scans, tmp_path):
    from qgis.core import QgsProject

    for _ in range(2):
        outputs = run(
            "georeferencefolder",
            load=True,
            INPUT=scans,
            ADJUST=True,
            LOAD=True,
            OUTPUT=tmp_path / "out",
            MOSAIC=tmp_path / "all.tif",
            FOOTPRINTS=tmp_path / "index.gpkg",
            REPORT=tmp_path / "all.html",
        )
    assert "mosaic is up to date" in run.log and len(outputs["SHEETS"]) == 4
    layers = QgsProject.instance().mapLayers().values()
    assert [layer.crs().authid() for layer in layers] == ["EPSG:32632"] * 6
    assert "adjusted together" in (tmp_path / "all.html").read_text("utf-8")
