"""One method at any count of points: no jump, and the same eye for a slip."""

import numpy as np
import pytest
import rbnc
from planted import affine, noise, pixels, wavy
from rbnc.rbnc_plugin.base.arrays import lengths


@pytest.mark.parametrize("count", [21, 30, 70])
def test_a_slip_of_ten_deviations_is_named(count):
    named = 0
    for seed in range(20):
        source = pixels(count, seed)
        target = affine(source) + noise(count, 1, 50 + seed)
        target[3] += 10 * np.array([np.cos(seed), np.sin(seed)])
        named += 3 in rbnc.fit(source, target).to_recheck
    assert named >= 18


@pytest.mark.parametrize("count", [21, 41, 60])
def test_one_more_point_moves_neither_the_map_nor_its_ellipses_much(real_data, count):
    moves, growths = [], []
    for path in sorted(real_data.glob("sets/map-*.csv")):
        table = np.unique(np.loadtxt(path, delimiter=",", skiprows=1), axis=0)
        if len(table) < count + 5:
            continue
        table = np.random.default_rng(0).permutation(table)
        source, target = np.hsplit(table[count:][:50], 2)
        before, after = (rbnc.fit(*np.hsplit(table[:end], 2)) for end in (count - 1, count))
        error = lengths(before.forward(source) - target).mean()
        moves.append(lengths(after.forward(source) - before.forward(source)).mean() / error)
        areas = np.linalg.det(after.covariance(source)) / np.linalg.det(before.covariance(source))
        growths.append(np.median(areas) ** 0.25)
    assert np.median(moves) < 0.2
    assert 0.9 < np.median(growths) < 1.1


@pytest.mark.parametrize("count", [16, 30, 50])
def test_tanh_networks_take_part_at_any_count(count, tmp_path):
    sources = [pixels(count, seed) for seed in range(6)]
    models = [rbnc.fit(source, wavy(source) + noise(count)) for source in sources]
    model = next(one for one in models if "tanh" in one.summary())
    assert sum(weight for _, weight in model.findings.members) == pytest.approx(1)
    model.save(tmp_path / "model.json")
    probes = pixels(20, 99)
    assert np.array_equal(rbnc.load(tmp_path / "model.json").forward(probes), model.forward(probes))
