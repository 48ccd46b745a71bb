"""What a killed run or a full disk leaves behind."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rbnc
from rasters import fitted, turned, write

STALLED_WARP = """
import sys, rbnc
def stall(share):
    if share > 0.2:
        print(flush=True)
        sys.stdin.read()
folder, output = sys.argv[1:]
model, feedback = rbnc.load(folder + "/a.rbnc.json"), rbnc.Feedback(progress=stall)
rbnc.warp_raster(model, folder + "/a.tif", output, feedback=feedback)
"""


@pytest.fixture
def noisy(tmp_path):
    (tmp_path / "scans").mkdir()
    planes = np.random.default_rng(0).integers(0, 255, (3, 700, 900), np.uint8)
    image = write(tmp_path / "scans/a.tif", planes, options=["PHOTOMETRIC=RGB"])
    model = fitted(image, turned(5), nodes=3, geometry="affine")
    model.save(image.with_suffix(".rbnc.json"))
    rbnc.write_gcps(model.points, f"{image}.points")
    return image, model


@pytest.mark.parametrize("next_run", ["warp", "folder"])
def test_a_killed_runs_drafts_are_cleared_but_not_a_running_ones(noisy, tmp_path, next_run):
    (image, model), out = noisy, tmp_path / "out"
    (tmp_path / "rbnc").symlink_to(Path(__file__).parents[2])

    def drafts_after_a_run():
        if next_run == "warp":
            rbnc.warp_raster(model, image, out / "b.tif")
        else:
            rbnc.georeference_folder(image.parent, out)
        return list(out.glob(".rbnc-*"))

    command = [sys.executable, "-c", STALLED_WARP, image.parent, out / "stalled.tif"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen(command, cwd=tmp_path, **pipes) as other:
        assert other.stdout.readline()
        assert drafts_after_a_run()
        other.kill()
    assert drafts_after_a_run() == []


def test_the_only_copy_of_an_older_output_is_never_cleared(noisy, tmp_path):
    (older := tmp_path / ".rbnc-12345678/older/b.tif").parent.mkdir(parents=True)
    older.write_bytes(b"all that is left")
    rbnc.warp_raster(noisy[1], noisy[0], tmp_path / "c.tif")
    assert older.exists()


@pytest.fixture
def small_disk(tmp_path):
    (disk := tmp_path / "disk").mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=200k", "tmpfs", disk]
    if sys.platform != "linux" or subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("a small disk takes the right to mount one")
    yield disk
    subprocess.run(["umount", "--lazy", disk], check=True)


@pytest.mark.parametrize(
    "name", ["a.tif", "a.cog.tif", "a.png", "a.gpkg", "a.mbtiles", "{z}/{x}/{y}.png"]
)
def test_a_full_disk_is_named(noisy, small_disk, name):
    with pytest.raises(rbnc.RbncError, match="The disk is full"):
        rbnc.warp_raster(noisy[1], noisy[0], small_disk / name)
    with pytest.raises(rbnc.RbncError, match="The disk is full"):
        rbnc.mosaic([noisy], small_disk / name)
    assert os.listdir(small_disk) == []
