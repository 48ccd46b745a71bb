"""Sheets cut from one known map, each with a black collar, and their exact models."""

import numpy as np
import rbnc
from rasters import Result, fitted, write

ORIGIN = np.array([500_000.0, 5_400_000.0])
COLLAR = 10


def scene(xy):
    """(3, ...) bright colours that vary smoothly, at map positions (..., 2)."""
    x, y = np.moveaxis(xy - ORIGIN, -1, 0)
    return 170 + 60 * np.stack([np.sin(x / 40), np.cos(y / 50), np.sin((x + y) / 70)])


def sheet(
    path, left, top=0, size=(100, 80), *, pixel=1.0, turn=0.0, paint=None, crs=32632, **options
):
    """(path, model) of a sheet whose map begins `left` and `top` metres from the origin.

    `size` is in metres. `paint` takes the RGB planes and gives those to save. The mask is saved.
    """
    c, s = np.cos(np.radians(turn)), np.sin(np.radians(turn))
    matrix, corner = np.array([[c, s], [-s, c]]) * pixel, ORIGIN + np.array([left, -top])
    collar = COLLAR + round(max(size) / pixel * abs(s))
    columns, rows = (round(side / pixel) + 2 * collar for side in size)
    start = np.array([collar, -collar])

    def to_map(source):
        return (source - start) @ matrix + corner

    ground = to_map((np.indices((rows, columns)).T[..., ::-1].swapaxes(0, 1) + 0.5) * (1, -1))
    inside = (np.abs((ground - corner) * (1, -1) / size - 0.5) < 0.5).all(axis=-1)
    planes = np.rint(scene(ground) * inside).astype(np.uint8)
    if paint is None:
        options.setdefault("options", ["PHOTOMETRIC=RGB"])
    write(path, planes if paint is None else paint(planes), **options)
    frame = np.array([[0, 0], [1, 0], [1, -1], [0, -1]]) * size
    rbnc.save_mask(path, frame @ np.linalg.inv(matrix) + start)
    return path, fitted(path, to_map, crs, nodes=3, geometry="affine", validate=False)


def flat(value, dtype=np.uint8):
    """A `paint` of one band with one value."""
    return lambda planes: np.full(planes.shape[1:], value, dtype)


def joined(sheets, name="mosaic.tif", **options):
    path = sheets[0][0].with_name(name)
    rbnc.mosaic(sheets, path, **options)
    return Result(path)


def along(result, xs, y=40):
    """The first band at these metres east of the origin."""
    return result.at(ORIGIN + np.array([[x, -y] for x in xs]))[:, 0].tolist()
