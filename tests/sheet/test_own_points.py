"""Which points belong to an image, and the pixels that they stay on."""

import numpy as np
import pytest
import rbnc
from hypothesis import given
from hypothesis import strategies as st
from osgeo import gdal
from rasters import Result, fitted, turned, write


def scan(path, columns=120, rows=90, **options):
    driver = "PNG" if path.suffix == ".png" else "GTiff"
    return write(path, np.full((rows, columns), 200, np.uint8), driver=driver, **options)


def points_on(image):
    return fitted(image, turned(0), nodes=3, geometry="affine").points


def without_frame(points):
    """As the QGIS Georeferencer saves them."""
    return rbnc.ControlPoints.of(points.source, points.target, points.crs)


def pixels(points):
    return points.frame.to_pixels(points.source)


@pytest.mark.parametrize("as_saved", [lambda points: points, without_frame])
def test_points_stay_on_their_pixels_when_a_world_file_comes_changes_and_goes(tmp_path, as_saved):
    image, world = scan(tmp_path / "a.png"), tmp_path / "a.pgw"
    picked = points_on(image)
    rbnc.write_gcps(as_saved(picked), f"{image}.points")
    rbnc.export_model(rbnc.fit(picked, geometry="affine"), world)
    rbnc.write_gcps(moved := rbnc.read_gcps(image), f"{image}.points")
    assert moved.frame.kind == "map" and pixels(moved) == pytest.approx(pixels(picked))
    world.write_text("2\n0\n0\n-2\n500020\n5400000\n")
    assert pixels(rbnc.read_gcps(image)) == pytest.approx(pixels(picked), abs=1e-6)
    world.unlink()
    assert rbnc.read_gcps(image).source == pytest.approx(picked.source, abs=1e-6)


@pytest.mark.parametrize("size", [(240, 180), (240, 90)])
def test_points_are_not_used_on_a_larger_copy(run, tmp_path, size):
    image = scan(tmp_path / "a.png")
    rbnc.write_gcps(points_on(image), f"{image}.points")
    scan(image, *size)
    complaint = f"120 × 90 pixels, but this one has {size[0]} × {size[1]}"
    with pytest.raises(rbnc.RbncError, match=complaint):
        rbnc.read_gcps(image)
    with pytest.raises(Exception, match=complaint):
        run("georeferenceraster", INPUT=image, OUTPUT=tmp_path / "out.tif")


def test_a_file_that_two_images_of_different_sizes_may_own_is_ambiguous(tmp_path):
    (scans := tmp_path / "scans").mkdir()
    small, large = scan(scans / "a.png"), scan(scans / "a.tif", 360, 270)
    rbnc.write_gcps(without_frame(points_on(small)), scans / "a.points")
    results = rbnc.georeference_folder(scans, tmp_path / "out")
    assert all(each.status == "failed" and "ambiguous" in each.message for each in results)
    with pytest.raises(rbnc.RbncError, match="ambiguous"):
        rbnc.read_gcps(large)
    rbnc.write_gcps(points_on(large), f"{large}.points")
    assert len(rbnc.read_gcps(small)) == 9


def test_a_result_of_the_same_name_makes_nothing_ambiguous(tmp_path):
    image = scan(tmp_path / "a.png")
    rbnc.write_gcps(without_frame(points_on(image)), tmp_path / "a.points")
    rbnc.warp_raster(rbnc.fit(rbnc.read_gcps(image)), image, tmp_path / "a.tif", resolution=5)
    assert len(rbnc.read_gcps(image)) == 9


ROWS = ["id,source_x,source_y,target_x,target_y", "1,10,-10,520,480", "2,90,-12,680,476"]
ROWS += ["3,88,-70,676,360", "4,12,-72,524,356"]


