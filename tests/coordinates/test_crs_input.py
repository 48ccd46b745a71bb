"""The ways in which a user may name a CRS."""

import numpy as np
import pytest
import rbnc
from gcp_samples import SOURCE, TARGET
from rbnc.rbnc_plugin.coordinates.crs import to_wkt


@pytest.mark.parametrize("code", [np.int64(25832), np.uint16(25832), np.int32(25832)])
def test_a_numpy_integer_is_an_epsg_code(code):
    assert rbnc.ControlPoints.of(SOURCE, TARGET, code).crs == to_wkt("EPSG:25832")
