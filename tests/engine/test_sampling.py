"""The bilinear sampler, pinned to SciPy's."""

import numpy as np
import pytest
from rbnc.rbnc_plugin.base.sampling import bilinear
from scipy import ndimage


@pytest.mark.parametrize("dtype", [np.float32, float])
def test_it_agrees_with_scipy_and_is_nan_outside(dtype):
    random = np.random.default_rng(0)
    values, (x, y) = random.random((7, 9)).astype(dtype), random.uniform(-2, 10, (2, 30, 40))
    x[0, :3], y[0, :3] = (0, 8, np.nan), (0, 6, 1)
    expected = ndimage.map_coordinates(values, np.nan_to_num([y, x], nan=-9), order=1, cval=np.nan)
    assert bilinear(values, x, y).dtype == dtype
    np.testing.assert_allclose(bilinear(values, x, y), expected, atol=1e-6)
