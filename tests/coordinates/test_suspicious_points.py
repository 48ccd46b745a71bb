"""Numbers that contradict their CRS or their image are refused, and unusual ones are not."""

import numpy as np
import pytest
import rbnc
from rasters import warped, write
from rbnc.rbnc_plugin.coordinates.crs import spatial_reference
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

UNIT = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0.3, 0.6]])
SOURCE = UNIT * 1000 - (0, 1000)


def fit(crs, corner, span, swap=False):
    log, target = [], corner + UNIT * span
    rbnc.fit(
        SOURCE, target[:, ::-1] if swap else target, crs, feedback=rbnc.Feedback(warn=log.append)
    )
    return " ".join(log)


@pytest.mark.parametrize("crs", [3857, 3035, 27700, 2056, 32632, 5070])
@pytest.mark.parametrize(("corner", "span"), [((-8, 50), 10), ((-120, -60), 140), ((7, 47), 0.01)])
def test_degrees_under_a_projected_crs_are_refused(crs, corner, span):
    for form in (crs, spatial_reference(f"EPSG:{crs}").ExportToWkt()):
        with pytest.raises(rbnc.RbncError, match="look like degrees"):
            fit(form, corner, span)


@pytest.mark.parametrize(
    ("crs", "corner", "span"),
    [
        (25832, (500_000, 5_400_000), 5000),
        (31467, (3_500_000, 5_500_000), 5000),
        (21781, (611_000, 267_000), 5000),
        (3879, (25_496_000, 6_672_000), 5000),
        (27572, (600_000, 2_430_000), 5000),  # counts in grads from Paris
        (4283, (145, -38), 1),
        (4149, (7.5, 47), 0.5),
        (4258, (-5, 55), 1),
    ],
)
def test_northing_first_is_refused_and_easting_first_is_not(crs, corner, span):
    assert "area of" not in fit(crs, corner, span)
    with pytest.raises(rbnc.RbncError, match="first"):
        fit(crs, corner, span, swap=True)


@pytest.mark.parametrize(
    ("crs", "corner", "span"),
    [
        (25833, (-60_000, 6_700_000), 5000),  # Bergen, in Norway's one wide zone
        (3995, (-40, -40), 80),  # a camp at the pole
        (6677, (10, 10), 50),  # a site at the origin of a Japanese zone
        ("+proj=aeqd +lat_0=47 +lon_0=8", (10, 10), 50),
        (4269, (185, 52), 2),
    ],
)
def test_unusual_but_real_targets_pass(crs, corner, span):
    assert "area of" not in fit(crs, corner, span)


def test_targets_far_from_the_area_for_no_known_reason_get_a_warning():
    assert "far outside the area of CH1903+" in fit(2056, (611_000, 267_000), 5000)


def test_inches_are_not_taken_for_pixels(tmp_path):
    inches, target = UNIT * (9, -6), UNIT * 5000 + (500_000, 5_400_000)
    frame = SourceFrame("pixel", size=(900, 600))
    with pytest.raises(rbnc.RbncError, match="inches"):
        rbnc.fit(rbnc.ControlPoints.of(inches, target, 25832, frame=frame))
    image = write(tmp_path / "a.tif", np.ones((600, 900), np.uint8))
    with pytest.raises(rbnc.RbncError, match="inches"):
        warped(rbnc.fit(inches, target, 25832), image)
