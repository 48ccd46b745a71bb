"""A mapping as quads on a screen."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rbnc.rbnc_plugin.base.bounds import grid_over
from rbnc.rbnc_plugin.raster.screen_mesh import TOLERANCE, quads, visible_part

SCREEN, IMAGE = (800, 600), (0, 0, 40_000, 30_000)


def seen(angle, pixel, centre):
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    return (
        lambda xy: (xy - centre) @ turn / pixel + (400, 300),
        lambda at: (at - (400, 300)) * pixel @ turn.T + centre,
    )


@given(st.floats(0, 7), st.floats(-3, 2), st.floats(0, 1), st.floats(0, 1))
def test_the_visible_part_holds_the_view_and_little_more_at_any_zoom(angle, zoom, across, down):
    there, back = seen(angle, 10**zoom, np.array([across, down]) * IMAGE[2:])
    part = visible_part(there, IMAGE, SCREEN)
    shown = back(grid_over((0, 0, *SCREEN), 21, 21))
    shown = shown[((shown >= 0) & (shown <= IMAGE[2:])).all(axis=1)]
    assert (
        (shown >= np.add(part.bounds[:2], -1e-6)) & (shown <= np.add(part.bounds[2:], 1e-6))
    ).all()
    assert part.pixel == pytest.approx(10**zoom, rel=1e-4)
    assert part.bounds[2] - part.bounds[0] < 1500 * part.pixel


def test_an_image_out_of_view_has_no_visible_part():
    assert visible_part(seen(0, 1, np.array([-900, 0]))[0], IMAGE, SCREEN) is None


@pytest.mark.parametrize("wave, most", [(0, 1), (2, 300), (15, 4096)])
def test_the_quads_are_few_and_follow_the_mapping(wave, most):
    def bent(xy):
        return xy / 50 + wave * np.sin(xy[:, ::-1] / 3000)

    mesh = quads(bent, IMAGE, SCREEN)
    centres = mesh.corners.mean(axis=1)
    source = np.linalg.solve(
        mesh.matrices[:, :2].swapaxes(1, 2), (centres - mesh.matrices[:, 2])[..., None]
    )
    assert len(centres) <= most
    assert np.hypot(*(bent(source[..., 0]) - centres).T).max() < TOLERANCE


def test_nothing_is_drawn_beyond_a_horizon():
    mesh = quads(lambda xy: np.where(xy[:, 1:] < 15_100, xy / 50, np.nan), IMAGE, SCREEN)
    assert mesh.corners[..., 1].max() == pytest.approx(300, abs=10)
