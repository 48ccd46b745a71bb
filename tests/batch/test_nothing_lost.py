"""Folder runs and mosaics give each sheet its own files, and lose none."""

import cProfile
import json
import os
import pstats
import shutil
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from cut_sheets import ORIGIN, along, flat, sheet
from osgeo import gdal
from rasters import Result, write


def scan(path, left, value=100, size=(100, 80)):
    path.parent.mkdir(exist_ok=True)
    image, model = sheet(path, left, 0, size, paint=flat(value))
    rbnc.write_gcps(model.points, f"{image}.points")
    return image, model


@pytest.fixture
def scans(tmp_path):
    for name, left, value in ("a", 0, 50), ("b", 100, 200):
        scan(tmp_path / f"scans/{name}.tif", left, value)
    return tmp_path / "scans"


class Log(list):
    """The warnings."""

    @property
    def feedback(self):
        return rbnc.Feedback(warn=self.append)


def statuses(results):
    return [each.status for each in results]


def left_edges(footprints):
    return [round(each.outline.bounds[0] - ORIGIN[0]) for each in footprints]


@pytest.mark.parametrize(
    ("output", "name"),
    [
        ("mosaic", "reference.tif"),
        ("mosaic", "dem.tif"),
        ("summary", "ties.csv"),
        ("report", "ties.csv"),
        ("report", "scans/a.tif.points"),
        ("footprints", "scans/a.tif.mask.geojson"),
    ],
)
def test_no_output_of_a_folder_run_replaces_an_input(scans, tmp_path, output, name):
    place = {"geotransform": (ORIGIN[0], 1, 0, ORIGIN[1], 0, -1), "crs": "EPSG:32632"}
    inputs = {
        role: write(tmp_path / f"{role}.tif", np.ones((80, 200), np.uint8), **place)
        for role in ("reference", "dem")
    }
    (ties := tmp_path / "ties.csv").write_text("tie,sheet,x,y\n")
    before = (tmp_path / name).read_bytes()
    with pytest.raises(rbnc.RbncError, match="would replace an input"):
        rbnc.georeference_folder(
            scans, tmp_path / "out", ties=ties, **inputs, **{output: tmp_path / name}
        )
    assert (tmp_path / name).read_bytes() == before


def test_another_folders_result_of_the_same_name_is_kept(scans, run, tmp_path):
    out = tmp_path / "out"
    rbnc.georeference_folder(scans, out)
    before = (out / "a.tif").read_bytes()
    other = scan(tmp_path / "more/a.tif", 500, 9)[0].parent
    [result] = rbnc.georeference_folder(other, out)
    assert result.status == "failed" and str(scans / "a.tif") in result.message
    assert run("georeferencefolder", INPUT=other, OUTPUT=out)["SHEETS"] == []
    assert (out / "a.tif").read_bytes() == before


def test_a_folder_that_was_moved_still_owns_its_results(scans, tmp_path):
    rbnc.georeference_folder(scans, tmp_path / "out")
    moved = scans.rename(tmp_path / "moved")
    points = rbnc.read_gcps(moved / "a.tif")
    rbnc.write_gcps(replace(points, target=points.target + 1), moved / "a.tif.points")
    assert statuses(rbnc.georeference_folder(moved, tmp_path / "out")) == ["done", "skipped"]


def add_overviews(path):
    dataset = gdal.Open(str(path), gdal.GA_Update)
    dataset.BuildOverviews("AVERAGE", [2, 4])


def test_results_with_overviews_are_still_done_but_an_edited_one_is_kept(scans, tmp_path):
    out, mosaic = tmp_path / "out", scans / "all.tif"
    rbnc.georeference_folder(scans, out, mosaic=mosaic)
    for path in out / "a.tif", mosaic:
        add_overviews(path)
    assert statuses(rbnc.georeference_folder(scans, out, mosaic=mosaic)) == ["skipped"] * 2
    assert gdal.Open(str(mosaic)).ReadAsArray().any() and "Overviews" in gdal.Info(str(mosaic))

    dataset = gdal.Open(str(out / "a.tif"), gdal.GA_Update)
    dataset.GetRasterBand(1).WriteArray(np.random.default_rng(0).integers(0, 255, (50, 50)))
    dataset = None
    assert statuses(rbnc.georeference_folder(scans, out, mosaic=mosaic)) == ["failed", "skipped"]


