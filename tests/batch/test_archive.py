"""Georeferencing a whole folder."""

import csv
import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event

import pytest
import rbnc
from gcp_samples import SOURCE, TARGET, image, points_text, saved
from numpy.testing import assert_allclose
from osgeo import gdal

FIRST_RUN = {
    "=a.png": "done",
    "bare.tif": "no control points",
    "broken.jpg": "failed",
    "off.tif": "failed",
    "östlich/b.png": "done",
    "östlich/b.tif": "done",
}
SECOND_RUN = {name: status.replace("done", "skipped") for name, status in FIRST_RUN.items()}


@pytest.fixture
def scans(tmp_path):
    folder = tmp_path / "scans"
    for name in ("=a.png", "östlich/b.png"):
        image(folder / name, driver="PNG")
        saved(folder / f"{name}.points", "#CRS: EPSG:25832\n" + points_text())
    image(folder / "östlich/b.tif", gcps=True)
    image(folder / "bare.tif")
    image(folder / "off.tif")
    saved(folder / "off.tif.points", points_text(SOURCE + 9000))
    saved(folder / "broken.jpg", "no image")
    saved(folder / "broken.jpg.points", points_text())
    saved(folder / "notes.txt", "1 2 3\n")
    return folder


def statuses(scans, output="out", **options):
    results = rbnc.georeference_folder(scans, scans.parent / output, **options)
    return {result.image: result.status for result in results}


def redone(scans, **options):
    return [name for name, status in statuses(scans, **options).items() if status == "done"]


def test_good_sheets_are_placed_and_bad_ones_explained(scans, tmp_path):
    assert statuses(scans) == FIRST_RUN
    with open(tmp_path / "out/summary.csv", encoding="utf-8-sig", newline="") as file:
        rows = {row["image"]: row for row in csv.DictReader(file)}
    assert "miss the image" in rows["off.tif"]["message"]
    assert "broken.jpg" in rows["broken.jpg"]["message"]
    assert set(rows["bare.tif"].values()) == {"bare.tif", "no control points", ""}
    first = rows["'=a.png"]
    assert (first["points"], first["blunders"], first["unit"]) == ("5", "0", "m")
    assert first["method"] and float(first["mean_error"]) < 1e-6
    for stem in ("=a", "östlich/b.png", "östlich/b.tif"):
        placed = gdal.Open(str(tmp_path / f"out/{stem}.tif")).GetGeoTransform()
        assert_allclose(placed, (611000, 2.5, 0, 5267000, 0, -2.5), atol=1e-4, rtol=0)
        assert_allclose(rbnc.load(tmp_path / f"out/{stem}.rbnc.json").forward(SOURCE), TARGET)


def test_a_second_run_redoes_only_what_changed(scans, tmp_path):
    first = rbnc.georeference_folder(scans, tmp_path / "out")
    written = (tmp_path / "out/=a.tif").stat().st_mtime_ns
    second = rbnc.georeference_folder(scans, tmp_path / "out")
    assert {result.image: result.status for result in second} == SECOND_RUN
    assert [result.mean_error for result in second] == [result.mean_error for result in first]
    assert (tmp_path / "out/=a.tif").stat().st_mtime_ns == written
    saved(scans / "=a.png.points", "#CRS: EPSG:25832\n" + points_text(target=TARGET + 1))
    assert redone(scans) == ["=a.png"]
    os.utime(scans / "östlich/b.png", (1e9, 1e9))
    (tmp_path / "out/=a.tif").unlink()
    assert redone(scans) == ["=a.png", "östlich/b.png"]
    shutil.rmtree(tmp_path / "out/.rbnc_done")
    assert len(redone(scans)) == 3
    assert len(redone(scans, resolution=10)) == 3
    assert len(redone(scans, resolution=10, settings=rbnc.Settings(geometry="affine"))) == 3


def test_results_inside_the_folder_are_not_taken_for_sheets(scans):
    assert statuses(scans, "scans/out") == FIRST_RUN
    assert statuses(scans, "scans/out") == SECOND_RUN
    assert statuses(scans, "scans/other") == FIRST_RUN


def test_no_output_replaces_an_image(scans):
    with pytest.raises(rbnc.RbncError, match="another output folder"):
        statuses(scans, "scans")
    image(scans / "scans/bare.tif", gcps=True)
    with pytest.raises(rbnc.RbncError, match="would replace an image"):
        statuses(scans, ".")


def test_a_missing_or_empty_folder(tmp_path):
    for folder, cause in ((tmp_path / "none", "no folder"), (tmp_path, "no images")):
        with pytest.raises(rbnc.RbncError, match=cause):
            rbnc.georeference_folder(folder, tmp_path / "out")