@pytest.mark.parametrize(
    "last",
    [
        "Total,200,-164,2400,1672",
        "Gesamt,200,-164,2400,1672",
        "Average:,50,-41,600,418",
        "Total,,,,",
    ],
)
def test_a_spreadsheets_total_is_no_point(run, tmp_path, last):
    (table := tmp_path / "a.csv").write_text("\n".join([*ROWS, last]))
    assert rbnc.read_gcps(table).ids == ("1", "2", "3", "4")
    gdal.VectorTranslate(str(book := tmp_path / "a.xlsx"), str(table))
    assert run("importgcps", INPUT=book, OUTPUT="memory:")["OUTPUT"].featureCount() == 4
    assert "left out" in run.log


def test_a_named_point_in_the_middle_is_a_point(tmp_path):
    (table := tmp_path / "a.csv").write_text("\n".join([*ROWS, "Centre,50,-41,600,418"]))
    assert len(rbnc.read_gcps(table)) == 5


def test_options_that_were_saved_with_the_points_serve_in_every_tool(run, tmp_path):
    from rbnc.rbnc_plugin.gcps.formats import qgis

    (scans := tmp_path / "scans").mkdir()
    image = scan(scans / "a.png")
    text = qgis.write(points_on(image), qgis.Notes(geometry="polynomial2"))
    image.with_name("a.png.points").write_text(text)
    assert rbnc.georeference_folder(scans, tmp_path / "out")[0].method.startswith("Polynomial 2")
    for geometry, expected in (0, "polynomial2"), (2, "affine"):
        run("fitmodel", SOURCE=image, GEOMETRY=geometry, MODEL=tmp_path / "m.json")
        assert rbnc.load(tmp_path / "m.json").findings.geometry == expected


@given(
    st.tuples(*[st.floats(-1e7, 1e7).filter(bool)] * 6) | st.none(),
    st.booleans(),
    st.text(min_size=1) | st.none(),
)
def test_the_notes_in_a_points_file_come_back(tmp_path_factory, geotransform, exact, typing_crs):
    from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
    from rbnc.rbnc_plugin.gcps.file import GcpFile
    from rbnc.rbnc_plugin.gcps.formats import qgis

    notes = qgis.Notes((7, 5), geotransform, False, "affine", exact, typing_crs)
    frame = SourceFrame(size=(7, 5), geotransform=geotransform)
    points = rbnc.ControlPoints.of([(1, -2)], [(3, 4)], ids=["a,b"], frame=frame)
    (path := tmp_path_factory.getbasetemp() / "notes.points").write_text(qgis.write(points, notes))
    assert qgis.Notes.in_file(GcpFile(str(path))) == notes
    assert rbnc.read_gcps(path).ids == ("a,b",)


def test_no_output_replaces_the_images_points_or_mask(run, tmp_path):
    image = scan(tmp_path / "a.png")
    model = fitted(image, turned(0), nodes=3)
    rbnc.write_gcps(model.points, points := tmp_path / "a.png.points")
    mask = rbnc.save_mask(image, [(5, -5), (100, -5), (100, -80)])
    for kept in points, mask:
        with pytest.raises(rbnc.RbncError, match="would replace an input"):
            rbnc.warp_raster(model, image, kept, driver="GTiff")
        with pytest.raises(rbnc.RbncError, match="would replace an input"):
            rbnc.write_report(model, kept, source=image)
    with pytest.raises(Exception, match="would replace an input"):
        run("georeferenceraster", INPUT=image, OUTPUT=tmp_path / "b.tif", RESIDUALS=mask)
    rbnc.warp_raster(model, image, tmp_path / "b.tif")
    assert 0.3 < Result(tmp_path / "b.tif").shown.mean() < 0.7


def test_a_mask_that_is_replaced_or_removed_has_a_backup(tmp_path):
    image, saved = scan(tmp_path / "a.png"), []
    for width in 60, 70, 70:
        saved.append(rbnc.save_mask(image, [(5, -5), (width, -5), (width, -80)]).read_bytes())
    rbnc.save_mask(image, None)
    assert {file.read_bytes() for file in tmp_path.glob("*.bak")} == set(saved)
    assert rbnc.read_mask(image) is None