def test_a_whole_mosaic_does_not_give_way_to_a_lesser_one(scans, tmp_path):
    out, mosaic = tmp_path / "out", tmp_path / "all.tif"
    rbnc.georeference_folder(scans, out, mosaic=mosaic)
    (scans / "b.tif.points").write_text("mapX,mapY,sourceX,sourceY,enable\n1,two,3,4,1\n")
    rbnc.georeference_folder(scans, out, mosaic=mosaic, feedback=(log := Log()).feedback)
    assert along(Result(mosaic), [50, 150]) == [50, 200] and "would lack b.tif" in log[-1]
    (scans / "b.tif").unlink()
    rbnc.georeference_folder(scans, out, mosaic=mosaic, feedback=log.feedback)
    assert Result(mosaic).shown.shape[1] < 110 and "no longer shows b.tif" in log[-1]


@pytest.mark.parametrize("again", ["{z}/{x}/{y}.png", None])
def test_tiles_among_the_scans_neither_hide_them_nor_join_them(scans, tmp_path, again):
    rbnc.georeference_folder(scans, tmp_path / "out", mosaic=scans / "{z}/{x}/{y}.png")
    results = rbnc.georeference_folder(scans, tmp_path / "out", mosaic=again and scans / again)
    assert [each.image for each in results] == ["a.tif", "b.tif"]


@pytest.mark.parametrize("by_a_run", [True, False])
def test_a_namesakes_model_does_not_place_a_sheet(run, tmp_path, by_a_run):
    east = scan(tmp_path / "east/01.tif", 5000, 7)[0]
    west, model = scan(tmp_path / "west/01.tif", 0)
    if by_a_run:
        rbnc.georeference_folder(west.parent, tmp_path / "models")
    else:
        model.save(tmp_path / "models/01.rbnc.json")
    found = rbnc.mosaic([east, west], tmp_path / "out.tif", models=tmp_path / "models")
    assert left_edges(found) == [5000, 0]
    run("mosaic", INPUT=[str(east)], MODELS=tmp_path / "models", OUTPUT=tmp_path / "out.tif")
    assert along(Result(tmp_path / "out.tif"), [5050]) == [7]


def test_nor_one_that_has_no_points(tmp_path):
    east = scan(tmp_path / "east/01.tif", 5000, 7)[0]
    os.remove(f"{east}.points")
    rbnc.georeference_folder(scan(tmp_path / "west/01.tif", 0)[0].parent, tmp_path / "models")
    with pytest.raises(rbnc.RbncError, match="neither a model"):
        rbnc.mosaic([east], tmp_path / "out.tif", models=tmp_path / "models")


def test_points_that_were_corrected_since_count_before_the_model(tmp_path):
    image, model = scan(tmp_path / "a.tif", 0)
    model.save(file := tmp_path / "a.rbnc.json")
    os.utime(file, (1e9, 1e9))
    assert left_edges(
        rbnc.mosaic([image], tmp_path / "b.tif", feedback=(log := Log()).feedback)
    ) == [0]
    assert not log
    corrected = replace(model.points, target=model.points.target + np.array([2, 0]))
    rbnc.write_gcps(corrected, f"{image}.points")
    assert left_edges(rbnc.mosaic([image], tmp_path / "b.tif", feedback=log.feedback)) == [2]
    assert "a.rbnc.json" in log[0]


