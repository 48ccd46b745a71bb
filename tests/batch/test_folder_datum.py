"""An executor's workers take the datum transformation of the job that sent them."""

import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rbnc
from rasters import Result, write
from rbnc.rbnc_plugin.coordinates.datum_shifts import choosing


class Elsewhere(ThreadPoolExecutor):
    """Its threads get only what can be pickled, as another machine would."""

    def submit(self, work, sheet, *watch):
        return super().submit(work, pickle.loads(pickle.dumps(sheet)))


def shift(source, target):
    east = 1000 if "ED50" in source else -1000
    return f"+proj=pipeline +step +proj=affine +xoff={east}"


def scan_in_ed50(tmp_path):
    (tmp_path / "scans").mkdir()
    image = write(tmp_path / "scans/a.tif", np.ones((60, 80), np.uint8))
    source = np.array([[0, 0], [80, 0], [80, -60], [0, -60]])
    points = rbnc.ControlPoints.of(source, source + np.array([440_000, 4_470_000]), 23030)
    rbnc.write_gcps(points, f"{image}.points")
    return image.parent


@pytest.mark.parametrize("executor", [lambda: None, Elsewhere])
def test_a_sheet_takes_the_chosen_transformation(tmp_path, executor):
    scans = scan_in_ed50(tmp_path)
    with choosing(shift):
        rbnc.georeference_folder(scans, tmp_path / "out", target_crs=25830, executor=executor())
    assert Result(tmp_path / "out/a.tif").frame.geotransform[0] == pytest.approx(441_000, abs=0.01)


@pytest.mark.parametrize("executor", [lambda: None, Elsewhere])
def test_a_finished_sheet_is_redone_when_the_transformation_changes(tmp_path, executor):
    scans = scan_in_ed50(tmp_path)

    def run(chooser):
        with choosing(chooser):
            (result,) = rbnc.georeference_folder(
                scans, tmp_path / "out", target_crs=25830, executor=executor()
            )
        return result.status, Result(tmp_path / "out/a.tif").frame.geotransform[0]

    assert run(shift) == ("done", pytest.approx(441_000, abs=0.01))
    assert run(shift) == ("skipped", pytest.approx(441_000, abs=0.01))
    shorter = run(lambda *ends: shift(*ends).replace("1000", "990"))
    assert shorter == ("done", pytest.approx(440_990, abs=0.01))
