"""Our WKB code, against OGR's."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from osgeo import ogr
from rbnc import RbncError
from rbnc.rbnc_plugin.vector.wkb import Packed, read_wkb
from vector_cases import wkb_of

# Each # is a vertex, and each @ the first of a ring.
TEMPLATES = [
    "POINT ~ (#)",
    "POINT ~ EMPTY",
    "LINESTRING ~ (#, #, #)",
    "LINESTRING ~ EMPTY",
    "POLYGON ~ ((@, #, #, @), (@, #, #, #, @))",
    "POLYGON ~ ((@, #, #, @))",
    "MULTIPOLYGON ~ (((@, #, #, @)))",
    "MULTIPOINT ~ ((#))",
    "POLYGON ~ EMPTY",
    "MULTIPOINT ~ ((#), (#))",
    "MULTILINESTRING ~ ((#, #), (#, #))",
    "MULTIPOLYGON ~ (((@, #, #, @)), ((@, #, #, @)))",
    "CIRCULARSTRING ~ (#, #, #, #, #)",
    "COMPOUNDCURVE ~ ((#, @), CIRCULARSTRING ~ (@, #, #))",
    "CURVEPOLYGON ~ (CIRCULARSTRING ~ (@, #, @), (@, #, #, @))",
    "MULTISURFACE ~ (CURVEPOLYGON ~ (CIRCULARSTRING ~ (@, #, @)))",
    "TIN ~ (((@, #, #, @)))",
    "GEOMETRYCOLLECTION ~ EMPTY",
]


def filled(template, suffix, seed, shift=0):
    random = np.random.default_rng(seed)

    def vertex():
        x, *rest = random.integers(-999, 999, 2 + len(suffix)).tolist()
        return " ".join(map(str, [x + shift, *rest]))

    first, *pieces = template.replace("~", suffix).replace("@", vertex()).split("#")
    return wkb_of(first + "".join(vertex() + piece for piece in pieces))


def collection(parts):
    return f"GEOMETRYCOLLECTION ~ ({', '.join(parts)})"


templates = st.recursive(
    st.sampled_from(TEMPLATES),
    lambda parts: st.lists(parts, min_size=1).map(collection),
    max_leaves=5,
)
geometries = st.tuples(
    templates | st.just(""), st.sampled_from(["", "Z", "M", "ZM"]), st.integers(0, 99)
)


@given(st.lists(geometries, max_size=6))
def test_shifting_the_table_shifts_every_geometry_and_changes_nothing_else(batch):
    shapes = read_wkb(Packed.of([filled(*each) for each in batch]))
    shifted = shapes.vertices + 7 * np.eye(shapes.vertices.shape[1])[0]
    assert replace(shapes, vertices=shifted).to_wkb().split() == [
        filled(*each, 7) for each in batch
    ]


@given(geometries, st.data())
def test_damaged_wkb_is_refused_or_comes_back_as_it_was(geometry, data):
    wkb = bytearray(filled(*geometry) or b"\1")
    wkb[data.draw(st.integers(0, len(wkb) - 1))] = data.draw(st.integers(0, 255))
    wkb = bytes(wkb[: data.draw(st.none() | st.integers(0, len(wkb)))])
    with suppress(RbncError):
        assert read_wkb(Packed.of([wkb])).to_wkb().split() == [wkb]


def test_a_truncated_geometry_is_named_as_damaged():
    with pytest.raises(RbncError, match="damaged"):
        read_wkb(Packed.of([wkb_of("LINESTRING (0 0, 1 1)")[:-3]]))


def test_the_older_code_for_z_is_read():
    wkb = ogr.CreateGeometryFromWkt("LINESTRING (1 2 3, 4 5 6)").ExportToWkb(ogr.wkbNDR)
    assert read_wkb(Packed.of([bytes(wkb)])).vertices.tolist() == [[1, 2, 3], [4, 5, 6]]
