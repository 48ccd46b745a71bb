"""Where the other end of a new point is expected."""

import numpy as np
import rbnc
from rbnc.rbnc_plugin.assess.suggest import predict_source, predict_target


def inside(ring, position):
    edges, to_position = np.diff(ring, axis=0), position - ring[:-1]
    return len(set(np.sign(edges[:, 0] * to_position[:, 1] - edges[:, 1] * to_position[:, 0]))) == 1


def test_both_ellipses_hold_about_19_new_points_in_20_also_in_degrees():
    random = np.random.default_rng(1)
    source = random.uniform(0, 1000, (500, 2))
    noisy = source + random.normal(0, (0.5, 2), source.shape)
    target = noisy @ np.array([[2e-5, 5e-6], [-1e-5, 1e-5]]) + (10, 60)
    model = rbnc.fit(source[:200], target[:200], 4326)
    pairs = list(zip(source[200:], target[200:]))
    on_map = np.mean([inside(predict_target(model, s).ellipse, t) for s, t in pairs])
    on_image = np.mean([inside(predict_source(model, t).ellipse, s) for s, t in pairs])
    assert 0.9 < on_map < 0.99 and 0.9 < on_image < 0.99
