"""Awkward inputs, whose right results other tests pin in Python, give the same in Processing."""

import numpy as np
import pytest
import rbnc
from osgeo import gdal
from planted import affine, noise, oblique, pixels, wavy
from qgis.core import QgsProcessingException
from rasters import Result, fitted, tilted, turned, write
from rbnc.rbnc_plugin.base.bounds import grid_over

SOME, ROWS = pixels(30), grid_over((0, -1000, 1000, 0), 3, 2)
DENSE = grid_over((0, -1000, 1000, 0), 20, 6)
CLOSE = np.vstack([SOME, SOME[0] + (0.3, 0)])
FITS = {
    **{f"{n} points": (SOME[:n], oblique(SOME[:n]), None) for n in (2, 3, 4)},
    "two rows": (ROWS, oblique(ROWS), None),
    "twice": (np.tile(SOME, (2, 1)), np.tile(wavy(SOME), (2, 1)), None),
    "two targets": (SOME[[*range(30), 0]], np.vstack([affine(SOME), affine(SOME[:1]) + 310]), None),
    "a hair apart": (CLOSE, wavy(CLOSE) + noise(31), None),
    "mirrored": (SOME, affine(SOME * (1, -1)), None),
    "millimetres": (SOME + 1e7, SOME + 1e7 + noise(30, 0.001), None),
    "noise": (SOME, oblique(SOME) + noise(30), None),
    "fold": (DENSE, affine(DENSE - np.tanh((DENSE[:, :1] - 600) / 80) * (150, 0)), None),
    "graticule": (ROWS, ROWS / 1000 + (24, 61), "EPSG:4326"),
    "northing first": (SOME, SOME + np.array([25_500_000, 6_670_000]), "EPSG:3879"),
}
HEADINGS = "source_x,source_y,target_x,target_y"


def table(path, source, target):
    np.savetxt(path, np.hstack([source, target]), "%.17g", ",", header=HEADINGS, comments="")
    return path


@pytest.mark.parametrize("name", FITS)
def test_a_fit_and_its_log(run, tmp_path, name):
    source, target, crs = FITS[name]
    file = table(tmp_path / "points.csv", source, target)
    ours = rbnc.load(
        run("fitmodel", GCP_FILE=file, GCP_CRS=crs, MODEL=tmp_path / "m.json")["MODEL"]
    )
    expected = rbnc.fit(source, target, crs)
    assert ours.forward(source) == pytest.approx(expected.forward(source), abs=1e-6, rel=0)
    assert ours.outliers == expected.outliers
    log = run.log.replace("&apos;", "'")
    assert all(line in log for line in (*expected.findings.notes, *expected.findings.warnings))


@pytest.mark.parametrize(
    ("target", "crs", "cause"),
    [
        (SOME / 1000 + (9, 53), "EPSG:25832", "look like degrees"),
        (affine(SOME), "EPSG:4326", "in metres"),
        (SOME[:, :1] * (1, 2), None, "one line"),
    ],
)
def test_a_refusal(run, tmp_path, target, crs, cause):
    file = table(tmp_path / "points.csv", SOME, target)
    with pytest.raises(QgsProcessingException, match=cause):
        run("fitmodel", GCP_FILE=file, GCP_CRS=crs, MODEL=tmp_path / "m.json")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "Sheet 7\n\nTARGET_X;Target_Y;source_x;source_y\n10,5;20;1;-2\n30,5;20;3;-2\n"),
        ("a.points", "mapX,mapY,pixelX,pixelY\r\n10.5,20,1,-2\r\n\r\n30.5,20,3,-2\r\n"),
        ("a.points", "#CRS: \nmapX,mapY,sourceX,sourceY,enable,dX,dY,residual\n"
         "10.5,20,1,-2,1,0,0,0\n30.5,20,3,-2,1,0,0,0\n"),
    ],
)  # fmt: skip
def test_a_file_as_people_save_it(run, tmp_path, name, text):
    (tmp_path / name).write_bytes(text.encode())
    model = rbnc.load(run("fitmodel", GCP_FILE=tmp_path / name, MODEL=tmp_path / "m.json")["MODEL"])
    assert model.forward([2, -2])[0] == pytest.approx([20.5, 20])


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [(lambda text: text[:500], "truncated"), (lambda text: "[1]", "another kind")],
)
def test_a_bad_model_file(run, workspace, spoil, cause):
    model = workspace / "sheet.rbnc.json"
    model.write_text(spoil(model.read_text()))
    with pytest.raises(QgsProcessingException, match=cause):
        run("warpraster", INPUT=workspace / "sheet.jpg", MODEL=model, OUTPUT=workspace / "out.tif")


def with_palette(dataset):
    colours = gdal.ColorTable()
    colours.CreateColorRamp(0, (255, 0, 0), 200, (0, 0, 255))
    dataset.GetRasterBand(1).SetColorTable(colours)


def with_mask(dataset):
    dataset.CreateMaskBand(gdal.GMF_PER_DATASET)
    dataset.GetRasterBand(1).GetMaskBand().WriteArray(255 * np.tri(30, 40, dtype=np.uint8))


def with_names(dataset):
    dataset.GetRasterBand(1).SetDescription("first")
    dataset.GetRasterBand(1).SetScale(0.5)


RASTERS = {  # bands, type, values below, and how it is written
    "black": (3, np.uint8, 2, {}),
    "nodata": (1, np.float32, 200, {"edit": lambda d: d.GetRasterBand(1).SetNoDataValue(7)}),
    "palette": (1, np.uint8, 200, {"edit": with_palette}),
    "alpha": (4, np.uint8, 256, {"options": ["PHOTOMETRIC=RGB", "ALPHA=YES"]}),
    "mask": (1, np.uint16, 60_000, {"edit": with_mask}),
    "one bit": (1, np.uint8, 2, {"options": ["NBITS=1"]}),
    "many bands": (100, np.int16, 1000, {"edit": with_names}),
}


@pytest.mark.parametrize(
    ("name", "truth"), [*((n, turned(30)) for n in RASTERS), ("black", tilted(-5))]
)
def test_a_warp(run, tmp_path, name, truth):
    count, dtype, limit, how = RASTERS[name]
    planes = np.random.default_rng(0).integers(0, limit, (count, 30, 40)).astype(dtype)
    image = write(tmp_path / "in.tif", planes, **how)
    fitted(image, truth, part=(0, 0.5, 1, 1)).save(tmp_path / "m.json")
    rbnc.warp_raster(rbnc.load(tmp_path / "m.json"), image, tmp_path / "python.tif")
    run("warpraster", INPUT=image, MODEL=tmp_path / "m.json", OUTPUT=tmp_path / "qgis.tif")
    assert Result(tmp_path / "qgis.tif").shown.any()
    assert (tmp_path / "qgis.tif").read_bytes() == (tmp_path / "python.tif").read_bytes()


def test_a_truncated_image_keeps_the_older_output(run, workspace):
    image, output = workspace / "sheet.jpg", workspace / "out.tif"
    image.write_bytes(image.read_bytes()[: image.stat().st_size // 2])
    output.write_bytes(b"older")
    with pytest.raises(QgsProcessingException, match="Cannot read"):
        run("warpraster", INPUT=image, MODEL=workspace / "sheet.rbnc.json", OUTPUT=output)
    assert output.read_bytes() == b"older"
