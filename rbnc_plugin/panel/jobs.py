"""The panel's long jobs, each a run of our Processing algorithms on the session."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingOutputLayerDefinition,
    QgsProcessingUtils,
    QgsProject,
)

from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.mask_input import as_shown
from ..engine.settings import GEOMETRIES
from ..translation import tr
from . import drawings, edits
from .editing import Editing
from .placing import BY_HAND
from .project import map_titles
from .results import RESULT_SUFFIX
from .runner import Runner, Then
from .source import Source


def usual_output(source: Source) -> Path:
    """A name beside the layer's file that is not taken yet."""
    sheet, ending = source.sheet, ".tif" if source.is_raster else ".gpkg"
    folder = source.folder or Path(QgsProject.instance().homePath() or Path.home())
    table = source.table if sheet.base else "layer"
    if not source.is_raster and drawings.is_whole(source.layer):
        table, ending = "", ".dxf" if drawings.is_dxf(source.layer) else ending
    start = f"{sheet.label(table or sheet.path.stem)}{RESULT_SUFFIX}"
    names = (f"{start}{ending}" if n == 1 else f"{start}_{n}{ending}" for n in count(1))
    return next(path for path in map(folder.joinpath, names) if not path.exists())


def fit_parameters(editing: Editing) -> tuple[str, dict[str, Any]]:
    """The algorithm that fits the session's points, and its inputs."""
    state, layer = editing.session.state, editing.source.layer
    parameters: dict[str, Any] = {
        **_session_inputs(editing),
        "GEOMETRY": list(GEOMETRIES).index(state.settings.geometry),
        "EXACT": bool(state.settings.exact),
    }
    if not editing.source.is_raster:
        return "fitmodel", {"SOURCE": layer.id(), **parameters}
    return "georeferenceraster", {"INPUT": layer.id(), **parameters, **_mask_inputs(editing)}


def _mask_inputs(editing: Editing) -> dict[str, Any]:
    """So that the file is cut as the preview is, whatever else is saved beside the image."""
    mask, source = editing.session.points.frame.mask, editing.source
    if editing.store.holds_mask(mask):
        return {}
    if mask is None:
        return {"NO_MASK": True}
    # Unlike GeoJSON, a CSV without a CRS is not taken to be in degrees.
    path = _scratch_folder() / "mask.csv"
    path.write_text(f'WKT,id\n"{as_shown(mask, source.frame).wkt}",1\n', "ascii")
    return {"MASK": str(path)}


def georeference(editing: Editing, runner: Runner, output: str, load: bool, then: Then) -> None:
    name, parameters = fit_parameters(editing)
    loaded = QgsProcessingOutputLayerDefinition(output, QgsProject.instance() if load else None)
    title = tr("Georeferencing")
    if editing.source.is_raster:
        runner.run(title, name, {**parameters, "OUTPUT": loaded}, then)
        return
    model = str(_scratch_folder() / "model.json")
    layer, mover = editing.source.layer, "transformvector"
    moving: dict[str, Any] = {"INPUT": layer.id(), "OUTPUT": loaded}
    if drawings.is_dxf(layer):
        moving = {"INPUT": drawings.file_of(layer), "OUTPUT": output}
        then = partial(_show_drawing, output, editing.session.points.crs, then)
    elif drawings.is_whole(layer):
        mover = "transformvectors"
        moving = {"LAYERS": drawings.tables(drawings.file_of(layer)), "OUTPUT": output}
    moving["MODEL"] = model
    if "DEM" in parameters:
        moving["DEM"] = parameters["DEM"]
    runner.run(
        title,
        name,
        {**parameters, "MODEL": model},
        lambda _: runner.run(title, mover, moving, then),
    )


def _show_drawing(path: str, crs: str | None, then: Then, outputs: dict[str, Any]) -> None:
    """Processing would load one kind of geometry, and without the CRS."""
    drawings.add_layers(path, QgsCoordinateReferenceSystem.fromWkt(crs or ""))
    then(outputs)


def find_points(editing: Editing, runner: Runner, reference: Any, feedback: Feedback) -> None:
    parameters = {
        "INPUT": editing.source.layer.id(),
        "REFERENCE": reference.id(),
        **_session_inputs(editing),
        "OUTPUT": str(_scratch_folder() / "matches.gpkg"),
    }
    if not editing.fitter.outcome.model and (rough := editing.placing.points_by_hand()):
        state = replace(editing.session.state, points=rough)
        parameters.pop("PICK", None)
        parameters["GCP_FILE"] = str(editing.store.file_for_algorithms(state, _scratch_folder()))
    name = "matchpoints" if editing.source.is_raster else "matchvectors"
    runner.run(tr("Finding points"), name, parameters, partial(_add_matches, editing, feedback))


def _add_matches(editing: Editing, feedback: Feedback, outputs: dict[str, Any]) -> None:
    before = editing.session.points
    try:
        matches = editing.store.read(outputs["OUTPUT"])
        rough = [row for row, name in enumerate(matches.ids) if BY_HAND in name]
        points = edits.with_matches(before, edits.without(matches, rough))
    except RbncError as error:
        feedback.warn(str(error))
        return
    editing.look_for_layer()
    editing.session.change(tr("Find more points"), points, [])
    message = tr("Found {} points.").format(len(points) - len(before))
    if outdone := int(before.enabled.sum() - points.enabled[: len(before)].sum()):
        message += " " + tr("They are more precise than {} of yours, now disabled.").format(outdone)
    feedback.info(message)


def _session_inputs(editing: Editing) -> dict[str, Any]:
    """The parameters that hand an algorithm the points and the DEM."""
    parameters = {"DEM": editing.dem.id()} if editing.dem is not None else {}
    if editing.session.points.enabled.any():
        parameters["GCP_FILE"] = _points_file(editing)
    elif len(map_titles(editing.source)) > 1:  # or another map's points would serve
        parameters["PICK"] = editing.source.sheet.title or "1"
    return parameters


def _points_file(editing: Editing) -> str:
    return str(editing.store.file_for_algorithms(editing.session.state, _scratch_folder()))


def _scratch_folder() -> Path:
    """Processing removes it when QGIS ends."""
    return Path(tempfile.mkdtemp(dir=QgsProcessingUtils.tempFolder()))
