"""Finding each image's model: the one given, a saved one, or a fit to its control points."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ...base.errors import RbncError
from ...base.feedback import Feedback
from ...coordinates.frame import SourceFrame
from ...coordinates.raster_source import raster_frame
from ...engine.accuracy import Accuracy
from ...engine.settings import Settings
from ...gcps.read import read_gcps
from ...gcps.sidecars import sidecar_of
from ...model.fitting import fit
from ...model.model import Model, load
from ...model.points import ControlPoints
from ...runtime.output import PathLike
from ...runtime.raster_file import open_raster
from ...runtime.raster_names import RasterName, raster_name

ENDING = ".rbnc.json"


def given_sheets(sheets: Any) -> dict[RasterName, Any]:
    """Each image once, with its model, the path of that, or None. See `sheets` in `mosaic`."""
    if isinstance(sheets, (str, os.PathLike)):
        raise RbncError(f"A mosaic takes a list of images, not the one name {sheets}.")
    given = {}
    for sheet in sheets.items() if isinstance(sheets, Mapping) else sheets:
        image, model = sheet if isinstance(sheet, (tuple, list)) else (sheet, None)
        if not isinstance(model, (Model, str, os.PathLike, type(None))):
            raise RbncError(f"{image} needs a model or its file, not {type(model).__name__}.")
        given[raster_name(image)] = model
    return given


def with_known_models(given: dict[RasterName, Any], models: Any) -> dict[RasterName, Any]:
    """`given`, with a model or its file wherever one is found. See `models` in `mosaic`."""
    named, folder = (models, None) if isinstance(models, Mapping) else ({}, models)
    if folder is not None and not os.path.isdir(folder):
        raise RbncError(f"There is no folder {folder}.")
    users: dict[str, RasterName] = {}
    for image in (image for image, model in given.items() if model is None):
        path = Path(os.path.abspath(image))
        names = (name for name in (path.name, path.stem) if name in named)
        files = (str(file) for file in _model_files(path, folder) if os.path.isfile(file))
        found = next(chain(names, files), None)
        if found and users.setdefault(found, image) != image:
            raise RbncError(
                f"The model {found} could belong to {users[found]} or to {image}. Put each model "
                f"beside its image, named as in {path.name}{ENDING}."
            )
    return {**given, **{image: named.get(found, found) for found, image in users.items()}}


def _model_files(image: Path, folder: PathLike | None) -> Iterator[Path]:
    """The likeliest first. The folder tool repeats the images' subfolders in its output."""
    parts = image.parent.parts[1:]
    inside = [Path(folder, *parts[start:]) for start in range(len(parts) + 1)] if folder else []
    for parent in (*inside, image.parent):
        yield parent / f"{image.name}{ENDING}"
        yield parent / f"{image.stem}{ENDING}"


@dataclass(frozen=True)
class ModelSource:
    """Opens and fits models. Those in files take no memory while their sheets wait."""

    dem: Any
    gcp_crs: Any
    settings: Settings | None

    def opened(self, model: Model | PathLike) -> Model:
        return model if isinstance(model, Model) else load(model, self.dem)

    def fitted(self, image: RasterName, feedback: Feedback) -> Model:
        frame = raster_frame(open_raster(image))
        by_sensor = frame.rpcs is not None and self.dem is not None
        if sidecar_of(image) or frame.view_gcps is not None or by_sensor:
            points = read_gcps(image, crs=self.gcp_crs, feedback=feedback)
            return fit(points, dem=self.dem, settings=self.settings, feedback=feedback)
        if frame.geotransform:
            return _left_in_place(frame, feedback)
        raise RbncError(f"It has neither a model ({Path(image).stem}{ENDING}) nor control points.")


def _left_in_place(frame: SourceFrame, feedback: Feedback) -> Model:
    """For a raster that is georeferenced already. It has no control points, and no known error."""
    corners = frame.from_pixels(np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * frame.size)
    points = ControlPoints.of(corners, corners, frame.crs, frame=frame)
    plain = Settings(method="geometric", geometry="affine", validate=False)
    model = fit(points, settings=plain, feedback=feedback.muted())
    unused = replace(points, enabled=np.zeros(4, bool))
    return replace(model, points=unused, accuracy=Accuracy(), uncertainty=None)
