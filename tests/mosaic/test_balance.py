"""`balance` evens out brightness and colour between sheets."""

import numpy as np
import pytest
import rbnc
from rasters import Result, write
from rbnc.rbnc_plugin.coordinates.crs import to_wkt

INK = np.where(np.random.default_rng(0).random((200, 600)) < 0.15, 0.3, 1.0)
PAPERS = np.array([(240, 236, 228), (214, 196, 150), (190, 200, 205)])


def sheets(folder, starts, *, dtype=np.uint8, times=1, edit=None):
    paths = []
    for number, (start, paper) in enumerate(zip(starts, PAPERS)):
        planes = (times * paper[:, None, None] * INK[:, start : start + 200]).astype(dtype)
        planes[:, 90:99, 90:99] *= edit is None
        corner = 500_000 + start, 1, 0, 5_400_000, 0, -1
        paths.append(
            write(
                folder / f"{number}.tif", planes, geotransform=corner, crs=to_wkt(32632), edit=edit
            )
        )
    return paths


def papers(path, columns):
    planes = Result(path).planes[:3]
    return np.array([np.median(planes[:, :, at - 8 : at + 8], axis=(1, 2)) for at in columns])


@pytest.mark.parametrize("starts", [(0, 200, 400), (0, 150, 300)], ids=["abutting", "overlapping"])
def test_paper_has_no_step_at_a_seam(tmp_path, starts):
    paths, seams = sheets(tmp_path, starts), (np.array(starts[:2]) + starts[1:] + 200) // 2
    steps = []
    for balance in False, True:
        rbnc.mosaic(paths, tmp_path / "all.tif", balance=balance)
        left, right = (papers(tmp_path / "all.tif", seams + side) for side in (-10, 10))
        steps.append(np.abs(left - right).max())
    assert steps[0] == 78 and steps[1] < 5
    assert np.ptp(papers(tmp_path / "all.tif", np.add(starts, 100)), axis=0).max() < 25
    drawn = Result(tmp_path / "all.tif").planes[0]
    assert np.corrcoef(drawn.ravel(), INK[:, : drawn.shape[1]].ravel())[0, 1] > 0.98


def test_sheets_that_lie_apart_get_one_tone(tmp_path):
    rbnc.mosaic(sheets(tmp_path, (0, 400)), tmp_path / "all.tif", balance=True)
    assert np.ptp(papers(tmp_path / "all.tif", (100, 500)), axis=0).max() <= 2


def test_sixteen_bits_and_holes_are_kept(run, tmp_path):
    def holed(dataset):
        for band in 1, 2, 3:
            dataset.GetRasterBand(band).SetNoDataValue(0)

    paths = sheets(tmp_path, (0, 200), dtype=np.uint16, times=100, edit=holed)
    run("mosaic", INPUT=[*map(str, paths)], BALANCE=True, OUTPUT=tmp_path / "all.tif")
    result = Result(tmp_path / "all.tif")
    assert result.planes.dtype == np.uint16 and (result.planes == 0).sum() == 3 * 2 * 81
    assert np.ptp(papers(tmp_path / "all.tif", (190, 210)), axis=0).max() < 500
