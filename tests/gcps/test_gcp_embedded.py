"""A raster's own GCPs."""

import numpy as np
import rbnc
from osgeo import gdal
from rasters import write


def test_a_crop_keeps_the_gcps_that_lie_outside_it(tmp_path):
    places = [(10, 10), (90, 80), (-300, 20), (400, -50), (50, 700)]
    gcps = [gdal.GCP(1000 + 2 * x, 5000 - 2 * y, 0, x, y) for x, y in places]
    crop = write(
        tmp_path / "crop.tif", np.zeros((100, 100), np.uint8), edit=lambda d: d.SetGCPs(gcps, "")
    )
    assert (rbnc.read_gcps(crop).source * (1, -1)).tolist() == [list(place) for place in places]


def test_a_real_scene_is_corrected_by_its_own_gcps(real_data):
    """They have heights above the ellipsoid, and the DEM counts from sea level."""
    points = rbnc.read_gcps(real_data / "terrain/satellite-qb2-rpc.tif")
    model = rbnc.fit(points, dem=real_data / "terrain/baviaans-dem.tif")
    assert model.findings.geometry == "rpc" and model.used.all()
    assert model.accuracy.mean_error < 2 and "above the DEM's" in " ".join(model.findings.notes)
