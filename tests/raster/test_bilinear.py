"""The quick resampler for 8-bit pictures gives what GDAL's gives."""

import numpy as np
import pytest
import rbnc
from hypothesis import example, given, settings
from hypothesis import strategies as st
from rasters import fitted, tilted, turned, warped, write
from rbnc.rbnc_plugin.raster.bilinear import draw_bilinear
from rbnc.rbnc_plugin.raster.patches import Patch, Window

NOISE = np.random.default_rng(0).choice(np.array([0, 1, 90, 254, 255], np.uint8), (4, 150, 200))


def exact(pixels, x, y):
    _, height, width = pixels.shape
    x, y = np.clip(x - 0.5, 0, width - 1), np.clip(y - 0.5, 0, height - 1)
    left, top = x.astype(int), y.astype(int)
    return sum(
        pixels[:, np.minimum(top + down, height - 1), np.minimum(left + across, width - 1)] * s * t
        for across, s in enumerate((1 - x % 1, x % 1))
        for down, t in enumerate((1 - y % 1, y % 1))
    )


@settings(max_examples=25)
@example(bands=4, step=2, size=(120, 60), angle=5.508334261670063)
@given(
    bands=st.integers(1, 4),
    step=st.sampled_from([1, 2, 3, 16]),
    size=st.tuples(st.integers(1, 400), st.integers(1, 400)),
    angle=st.floats(0.1, 6),
)
def test_values_are_near_the_exact_ones_at_full_contrast(bands, step, size, angle):
    def source(columns, rows):
        turn = (columns + 1j * rows[:, None] - 30 - 20j) * 0.7 * np.exp(1j * angle) + 50 + 40j
        return np.stack([turn.real, turn.imag], axis=-1)

    window, pixels = Window(0, 0, *size), NOISE[:bands]
    patch = Patch(
        window, step, source(*window.centres(step, 1)), np.ones(2), Window(0, 0, 200, 150)
    )
    drawn = np.zeros((bands + 1, *size[::-1]), np.uint8)
    draw_bilinear(drawn, pixels, patch)
    x, y = np.moveaxis(source(*window.centres()), -1, 0)
    depth = np.min([x, y, 200 - x, 150 - y], axis=0)
    # Rounding two weights and the result costs a half each. The weights' product multiplies up to
    # twice the contrast, so it costs a whole. All four hardly ever peak together.
    errors = np.abs(drawn[:-1] - exact(pixels, x, y))[:, depth > 1e-3]
    assert errors.max() < 2.5 and (errors > 2.1).sum() <= 1 + errors.size / 1e4
    assert (drawn[-1, depth > 1e-3] == 255).all() and not drawn[:, depth < -1e-3].any()


@pytest.mark.parametrize("truth", [turned(33), tilted(-20)])
def test_bytes_come_out_as_the_same_picture_in_16_bits(tmp_path, truth):
    narrow, wide = (
        write(tmp_path / f"{kind}.tif", NOISE[:3].astype(kind)) for kind in ("uint8", "uint16")
    )
    model = fitted(narrow, truth, part=(0, 0.4, 1, 1))
    ours, gdals = warped(model, narrow, "a.tif"), warped(model, wide, "b.tif")
    assert (ours.shown != gdals.shown).sum() <= 2
    differences = (ours.planes[:3] - gdals.planes[:3].astype(int))[:, ours.shown & gdals.shown]
    assert np.abs(differences).max() <= 2 and abs(differences.mean()) < 0.02


def test_a_png_that_is_damaged_in_its_middle_is_an_error(tmp_path):
    image = write(tmp_path / "a.png", np.tile(NOISE[:3], (1, 4, 4)), driver="PNG")
    model, content = fitted(image, turned(5)), image.read_bytes()
    image.write_bytes(content[: len(content) // 2] + content[-12:])
    with pytest.raises(rbnc.RbncError, match="Cannot read"):
        warped(model, image)