def test_a_cancelled_run_resumes(scans, tmp_path):
    log = []
    with pytest.raises(rbnc.Cancelled):
        statuses(scans, feedback=rbnc.Feedback(cancelled=lambda: bool(log), info=log.append))
    assert statuses(scans) == {**FIRST_RUN, "=a.png": "skipped"}


class Stalling(ThreadPoolExecutor):
    """Stalls after its first task until its block ends, so that it cannot outrun a cancel."""

    def __init__(self):
        super().__init__(1)
        self.ended = Event()

    def submit(self, *task):
        future = super().submit(*task)
        super().submit(self.ended.wait, 60)
        return future

    def __exit__(self, *error):
        self.ended.set()
        return super().__exit__(*error)


def test_threads_and_their_cancelling(scans, tmp_path):
    with Stalling() as pool, pytest.raises(rbnc.Cancelled):
        watch = rbnc.Feedback(cancelled=(tmp_path / "out/=a.tif").exists)
        statuses(scans, executor=pool, feedback=watch)
    assert not (tmp_path / "out/östlich/b.tif.tif").exists()
    with ThreadPoolExecutor(2) as pool:
        assert statuses(scans, "again", executor=pool) == FIRST_RUN


def test_a_dask_cluster(scans, tmp_path, monkeypatch):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "rbnc").symlink_to(Path(rbnc.__file__).parent)  # how the workers import us
    monkeypatch.syspath_prepend(tmp_path)
    local = {"host": "127.0.0.1", "dashboard_address": None, "local_directory": str(tmp_path)}
    local["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    cluster = distributed.LocalCluster(n_workers=2, threads_per_worker=1, **local)
    with cluster, distributed.Client(cluster) as client:
        assert statuses(scans, executor=client.get_executor()) == FIRST_RUN
        assert statuses(scans, executor=client.get_executor()) == SECOND_RUN
        assert any(client.run(lambda dask_worker: dask_worker.state.executed_count).values())


@pytest.fixture(params=["python", "processing"])
def summarise(request):
    """Runs a folder, and gives the summary's rows by image."""

    def summarise(folder, output):
        if request.param == "python":
            rbnc.georeference_folder(folder, output)
        else:
            request.getfixturevalue("run")("georeferencefolder", INPUT=folder, OUTPUT=output)
        with open(output / "summary.csv", encoding="utf-8-sig", newline="") as file:
            return {row["image"]: row for row in csv.DictReader(file)}

    return summarise


@pytest.mark.parametrize("name", ["a.tif", "a.rbnc.json", "a.tfw"])
def test_only_what_an_earlier_run_wrote_is_replaced(summarise, tmp_path, name):
    archive = tmp_path / "archive"
    for sheet in ("a", "b"):
        image(archive / f"jpg/{sheet}.tif", gcps=True)
    saved(archive / name, "the master")
    rows = summarise(archive / "jpg", archive)
    assert (rows["a.tif"]["status"], rows["b.tif"]["status"]) == ("failed", "done")
    assert f"{name} is in the way" in rows["a.tif"]["message"]
    saved(archive / "b.tif", "a master that came later")
    assert summarise(archive / "jpg", archive)["b.tif"]["status"] == "failed"
    assert (archive / name).read_text() == "the master"
    assert (archive / "b.tif").read_text() == "a master that came later"


def test_a_summary_of_the_users_own_is_kept(summarise, scans, tmp_path):
    saved(tmp_path / "summary.csv", "sheet,price\n")
    with pytest.raises(Exception, match=r"summary\.csv is in the way"):
        summarise(scans, tmp_path)
    assert not (tmp_path / "=a.tif").exists()


def test_linked_folders_and_former_outputs_are_done_or_listed(summarise, tmp_path):
    folder = tmp_path / "scans"
    for path in (folder / "a.tif", tmp_path / "disk/b.tif"):
        image(path, gcps=True)
    summarise(folder, folder / "old")
    image(folder / "old/c.tif", gcps=True)
    for name, target in (("linked", "disk"), ("loop", "scans"), ("gone", "unplugged")):
        (folder / name).symlink_to(tmp_path / target)
    rows = summarise(folder, tmp_path / "out")
    assert {name: row["status"] for name, row in rows.items()} == {
        **dict.fromkeys(["a.tif", "linked/b.tif", "old/c.tif"], "done"),
        **dict.fromkeys(["loop", "gone"], "left out"),
    }
    assert "same folder" in rows["loop"]["message"]
