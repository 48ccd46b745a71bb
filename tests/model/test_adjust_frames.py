"""Adjusting aerial frames over a DEM."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
import rbnc
from hillside import Photo, clicks, hills, miss, sightings, write_dem
from rbnc.rbnc_plugin.base.arrays import lengths, solve_pairs
from rbnc.rbnc_plugin.engine.accuracy import CHI2_95
from rbnc.rbnc_plugin.sheet.sheet import Sheet


@dataclass(frozen=True)
class Flown(Photo):
    east: float = 0.0

    @property
    def position(self):
        return super().position + np.array([self.east, 0, 0])


PHOTOS = {"west": Flown(swing=3, east=-150), "east": Flown(tilt=4, swing=-2, east=150)}


@pytest.fixture(scope="module")
def dem(tmp_path_factory):
    return write_dem(tmp_path_factory.mktemp("hills") / "dem.tif")


def overlap(count, seed):
    """Each photo's positions of so many places that both show."""
    ground = sightings(PHOTOS["west"], 2 * count, seed=seed)[1]
    marks = {name: photo(ground, hills(ground)) for name, photo in PHOTOS.items()}
    shown = (marks["east"][:, 0] > 5) & (np.abs(marks["east"][:, 1] + 200) < 195)
    return {name: xy[shown] for name, xy in marks.items()}


def ties():
    marks, rng = overlap(20, 1), np.random.default_rng(0)
    rows = range(len(marks["west"]))
    return {n: {name: xy[n] + rng.normal(0, 0.1, 2) for name, xy in marks.items()} for n in rows}


def test_frames_meet_more_closely_and_lie_better_than_when_fitted_alone(dem):
    def gap(models):
        west, east = (models[name].forward(xy) for name, xy in overlap(50, 2).items())
        return lengths(west - east).mean()

    def error(models):
        return np.mean([miss(models[name], photo) for name, photo in PHOTOS.items()])

    together, alone = [], []
    for seed in range(4):
        sheets = {n: clicks(PHOTOS[n], 6, noise=1, seed=10 * seed + len(n)) for n in PHOTOS}
        together.append(rbnc.adjust(sheets, ties(), dem=dem))
        alone.append({name: rbnc.fit(points, dem=dem) for name, points in sheets.items()})
    assert sum(map(gap, together)) < sum(map(gap, alone)) / 3
    assert sum(map(error, together)) < sum(map(error, alone))


def test_a_frame_with_ties_alone_is_an_ordinary_model_on_the_terrain(dem, tmp_path):
    (source, target), squares = sightings(PHOTOS["east"], 100, seed=3), []
    for seed in range(6):  # one frame's errors all go the same way
        sheets = {"west": clicks(PHOTOS["west"], 10, seed=seed)}
        sheets["east"] = sheets["west"].take([])
        rbnc.adjust(sheets, ties(), dem=dem)["east"].save(tmp_path / "east.json")
        model = rbnc.load(tmp_path / "east.json", dem=dem)
        assert miss(model, PHOTOS["east"]) < 1
        errors, covariance = (
            model.residuals_at(source, target),
            model.covariance(source, noise=False),
        )
        squares.append((errors * solve_pairs(covariance, errors)).sum(axis=1))
    assert (np.array(squares) < CHI2_95).mean() > 0.85


def test_scenes_without_points_are_held_by_their_rpcs(real_data):
    folder = real_data / "terrain"
    dem, table = folder / "baviaans-dem.tif", folder / "satellite-qb2.csv"
    frame = Sheet.of(folder / "satellite-qb2-rpc.tif").frame
    shifted = frame.rpcs.copy()
    shifted[:2] += 3  # the line and sample offsets
    sheets = {
        name: rbnc.ControlPoints.of([], [], frame=replace(frame, rpcs=rpcs))
        for name, rpcs in (("first", frame.rpcs), ("second", shifted))
    }
    pixels = np.loadtxt(table, delimiter=",", skiprows=1)[:, :2] * (1, -1)
    marks = {n: dict.fromkeys(sheets, xy) for n, xy in enumerate(pixels[:: len(pixels) // 12])}
    first, second = rbnc.adjust(sheets, marks, dem=dem).values()
    alone, other = (rbnc.fit(points, dem=dem).forward(pixels) for points in sheets.values())
    apart = np.nanmedian(lengths(alone - other))
    assert np.nanmedian(lengths(first.forward(pixels) - second.forward(pixels))) < apart / 10
    assert np.nanmedian(lengths(first.forward(pixels) - (alone + other) / 2)) < apart / 3
