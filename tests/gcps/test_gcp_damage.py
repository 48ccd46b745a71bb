"""Damaged files give points or an RbncError, and never anything else."""

from contextlib import suppress

import numpy as np
import pytest
import rbnc
from gcp_samples import SOURCE, TARGET, TEXTS, image, saved
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import gdal

SCRAPS = [
    b"",
    *b'\n , ; " \0 \xff - . # ( [ { < e999 nan null true 99999999999999999999'.split(b" "),
]
EDITS = st.lists(
    st.tuples(st.integers(0, 9999), st.sampled_from([0, 1, 3, 30, 10**6]), st.sampled_from(SCRAPS)),
    min_size=1,
    max_size=3,
)
BINARIES = "a.xlsx", "a.ods", "a.geojson", "a.gpkg", "a.tif", "a.vrt", "full.points", "full.csv"


@pytest.fixture(scope="module")
def originals(tmp_path_factory):
    folder = tmp_path_factory.mktemp("originals")
    for name, (text, _, _) in TEXTS.items():
        saved(folder / name, text)
    points = rbnc.ControlPoints.of(SOURCE, TARGET, 25832, ids="abcde", target_sigma=2)
    for name in ("full.points", "full.csv"):
        rbnc.write_gcps(points, folder / name)
    table = gdal.OpenEx(
        str(folder / "full.csv"), open_options=[f"{a}_POSSIBLE_NAMES=target_{a}" for a in "XY"]
    )
    for name in BINARIES[:4]:
        gdal.VectorTranslate(str(folder / name), table)
    image(folder / "a.tif", (400, 300), gcps=True)
    image(folder / "a.vrt", gcps=True, driver="VRT")
    return folder


@pytest.mark.parametrize("name", [*TEXTS, *BINARIES])
@settings(max_examples=25)
@given(edits=EDITS)
def test_damage_ends_in_points_or_an_error_of_ours(originals, name, edits):
    content = (originals / name).read_bytes()
    for place, length, scrap in edits:
        start = place % (len(content) + 1)
        content = content[:start] + scrap + content[start + length :]
    path = originals / f"damaged-{name}"
    path.write_bytes(content)
    with suppress(rbnc.RbncError):
        points = rbnc.read_gcps(path)
        assert len(points) and np.isfinite([points.source, points.target]).all()


@pytest.mark.parametrize("name", [*TEXTS, *BINARIES])
def test_the_originals_are_sound(originals, name):
    assert np.array_equal(rbnc.read_gcps(originals / name).source, SOURCE)


@pytest.mark.parametrize("name", [*TEXTS, "a.vrt"])
@settings(max_examples=15)
@given(
    row=st.integers(0, 4),
    axis=st.integers(0, 1),
    scrap=st.sampled_from(["", "x", "NaN", "#REF!", "?", "1.2.3", "--1"]),
)
def test_a_spoilt_number_is_never_dropped_or_taken_for_zero(originals, name, row, axis, scrap):
    text = (originals / name).read_text()
    number = repr(
        abs(SOURCE[row, axis].item()) + {"envi.pts": 1, "gcp_list.txt": -0.5}.get(name, 0)
    )
    if name == "a.vrt":
        number = f"{float(number):.4f}"
    assert number in text
    with pytest.raises(rbnc.RbncError):
        rbnc.read_gcps(saved(originals / f"spoilt-{name}", text.replace(number, scrap, 1)))
