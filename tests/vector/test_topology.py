"""Valid stays valid, and touching stays touching."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import ogr
from rbnc.rbnc_plugin.base.arrays import as_complex
from rbnc.rbnc_plugin.vector import files, mover
from rbnc.rbnc_plugin.vector.contacts import VertexIndex
from vector_cases import ORIGIN, oblique_model, sheet_model, vertices


def polygon(*rings):
    closed = (np.vstack([ring, ring[0]]).tolist() for ring in rings)
    texts = ("({})".format(", ".join(f"{x!r} {y!r}" for x, y in ring)) for ring in closed)
    return "POLYGON ({})".format(", ".join(texts))


def frames(count, inverse=False):
    """Mappings from a square of about 8 by 8 onto the sheet, which round no small number."""
    random = np.random.default_rng(0)
    for _ in range(count):
        (x, y), corner = random.integers(3, 9, 2), random.integers((80, -260), (300, -170))
        matrix = np.array([[x, y], [-y, x]])
        yield lambda *xy, m=matrix, c=corner + inverse * ORIGIN: np.array(xy, float) @ m + c


@pytest.mark.parametrize("inverse", [False, True])
@pytest.mark.parametrize("model", [sheet_model, oblique_model])
def test_a_hole_that_touches_its_shell_in_mid_edge_still_does(move, model, inverse):
    wkts = [
        polygon(at((0, 0), (8, 0), (8, 6), (0, 6)), at((3, 0), (4, 2), (2, 2)))
        for at in frames(30, inverse)
    ]
    if inverse and model is oblique_model:
        wkts = [wkt.replace(" 1199", " 1200") for wkt in wkts]  # in front of the camera
    assert all(ogr.CreateGeometryFromWkt(wkt).IsValid() for wkt in wkts)
    for placed in move(model(), wkts, inverse=inverse):
        assert placed.IsValid()
        shell, hole = map(vertices, placed)
        assert (shell == hole[0]).all(axis=1).any()


@pytest.mark.parametrize("held", [True, False])
def test_a_t_junction_leaves_no_sliver_also_across_batches(move, held, monkeypatch):
    monkeypatch.setattr(mover, "BATCH_FEATURES", 7)
    monkeypatch.setattr(files, "BATCH_FEATURES", 2)
    monkeypatch.setattr(mover, "_HELD_BYTES", 10**8 * held)
    parts = [[(0, 0), (8, 0), (8, -2), (0, -2)], [(0, 0), (3, 0), (3, 4), (0, 4)]]
    parts.append([(3, 0), (8, 0), (8, 4), (3, 4)])
    placed = move(sheet_model(), [polygon(at(*part)) for part in parts for at in frames(12)])
    for south, west, east in zip(placed[:12], placed[12:24], placed[24:]):
        assert south.Touches(west)
        assert south.Touches(east)
        whole = south.Union(west).Union(east)
        assert (whole.GetGeometryName(), whole.GetGeometryCount()) == ("POLYGON", 1)


def test_a_road_still_ends_on_its_road_and_a_post_stands_on_it(move):
    wkts = ["LINESTRING Z (10 -20 0, 390 -210 38)", "LINESTRING (70 -50, 70 -200)"]
    road, side_road, post = move(sheet_model(), [*wkts, "POINT (310 -170)"])
    assert road.Touches(side_road)
    assert road.Contains(post)
    heights = {point[:2]: point[2] for point in road.GetPoints()}
    assert heights[post.GetPoint_2D()] == pytest.approx(30)


@pytest.mark.parametrize("gap", [1e-6, 1e-4, 2e-3])
def test_near_misses_and_slivers_stay_valid(move, gap):
    wkts = []
    for at in frames(20):
        shell = at((0, 0), (8, 0), (8, 6), (0, 6))
        wkts.append(polygon(shell, at((3, gap), (4, 2), (2, 2))))
        wkts.append(polygon(at((0, 0), (8, 0), (8, 6), (5, gap), (0, 6))))  # a notch
        wkts.append(polygon(at((0, 0), (8, 0), (8, 6), (5.3, 30 * gap))))  # a thin wedge
        wkts.append(polygon(at((0, 0), (8, 0), (7.1, gap), (1.7, gap))))
    assert all(ogr.CreateGeometryFromWkt(wkt).IsValid() for wkt in wkts)
    assert [wkt for wkt, each in zip(wkts, move(sheet_model(), wkts)) if not each.IsValid()] == []


def test_a_junction_that_was_rounded_to_a_thousandth_keeps_its_gap(move):
    road, post = move(sheet_model(), ["LINESTRING (10 -20, 390 -210)", "POINT (123 -76.501)"])
    assert road.Distance(post) == pytest.approx(0.0018, rel=0.55)


@given(st.integers(0, 10**6), st.integers(2, 300), st.sampled_from([1, 50, 1e9]))
def test_the_index_finds_what_trying_every_pair_finds(seed, count, stray):
    random = np.random.default_rng(seed)
    xy = random.integers(-9, 9, (count, 2)) * np.where(random.random((count, 1)) < 0.1, stray, 1.0)
    places = as_complex(xy)
    starts, ends = random.choice(places[np.abs(places) < 1e6], (2, 40)) + np.array([[0], [0.5]])
    with np.errstate(all="ignore"):
        found = VertexIndex(xy, 3, distinct=False).beside(starts, ends, *np.full((2, 40), 0.3137))
    spans = (ends - starts)[:, None]
    seen = (places - starts[:, None]) * spans.conj() / np.abs(spans)
    near = (abs(seen.imag) <= 0.3137) & (seen.real > 0.3137) & (seen.real < abs(spans) - 0.3137)
    assert sorted(zip(found.edges, found.vertices)) == sorted(map(tuple, np.argwhere(near)))
