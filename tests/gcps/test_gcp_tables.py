"""Tables of control points, as QGIS, spreadsheets and people write them."""

import numpy as np
import pytest
import rbnc
from gcp_samples import PIXELS, SOURCE, TARGET, epsg, image, lines, listening, points_text, saved
from numpy.testing import assert_allclose, assert_array_equal
from rbnc.rbnc_plugin.coordinates.crs import crs_name
from rbnc.rbnc_plugin.gcps.file import MAX_FILE_BYTES
from rbnc.rbnc_plugin.model.points import MAX_POINTS

HEADER = "id,source_x,source_y,target_x,target_y\n"
CLEAN = HEADER + lines("P{n},{x},{y},{east},{north}")
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def read(text, name="points.csv", encoding="utf-8", **options):
        return rbnc.read_gcps(saved(tmp_path / name, text, encoding), **options)

    return read


def assert_same(points):
    assert_array_equal(points.source, SOURCE)
    assert_array_equal(points.target, TARGET)


@pytest.mark.parametrize("encoding, end", [("utf-8", "\n"), ("cp1252", "\r\n\r\n")])
@pytest.mark.parametrize(
    "crs", ["", "#CRS: ", "#CRS: " + epsg(2154).ExportToWkt().replace("Lam", "é°")]
)
@pytest.mark.parametrize(
    "header, tail",
    [
        ("mapX,mapY,sourceX,sourceY", ""),
        ("mapX,mapY,pixelX,pixelY,enable", ",1"),
        ("mapX,mapY,sourceX,sourceY,enable,dX,dY,residual", ",1,nan,0,-inf"),
        ("", ",1"),
    ],
)
def test_every_points_layout(read, header, tail, crs, encoding, end):
    text = f"{crs}\n{header}\n" + lines("{east},{north},{x},{y}" + tail)
    points = read(text.replace("\n", end), "a.points", encoding)
    assert_same(points)
    assert points.enabled.all()
    assert "EPSG:2154" in crs_name(points.crs) if crs[6:] else points.crs is None


def test_a_disabled_row_is_listed_but_not_fitted(read):
    model = rbnc.fit(read(points_text() + "9e6,-9e6,100,-100,0\n", "a.points"))
    assert model.points.enabled.tolist() == [True] * 5 + [False]
    assert_allclose(model.forward(SOURCE), TARGET, atol=1e-6, rtol=0)
    assert np.hypot(*model.residuals[5]) > 1e6


@pytest.mark.parametrize(
    "text",
    [
        EUROPEAN,
        "sep=;\nSheet 12, surveyed 1998;;;;\n;;;;\n" + EUROPEAN + ";;;;\n",
        EUROPEAN.replace(";611", ";611.").replace(";5267", ";5.267.").replace(";5266", ";5.266."),
        EUROPEAN.replace(";611", ";611\u00a0"),
        "".join('"' + line.replace(";", '","') + '"\n' for line in EUROPEAN.splitlines()),
        "\ufeff" + CLEAN.upper().replace("\n", "\r"),
        CLEAN.replace(",", "\t").replace("-", "−"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " | "),
        CLEAN.replace("P3", "# a remark\n" + HEADER + "P3"),
        "Northing (m),Easting (m),Note,Row,Col,Name\n"
        + lines('{north},{east},"a,\nb",{y},{x},P{n}', PIXELS),
        "Link,X Source,Y Source,X Map,Y Map,Residual\n" + lines("P{n},{x},{y},{east},{north},0"),
        "X,Y,id,source_x,source_y\n" + lines("{east},{north},P{n},{x},{y}"),
        lines("P{n},{x},{y},{east},{north}"),
        "id,pixel_x,pixel_y,map_x,map_y\n" + lines("P{n},{x},{y},{east},{north}", PIXELS),
    ],
)
def test_a_table_saved_another_way_gives_the_same_points(read, text):
    points = read(text)
    assert_same(points)
    assert points.ids == ("P1", "P2", "P3", "P4", "P5")


@pytest.mark.parametrize("cell", ["", "NaN", "inf", "1e999", "n/a", "#N/A", "1_0", "12 m", "1.2.3"])
def test_a_cell_that_is_no_number_is_named(read, cell):
    with pytest.raises(rbnc.RbncError, match="Row 3, column 'mapX'"):
        read(points_text().replace("611950.0", cell))
    with pytest.raises(rbnc.RbncError, match="Row 1, column 1 "):
        read(lines("{x},{y},{east},{north}").replace("10.5", cell))


