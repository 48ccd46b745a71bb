"""A DEM in the unit that its file states."""

import hillside
import pytest
import rbnc


@pytest.mark.parametrize(("unit", "factor"), [("cm", 100), ("mm", 1000)])
def test_heights_in_a_small_unit_are_no_holes(tmp_path, unit, factor):
    dem = hillside.write_dem(
        tmp_path / "dem.tif",
        lambda xy: factor * hillside.hills(xy),
        edit=lambda dataset: dataset.GetRasterBand(1).SetUnitType(unit),
    )
    photo = hillside.Photo(tilt=20)
    assert hillside.miss(rbnc.fit(hillside.clicks(photo, 12), dem=dem), photo) < 1
