"""Files that a release has saved open with the results that it gave. Never change those files."""

import json
import re
from pathlib import Path

import numpy as np
import pytest
import rbnc
from rbnc.rbnc_plugin.model.file.document import upgraded
from rbnc.rbnc_plugin.model.file.uncertainty_parts import UNCERTAINTY
from test_model_file import PARTS

FILES = sorted(Path(__file__).parent.glob("released/*/*.json"))
each_file = pytest.mark.parametrize("path", FILES, ids=lambda p: f"{p.parent.name}-{p.stem}")


def dem_of(path):
    """A flight's model holds its own ground."""
    return None if path.stem == "flight" else path.with_name("dem.tif")


def load(path):
    return rbnc.load(path, dem=dem_of(path))


def check_against_pins(model, path):
    pins = json.loads(path.with_suffix(".pins").read_text())
    source, target = np.array(pins["source"]), np.array(pins["geometric"])
    positions = {
        "forward": model.forward(source),
        "geometric": model.geometric(source),
        "inverse": model.inverse(target),
    }
    for name, values in positions.items():
        spread = np.nanstd(pins[name], axis=0).max()
        np.testing.assert_allclose(values, pins[name], rtol=0, atol=1e-9 * spread, err_msg=name)
    covariances = {
        "covariance": model.covariance(source),
        "own_covariance": model.covariance(source, noise=False),
        "joint_covariance": model.joint_covariance(source[::5]),
    }
    for name, values in covariances.items():
        # Slopes are differences of coordinates in the millions, so they have about six digits.
        size = np.abs(np.nan_to_num(pins[name])).reshape(len(values), -1).max(axis=1)
        size = size.reshape(-1, *[1] * (values.ndim - 1)) + 1e-300
        np.testing.assert_allclose(
            values / size, pins[name] / size, rtol=0, atol=1e-5, err_msg=name
        )
    np.testing.assert_array_equal(model.residuals[:8], np.reshape(pins["residuals"], (-1, 2)))
    np.testing.assert_array_equal(model.accuracy.mean_error, pins["mean_error"])
    assert (list(model.outliers), model.findings.geometry) == (pins["outliers"], pins["geometry"])
    assert list(model.findings.notes) == pins["notes"]
    assert list(model.findings.warnings) == pins["warnings"]


@pytest.mark.parametrize(("release", "geometries"), [("0.1.0", 5), ("0.2.0", 10)])
def test_there_is_a_file_for_every_released_method_and_geometry(release, geometries):
    models = [load(path) for path in FILES if path.parent.name == release]
    assert len({model.settings.method for model in models}) == 7
    assert len({model.findings.geometry for model in models}) == geometries


def test_there_is_a_file_with_each_part_of_the_format():
    documents = [json.loads(path.read_text()) for path in FILES]
    text = json.dumps([upgraded(one["model"], one["version"]) for one in documents])
    written = set(re.findall(r'"part": "(.*?)"', text))
    assert set(PARTS) - written == set()


def test_a_rough_sheet_of_version_2_keeps_the_variance_of_its_kernels_tip():
    old = json.loads((FILES[0].parents[1] / "0.2.0/adjusted.json").read_text())["model"][
        "uncertainty"
    ]
    old["distortion"]["kernel"]["shape"] = "exponential"
    new = UNCERTAINTY.read(json.loads(json.dumps(upgraded(old, 2))))
    own = old["factor"] * old["distortion"]["bumps"] ** 2
    assert new.nugget > 0
    assert new.field.at(np.zeros((1, 2)))[0] + new.nugget == pytest.approx(own, rel=1e-12, abs=0)


@each_file
def test_a_released_file_gives_its_pinned_results(path):
    model = load(path)
    check_against_pins(model, path)
    assert model.verdict() in model.summary()


@each_file
def test_it_still_does_when_saved_in_the_present_format(path, tmp_path):
    load(path).save(tmp_path / "again.json")
    check_against_pins(rbnc.load(tmp_path / "again.json", dem_of(path)), path)
