"""Photos with GPS tags place themselves together."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import rbnc
from flights import as_source, errors, inside, seams, spread_over
from osgeo import gdal
from rasters import Result, write
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import crs_name, in_crs, to_wkt
from rbnc.scripts.flown import CRS, ORIGIN, MadeUpFlight, with_xmp

pytest.importorskip("scipy")
FLIGHT = MadeUpFlight()


@pytest.fixture(scope="module")
def flown(tmp_path_factory):
    return FLIGHT.write(tmp_path_factory.mktemp("flown"))


@pytest.fixture
def photos(flown, tmp_path):
    return sorted(shutil.copytree(flown[0].parent, tmp_path / "photos").iterdir())


def placed(photos, *, adjust=True, load_with=None, **options):
    """The rows, the models by the photos' numbers, and the log."""
    log, output = [], photos[0].parents[1] / "placed"
    feedback = rbnc.Feedback(info=log.append, warn=log.append)
    rows = rbnc.georeference_folder(
        photos[0].parent, output, adjust=adjust, feedback=feedback, **options
    )
    files = {number: output / f"{photo.stem}.rbnc.json" for number, photo in enumerate(photos)}
    models = {n: rbnc.load(file, load_with) for n, file in files.items() if file.exists()}
    return rows, models, " ".join(log)


def points_on(photo, off=0.0, crs=CRS):
    pixels = grid_over((60, 50, 420, 310), 3, 2)
    target = in_crs(FLIGHT.landed(photo, pixels) + off, to_wkt(CRS), to_wkt(crs))
    return rbnc.ControlPoints.of(as_source(pixels), target, crs)


def ground_as_raster(path, values, cell):
    x, y = np.meshgrid(np.arange(-80, 120, cell), np.arange(110, -70, -cell))
    centres = np.dstack([x + cell / 2, y - cell / 2])
    corner = ORIGIN[0] - 80, cell, 0, ORIGIN[1] + 110, 0, -cell
    return write(path, values(centres), geotransform=corner, crs=to_wkt(CRS))


def test_a_flight_needs_only_its_folder(photos, tmp_path):
    rows, models, log = placed(photos, mosaic=tmp_path / "all.tif")
    assert [(row.status, row.message) for row in rows] == [("done", "")] * 6
    assert "UTM zone 32N" in crs_name(models[0].crs)
    assert "6 photos as a flight" in log
    assert np.median(errors(FLIGHT, models)) < 2
    assert inside(FLIGHT, models) > 0.9
    assert np.quantile(seams(FLIGHT, models), 0.9) < 1
    assert "going by its neighbours" in models[0].verdict()

    result = Result(tmp_path / "all.tif")
    assert result.shown.mean() > 0.8
    assert {row.status for row in placed(photos)[0]} == {"skipped"}


def test_a_camera_without_a_heading_or_a_gimbal(tmp_path):
    flight = MadeUpFlight(2, 4, gimbal=False, gps=8)
    _, models, _ = placed(flight.write(tmp_path / "photos"))
    assert len(models) == 8
    assert np.quantile(seams(flight, models), 0.9) < 1.5
    assert inside(flight, models) > 0.8
    assert 3 < models[0].image_error < 30


def test_headings_that_are_half_a_turn_out_are_overruled(photos):
    for photo in photos[3:5]:
        with_xmp(photo, RelativeAltitude=60, GimbalYawDegree=0, GimbalPitchDegree=-90)
    _, models, log = placed(photos)
    assert np.median(errors(FLIGHT, models)) < 2
    assert "overrule the heading in the tags of DJI_0003.JPG, DJI_0004.JPG." in log


def test_points_on_one_photo_place_all_in_their_crs(photos, tmp_path):
    points = points_on(1, off=(30, -20), crs="EPSG:25832")
    points.target[4] += 5
    rbnc.write_gcps(points, f"{photos[1]}.points")
    rows, models, _ = placed(photos, mosaic=tmp_path / "all.tif")
    assert "ETRS89" in crs_name(models[5].crs)
    assert np.median(errors(FLIGHT, models, off=(30, -20))) < 0.2
    assert (rows[1].blunder_ids, rows[1].points) == ("5", 6)
    assert rows[1].mean_error < 0.3

    # The mosaic shows each place where it belongs.
    result = Result(tmp_path / "all.tif")
    middle = result.shown & (np.abs(result.centres - ORIGIN - (48, -2)) < 15).all(axis=2)
    truth = FLIGHT.look(result.centres[middle] - (30, -20))
    assert np.corrcoef(result.planes[0][middle], truth)[0, 1] > 0.85


def test_an_opendronemap_list_is_found_beside_the_photos(photos):
    rows = [CRS]
    for number in 0, 2, 3, 5:
        points = points_on(number, off=7).take([0, 5])
        for (x, y), (column, row) in zip(points.target, points.source * (1, -1) - 0.5):
            rows.append(f"{x} {y} 400 {column} {row} {photos[number].name}")
    (photos[0].parent / "gcp_list.txt").write_text("\n".join(rows))
    results, models, _ = placed(photos)
    assert [result.points for result in results] == [2, 0, 2, 2, 0, 2]
    assert np.median(errors(FLIGHT, models, off=7)) < 0.2


