"""The errors stated for features, against the model's covariance and against simulation."""

from dataclasses import replace
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import rbnc
from osgeo import ogr
from rbnc.rbnc_plugin.base.arrays import lengths
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.coordinates.crs import reprojection, to_wkt
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95, radius_95
from rbnc.rbnc_plugin.vector.mover import Moving, in_batches, move_layers
from vector_cases import (
    ORIGIN,
    control_points,
    creased,
    oblique_model,
    point_wkts,
    read_layer,
    sheet_model,
    vertices,
    wkb_of,
    write_layer,
)


def ring(centre, radius, sides=24):
    turn = 2 * np.pi * (np.arange(sides + 1) % sides) / sides
    return centre + radius * np.column_stack([np.cos(turn), np.sin(turn)])


def polygon(*rings):
    texts = (", ".join(f"{x!r} {y!r}" for x, y in each.tolist()) for each in rings)
    return "POLYGON ({})".format(", ".join(f"({text})" for text in texts))


def stated(model, wkts, **options):
    """(features, 3): position, length and area."""
    features, options = [(None, wkb_of(wkt)) for wkt in wkts], Moving(errors=True, **options)
    batches = []
    layer = SimpleNamespace(crs=None, read=partial(in_batches, features), write=batches.append)
    move_layers(model, [layer], options, rbnc.Feedback())
    return np.vstack([batch.errors for batch in batches])


def sizes(outlines):
    """Perimeters and areas of (..., vertices, 2) rings."""
    xy = outlines - outlines[..., :1, :]
    cross = xy[..., :-1, 0] * xy[..., 1:, 1] - xy[..., :-1, 1] * xy[..., 1:, 0]
    return np.stack([lengths(np.diff(xy, axis=-2)).sum(-1), np.abs(cross.sum(-1)) / 2], axis=-1)


