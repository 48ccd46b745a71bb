"""Finding the ties of a series of images, and adjusting it, from Python and Processing."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from rbnc.benchmarks.pairs import landscape, save
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.gcps.cells import csv_text
from rbnc.rbnc_plugin.series.ties import HEADINGS, read_ties
from scipy import ndimage

LAND, CORNER = landscape(760, 400), np.array([500_000.0, 5_400_000.0])
LEFT_EDGES = {"west": 0, "middle": 220, "east": 440}  # of images 320 pixels wide


def on_land(name, source):
    """Where source positions lie on the landscape, whose pixels are metres."""
    phase = LEFT_EDGES[name] / 70
    return source + 2 * np.sin(source[:, ::-1] / 110 + phase) + [LEFT_EDGES[name], -10]


def on_image(name, land):
    source = land.copy()
    for _ in range(12):
        source += land - on_land(name, source)
    return source


@pytest.fixture
def images(tmp_path):
    rng, paths = np.random.default_rng(0), {}
    rows, columns = np.indices((380, 320)).reshape(2, -1) + 0.5
    for name in LEFT_EDGES:
        x, y = on_land(name, np.column_stack([columns, -rows])).T
        values = ndimage.map_coordinates(LAND, [-y - 0.5, x - 0.5], order=1, mode="nearest")
        paths[name] = save(tmp_path / f"{name}.tif", values.reshape(380, 320))
        source = grid_over((30, -350, 290, -30), 2, 3)
        target = on_land(name, source) + CORNER + rng.normal(0, 1, source.shape)
        points = rbnc.ControlPoints.of(source, target, 32632)
        rbnc.write_gcps(points, tmp_path / f"{name}.tif.points")
    return paths


def gap(models, first="west", second="middle"):
    """The mean distance between two sheets along the middle of their overlap."""
    land = grid_over((LEFT_EDGES[second] + 50, -360, LEFT_EDGES[second] + 50, -40), 1, 30)
    here, there = (models[name].forward(on_image(name, land)) for name in (first, second))
    return lengths(here - there).mean()


def hand_ties(first="west", second="middle"):
    land = grid_over((LEFT_EDGES[second] + 50, -370, LEFT_EDGES[second] + 50, -30), 1, 9)
    marks = {name: on_image(name, land).tolist() for name in (first, second)}
    return [(f"{first[0]}{n}", name, *marks[name][n]) for n in range(9) for name in marks]


def test_overlaps_are_matched_and_close_the_seams(images):
    separate = rbnc.adjust_images(images.values(), overlaps=False)
    together = rbnc.adjust_images(images.values())
    for pair in ("west", "middle"), ("middle", "east"):
        assert gap(together, *pair) < min(0.3, gap(separate, *pair) / 3)


def test_an_image_without_points_is_placed_by_matching_a_neighbour(images, tmp_path):
    save(tmp_path / "part.tif", LAND[40:340, 60:330])
    models = rbnc.adjust_images([images["west"], tmp_path / "part.tif"])
    assert models["part"].forward([100, -100])[0] == pytest.approx(
        CORNER + np.array([160, -140]), abs=3
    )


def test_an_image_that_nothing_holds_is_named_and_left_out(images, tmp_path, caplog):
    save(tmp_path / "stray.tif", landscape(200, 200, seed=5))
    assert set(rbnc.adjust_images([images["west"], tmp_path / "stray.tif"])) == {"west"}
    assert "Nothing holds sheet stray" in caplog.text


def test_an_image_that_cannot_be_fitted_is_named_and_left_out(images, caplog):
    east = rbnc.read_gcps(images["east"])
    points = {"east": replace(east, target=0 * east.target + CORNER)}
    models = rbnc.adjust_images(images, points=points)
    assert set(models) == {"west", "middle"}
    assert gap(models) < 0.3
    assert "Sheet east: The control points all mark one place" in caplog.text
    with pytest.raises(rbnc.RbncError, match="all mark one place"):
        rbnc.adjust_images([images["east"]], points=points)


def test_the_algorithm_takes_the_fit_settings(run, images, tmp_path):
    paths = [str(images[name]) for name in ("west", "middle")]
    run("adjustsheets", INPUT=paths, OUTPUT=tmp_path / "models", EXACT=True, NEURONS=5)
    model = rbnc.load(tmp_path / "models" / "west.rbnc.json")
    assert model.tie_count
    assert lengths(model.offsets[~model.ties]).max() < 1e-6
    assert "'neurons' does not apply" in run.log


def cut_at(images, seams):
    """Masks that end at these eastings of the landscape."""
    for name, (left, right) in seams.items():
        ring = rbnc.Mask.of([[[(left, -370), (right, -370), (right, -30), (left, -30)]]])
        rbnc.save_mask(images[name], ring.densified(20).mapped(lambda xy, n=name: on_image(n, xy)))
    return [images[name] for name in seams]


def test_adjoining_masks_are_joined_along_their_edge(images):
    paths = cut_at(images, {"west": (20, 270), "middle": (270, 490), "east": (490, 740)})
    models = rbnc.adjust_images(paths, overlaps=False)
    assert max(gap(models), gap(models, "middle", "east")) < 0.5
    assert sum(text.startswith("tie edge") for text in models["middle"].points.ids) == 18


def test_masks_that_overlap_or_leave_a_gap_are_not_pulled_together(images):
    paths = cut_at(images, {"west": (20, 290), "middle": (255, 470), "east": (505, 740)})
    models = rbnc.adjust_images(paths, overlaps=False)
    assert [len(model.points) for model in models.values()] == [6, 6, 6]


def test_the_corner_of_four_sheets_is_one_tie(tmp_path):
    paths = []
    for column, row in np.ndindex(2, 2):
        paths.append(path := save(tmp_path / f"{column}{row}.tif", LAND[:120, :120]))
        source = grid_over((10, -110, 110, -10), 2, 2)
        target = source + 100 * np.array([column, -row]) + CORNER + row
        rbnc.write_gcps(rbnc.ControlPoints.of(source, target, 32632), f"{path}.points")
        rbnc.save_mask(path, source[[0, 1, 3, 2]])
    models = rbnc.adjust_images(paths, overlaps=False)
    ids = [set(model.points.ids[4:]) for model in models.values()]
    assert len(set.intersection(*ids)) == 1
    assert sorted(len(a & b) for a, b in combinations(ids, 2)) == [1, 1, 9, 9, 9, 9]


def test_a_table_of_ties_may_name_files_and_count_rows_down(images, tmp_path):
    rows = [
        f"{tie};{name.upper()}.tif;{x};{-y}".replace(".", ",").replace(",tif", ".tif")
        for tie, name, x, y in hand_ties()
    ]
    (tmp_path / "ties.csv").write_text("\n".join(["Seams, checked", "Tie;Sheet;X;Y", "", *rows]))
    paths = images["west"], images["middle"]
    assert gap(rbnc.adjust_images(paths, ties=tmp_path / "ties.csv")) < 0.1


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("a,b\n1,2", "needs columns with the headings tie, sheet, x, y"),
        ("tie,sheet,x,y\n1,west,12,north", "Row 2, column y holds 'north'"),
        ("tie,sheet,x,y\n1,,12,-3", "Row 2, column sheet is empty"),
        ("tie,sheet,x,y\n1,west,12,-3\n1,west,40,-3", "already marked at another place on west"),
        ("tie,sheet,x,y\n1,south,12,-3", "'south', which is none of the images"),
        ("tie,sheet,x,y\n1,west,500012,5399000", "Tie 1, at .* does not lie on west"),
    ],
)
def test_a_bad_table_of_ties_is_told_for_what_it_is(images, tmp_path, text, complaint):
    (tmp_path / "ties.csv").write_text(text)
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.adjust_images([images["west"]], ties=tmp_path / "ties.csv")


NAMES = st.text("ab=-+ é'\",", min_size=1, max_size=5)
NUMBERS = st.floats(-1e7, 1e7)


@given(
    st.dictionaries(
        NAMES,
        st.dictionaries(NAMES, st.tuples(NUMBERS, NUMBERS), min_size=1, max_size=3),
        min_size=1,
        max_size=4,
    )
)
def test_ties_are_read_as_they_were_written(tmp_path_factory, ties):
    rows = [(tie, sheet, *at) for tie, marks in ties.items() for sheet, at in marks.items()]
    path = tmp_path_factory.mktemp("ties") / "ties.csv"
    path.write_bytes(csv_text(HEADINGS, rows).encode())
    assert read_ties(path) == ties


def test_the_algorithm_names_a_wrong_tie_and_takes_its_own_layer_back(run, images, tmp_path):
    rows = hand_ties()
    rows[8] = (*rows[8][:2], rows[8][2] - 25, rows[8][3])
    (tmp_path / "ties.csv").write_bytes(csv_text(HEADINGS, rows).encode())
    (tmp_path / "middle.tif.points").unlink()
    given = {"INPUT": [str(path) for path in images.values()], "OUTPUT": tmp_path / "models"}
    outputs = run(
        "adjustsheets", TIES=tmp_path / "ties.csv", ADJUSTED_TIES=tmp_path / "ties.gpkg", **given
    )
    assert outputs["SHEETS"] == 3
    assert "Tie w4 lies" in run.log
    first = {name: rbnc.load(tmp_path / "models" / f"{name}.rbnc.json") for name in images}
    assert max(gap(first), gap(first, "middle", "east")) < 0.3

    run("adjustsheets", TIES=tmp_path / "ties.gpkg", **given)
    again = rbnc.load(tmp_path / "models" / "middle.rbnc.json")
    assert sorted(again.points.ids) == sorted(first["middle"].points.ids)
