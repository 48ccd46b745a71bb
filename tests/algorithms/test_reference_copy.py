"""A run has its own copy of the reference layer."""

import numpy as np
import rbnc
from map_server import CORNER, PIXEL, serving
from matched_pair import COPY, LAND, VALUES
from qgis.core import (
    QgsApplication,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProject,
    QgsRasterLayer,
)
from rbnc.benchmarks.pairs import save


def test_the_reference_may_leave_the_project_during_a_run(processing, tmp_path):
    (scans := tmp_path / "scans").mkdir()
    clicks = COPY.clicks(4)
    for name in "ab":
        rough = rbnc.ControlPoints.of(clicks.source, CORNER + PIXEL * clicks.target, 3857)
        rbnc.write_gcps(rough, f"{save(scans / f'{name}.tif', VALUES)}.points")
    context, feedback, project = QgsProcessingContext(), QgsProcessingFeedback(), QgsProject()
    context.setProject(project)
    algorithm = QgsApplication.processingRegistry().createAlgorithmById("rbnc:georeferencefolder")
    with serving(LAND) as server:
        tiles = project.addMapLayer(QgsRasterLayer(server.xyz(), "base map", "wms"))
        in_python = rbnc.as_reference(tiles)
        given = {"INPUT": str(scans), "REFERENCE": tiles.id(), "OUTPUT": str(tmp_path / "out")}
        assert algorithm.prepare(given, context, feedback)
        project.removeMapLayer(tiles.id())
        assert len(algorithm.runPrepared(given, context, feedback)["SHEETS"]) == 2
        algorithm.postProcess(context, feedback)
        results = rbnc.georeference_folder(scans, tmp_path / "python", reference=in_python)
    assert np.all([each.points > 100 for each in results])
