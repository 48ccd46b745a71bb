"""A small satellite image: no geotransform, but RPCs by which QGIS shows it in degrees."""

import numpy as np
from rasters import own_coordinates

SIZE = 400, 300


def _terms(**given):
    """Of 1, longitude, latitude, height, their products in pairs, and so on."""
    return " ".join(str(given.get(f"c{index}", 0)) for index in range(20))


RPCS = {
    "LINE_OFF": "150",
    "SAMP_OFF": "200",
    "LINE_SCALE": "150",
    "SAMP_SCALE": "200",
    "LAT_OFF": "47",
    "LONG_OFF": "8",
    "LAT_SCALE": "0.01",
    "LONG_SCALE": "0.02",
    "HEIGHT_OFF": "500",
    "HEIGHT_SCALE": "500",
    "LINE_NUM_COEFF": _terms(c1=0.2, c2=-1, c3=0.1, c4=0.03),
    "SAMP_NUM_COEFF": _terms(c1=1, c2=0.2, c3=0.2, c7=0.02),
    "LINE_DEN_COEFF": _terms(c0=1, c1=0.01),
    "SAMP_DEN_COEFF": _terms(c0=1),
}


def rpc_image(path):
    """Its pixels hold the (column, row) of their centres."""
    return own_coordinates(path, *SIZE, edit=lambda dataset: dataset.SetMetadata(RPCS, "RPC"))


def seen_in(layer, count=4):
    """Pixel centres of a QGIS layer on such an image, and the source positions that they show."""
    from qgis.core import QgsPointXY

    box, shown = layer.extent(), []
    for across, down in np.indices((count, count)).reshape(2, -1).T / (count - 1) * 0.6 + 0.2:
        x = box.xMinimum() + (int(across * layer.width()) + 0.5) * layer.rasterUnitsPerPixelX()
        y = box.yMaximum() - (int(down * layer.height()) + 0.5) * layer.rasterUnitsPerPixelY()
        column, row = (layer.dataProvider().sample(QgsPointXY(x, y), band)[0] for band in (1, 2))
        shown.append((x, y, column, -row))
    return np.hsplit(np.array(shown), 2)
