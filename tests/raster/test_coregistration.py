"""A model in map coordinates serves any raster of its place, and the results stack."""

import re

import numpy as np
import pytest
import rbnc
from matched_pair import LAND, UTM
from osgeo import gdal
from rasters import Result, write

pytest.importorskip("scipy")
LEFT, TOP, OFF = 500_000.0, 6_650_000.0, (23.0, -14.0)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    """Its 10 m band, which lies `OFF` its place; a reference; and the model between them."""
    folder, values = tmp_path_factory.mktemp("scene"), LAND.clip(1, 255).astype(np.uint8)
    reference = write(folder / "base.tif", values, geotransform=(LEFT, 10, 0, TOP, 0, -10), crs=UTM)
    corner = LEFT + 400 + OFF[0], 10, 0, TOP - 200 + OFF[1], 0, -10
    band = write(folder / "b02.tif", values[20:400, 40:520].copy(), geotransform=corner, crs=UTM)
    return band, reference, rbnc.fit(rbnc.match_points(band, reference))


def variant(band, path, options):
    gdal.Translate(str(path), str(band), options=options)
    return path


def assert_stacks(path, reference, pixel):
    result = Result(path)
    left, width, _, top, _, height = result.frame.geotransform
    assert (width, -height) == (pixel, pixel)
    assert (left - LEFT) % pixel == (top - TOP) % pixel == 0
    box = result.frame.bounds
    truth = gdal.Warp(
        "",
        str(reference),
        format="MEM",
        outputBounds=box,
        xRes=pixel,
        yRes=pixel,
        resampleAlg="average",
    )
    assert (
        np.corrcoef(result.planes[0][result.shown], truth.ReadAsArray()[result.shown])[0, 1] > 0.99
    )


@pytest.mark.parametrize(
    ("options", "pixel"),
    [
        ("-b 1", 10),
        ("-tr 20 20 -r average", 20),
        ("-srcwin 101 53 200 150", 10),
        ("-srcwin 7 9 480 380", 10),
    ],
    ids=["itself", "a coarser band", "a crop", "a crop of the same size"],
)
def test_any_raster_of_the_place_lands_on_the_references_grid(scene, tmp_path, options, pixel):
    band, reference, model = scene
    model.save(tmp_path / "model.json")
    raster = variant(band, tmp_path / "in.tif", f"{options} -a_nodata 0")
    rbnc.warp_raster(rbnc.load(tmp_path / "model.json"), raster, tmp_path / "out.tif")
    assert_stacks(tmp_path / "out.tif", reference, pixel)


def test_the_log_gives_the_shift_and_the_report_names_the_reference(scene, tmp_path):
    model = scene[2]
    told = re.search(r"by ([\d.]+) m west and ([\d.]+) m north", " ".join(model.findings.notes))
    np.testing.assert_allclose(np.array(told.groups(), float), (23, 14), atol=0.3)
    pytest.importorskip("jinja2")
    rbnc.write_report(model, tmp_path / "a.html")
    page = (tmp_path / "a.html").read_text(encoding="utf-8")
    assert "matched to <b>base.tif</b>" in page and "relative to that reference" in page


def test_what_is_in_place_already_or_lies_elsewhere_is_refused(scene, tmp_path):
    band, _, model = scene
    rbnc.warp_raster(model, band, tmp_path / "out.tif")
    moved = f"-a_ullr {LEFT + 400} {TOP - 200} {LEFT + 5200} {TOP - 4000}"
    for raster in (
        tmp_path / "out.tif",
        variant(tmp_path / "out.tif", tmp_path / "cropped.tif", "-srcwin 9 9 99 99"),
        variant(band, tmp_path / "world.tif", moved),
        variant(band, tmp_path / "far.tif", "-outsize 99 99 -a_ullr 0 990 990 0"),
    ):
        with pytest.raises(rbnc.RbncError, match="The model was fitted on"):
            rbnc.warp_raster(model, raster, tmp_path / "again.tif")


def test_a_chain_matches_fits_and_warps_several(run, scene, tmp_path):
    band, reference, _ = scene
    points = run("matchpoints", INPUT=band, REFERENCE=reference, OUTPUT=tmp_path / "a.shp")[
        "OUTPUT"
    ]
    model = run("fitmodel", GCPS=points, SOURCE=band, MODEL=tmp_path / "model.json")["MODEL"]
    bands = [str(band), str(variant(band, tmp_path / "b11.tif", "-tr 20 20 -r average"))]
    results = run("warprasters", INPUT=bands, MODEL=model, OUTPUT=tmp_path / "out")["OUTPUT_LAYERS"]
    assert results == [str(tmp_path / "out" / name) for name in ("b02.tif", "b11.tif")]
    for result, pixel in zip(results, (10, 20)):
        assert_stacks(result, reference, pixel)
    with pytest.raises(Exception, match="input"):
        run("warprasters", INPUT=bands, MODEL=model, OUTPUT=tmp_path)
