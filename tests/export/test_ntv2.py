"""PROJ applies an exported NTv2 grid, and GDAL opens it."""

import numpy as np
import pytest
import rbnc
from osgeo import gdal, osr
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, spatial_reference, to_wkt
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.export import ntv2
from through_proj import through_proj
from vector_cases import sheet_model


def datum_model(old, new, centre, count=7):
    """A wavy shift of some metres over 4 km around `centre`, in the old CRS."""
    old, new, rng = to_wkt(old), to_wkt(new), np.random.default_rng(0)
    unit = 1e-5 if spatial_reference(old).IsGeographic() else 1

    def bent(local):
        return local + 2 * np.sin(local[:, ::-1] / 700) + rng.normal(0, 0.03, local.shape)

    local = grid_over((-2000, -2000, 2000, 2000), count, count)
    target = reprojection(old, new)(centre + unit * bent(local))
    frame = SourceFrame("map", old)
    model = rbnc.fit(rbnc.ControlPoints.of(centre + unit * local, target, new, frame=frame))
    return model, centre + unit * rng.uniform(-2400, 2400, (1000, 2))


def worst(model, source, placed):
    return lengths(model.residuals_at(source, placed)).max()


@pytest.mark.parametrize(
    "old, new, centre",
    [
        (31467, 25832, (3_500_000, 5_400_000)),  # northing first
        (27572, 2154, (600_000, 2_400_000)),  # grads from Paris
        (4807, 4326, (0.5, 52)),
        (2263, 3857, (990_000, 200_000)),  # feet, and a sphere
        (2053, 32735, (90_000, 2_900_000)),  # westing and southing
        (3460, 4326, (2_133_000, 4_020_000)),  # across 180°
    ],
)
def test_proj_follows_the_model_within_a_quarter_of_its_error(tmp_path, old, new, centre):
    model, source = datum_model(old, new, centre)
    pipeline = rbnc.export_model(model, tmp_path / "my grid.gsb")
    assert "hgridshift" in pipeline
    assert (
        worst(model, source, through_proj(model, pipeline, source)) < model.accuracy.mean_error / 4
    )


def test_the_grid_serves_as_any_datums_grid_does(run, tmp_path):
    model, source = datum_model(31467, 4326, (3_500_000, 5_400_000))
    model.save(tmp_path / "model.json")
    grid = run("exportmodel", MODEL=tmp_path / "model.json", OUTPUT=tmp_path / "a.gsb")["OUTPUT"]
    old = spatial_reference(f"+proj=tmerc +lon_0=9 +x_0=3500000 +ellps=bessel +nadgrids={grid}")
    moved = osr.CoordinateTransformation(old, spatial_reference("EPSG:4326"))
    placed = np.array(moved.TransformPoints(source.tolist()))[:, :2]
    assert worst(model, source, placed) < model.accuracy.mean_error / 4
    opened = gdal.Open(grid)
    assert opened.GetDriver().ShortName == "NTv2"
    assert float(opened.GetMetadataItem("MAJOR_F")) == pytest.approx(6377397.155)
    deviations = opened.ReadAsArray()[2:]
    assert deviations.min() > 0 and deviations[:, 0, 0].min() > np.median(deviations)


def test_a_tolerance_out_of_reach_gives_a_warning(tmp_path, monkeypatch):
    monkeypatch.setattr(ntv2, "MAX_NODES", 2000)
    (model, _), log = datum_model(31467, 25832, (3_500_000, 5_400_000)), []
    feedback = rbnc.Feedback(warn=log.append)
    rbnc.export_model(model, tmp_path / "a.gsb", tolerance=1e-4, feedback=feedback)
    assert "only to" in log[0] and (tmp_path / "a.gsb").stat().st_size < 16 * 2100


def test_pixels_have_no_grid(tmp_path):
    with pytest.raises(rbnc.RbncError, match="source has none"):
        rbnc.export_model(sheet_model(), tmp_path / "a.gsb")
    assert not list(tmp_path.iterdir())


def test_a_cadastre_that_is_corrected_within_its_crs(real_data, tmp_path):
    points = rbnc.read_gcps(real_data / "sets" / "datum-kastoria-cadastre.csv", crs=2100)
    model = rbnc.fit(points.take(np.random.default_rng(0).permutation(len(points))[:200]))
    pipeline = rbnc.export_model(model, tmp_path / "a.gsb")
    placed = through_proj(model, pipeline, points.source, model.crs)
    assert worst(model, points.source, placed) < model.accuracy.mean_error / 4
