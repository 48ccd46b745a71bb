"""An image that is already georeferenced has its placement as the prior."""

import numpy as np
import pytest
import rbnc
from planted import log_of, noise
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame

UTM, DEGREES = to_wkt(32632), to_wkt(4326)
FRAME = SourceFrame("map", UTM, (4000, 3000), (500_000, 2, 0, 5_406_000, 0, -2))
IMAGE, MIDDLE = grid_over(FRAME.bounds, 7, 7), FRAME.bounds.middle
SHIFT = np.array([35, -20])


def fit(source, target, crs=UTM, frame=FRAME, **options):
    return rbnc.fit(rbnc.ControlPoints.of(source, target, crs, frame=frame), **options)


@pytest.mark.parametrize("crs", [UTM, DEGREES, to_wkt(3857)], ids=["own", "degrees", "web"])
def test_one_point_shifts_it(crs, tmp_path):
    source, move = MIDDLE[None] + (900, 1200), reprojection(UTM, crs)
    fit(source, move(source + SHIFT), crs).save(tmp_path / "model.json")
    model = rbnc.load(tmp_path / "model.json")
    assert lengths(model.residuals_at(IMAGE, move(IMAGE + SHIFT))).max() < 0.01
    assert model.inverse(model.forward(IMAGE)) == pytest.approx(IMAGE, abs=1e-3)
    assert 1 < model.image_error < 200
    assert "nearly in place" in log_of(model)


def test_one_point_shifts_an_image_in_degrees():
    frame = SourceFrame("map", DEGREES, (400, 300), (8, 0.01, 0, 61, 0, -0.01))
    model, image = fit([9, 60], [9.02, 59.99], DEGREES, frame), grid_over(frame.bounds, 3, 3)
    assert model.forward(image) == pytest.approx(image + np.array([0.02, -0.01]), abs=1e-7)


@pytest.mark.parametrize("count", [2, 3, 5])
def test_nearby_corrections_do_not_turn_the_whole_sheet(count):
    for seed in range(6):
        source = IMAGE[40] + noise(count, 50, seed)
        model = fit(source, source + SHIFT + noise(count, 3, 20 + seed))
        assert lengths(model.forward(IMAGE) - IMAGE - SHIFT).max() < 20


@pytest.mark.parametrize("degrees", [1, 5, 90])
def test_points_far_apart_do_turn_it(degrees):
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    turned = (IMAGE - MIDDLE) @ [[cos, sin], [-sin, cos]] + MIDDLE
    assert lengths(fit(IMAGE[[8, 40]], turned[[8, 40]]).forward(IMAGE) - turned).max() < 2


def test_one_point_is_too_few_for_a_named_model_or_unknown_units():
    with pytest.raises(rbnc.RbncError, match="at least 2"):
        fit(MIDDLE, MIDDLE + SHIFT, geometry="similarity")
    with pytest.raises(rbnc.RbncError, match="at least 2"):
        fit(MIDDLE, [9, 48], DEGREES, SourceFrame("map", None, FRAME.size, FRAME.geotransform))