def test_the_folder_tools_own_results_stay_where_they_are(scans, run, tmp_path):
    rbnc.georeference_folder(scans, out := tmp_path / "out")
    results = [str(out / name) for name in ("a.tif", "b.tif")]
    rbnc.mosaic(results, tmp_path / "python.tif")
    run("mosaic", INPUT=results, MODELS=out, OUTPUT=tmp_path / "processing.tif")
    for name in "python.tif", "processing.tif":
        assert along(Result(tmp_path / name), [50, 150]) == [50, 200]


@pytest.mark.parametrize("stranger", ["N33.2", "N33", "N33.2.tif"])
def test_ties_for_a_sheet_that_is_not_in_the_run_are_refused(tmp_path, stranger):
    images = [scan(tmp_path / f"scans/{n}.tif", x)[0] for n, x in (("N33.1", 0), ("N34.1", 100))]
    ties = {"t": {stranger: (110, 20), "N34.1": (10, 20)}}
    with pytest.raises(rbnc.RbncError, match="none of the images"):
        rbnc.adjust_images(images, ties=ties)
    with pytest.raises(rbnc.RbncError, match="none of the images"):
        rbnc.georeference_folder(tmp_path / "scans", tmp_path / "out", ties=ties)


def test_a_tie_is_one_in_either_case_and_a_lone_one_is_named(scans, run, tmp_path):
    rows = [
        f"{t}{y},{n},{x},{y}" for y in (20, 80) for t, n, x in (("T", "a", 110), ("t", "b", 10))
    ]
    (table := tmp_path / "ties.csv").write_text("\n".join(["tie,sheet,x,y", *rows, "U1,a,9,9"]))
    images, log = [str(scans / "a.tif"), str(scans / "b.tif")], Log()
    models = rbnc.adjust_images(images, ties=table, corners=False, feedback=log.feedback)
    assert models["a"].ties.sum() == 2 and "U1" in log[0]
    options = {"TIES": table, "CORNERS": False, "ADJUSTED_TIES": "memory:"}
    outputs = run("adjustsheets", INPUT=images, OUTPUT=tmp_path / "models", **options)
    assert outputs["ADJUSTED_TIES"].featureCount() == 4 and "U1" in run.log


def test_an_adjusted_folder_takes_the_fit_settings(scans, tmp_path):
    points = rbnc.read_gcps(scans / "a.tif")
    points.target[0] += 0.5
    rbnc.write_gcps(points, scans / "a.tif.points")
    settings, log = rbnc.Settings(exact=True, find_blunders=False, neurons=3), []
    feedback, ties = rbnc.Feedback(info=log.append), {1: {"a": (110, -20), "b": (10, -20)}}
    rbnc.georeference_folder(
        scans, tmp_path / "out", ties=ties, settings=settings, feedback=feedback
    )
    [saved] = (tmp_path / "out").glob("a*.json")
    model = rbnc.load(saved)
    assert model.ties.any()
    assert model.forward(points.source) == pytest.approx(points.target, abs=1e-6)
    assert "'neurons' does not apply" in " ".join(log)


def test_a_run_fits_and_saves_each_sheet_once_and_loads_none(scans, tmp_path):
    with cProfile.Profile() as profile:
        out = tmp_path / "out"
        rbnc.georeference_folder(scans, out, adjust=True, footprints=True, report=out / "a_.html")
    calls = {
        (os.path.basename(file), name): counts[1]
        for (file, _line, name), counts in pstats.Stats(profile).stats.items()
    }
    assert calls["fitting.py", "fit"] == calls["model.py", "save"] == 2
    assert ("model.py", "load") not in calls


def test_an_output_of_release_two_is_replaced_only_by_the_same_place(scans, tmp_path):
    rbnc.georeference_folder(scans, out := tmp_path / "out")
    for record in out.glob(".rbnc_*/*.json"):
        saved = json.loads(record.read_text())
        record.write_text(
            json.dumps({"state": ["old", *saved["state"][1:]], "result": saved["result"]})
        )
    other = shutil.copytree(scans, tmp_path / "more")
    scan(other / "a.tif", 5000)
    assert statuses(rbnc.georeference_folder(other, out)) == ["failed", "done"]
