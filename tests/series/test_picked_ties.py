"""The ties that the panel saves: in a table, and as control points that stand in for them."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
import rbnc
from rasters import write
from rbnc.rbnc_plugin.series.ties import PICKED_TIES, ties_text
from rbnc.rbnc_plugin.sheet.sheet import Sheet

CORNERS = np.array([(0, 0), (200, 0), (200, -200), (0, -200)], float)
ORIGIN = np.array([500_000, 5_000_000])
STALE = np.array([0, 40])  # by which the west sheet has moved since the ties were picked


@pytest.fixture
def scans(tmp_path):
    """The west sheet has points. Three ties join the east one to it."""
    (folder := tmp_path / "scans").mkdir()
    for name in "west", "east":
        write(folder / f"{name}.tif", np.full((200, 200), 128, np.uint8))
    rbnc.write_gcps(
        rbnc.ControlPoints.of(CORNERS, CORNERS + ORIGIN, 32632), folder / "west.tif.points"
    )
    rows = -10, -100, -190
    ties = {n: {"west.tif": (200, y), "east.tif": (0, y)} for n, y in enumerate(rows, 1)}
    (folder / PICKED_TIES).write_text(ties_text(ties))
    source, ids = np.array([(0, y) for y in rows], float), [f"tie {n}" for n in ties]
    stand_ins = rbnc.ControlPoints.of(
        source, source + np.array([200, 0]) + ORIGIN + STALE, 32632, ids=ids
    )
    rbnc.write_gcps(stand_ins, folder / "east.tif.points")
    return folder


def east_model(scans):
    rbnc.georeference_folder(scans, scans.with_name("placed"), adjust=True)
    return rbnc.load(scans.with_name("placed") / "east.rbnc.json")


def test_an_adjustment_takes_the_ties_in_place_of_their_points(scans):
    model = east_model(scans)
    assert model.ties.tolist() == [True] * 3
    assert model.forward([0, -100])[0] - ORIGIN == pytest.approx((200, -100), abs=0.5)


def test_a_tie_is_disabled_with_its_point(scans):
    points = rbnc.read_gcps(scans / "east.tif")
    rbnc.write_gcps(
        replace(points, enabled=np.array([True, False, True])), scans / "east.tif.points"
    )
    assert east_model(scans).points.ids == ("tie 1", "tie 3")


def test_the_points_serve_once_the_neighbour_is_gone(scans):
    (scans / "west.tif").unlink()
    assert east_model(scans).forward([0, -100])[0] - ORIGIN - STALE == pytest.approx((200, -100))


def test_a_later_mosaic_takes_the_adjusted_model(scans, tmp_path):
    east_model(scans).save(scans / "east.rbnc.json")
    warnings = []
    feedback = rbnc.Feedback(warn=warnings.append)
    rbnc.mosaic([scans / "east.tif"], tmp_path / "mosaic.tif", feedback=feedback)
    assert not [warning for warning in warnings if "saved control points" in warning]
    assert Sheet.of(tmp_path / "mosaic.tif").frame.bounds.middle - ORIGIN == pytest.approx(
        (300, -100), abs=2
    )


def test_each_subfolder_has_its_own_ties(scans, tmp_path):
    for box in "one", "two":
        shutil.copytree(scans, tmp_path / "archive" / box)
    far = rbnc.ControlPoints.of(CORNERS, CORNERS + ORIGIN + 5000, 32632)
    rbnc.write_gcps(far, tmp_path / "archive" / "two" / "west.tif.points")
    rbnc.georeference_folder(tmp_path / "archive", tmp_path / "placed", adjust=True)
    for box, shift in ("one", 0), ("two", 5000):
        model = rbnc.load(tmp_path / "placed" / box / "east.rbnc.json")
        assert model.ties.tolist() == [True] * 3
        assert model.forward([0, -100])[0] - ORIGIN - shift == pytest.approx((200, -100), abs=0.5)