def sampled(model, source, draws=6000):
    """Where the vertices may truly lie, by the model's joint covariance."""
    joint = model.joint_covariance(source).reshape(source.size, -1)
    values, vectors = np.linalg.eigh(joint)
    normal = np.random.default_rng(0).normal(size=(draws, source.size))
    errors = (normal * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return model.forward(source) + errors.reshape(draws, -1, 2)


def tilted(source):
    return ORIGIN + 2 * source / (1 + 5e-4 * source[:, :1])


@pytest.mark.parametrize(("truth", "fits"), [(tilted, 150), (creased, 40)])
def test_the_deviation_of_an_area_matches_repeated_noisy_fits(truth, fits):
    outlines = np.array([ring(centre, 45) for centre in grid_over((90, -210, 310, -90), 3, 2)])
    models = [rbnc.fit(control_points(truth, seed, noise=0.5)) for seed in range(fits)]
    placed = np.array([model.forward(outlines.reshape(-1, 2)) for model in models])
    scatter = sizes(placed.reshape(fits, *outlines.shape)).var(axis=0, ddof=1).mean(axis=0)
    claimed = np.array(
        [stated(model, [polygon(each) for each in outlines]) for model in models[::5]]
    )
    assert np.sqrt((claimed[..., 1:] ** 2).mean(axis=(0, 1)) / scatter) == pytest.approx(
        1, abs=0.15
    )


@pytest.mark.parametrize(("radius", "sides"), [(3, 4), (3, 60), (110, 400)])
def test_deviations_agree_with_draws_from_the_joint_covariance(radius, sides):
    model, outline = sheet_model(), ring((190, -140), radius, sides)
    expected = sizes(sampled(model, outline)).std(axis=0)
    assert stated(model, [polygon(outline)])[0, 1:] == pytest.approx(expected, rel=0.05)


@pytest.mark.parametrize("direction", [1, -1])
def test_a_hole_counts_against_its_polygon_whichever_way_it_runs(direction):
    model, outer, inner = sheet_model(), ring((190, -140), 40, 60), ring((190, -140), 36, 60)
    draws = sampled(model, np.vstack([outer, inner]))
    expected = (sizes(draws[:, :61]) + (1, -1) * sizes(draws[:, 61:])).std(axis=0)
    found = stated(model, [polygon(outer, inner[::direction])])[0, 1:]
    assert found == pytest.approx(expected, rel=0.05)


def test_a_circle_of_arcs_is_measured_as_a_circle():
    arcs = "CURVEPOLYGON (CIRCULARSTRING (170 -140, 210 -140, 170 -140))"
    curved, straight = stated(sheet_model(), [arcs, polygon(ring((190, -140), 20, 90))])
    assert curved == pytest.approx(straight, rel=0.03)


def test_a_large_layer_gets_the_figures_of_its_features_alone():
    centres, radii = grid_over((0, -300, 400, 0), 25, 20), np.geomspace(0.5, 60, 7)
    wkts = [polygon(ring(centre, radii[index % 7])) for index, centre in enumerate(centres)]
    together, alone = stated(sheet_model(), wkts), stated(sheet_model(), wkts[::11])
    assert together[::11] == pytest.approx(alone, rel=0.08)


def rough(source):
    """A sheet whose distortion has detail as fine as the spacing of its points."""
    waves = np.random.default_rng(2).normal(0, 1, (3, 60)) * [[0.06], [0.06], [9]]
    phases = source @ waves[:2] + waves[2]
    return creased(source) + np.column_stack([np.sin(phases).sum(1), np.cos(phases).sum(1)])


@pytest.mark.parametrize(("truth", "count"), [(creased, 80), (rough, 80), (creased, 520)])
def test_tiny_features_in_a_large_layer_agree_with_the_joint_covariance(truth, count):
    random = np.random.default_rng(count)  # over 500 points are fitted in patches, with seams
    source = random.uniform((20, -280), (380, -20), (count, 2))
    model = rbnc.fit(source, truth(source) + random.normal(0, 0.2, source.shape))
    centres = np.random.default_rng(0).uniform((0, -300), (400, 0), (3000, 2))
    outlines = [ring(centre, 0.3, 5) for centre in centres]
    found = stated(model, [polygon(each) for each in outlines], bend=False)[::10, 1:]
    for outline, deviations in zip(outlines[::10], found):
        target, nudges = model.forward(outline), 1e-4 * np.eye(outline.size).reshape(-1, 6, 2)
        nudges[:, -1] = nudges[:, 0]  # the ring stays closed
        slopes = (sizes(target - target[0] + nudges) - sizes(target - target[0] - nudges)) / 2e-4
        joint = model.joint_covariance(outline).reshape(outline.size, -1)
        assert deviations == pytest.approx(np.sqrt(np.diag(slopes.T @ joint @ slopes)), rel=0.08)


def test_the_features_own_accuracy_is_added_on_the_traced_vertices():
    model, square = sheet_model(), ring((190, -140), 100, 4)
    plain, traced = (stated(model, [polygon(square)], source_sigma=each)[0] for each in (None, 1.5))
    jitter = np.random.default_rng(0).normal(0, 1.5, (4000, 4, 2))[:, [0, 1, 2, 3, 0]]
    expected = sizes(2 * (square + jitter)).std(axis=0)
    assert np.sqrt(traced**2 - plain**2) == pytest.approx(
        [2 * 1.5 * CHI2_95**0.5, *expected], rel=0.12
    )


def test_errors_are_in_ground_metres_in_any_crs_and_either_way():
    points, outline = control_points(tilted), ring((190, -140), 50)
    swiss = rbnc.fit(points, method="geometric", geometry="projective")
    expected = stated(swiss, [polygon(outline)])
    for crs in (4326, 3857):
        target = reprojection(points.crs, to_wkt(crs))(points.target)
        model = rbnc.fit(points.source, target, crs, settings=swiss.settings)
        assert stated(model, [polygon(outline)]) == pytest.approx(expected, rel=0.03)
        back = stated(model, [polygon(model.forward(outline))], inverse=True)
        assert back == pytest.approx(expected, rel=0.03)


def test_thousands_of_features_are_each_measured_at_their_own_latitude():
    source = control_points(tilted).source
    target = source * 30_000 + (0, 12e6)  # in Web Mercator, from 26° to 73° north
    target += np.random.default_rng(0).normal(0, 5000, target.shape)
    model = rbnc.fit(source, target, 3857, method="geometric", geometry="affine")
    wkts = [polygon(ring(centre, 2, 4)) for centre in grid_over((0, -300, 400, 0), 70, 50)]
    together, alone = stated(model, wkts, bend=False), stated(model, wkts[::7], bend=False)
    assert np.ptp(np.log(alone[:, 2])) > 1
    assert together[::7, 1:] == pytest.approx(alone[:, 1:], rel=1e-4)


def test_what_a_feature_lacks_is_left_empty():
    wkts = [None, "POINT (9 -200)", "LINESTRING (9 -200, 90 -200)", "LINESTRING (9 -200, 9 -9)"]
    wkts += [polygon(ring((190, -50), 9)), polygon(ring((190, -200), 9))]
    assert np.isfinite(stated(oblique_model(), wkts)).sum(axis=1).tolist() == [0, 1, 2, 0, 0, 3]
    untested = replace(sheet_model(), uncertainty=None)  # as release 0.1.0 saved some models
    assert np.isnan(stated(untested, wkts)).all()


@pytest.mark.parametrize("way", ["python", "processing"])
def test_points_get_their_error_and_their_ellipse(way, request, tmp_path):
    model, source = oblique_model(), np.array([[30.0, -100], [200, -200], [200, -10]])
    traced = write_layer(tmp_path / "in.gpkg", point_wkts(source), kind=ogr.wkbPoint)
    placed, drawn = tmp_path / "out.gpkg", tmp_path / "ellipses.gpkg"
    if way == "python":
        rbnc.transform_vector(model, traced, placed, errors=True, ellipses=drawn, source_sigma=0.1)
    else:
        model.save(saved := tmp_path / "model.json")
        outputs = {"OUTPUT": placed, "ELLIPSES": drawn}
        run = request.getfixturevalue("run")
        run("transformvector", INPUT=traced, MODEL=saved, ERRORS=True, SOURCE_SIGMA=0.1, **outputs)
    covariances = model.covariance(source[:2], source_sigma=0.1)
    errors = [row["error_95"] for row in read_layer(placed)[1]]
    assert errors == [*map(pytest.approx, radius_95(covariances)), None]
    ellipses, rows, _ = read_layer(drawn)
    assert [row["label"] for row in rows] == ["Zürich 0", "Zürich 1"]
    for point, covariance, ellipse, row in zip(source, covariances, ellipses, rows):
        offsets = vertices(ellipse) - model.forward(point)
        squares = np.einsum("ni,ij,nj->n", offsets, np.linalg.inv(covariance), offsets)
        assert squares == pytest.approx(CHI2_95, rel=1e-3)
        east, north = offsets[lengths(offsets).argmax()]
        described = (
            np.hypot(east, north),
            lengths(offsets).min(),
            np.degrees(np.arctan2(east, north)) % 180,
        )
        assert (row["semi_major"], row["semi_minor"], row["azimuth"]) == pytest.approx(
            described, rel=1e-3
        )


def test_ellipses_load_with_a_name_and_a_legend(run, tmp_path):
    from qgis.core import QgsProject

    traced = write_layer(tmp_path / "wells.gpkg", ["MULTIPOINT ((9 -9), (90 -90))"], kind=4)
    sheet_model().save(saved := tmp_path / "model.json")
    outputs = {"OUTPUT": "TEMPORARY_OUTPUT", "ELLIPSES": tmp_path / "ellipses.gpkg"}
    run("transformvector", load=True, INPUT=traced, MODEL=saved, **outputs)
    layers = QgsProject.instance().mapLayers().values()
    (layer,) = (each for each in layers if "ellipses" in each.name())
    assert layer.featureCount() == 2
    assert "95 %" in layer.renderer().legendSymbolItems()[0].label()


def test_a_second_run_keeps_the_first_runs_fields(tmp_path):
    files = write_layer(tmp_path / "a.gpkg", ["POINT (9 -9)"], kind=1), tmp_path / "b.shp"
    rbnc.transform_vector(sheet_model(), *files, errors=True)
    rbnc.transform_vector(sheet_model(), files[1], tmp_path / "c.shp", errors=True, inverse=True)
    assert list(read_layer(tmp_path / "c.shp")[1][0])[-3:] == ["label", "error_95", "error_95_2"]
