"""Changes to control points."""

import numpy as np
import pytest
from rbnc import ControlPoints
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.panel import edits

XY = [[0, 0], [10, 0], [0, -10]]


def test_new_points_are_numbered_on_and_brought_into_the_same_crs():
    points = ControlPoints.of(XY, XY, 3857, ids=["church", "7", "2"], check=[0, 1, 0])
    joined = edits.joined(points, ControlPoints.of([[5, -5]], [[180, 0]], 4326))
    assert joined.ids == ("church", "7", "2", "8") and joined.crs == points.crs
    assert joined.target[3] == pytest.approx([20037508.34, 0], abs=0.01)
    assert joined.check.tolist() == [False, True, False, False]


def test_the_first_point_sets_the_crs_even_after_others_were_deleted():
    emptied = edits.without(ControlPoints.of(XY, XY, 3857, frame=SourceFrame("pixel")), [0, 1, 2])
    joined = edits.joined(emptied, new := ControlPoints.of([[5, -5]], [[8, 47]], 4326))
    assert (joined.crs, joined.target.tolist(), joined.frame.kind) == (new.crs, [[8, 47]], "pixel")


def test_a_point_without_a_height_or_an_accuracy_joins_points_that_have_them():
    surveyed = ControlPoints.of(XY, XY, target_sigma=[1, 3, 2], heights=[400, 410, 420])
    clicked = ControlPoints.of([[5, -5]], [[5, -5]])
    for joined, row in (edits.joined(surveyed, clicked), 3), (edits.joined(clicked, surveyed), 0):
        assert joined.target_covariance[row].tolist() == [[9, 0], [0, 9]]
        assert np.isnan(joined.heights).tolist() == [index == row for index in range(4)]
        assert joined.source_covariance is None


def test_a_change_leaves_the_old_points_as_they_were():
    points = ControlPoints.of(XY, XY)
    assert edits.changed(points, "target", [1], (3, 4)).target[1].tolist() == [3, 4]
    assert points.target.tolist() == XY
