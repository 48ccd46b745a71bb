"""The georeferenced image under a report's arrows."""

from dataclasses import replace

import numpy as np
import pytest
import rbnc
from osgeo import gdal, gdal_array
from rbnc.rbnc_plugin.coordinates.frame import SourceFrame
from rbnc.rbnc_plugin.coordinates.mask import Mask
from rbnc.rbnc_plugin.report import maps
from rbnc.rbnc_plugin.report.backdrop import backdrop

SIZE = (1200, 600)
SOURCE = np.array([[0, 0], [1200, 0], [0, -600], [1200, -600], [500, -200]])
SPOT, PLAIN = (150, -100), (900, -400)


def scan(path, dtype=np.uint8, palette=False):
    """Bright, with a dark square around SPOT."""
    values = np.full(SIZE[::-1], 200, dtype)
    values[:200, :300] = 1
    dataset = gdal_array.OpenArray(values)
    if palette:
        table = gdal.ColorTable()
        table.SetColorEntry(1, (0, 0, 90, 255))
        table.SetColorEntry(200, (250, 250, 0, 255))
        dataset.GetRasterBand(1).SetColorTable(table)
    gdal.GetDriverByName("GTiff").CreateCopy(str(path), dataset)
    return path


def turned(mask=None):
    frame = SourceFrame("pixel", size=SIZE, mask=mask)
    target = SOURCE @ np.array([[0.6, 0.8], [-0.8, 0.6]]) + (500_000, 5_000_000)
    return rbnc.fit(rbnc.ControlPoints.of(SOURCE, target, 25832, frame=frame))


def drawn(model, image, monkeypatch):
    """The finished map's red at SPOT and at PLAIN."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    monkeypatch.setattr(maps, "data_address", lambda axes: axes)
    under = backdrop(model, image, rbnc.Feedback())
    axes = maps.arrow_map(model, model.points, model.status, model.residuals, 0, (), under)
    axes.grid(False)
    canvas = FigureCanvasAgg(axes.figure)
    canvas.draw()
    x, y = axes.transData.transform(model.forward([SPOT, PLAIN])).astype(int).T
    return np.asarray(canvas.buffer_rgba())[::-1][y, x, 0]


@pytest.mark.parametrize(
    "kind", [{}, {"palette": True}, {"dtype": np.uint16}, {"dtype": np.float32}], ids=str
)
def test_the_image_lies_where_the_model_puts_it(kind, tmp_path, monkeypatch):
    spot, plain = drawn(turned(), scan(tmp_path / "a.tif", **kind), monkeypatch)
    assert spot < 90 and plain > 200


def test_what_the_mask_cuts_off_is_not_shown(tmp_path, monkeypatch):
    ring = np.array([[400, 0], [1200, 0], [1200, -600], [0, -600], [0, -300], [400, -300]], float)
    spot, plain = drawn(turned(Mask(((ring,),))), scan(tmp_path / "a.tif"), monkeypatch)
    assert spot == 255 and 200 < plain < 230


def test_another_image_is_left_out_with_a_warning(tmp_path):
    model, warnings = turned(), []
    other = replace(model, points=replace(model.points, frame=SourceFrame("pixel", size=(9, 9))))
    assert backdrop(other, scan(tmp_path / "a.tif"), rbnc.Feedback(warn=warnings.append)) is None
    assert "does not show the image. The model was fitted on" in warnings[0]


def test_the_report_does_not_replace_its_image(tmp_path):
    image = scan(tmp_path / "a.tif")
    with pytest.raises(rbnc.RbncError, match="would replace an input"):
        rbnc.write_report(turned(), image, source=image)
