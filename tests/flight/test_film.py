"""Frames of film: one mask for all, a known focal length, and no needless ties."""

import shutil

import numpy as np
import pytest
import rbnc
from rasters import Result, turned, write

CORNERS = np.array([(0, 0), (200, 0), (200, -160), (0, -160.0)])


@pytest.fixture
def frames(tmp_path):
    (folder := tmp_path / "frames").mkdir()
    for name in "ab":
        write(folder / f"{name}.tif", np.full((160, 200), 90, np.uint8))
        points = rbnc.ControlPoints.of(CORNERS, turned(0)(CORNERS), 32632)
        rbnc.write_gcps(points, folder / f"{name}.tif.points")
    return folder


def test_one_mask_serves_every_frame_without_its_own(frames, tmp_path):
    def sizes(mask):
        rbnc.georeference_folder(frames, tmp_path / "out", mask=mask)
        return [Result(tmp_path / f"out/{name}.tif").frame.size for name in "ab"]

    rbnc.save_mask(frames / "b.tif", CORNERS / 4)
    assert sizes(CORNERS / 2 + (20, -20)) == [(100, 80), (50, 40)]
    assert sizes(CORNERS * 0.9) == [(180, 144), (50, 40)]


def test_a_focal_length_in_millimetres_or_in_pixels(run, frames, tmp_path):
    run("georeferencefolder", INPUT=frames, OUTPUT=tmp_path / "out", FOCAL_LENGTH=152.4, DPI=50)
    assert rbnc.load(tmp_path / "out/a.rbnc.json").frame.focal_length == pytest.approx(300)
    points = rbnc.read_gcps(frames / "a.tif")
    assert rbnc.fit(points, focal_length=300).frame.focal_length == 300
    with pytest.raises(rbnc.RbncError, match="If it is in millimetres"):
        rbnc.fit(points, focal_length=15.24)
    with pytest.raises(rbnc.RbncError, match="above zero"):
        rbnc.fit(points, focal_length=-1)


def test_real_frames_that_match_a_reference_are_not_bent_by_ties(real_data, tmp_path):
    pytest.importorskip("scipy")
    (folder := tmp_path / "film").mkdir()
    for name in "f0182.jpg", "f0184.jpg":
        shutil.copyfile(real_data / "photos/film" / name, folder / name)
    dem, reference = real_data / "terrain/baviaans-dem.tif", real_data / "photos/film-reference.tif"
    options = {"adjust": True, "find_masks": True, "dem": dem, "reference": reference}
    rows = rbnc.georeference_folder(folder, tmp_path / "out", **options)
    assert [(row.status, row.message) for row in rows] == [("done", "")] * 2
    model = rbnc.load(tmp_path / "out/f0182.rbnc.json", dem)
    assert not model.ties.any() and model.accuracy.mean_error < 2
    marks = [(262, -1266), (256, -174), (862, -174)]  # beside the middles, and in a corner
    assert not model.frame.mask.contains(np.array(marks, float)).any()