@pytest.mark.parametrize(
    "text, cause",
    [
        (CLEAN.replace(".", ","), "Row 2 has 9 cells.*comma inside a number"),
        (CLEAN.replace("380.0", '"380,0"'), "Row 3, column 'source_x'.*decimal mark"),
        (CLEAN.replace("P2", '"P2'), "Row 3.*quotation marks"),
        (points_text()[:-5], "Row 6, column 'enable' is empty"),
        (
            "id x y E N h\n" + lines("{n} {x} {y} {east} {north} 7").replace("380.0", ""),
            "Row 3 has 5",
        ),
        ("a,b,c,d\n" + lines("{x},{y},{east},{north}"), "headings 'a, b, c, d'"),
        ("x,y,X,Y\n" + lines("{x},{y},{east},{north}"), "Column order"),
        (
            "col,row,E,N,lon,lat\n" + lines("{x},{y},{east},{north},7,47"),
            "E, N, lon, lat could all",
        ),
        (lines("{east},{north},{x},{y}"), "look less like pixel positions"),
        (lines("{x},{y},{east},{north},0"), "5 columns and no headings"),
        (lines("{n},{east},{north},250"), "4 columns and no headings"),
        (lines("P{n},{x},{y},{east},{north}") + CLEAN, "Row 1.*above the headings"),
        (f"#CRS: EPSG:25832\n{CLEAN}#CRS: EPSG:25833\n{CLEAN}", "different #CRS lines"),
        ("1 1 5 5\n2 2 6 6\n", "rows down or runs up"),
        (HEADER, "No control points"),
        ("", "No control points"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused_with_its_cause(read, text, cause):
    with pytest.raises(rbnc.RbncError, match=cause):
        read(text)


def test_other_encodings_give_the_points_or_say_how_to_save(read):
    assert_same(read("Übersicht\n" + CLEAN, encoding="cp1252"))
    for encoding in ("cp1252", "utf-16-le"):  # the second has no mark to tell it by
        with pytest.raises(rbnc.RbncError, match="UTF-8"):
            read(CLEAN.replace("P1", "Mühle"), encoding=encoding)


def test_the_user_says_whether_a_mark_is_decimal(read):
    text = "source_x;source_y;target_x;target_y\n1,250;-20;611;267\n"
    with pytest.raises(rbnc.RbncError, match=r"Row 2.*'1,250'.*decimal="):
        read(text)
    assert read(text, decimal=",").source[0, 0] == 1.25
    assert read(text, decimal=".").source[0, 0] == 1250


@pytest.mark.parametrize("header", ["", "a,b,c,d,e\n"])
def test_the_user_says_what_the_columns_hold(read, header):
    text = header + lines("{north},{east},0,{x},{y}", PIXELS)
    assert_same(read(text, columns="target_y, target_x, -, column, row"))


def test_without_headings_y_runs_the_way_that_does_not_mirror(read):
    log, feedback = listening()
    assert_same(read(lines("{x} {y} {east} {north}", PIXELS), feedback=feedback))
    assert "read as rows" in log[-1]
    upwards = SOURCE + np.array([0, 300])
    assert_array_equal(read(lines("{n},{x},{y},{east},{north}", upwards)).source, upwards)


def test_inches_on_the_sheet_need_the_scale(read, tmp_path):
    text = lines("{x}\t{y}\t{east}\t{north}", (SOURCE + np.array([0, 300])) / 100)
    scan = image(tmp_path / "scan.tif")
    with pytest.raises(rbnc.RbncError, match=r"inches.*pixels_per_unit="):
        read(text, source=scan)
    assert_allclose(read(text, source=scan, pixels_per_unit=100).source, SOURCE)


def test_a_given_crs_serves_only_where_the_file_names_none(read):
    log, feedback = listening()
    assert read(CLEAN).crs is None
    assert "3879" in crs_name(read(CLEAN, crs=3879).crs)
    assert "25832" in crs_name(read("#CRS: EPSG:25832\n" + CLEAN, crs=3879, feedback=feedback).crs)
    assert "names its own CRS" in log[0]
    with pytest.raises(rbnc.RbncError, match=r"nonsense.*crs="):
        read("#CRS: nonsense\n" + CLEAN)
    assert "3879" in crs_name(read("#CRS: nonsense\n" + CLEAN, crs=3879).crs)


def test_limits(read, tmp_path):
    with pytest.raises(rbnc.RbncError, match=f"limit is {MAX_POINTS:,}"):
        read(HEADER + "a,1,-1,1,1\n" * (MAX_POINTS + 1))
    with open(tmp_path / "huge.csv", "wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(rbnc.RbncError, match=r"limit.*100 MB"):
        rbnc.read_gcps(tmp_path / "huge.csv")


def test_a_missing_file_and_a_folder(tmp_path):
    for path in (tmp_path / "none.points", tmp_path):
        with pytest.raises(rbnc.RbncError, match="no file"):
            rbnc.read_gcps(path)
