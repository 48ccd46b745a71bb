"""Heights read in tiles, and the rays that meet them."""

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from rbnc.rbnc_plugin.base.bounds import Bounds
from rbnc.rbnc_plugin.base.feedback import DEFAULT_FEEDBACK
from rbnc.rbnc_plugin.engine.terrain.chart import Chart
from rbnc.rbnc_plugin.engine.terrain.height_grid import HeightGrid
from rbnc.rbnc_plugin.engine.terrain.horizon import Shadows
from rbnc.rbnc_plugin.engine.terrain.rays import first_hits
from rbnc.rbnc_plugin.engine.terrain.sensor import normalised
from rbnc.rbnc_plugin.engine.terrain.surface import Surface

BOX = Bounds(0.0, 0.0, 300.0, 300.0)


def ridges(seed):
    x, y = np.indices((300, 300))
    a, b, c = np.random.default_rng(seed).uniform(6, 30, 3)
    heights = (25 * np.sin(x / a) * np.cos(y / b) + 10 * np.sin((x + y) / c)).astype(np.float32)
    grid = HeightGrid(lambda x, y, across, down: heights[y : y + down, x : x + across], 300, 300)
    return Surface.of(grid, Chart.of(np.copy, BOX), BOX, 1e30, DEFAULT_FEEDBACK)


def test_a_huge_dem_is_read_only_where_it_is_asked():
    cells_read = []

    def ramp(column, row, columns, rows):
        cells_read.append(columns * rows)
        return (np.arange(columns) + column + 2 * (np.arange(rows)[:, None] + row)) / np.float32(4)

    # More tiles than are kept at once.
    places = np.random.default_rng(0).uniform(1, 99_999, (250, 2))
    grid = HeightGrid(ramp, 100_000, 100_000)
    assert np.allclose(grid(places), (places - 0.5) @ [1, 2] / 4, atol=1e-6, rtol=0)
    assert sum(cells_read) <= 250 * 257**2
    assert np.isnan(grid(np.array([[-1, 5], [5, 100_001], [np.nan, 5]]))).all()


@settings(max_examples=15)
@given(st.integers(0, 1000), st.floats(45, 400), st.floats(-100, 150))
def test_a_ray_is_clear_up_to_its_hit_and_shadows_agree(seed, height, north):
    surface, viewpoint = ridges(seed), np.array([150, north, height])
    ground = surface.drape(np.random.default_rng(seed).uniform(20, 280, (300, 2)))
    starts = np.broadcast_to(viewpoint, ground.shape)
    hits = first_hits(surface, starts, normalised(ground - viewpoint))
    found = np.isfinite(hits[:, 0])  # the others pass under the DEM's edge
    assert found.mean() > 0.5
    assert np.abs(hits[found, 2] - surface(hits[found, :2])).max() < 1e-8

    before = (
        viewpoint + np.linspace(0, 1, 400)[:, None, None] * (hits[found] - viewpoint)
    ).reshape(-1, 3)
    assert np.nanmin(before[:, 2] - surface(before[:, :2])) > -0.1
    seen = np.linalg.norm(hits - ground, axis=1) < 0.5
    assert ((Shadows.around(surface, viewpoint, ground, 0.5)(ground) < 0) == seen).mean() > 0.96
