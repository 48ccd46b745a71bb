"""A DEM in the unit that its file states, and voids that it does not declare."""

import hillside
import numpy as np
import pytest
import rbnc
from rbnc.rbnc_plugin.coordinates.dem import Dem


@pytest.mark.parametrize(("unit", "factor"), [("cm", 100), ("mm", 1000)])
def test_heights_in_a_small_unit_are_no_holes(tmp_path, unit, factor):
    dem = hillside.write_dem(
        tmp_path / "dem.tif",
        lambda xy: factor * hillside.hills(xy),
        edit=lambda dataset: dataset.GetRasterBand(1).SetUnitType(unit),
    )
    photo = hillside.Photo(tilt=20)
    assert hillside.miss(rbnc.fit(hillside.clicks(photo, 12), dem=dem), photo) < 1


@pytest.mark.parametrize("mark", [0, -999, 9999])
def test_undeclared_voids_are_holes_and_are_named(tmp_path, mark):
    def holed(xy):
        return np.where(np.hypot(*(xy - hillside.MIDDLE - 60).T) < 50, mark, hillside.hills(xy))

    photo, warnings = hillside.Photo(tilt=20), []
    dem = hillside.write_dem(tmp_path / "dem.tif", holed)
    model = rbnc.fit(
        hillside.clicks(photo, 12), dem=dem, feedback=rbnc.Feedback(warn=warnings.append)
    )
    assert np.isnan(model.inverse(hillside.MIDDLE + 60)).all()
    assert any(f"cells of {mark} " in warning for warning in warnings)


def test_the_sea_is_no_hole(tmp_path):
    dem = hillside.write_dem(
        tmp_path / "dem.tif", lambda xy: np.maximum(hillside.hills(xy) - 500, 0)
    )
    heights = Dem.open(dem).grid(1.0)(np.random.default_rng(0).uniform(5, 470, (500, 2)))
    assert np.isfinite(heights).all() and (heights == 0).any()
