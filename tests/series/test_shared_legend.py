"""What all sheets of a series share is no sign of where one lies."""

import pytest
import rbnc
from rbnc.benchmarks.pairs import landscape, save
from rbnc.rbnc_plugin.base.bounds import grid_over


@pytest.mark.parametrize("size", [(220, 240), (500, 140)])
def test_a_sheet_that_shares_only_a_legend_is_not_placed(size, tmp_path, caplog):
    paths, (rows, columns) = [], size
    for seed in 1, 2:
        picture = landscape(600, 500, seed=seed)
        picture[-rows:, -columns:] = landscape(600, 500, seed=9)[-rows:, -columns:]
        paths.append(save(tmp_path / f"{seed}.tif", picture))
    source = grid_over((30, -470, 570, -30), 2, 3)
    points = rbnc.ControlPoints.of(source, source + (500_000, 5_400_000), 32632)  # noqa: RUF005
    assert set(rbnc.adjust_images(paths, points={"1": points})) == {"1"}
    assert "Nothing holds sheet 2" in caplog.text
