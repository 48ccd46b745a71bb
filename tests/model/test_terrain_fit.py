"""The fit with a DEM."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from hillside import CRS, MIDDLE, Photo, clicks, hills, miss, scanner, sightings, wall, write_dem
from osgeo import gdal
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95

DRONE = Photo(tilt=35, barrel=0.2)


@pytest.fixture(scope="module")
def dem(tmp_path_factory):
    return write_dem(tmp_path_factory.mktemp("terrain") / "dem.tif")


@pytest.fixture(scope="module")
def model(dem):
    return rbnc.fit(clicks(DRONE, 12), dem=dem)


def log(model):
    return " ".join(model.findings.notes + model.findings.warnings)


@pytest.mark.parametrize(
    ("sensor", "kinds"),
    [
        (Photo(), ["camera"]),
        (DRONE, ["camera"]),
        (Photo(tilt=65, swing=0, focal=1200), ["camera"]),
        (Photo(centre=(420.0, -110.0), swing=170), ["camera", "dlt"]),
        (lambda xy, z: Photo(tilt=20)(xy, z) * (-1, 1) + (600, 0), ["camera", "dlt"]),
        (scanner, ["affine3d"]),
    ],
    ids=["survey", "drone", "low oblique", "cropped", "mirrored", "satellite"],
)
def test_ten_clicks_find_the_sensor(dem, sensor, kinds):
    points = clicks(sensor, 10)
    model = rbnc.fit(points, dem=dem)
    assert model.findings.geometry in kinds
    assert miss(model, sensor) < 0.6
    assert not miss(rbnc.fit(points), sensor) < 5 * miss(model, sensor)  # NaN past a horizon
    assert model.outliers == ()


def test_the_camera_is_reported(model):
    found = {parameter.name: parameter for parameter in model.findings.parameters}
    names = "Camera X", "Camera Y", "Camera height (m)", "Focal length"
    for name, truth in zip(names, [*DRONE.position, DRONE.focal]):
        assert abs(found[name].value - truth) < 3 * found[name].deviation < 40
    assert "Frame camera" in model.summary()


def test_a_tagged_focal_length_helps_four_points(dem):
    def error(focal_length):
        drawn = (clicks(DRONE, 4, seed=seed) for seed in range(4))
        tagged = (replace(p, frame=replace(p.frame, focal_length=focal_length)) for p in drawn)
        return np.mean([miss(rbnc.fit(points, dem=dem), DRONE) for points in tagged])

    assert error(DRONE.focal) < 0.8 * error(None)


def test_forward_is_the_first_hit_and_inverse_undoes_it(tmp_path):
    photo, dem = Photo(tilt=50, swing=0), write_dem(tmp_path / "wall.tif", wall, cell=2.0)
    model = rbnc.fit(clicks(photo, 12, wall, noise=0.05), dem=dem)
    behind, front = MIDDLE + np.array([[0, 170.0], [0, 50]])
    assert model.terrain.visible([behind, front]).tolist() == [False, True]
    landed = model.forward(model.inverse([behind, front]))
    assert 99 < landed[0, 1] - MIDDLE[1] < 141
    assert np.abs(landed[1] - front).max() < 1e-6
    source = sightings(photo, 200, wall)[0]
    assert np.nanmax(np.abs(model.inverse(model.forward(source)) - source)) < 1e-6
    assert len(model.folds) == 0 and not model.mirrored


def test_ellipses_hold_the_truth(dem):
    source, target = sightings(DRONE, 200, seed=7)
    inside = []
    for seed in range(5):
        model = rbnc.fit(clicks(DRONE, 12, noise=0.7, seed=seed), dem=dem)
        clicked = source + np.random.default_rng(seed).normal(0, 0.7, source.shape)
        errors = (model.forward(clicked) - target)[..., None]
        inside.append((errors * np.linalg.solve(model.covariance(clicked), errors)).sum((1, 2)))
    assert 0.88 < np.mean(np.array(inside) < CHI2_95) < 0.995


def test_the_joint_covariance_agrees_with_each_points_own(model):
    source = sightings(DRONE, 15, seed=3)[0]
    joint, each = model.joint_covariance(source), np.arange(15)
    assert np.allclose(joint[each, :, each], model.covariance(source, noise=False))
    assert np.linalg.eigvalsh(joint.reshape(30, 30)).min() > -1e-9


def test_the_derivatives_by_the_coefficients_are_those_of_the_hit(model):
    view, source = model.plain, sightings(DRONE, 5, seed=3)[0]
    nudge = np.random.default_rng(0).normal(0, 1e-7, len(view.coefficients))
    moved = replace(view, coefficients=view.coefficients + nudge)(source) - view(source)
    assert np.allclose(view.design(source) @ nudge, moved, rtol=0.01, atol=1e-7)


def test_a_poor_dem_widens_the_ellipses_along_the_rays(tmp_path, dem):
    def rough(xy):
        return hills(xy) + np.random.default_rng(0).normal(0, 6, len(xy))

    points, edge = clicks(Photo(swing=0), 25), [[590, -200]]
    good, poor = (
        rbnc.fit(points, dem=one) for one in (dem, write_dem(tmp_path / "d.tif", rough, cell=20.0))
    )
    (east, _), (_, north) = poor.covariance(edge, noise=False)[0]
    assert east > 10 * good.covariance(edge, noise=False)[0, 0, 0] and east > 4 * north


@pytest.mark.parametrize(("count", "wrong"), [(8, [2]), (12, [0, 5]), (60, [3, 4, 20, 41])])
@pytest.mark.parametrize("size", [25, 400])
def test_blunders_are_set_aside(dem, count, wrong, size):
    points = clicks(DRONE, count)
    source = points.source.copy()
    source[wrong] += size * np.sign((300, -200) - source[wrong]) * (0.8, 0.6)
    model = rbnc.fit(replace(points, source=source), dem=dem)
    assert list(model.outliers) == wrong
    assert miss(model, DRONE) < 1.5


def test_a_blunder_among_six_or_seven_is_at_least_in_doubt(dem):
    named = []
    for seed in range(20):
        points, wrong = clicks(DRONE, 6 + seed % 2, seed=seed), seed % 6
        source = points.source.copy()
        source[wrong] += 25 * np.sign((300, -200) - source[wrong]) * (0.8, 0.6)
        named.append(wrong in rbnc.fit(replace(points, source=source), dem=dem).to_recheck)
    assert sum(named) >= 18


def test_six_good_points_are_seldom_in_doubt(dem):
    models = (rbnc.fit(clicks(DRONE, 6, seed=seed), dem=dem) for seed in range(8))
    assert sum(bool(model.to_recheck) for model in models) <= 1


def test_a_map_projection_is_said_not_to_apply(dem):
    assert "'map_crs' does not apply" in log(rbnc.fit(clicks(DRONE, 9), dem=dem, map_crs=3857))


def test_networks_learn_what_the_camera_leaves(dem, tmp_path):
    def buckled(xy, heights):
        source = Photo()(xy, heights)
        return source + 2.5 * np.sin(source[:, ::-1] / 45)

    points = clicks(buckled, 120, noise=0.1)
    model, alone = (rbnc.fit(points, dem=dem, method=method) for method in ("auto", "geometric"))
    assert model.corrected and not alone.corrected
    assert miss(model, buckled) < 0.25 * miss(alone, buckled)
    source, target = sightings(buckled, 150, seed=99)
    true = np.hypot(*model.residuals_at(source, target).T).mean()
    assert 0.5 < model.accuracy.mean_error / true < 2.5
    model.save(tmp_path / "model.json")
    loaded = rbnc.load(tmp_path / "model.json", dem=dem)
    assert np.array_equal(loaded.covariance(source), model.covariance(source))


@pytest.mark.parametrize("crs", ["EPSG:4326", "EPSG:3857"])
def test_points_and_dem_may_each_be_in_any_crs(dem, tmp_path, model, crs):
    other = tmp_path / "other.tif"
    gdal.Warp(
        str(other), str(dem), dstSRS=crs, resampleAlg="cubic", dstNodata=-9999, errorThreshold=0
    )
    points, there = clicks(DRONE, 12), reprojection(CRS, crs)
    source, target = sightings(DRONE, 50, seed=5)
    moved = rbnc.fit(replace(points, target=there(points.target), crs=to_wkt(crs)), dem=dem)
    assert np.abs(moved.inverse(there(target)) - model.inverse(target)).max() < 0.02
    assert moved.accuracy.mean_error == pytest.approx(model.accuracy.mean_error, rel=0.05)
    assert np.abs(rbnc.fit(points, dem=other).forward(source) - model.forward(source)).max() < 0.3


@pytest.mark.parametrize(
    ("own", "dem_unit", "words"),
    [
        (lambda z: z + 47, 1, "47 m above"),
        (lambda z: z / 0.3048, 1, "in feet and the DEM's in metres"),
        (lambda z: z, 0.3048, "in metres and the DEM's in feet"),
        (None, 0.3048, "only as feet"),
        (lambda z: 0 * z, 1, "camera"),
        (lambda z: np.random.default_rng(0).uniform(0, 900, len(z)), 1, "used instead"),
    ],
    ids=["datum", "points in feet", "DEM in feet", "only the image tells", "zeros", "nonsense"],
)
def test_heights_are_reconciled(tmp_path, own, dem_unit, words):
    dem, points = write_dem(tmp_path / "d.tif", lambda xy: hills(xy) / dem_unit), clicks(DRONE, 12)
    model = rbnc.fit(replace(points, heights=own and own(hills(points.target))), dem=dem)
    assert words in log(model)
    assert miss(model, DRONE) < 0.6
    assert model.terrain.heights(MIDDLE) == pytest.approx(hills(MIDDLE[None]), abs=0.1)


def test_points_on_roofs_keep_their_own_heights(dem):
    points = clicks(DRONE, 12)
    heights = hills(points.target) + 30 * (np.arange(12) % 4 == 0)
    roofs = replace(points, source=DRONE(points.target, heights), heights=heights)
    model = rbnc.fit(roofs, dem=dem)
    assert model.outliers == () and miss(model, DRONE) < 0.2


@pytest.mark.parametrize(
    ("sensor", "count", "heights", "words"),
    [
        (DRONE, 3, hills, "too few"),
        (Photo(tilt=30), 8, lambda xy: 500 + 0 * xy[:, 0], "flat"),
        (lambda xy, z: (xy - MIDDLE) * 0.6 + (300, -200), 10, hills, "as on a map"),
    ],
    ids=["three points", "flat ground", "a map"],
)
def test_the_fit_falls_back_to_two_dimensions(tmp_path, sensor, count, heights, words):
    points = clicks(sensor, count, heights)
    model = rbnc.fit(points, dem=write_dem(tmp_path / "d.tif", heights))
    assert model.terrain is None and words in log(model)
    assert np.array_equal(model.forward(points.source), rbnc.fit(points).forward(points.source))


def test_points_off_the_dem_are_named(tmp_path):
    points = clicks(DRONE, 12)

    def holed(xy):
        return np.where(np.hypot(*(xy - points.target[4]).T) < 20, -32768, hills(xy))

    model = rbnc.fit(points, dem=write_dem(tmp_path / "d.tif", holed))
    assert model.status[4] == "disabled" and "left out: 5" in log(model)
    assert np.isnan(model.forward(points.source[4])).all()
    with pytest.raises(rbnc.RbncError, match="None of the control points lies on the DEM"):
        rbnc.fit(replace(points, target=points.target + 9000), dem=tmp_path / "d.tif")


def test_a_lost_digit_does_not_undo_the_fit(dem):
    points = clicks(DRONE, 10)
    target = points.target.copy()
    target[2, 1] /= 10
    model = rbnc.fit(replace(points, target=target, heights=hills(points.target)), dem=dem)
    assert "left out: 3" in log(model) and miss(model, DRONE) < 0.6


def test_an_exact_fit_meets_its_points_on_the_terrain(dem, tmp_path):
    points = clicks(DRONE, 12, noise=1.0)
    rbnc.fit(points, dem=dem, exact=True).save(tmp_path / "model.json")
    model = rbnc.load(tmp_path / "model.json", dem=dem)
    assert np.abs(model.forward(points.source) - points.target).max() < 1e-6
    assert np.abs(model.inverse(points.target) - points.source).max() < 1e-6
    assert "exactly through 12" in log(model) and miss(model, DRONE) < 2


def test_a_flat_method_is_refused(dem):
    with pytest.raises(rbnc.RbncError, match="knows no heights"):
        rbnc.fit(clicks(DRONE, 12), dem=dem, method="tps")
    assert rbnc.fit(clicks(DRONE, 12), dem=dem, geometry="projective").findings.geometry == "dlt"


def test_a_saved_model_needs_its_dem(model, dem, tmp_path):
    path, source = tmp_path / "model.json", sightings(DRONE, 30, seed=4)[0]
    model.save(path)
    assert dem.name not in path.read_text()
    loaded = rbnc.load(path, dem=dem)
    assert np.array_equal(loaded.forward(source), model.forward(source))
    assert np.array_equal(loaded.covariance(source), model.covariance(source))
    finer = rbnc.load(path, dem=write_dem(tmp_path / "finer.tif", cell=2.5))
    assert np.abs(finer.forward(source) - model.forward(source)).max() < 0.1
    for other, words in (
        (None, "fitted with a DEM"),
        (write_dem(tmp_path / "a.tif", wall), "heights differ"),
        (write_dem(tmp_path / "b.tif", lambda xy: hills(xy) + 30), "all 30 m higher"),
        (write_dem(tmp_path / "c.tif", reach=100), "lacks most"),
    ):
        with pytest.raises(rbnc.RbncError, match=words):
            rbnc.load(path, dem=other)
