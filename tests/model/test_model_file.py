"""Saving and loading models."""

import dataclasses
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import rbnc
from hypothesis import given, settings
from hypothesis import strategies as st
from matched_pair import COPY, LAND, VALUES
from planted import barrel, noise, pixels
from rbnc.benchmarks.pairs import save
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.model.file import document as model_file
from rbnc.rbnc_plugin.model.file.model_parts import MODEL
from rbnc.rbnc_plugin.model.file.transform_parts import BRANCH
from rbnc.rbnc_plugin.model.file.values import Part
from threadpoolctl import threadpool_limits

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    source, frame = pixels(30), SourceFrame("pixel", size=(1000, 1000))
    points = rbnc.ControlPoints.of(
        source, barrel(source) + noise(30), 25832, frame=frame, ids=["<é>", *range(29)]
    )
    model, path = rbnc.fit(points), tmp_path_factory.mktemp("model") / "any name"
    model.save(path)
    return model, path


def test_a_loaded_model_gives_the_same_bits_and_the_same_file(saved, tmp_path):
    (model, path), probe = saved, pixels(50, 3)
    loaded = rbnc.load(path)
    with threadpool_limits(4):  # as on a machine with more cores than the fit used
        for name in ("forward", "covariance", "geometric"):
            assert np.array_equal(getattr(loaded, name)(probe), getattr(model, name)(probe))
    assert np.array_equal(loaded.inverse(barrel(probe)), model.inverse(barrel(probe)))
    assert (loaded.frame.size, loaded.points.ids, loaded.accuracy) == (
        (1000, 1000),
        model.points.ids,
        model.accuracy,
    )
    rbnc.fit(loaded.points).save(tmp_path / "again")
    assert (tmp_path / "again").read_bytes() == path.read_bytes()


def test_a_model_loads_and_moves_points_with_numpy_alone(saved, tmp_path):
    (tmp_path / "rbnc").symlink_to(ROOT)
    code = (
        "import sys; sys.modules.update(dict.fromkeys(['osgeo', 'qgis', 'scipy', 'sklearn']))\n"
        "import rbnc; model = rbnc.load(sys.argv[1])\n"
        "print(*model.inverse(model.forward([10, -20]))[0].round(6))"
    )
    done = subprocess.run([sys.executable, "-c", code, saved[1]], cwd=tmp_path, capture_output=True)
    assert done.stdout.split() == [b"10.0", b"-20.0"], done.stderr


def test_indenting_a_file_does_it_no_harm(saved, tmp_path):
    text = json.dumps(json.loads(saved[1].read_text()), indent=2, ensure_ascii=False)
    (tmp_path / "pretty").write_text(text, encoding="utf-8-sig")
    assert rbnc.load(tmp_path / "pretty").accuracy == saved[0].accuracy


@pytest.mark.parametrize(
    ("spoil", "complaint"),
    [
        (lambda text: text[: len(text) // 2], "truncated"),
        (lambda text: "", "truncated"),
        (lambda text: text.replace('"seed":0', '"seed":1'), "edited"),
        (lambda text: text.replace('"version":3', '"version":4'), "newer"),
        (lambda text: '{"type": "FeatureCollection"}', "another kind"),
        (lambda text: "mapX,mapY,sourceX,sourceY", "not an RBNC model"),
        (lambda text: "[" * 100_000, "not an RBNC model"),
    ],
)
def test_a_bad_file_is_told_for_what_it_is(saved, tmp_path, spoil, complaint):
    (tmp_path / "bad").write_text(spoil(saved[1].read_text()))
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.load(tmp_path / "bad")


def test_a_missing_or_oversized_file_is_refused(tmp_path):
    with pytest.raises(rbnc.RbncError, match="Cannot read"):
        rbnc.load(tmp_path / "huge")
    with open(tmp_path / "huge", "wb") as file:
        file.truncate(model_file.MAX_BYTES + 1)
    with pytest.raises(rbnc.RbncError, match="limit"):
        rbnc.load(tmp_path / "huge")


def test_a_file_can_name_no_type_but_ours(saved, tmp_path):
    document = json.loads(saved[1].read_text())
    document["model"]["plane"] = {"part": "Path"}
    document["sha256"] = model_file._checksum(document["model"])
    (tmp_path / "odd").write_text(json.dumps(document))
    with pytest.raises(rbnc.RbncError, match="edited"):
        rbnc.load(tmp_path / "odd")


@settings(max_examples=150)
@given(
    st.floats(0, 1),
    st.integers(0, 40),
    st.binary(max_size=4) | st.sampled_from([b"1", b"-", b"]", b"e9"]),
)
def test_damage_gives_the_same_model_or_a_plain_error(saved, place, length, filling):
    model, path = saved
    content = path.read_bytes()
    start = int(place * len(content))
    path.with_suffix(".bad").write_bytes(content[:start] + filling + content[start + length :])
    try:
        loaded = rbnc.load(path.with_suffix(".bad"))
    except rbnc.RbncError:
        return
    assert np.array_equal(loaded.forward(pixels(5)), model.forward(pixels(5)))


def parts_below(kind, found):
    """Every part of the schema, by tag."""
    if isinstance(kind, Part):
        if kind.tag in found:
            return found
        found[kind.tag] = kind
    inner = vars(kind).values() if hasattr(kind, "write") or dataclasses.is_dataclass(kind) else ()
    for value in inner:
        items = value.values() if isinstance(value, dict) else value
        for item in items if isinstance(value, (dict, list)) else [value]:
            if not isinstance(item, type):
                parts_below(item, found)
    return found


PARTS = parts_below(BRANCH, parts_below(MODEL, {}))


@pytest.mark.parametrize("tag", sorted(PARTS))
def test_each_part_holds_all_the_fields_of_its_class(tag):
    kind = rbnc.Model if tag == "model" else PARTS[tag].build
    fields = {field.name for field in dataclasses.fields(kind) if field.metadata.get("saved", True)}
    assert {attribute.name for attribute in PARTS[tag].keys.values()} == fields


@pytest.mark.parametrize("tag", sorted(PARTS))
def test_the_manual_gives_each_part_with_all_its_keys(tag):
    lines = (ROOT / "docs" / "model-file.md").read_text(encoding="utf-8").splitlines()
    [row] = [line for line in lines if line.startswith("|") and f"`{tag}`" in line.split("|")[1]]
    assert [key for key in PARTS[tag].keys if f"`{key}`" not in row] == []


def test_a_fit_to_matched_points_is_saved_with_their_quality(tmp_path):
    image, reference = save(tmp_path / "a.tif", VALUES), save(tmp_path / "b.tif", LAND)
    points = rbnc.match_points(image, reference, COPY.clicks(), count=30)
    rbnc.fit(points).save(tmp_path / "model.json")
    assert np.array_equal(rbnc.load(tmp_path / "model.json").points.quality, points.quality)
