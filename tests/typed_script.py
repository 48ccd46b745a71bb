"""A user's script, which `make lint` has mypy check against the public names. It is not run."""

import rbnc
from typing_extensions import assert_type

points = assert_type(rbnc.read_gcps("sheet.jpg"), rbnc.ControlPoints)
model = assert_type(rbnc.fit(points, settings=rbnc.Settings(exact=True)), rbnc.Model)
assert_type(model.accuracy.mean_error, float)
assert_type(rbnc.load("sheet.rbnc.json"), rbnc.Model)
assert_type(rbnc.adjust_images(["a.jpg", "b.jpg"]), dict[str, rbnc.Model])
rbnc.warp_raster(model, "sheet.jpg", "sheet.tif", feedback=rbnc.Feedback())

# Each of these mistakes must be found, since an ignore that is not needed is an error.
rbnc.warp_raster(model, "sheet.jpg")  # type: ignore[call-arg]
rbnc.warp(model)  # type: ignore[attr-defined]
