"""The text of a drawing turns and scales with it."""

import re

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal, ogr
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.vector.styles import moved_style
from vector_cases import ORIGIN, SWISS

COS, SIN = np.cos(np.radians(40)), np.sin(np.radians(40))
TURN = 5 * np.array([[COS, -SIN], [SIN, COS]])
ENTITIES = [
    (0, "LINE", 8, "roads", 62, 3, 10, 10, 20, -10, 11, 200, 21, -100),
    (0, "TEXT", 8, "names", 62, 1, 10, 100, 20, -100, 40, 2.5, 1, "Main St (a:5)", 50, 10),
    (0, "MTEXT", 8, "names", 10, 50, 20, -60, 40, 3, 1, "Mill"),
]


@pytest.fixture
def drawing(tmp_path):
    sections = [(0, "SECTION", 2, name, 0, "ENDSEC") for name in ("HEADER", "TABLES")]
    groups = [*sections, (0, "SECTION", 2, "ENTITIES"), *ENTITIES, (0, "ENDSEC", 0, "EOF")]
    (path := tmp_path / "plan.dxf").write_text("".join(f"{x}\n" for each in groups for x in each))
    return path


@pytest.fixture
def model(tmp_path):
    source = grid_over((0, -200, 300, 0), 3, 3)
    model = rbnc.fit(source, ORIGIN + source @ TURN.T, SWISS, geometry="similarity")
    model.save(tmp_path / "model.json")
    return model


def labels(path):
    """The angle and size of each text."""
    dataset = ogr.Open(str(path))
    styles = [each.GetStyleString() for each in dataset.GetLayer(0)]
    return {
        re.search('t:"(.*?)"', style)[1]: [
            float(re.search(f",{key}:([-\\d.]+)", style + ",a:0")[1]) for key in "as"
        ]
        for style in styles
        if style.startswith("LABEL")
    }


@pytest.mark.parametrize("way", ["python", "processing"])
def test_text_turns_and_scales(way, request, drawing, model, tmp_path):
    placed = tmp_path / "placed.dxf"
    if way == "python":
        rbnc.transform_vector(model, drawing, placed)
    else:
        run = request.getfixturevalue("run")
        run("transformvector", INPUT=drawing, MODEL=tmp_path / "model.json", OUTPUT=placed)
    assert labels(placed) == {"Main St (a:5)": [50, 12.5], "Mill": [40, 15]}
    dataset = ogr.Open(str(placed))
    road, text, _ = dataset.GetLayer(0)
    assert (road["Layer"], road.GetStyleString()) == ("roads", "PEN(c:#00ff00)")
    assert text.geometry().GetPoint_2D() == pytest.approx(ORIGIN + TURN @ (100, -100), abs=1e-4)


def test_the_inverse_turns_text_back(drawing, model, tmp_path):
    rbnc.transform_vector(model, drawing, tmp_path / "placed.dxf")
    rbnc.transform_vector(model, tmp_path / "placed.dxf", tmp_path / "back.dxf", inverse=True)
    assert labels(tmp_path / "back.dxf")["Main St (a:5)"] == pytest.approx([10, 2.5])


def test_a_filtered_layer_of_a_drawing_keeps_its_text(run, drawing, model, tmp_path):
    from qgis.core import QgsProcessingFeatureSourceDefinition, QgsProject, QgsVectorLayer

    layer = QgsVectorLayer(f"{drawing}|layername=entities|geometrytype=Point")
    QgsProject.instance().addMapLayer(layer).selectByExpression("Text = 'Mill'")
    selected, placed = QgsProcessingFeatureSourceDefinition(layer.id(), True), tmp_path / "out.dxf"
    run("transformvector", INPUT=selected, MODEL=tmp_path / "model.json", OUTPUT=placed)
    assert labels(placed) == {"Mill": [40, 15]}


def test_a_style_in_a_field_is_moved_too(drawing, model, tmp_path):
    select = "SELECT Text, OGR_STYLE FROM entities"
    gdal.VectorTranslate(str(tmp_path / "plan.gpkg"), str(drawing), SQLStatement=select)
    rbnc.transform_vector(model, tmp_path / "plan.gpkg", tmp_path / "placed.gpkg")
    assert labels(tmp_path / "placed.gpkg")["Mill"] == [40, 15]


def test_offsets_and_widths_follow_and_screen_sizes_stay():
    style = 'PEN(w:2g);LABEL(t:"a\\",s:1g)",s:2g,dx:1g,dy:2g);SYMBOL(id:"x",s:8pt)'
    assert moved_style(style, np.array([[0, -2], [3, 0]])) == (
        'PEN(w:2g);LABEL(t:"a\\",s:1g)",s:4g,dx:-4g,dy:3g,a:90,w:150);SYMBOL(id:"x",s:8pt,a:90)'
    )


@given(st.text())
def test_any_text_stays_as_it_is(text):
    quoted = '"{}"'.format(text.replace("\\", "\\\\").replace('"', '\\"'))
    assert moved_style(f"LABEL(t:{quoted},s:1g)", TURN) == f"LABEL(t:{quoted},s:5g,a:40)"