def test_a_reference_joins_in(photos, tmp_path):
    reference = ground_as_raster(
        tmp_path / "ortho.tif", lambda xy: FLIGHT.look(ORIGIN + xy - 3), 0.2
    )
    _, models, _ = placed(photos, reference=reference)
    assert np.median(errors(FLIGHT, models, off=3)) < 0.15
    assert any("relative to ortho.tif" in note for note in models[0].findings.notes)


def test_the_ground_is_the_dem_if_there_is_one(tmp_path):
    flight = MadeUpFlight(hills=12)
    dem = ground_as_raster(tmp_path / "dem.tif", lambda xy: 400 + flight.ground(xy), 2.0)
    _, models, _ = placed(flight.write(tmp_path / "photos"), dem=dem, load_with=dem)
    assert np.median(errors(flight, models)) < 2
    assert np.quantile(seams(flight, models), 0.9) < 3
    with pytest.raises(rbnc.RbncError, match="fitted with a DEM"):
        rbnc.load(tmp_path / "placed/DJI_0000.rbnc.json")


def test_photos_that_go_wrong_stop_no_other(photos):
    def without_tags(photo, **tags):
        copy = gdal.GetDriverByName("MEM").CreateCopy("", gdal.Open(str(photo)))
        kept = {key: text for key, text in copy.GetMetadata().items() if "GPS" not in key or tags}
        write(
            photo,
            copy.ReadAsArray() * tags.get("times", 1),
            driver="JPEG",
            edit=lambda d: d.SetMetadata(kept),
        )

    without_tags(photos[1])  # it has lost its fix
    without_tags(photos[5], times=0)  # it is blank, and has only a position
    (photos[0].parent / "DJI_0009.JPG").write_bytes(photos[0].read_bytes()[:4000])
    rows, models, _ = placed(photos)
    assert [row.status for row in rows] == ["done"] * 5 + ["failed"] * 2
    assert "shares no ground with another photo" in rows[5].message
    assert np.median(errors(FLIGHT, {1: models[1]})) < 3


def test_pairs_are_matched_on_the_executor_and_a_wrong_tie_is_named(photos):
    class Counting(ThreadPoolExecutor):
        names = set()  # noqa: RUF012

        def submit(self, work, *arguments):
            self.names.add(getattr(work, "__name__", ""))
            return super().submit(work, *arguments)

    ties = {"well": {"DJI_0000": (100, -100), "DJI_0001": (300, -200)}}
    with Counting(2) as pool:
        rows, models, _ = placed(photos, executor=pool, ties=ties)
    assert {"blobs_of", "_by_looks", "_look_alikes"} <= Counting.names
    assert rows[0].message == "Tie well does not meet its mark on DJI_0001.JPG, and was set aside."
    assert np.quantile(seams(FLIGHT, models), 0.9) < 1


def test_without_the_adjustment_the_summary_says_what_to_do(photos):
    rows, models, _ = placed(photos, adjust=False)
    assert not models
    assert "adjust the sheets together" in rows[0].message


def test_photos_of_a_map_are_no_flight(tmp_path):
    """They were taken in a library, and their points lie elsewhere."""
    photos = MadeUpFlight(1, 2, gimbal=False).write(tmp_path / "photos")
    pixels = spread_over(FLIGHT)
    for photo in photos:
        points = rbnc.ControlPoints.of(
            as_source(pixels), ORIGIN + 9000 + 3 * as_source(pixels), CRS
        )
        rbnc.write_gcps(points, f"{photo}.points")
    log = []
    models = rbnc.adjust_images(photos, corners=False, feedback=rbnc.Feedback(info=log.append))
    assert "flight" not in " ".join(log)
    assert all(model.terrain is None for model in models.values())


def test_through_processing(run, photos, tmp_path):
    outputs = {
        "OUTPUT": tmp_path / "out",
        "MOSAIC": tmp_path / "all.tif",
        "REPORT": tmp_path / "a.html",
    }
    run("georeferencefolder", INPUT=photos[0].parent, ADJUST=True, BALANCE=True, **outputs)
    assert "The sheets are balanced" in run.log
    page = (tmp_path / "out/DJI_0002.html").read_text()
    assert "GPS tags of its flight" in page and "elevation model" not in page
    names = [str(photo) for photo in photos]
    assert run("adjustsheets", INPUT=names, OUTPUT=tmp_path / "models")["SHEETS"] == 6


def test_five_real_photos_with_points_on_one(real_data, tmp_path):
    (folder := tmp_path / "photos").mkdir()
    for number in 26, 27, 31, 32, 33:
        shutil.copyfile(
            real_data / f"photos/brighton/DJI_00{number}.JPG", folder / f"DJI_00{number}.JPG"
        )
    photos = sorted(folder.iterdir())
    shutil.copyfile(real_data / "photos/brighton-0032.points", f"{photos[3]}.points")
    _, models, _ = placed(photos)
    truth = np.loadtxt(real_data / "photos/brighton-truth.csv", str, delimiter=",", skiprows=1)
    for number in 0, 1, 2, 4:
        known = truth[truth[:, 0] == photos[number].name, 1:].astype(float)
        misses = models[number].forward(as_source(known[:, :2])) - known[:, 2:]
        assert np.median(np.hypot(*misses.T)) < 0.3
