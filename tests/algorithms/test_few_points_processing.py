"""Few points through Processing: the map's projection, the rigid fit, and points to re-check."""

import numpy as np
import pytest
import rbnc
from planted import noise, pixels
from qgis.core import QgsProject, QgsVectorLayerUtils
from rbnc.rbnc_plugin.coordinates.crs import reprojection

CORNERS = np.array([[0.0, 0], [1000, 0], [1000, -1000], [0, -1000]])


@pytest.fixture
def fit(run, tmp_path):
    def fit(source, target, crs, **parameters):
        rbnc.write_gcps(rbnc.ControlPoints.of(source, target, crs), tmp_path / "sheet.points")
        paths = {"GCP_FILE": str(tmp_path / "sheet.points"), "MODEL": str(tmp_path / "model.json")}
        return run("fitmodel", **paths, **parameters)

    return fit


def test_the_maps_own_projection_places_its_middle(fit):
    def truth(source):
        return reprojection("EPSG:3035", "EPSG:4326")(source * 3000 + (3e6, 5e6))

    middle = np.array([[500.0, -300]])
    known = rbnc.load(fit(CORNERS, truth(CORNERS), 4326, MAP_CRS="EPSG:3035")["MODEL"])
    assert known.inverse(truth(middle)) == pytest.approx(middle, abs=0.01)
    unknown = rbnc.load(fit(CORNERS, truth(CORNERS), 4326)["MODEL"])
    assert unknown.inverse(truth(middle)) != pytest.approx(middle, abs=1)


def test_the_rigid_fit_is_the_last_choice(fit):
    model = rbnc.load(fit(CORNERS, CORNERS * 1.001 + (5e5, 59e5), 25832, GEOMETRY=6)["MODEL"])
    assert np.ptp(model.forward(CORNERS), axis=0) == pytest.approx([1000, 1000], abs=1e-6)


@pytest.mark.parametrize("output", ["TEMPORARY_OUTPUT", "residuals.gpkg", "residuals.shp"])
def test_points_to_recheck_stand_out_and_are_labelled(fit, output, tmp_path):
    source = pixels(9)
    target = 2 * source + noise(9) + (5e5, 59e5)
    target[6] = target[1]
    output = output if output.isupper() else str(tmp_path / output)
    QgsProject.instance().clear()
    fit(source, target, 25832, RESIDUALS=output, load=True)
    (layer,) = QgsProject.instance().mapLayers().values()
    kinds, _ = QgsVectorLayerUtils.getValues(layer, layer.renderer().classAttribute())
    assert kinds == ["used", "recheck", *["used"] * 4, "blunder", "used", "used"]
    sizes = {one.value(): one.symbol().size() for one in layer.renderer().categories()}
    assert sizes["recheck"] == sizes["blunder"] > 1.5 * sizes["used"]
    (rule,) = layer.labeling().rootRule().children()
    labelled = [
        point[rule.settings().fieldName] for point in layer.getFeatures(rule.filterExpression())
    ]
    assert (layer.labelsEnabled(), labelled) == (True, ["2", "7"])
