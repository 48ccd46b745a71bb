"""From DXF to DXF, a drawing keeps all that it has."""

import numpy as np
import pytest
import rbnc
from dxf_plan import at, entity, places, read_plan, write_plan
from hypothesis import given, settings
from hypothesis import strategies as st
from osgeo import ogr
from rbnc.rbnc_plugin.base.bounds import grid_over
from towns import CORNER, UTM, in_feet

GRID = CORNER + grid_over((-50, -50, 1050, 1050), 9, 9)


def similarity(factor):
    source = in_feet(GRID)
    target = CORNER @ [1, 1j] + source @ [1, 1j] * factor
    return rbnc.fit(source, np.column_stack([target.real, target.imag]), UTM, geometry="similarity")


def move(model, plan, output, **options):
    warnings = []
    rbnc.transform_vector(
        model, plan, output, feedback=rbnc.Feedback(warn=warnings.append), **options
    )
    return warnings


@pytest.mark.parametrize("way", ["python", "processing"])
def test_colours_blocks_circles_and_arcs_are_kept(way, request, tmp_path):
    model, plan, placed = similarity(0.5j), write_plan(tmp_path / "plan.dxf"), tmp_path / "new.dxf"
    if way == "python":
        assert move(model, plan, placed) == []
    else:
        model.save(saved := tmp_path / "model.json")
        request.getfixturevalue("run")("transformvector", INPUT=plan, MODEL=saved, OUTPUT=placed)
    old, new = read_plan(plan), read_plan(placed)
    assert {kind: len(each) for kind, each in new.items()} == {k: len(v) for k, v in old.items()}
    assert new["LAYER"] == old["LAYER"] and new["CIRCLE"][0] == old["CIRCLE"][0]  # in the block
    for kind in "CIRCLE", "ARC", "INSERT", "TEXT", "LWPOLYLINE":
        assert places(new[kind][-1]) == pytest.approx(
            model.forward(places(old[kind][-1])), abs=1e-5
        )
    figures = [new[kind][-1][code][0] for kind, code in [("CIRCLE", 40), ("ARC", 50), ("ARC", 51)]]
    assert figures == pytest.approx([100, 90, 210], abs=1e-3)
    assert new["INSERT"][0][41] + new["INSERT"][0][50] == pytest.approx([0.5, 90], abs=1e-3)
    assert new["TEXT"][0][1] == ["Mühle"] and new["SECTION"][0][70] == [6]  # metres


def drawn(path):
    """Each feature's outline as GDAL draws it, apart from the parcels."""
    dataset = ogr.Open(str(path))
    shapes = [each.geometry().Clone() for each in dataset.GetLayer(0) if each["Layer"] != "parcels"]
    return [each.Boundary() if each.GetGeometryName() == "POLYGON" else each for each in shapes]


def vertices(shape):
    parts = [vertices(part) for part in shape] or [np.array(shape.GetPoints())[:, :2]]
    return np.vstack(parts)


@settings(max_examples=8, deadline=None)
@given(st.floats(0, 6.28), st.floats(0.1, 10))
def test_gdal_draws_every_entity_where_the_model_puts_it(tmp_path_factory, turn, scale):
    folder, below = tmp_path_factory.mktemp("dxf"), (210, 0, 220, 0, 230, -1)
    edges = 10, 0, 20, 0, 2, "SOLID", 70, 1, 71, 0, 91, 1, 92, 0, 93
    plan = write_plan(
        folder / "plan.dxf",
        entity("ARC", "0", 10, 300, 20, 200, 40, 90, *below, 50, 300, 51, 45),
        entity("INSERT", "0", 2, "TREE", 10, 400, 20, 100, 41, 2, 50, 30, *below),
        entity("ELLIPSE", "0", *at(300, 300), 11, 90, 21, 30, 40, 0.5, 41, 0, 42, 2),
        entity("LWPOLYLINE", "0", 90, 2, 70, 0, *at(50, 50), 42, 0.5, *at(90, 70)),
        entity("POLYLINE", "0", 66, 1, 10, 0, 20, 0, 70, 0),
        *(entity("VERTEX", "0", *at(x, 600)) for x in (100, 200)),
        (0, "SEQEND"),
        entity("HATCH", "0", *edges, 1, 72, 2, *at(600, 600), 40, 50, 50, 0, 51, 360, 73, 1, 97, 0),
        entity(
            *("HATCH", "0", *edges, 2, 72, 2, 10, 0, 20, 0, 40, 50, 50, 0, 51, 90, 73, 0),
            *(72, 1, 10, 0, 20, -50, 11, 50, 21, 0, 97, 0, 75, 0),
        ),
    )
    model = similarity(scale * np.exp(1j * turn))
    assert move(model, plan, folder / "new.dxf") == []
    before, after = drawn(plan), drawn(folder / "new.dxf")
    assert len(before) == len(after) == 13
    for old, new in zip(before, after):
        for x, y in model.forward(vertices(old)).tolist():  # GDAL's chords start anywhere
            assert new.Distance(ogr.CreateGeometryFromWkt(f"POINT ({x} {y})")) < 0.2 * scale


def test_lines_bend_unless_told_not_to(tmp_path):
    model, plan = rbnc.fit(in_feet(GRID), GRID, UTM), write_plan(tmp_path / "plan.dxf")
    move(model, plan, tmp_path / "bent.dxf")
    move(model, plan, tmp_path / "straight.dxf", bend=False)
    bent, straight = (read_plan(tmp_path / f"{name}.dxf") for name in ("bent", "straight"))
    road = bent["LWPOLYLINE"][-1]
    assert road[8] == ["Straße"] and road[90] == [len(road[10])] and len(road[10]) > 5
    start, end = in_feet(CORNER + np.array([[0, 20], [1000, 40]])) @ [1, 1j]
    back = (model.inverse(places(road)) @ [1, 1j] - start) / (end - start)
    assert np.abs(back.imag).max() < 1e-4
    assert len(straight["LINE"]) == 2 and {len(each[10]) for each in straight["LWPOLYLINE"]} == {3}
    assert all(each[70] == [1] for each in bent["LWPOLYLINE"][:-1])  # still closed


def test_what_cannot_be_kept_is_named(tmp_path):
    title = entity("TEXT", "0", 67, 1, 10, 5, 20, 5, 40, 2, 1, "On the layout")
    plan = write_plan(tmp_path / "plan.dxf", entity("MLINE", "0"), title)
    (warning,) = move(similarity(2), plan, tmp_path / "new.dxf")
    assert "stay where they were: 1 MLINE" in warning
    assert read_plan(tmp_path / "new.dxf")["TEXT"][-1] == read_plan(plan)["TEXT"][-1]
    plan = write_plan(plan)
    assert "circles and arcs become polylines" in move(similarity(2), plan, tmp_path / "a.gpkg")[0]


def test_a_damaged_drawing_leaves_no_output(tmp_path):
    plan = write_plan(tmp_path / "plan.dxf", entity("POINT", "0", 10, "east", 20, 1))
    with pytest.raises(rbnc.RbncError, match="damaged"):
        move(similarity(2), plan, tmp_path / "new.dxf")
    assert not (tmp_path / "new.dxf").exists()
