"""Angles in degrees, minutes and seconds."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rbnc.rbnc_plugin.base.errors import RbncError
from rbnc.rbnc_plugin.gcps.angles import parse_angle
from rbnc.rbnc_plugin.gcps.cells import parse_position

SPELLINGS = [
    "{d}°{m:02}'{s}\"{side}",
    "{d}° {m}′ {s}″ {side}",
    "{side} {d} {m} {s}",
    "{d} {m} {s} {side}",
    "{d}º{m}’{s}’’{side}",
    "{sign}{d}:{m}:{s}",
    "{sign}{d}d{m}'{s}",
]


@given(
    spelling=st.sampled_from(SPELLINGS),
    parts=st.tuples(st.integers(0, 89), st.integers(0, 59), st.integers(0, 5999)),
    side=st.sampled_from("NSEWnsew"),
    mark=st.sampled_from(".,"),
)
def test_every_spelling_gives_the_angle(spelling, parts, side, mark):
    d, m, hundredths = parts
    sign = "-" * (side in "SWsw")
    text = spelling.format(d=d, m=m, s=hundredths / 100, side=side, sign=sign).replace(".", mark)
    expected = (d + m / 60 + hundredths / 360_000) * (-1 if sign else 1)
    assert parse_angle(text).degrees == pytest.approx(expected, abs=1e-12)


@pytest.mark.parametrize(
    "text", ["7", "7 30", "7°60'E", "7.5°30'E", "91°N", "-7°30'W", "N 7 E", "611000 E", "12 m", ""]
)
def test_what_is_no_angle(text):
    assert parse_angle(text) is None


@given(st.text("0179 °'\".,:-NSEWdm", max_size=14))
def test_any_text_is_an_angle_in_range_or_none(text):
    angle = parse_angle(text)
    assert angle is None or abs(angle.degrees) <= 360


@pytest.mark.parametrize(
    "x, y", [("7°30'E", "47°15'N"), ("47 15 N", "7 30 E"), ("7,5", "47.25"), ("7.5", "47°15'")]
)
def test_a_typed_position(x, y):
    assert parse_position(x, y) == (7.5, 47.25)


def test_typed_angles_come_in_the_crs():
    assert parse_position("9°E", "0°N", 25832) == pytest.approx((500000, 0), abs=1e-6)
    assert parse_position("611 000,5", "5267000", 25832) == (611000.5, 5267000)
    assert parse_position("9°E", "45°N", 4807) == pytest.approx((10, 50))  # in grads


@pytest.mark.parametrize(
    "x, y, cause",
    [
        ("", "1", "'' is neither"),
        ("7°N", "47°N", "both latitudes"),
        ("611,000", "5", "thousands"),
        ("7°E", "5267000", "Give both in degrees"),
    ],
)
def test_a_typed_mistake_is_named(x, y, cause):
    with pytest.raises(RbncError, match=cause):
        parse_position(x, y, 25832)
