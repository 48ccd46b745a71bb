"""Each map of a mosaic with its model: the one given, a saved one, or a fit to its points."""

from __future__ import annotations

import os
import uuid
from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ...base.errors import RbncError, about_sheet
from ...base.feedback import Feedback
from ...engine.settings import Settings
from ...model.fitting import fit
from ...model.model import Model, load
from ...runtime.output import PathLike, together
from ...runtime.raster_names import RasterName, raster_name
from ...sheet.models import FoundModel, accepts, left_in_place
from ...sheet.sheet import MODEL, Sheet
from ..records import Record

_POINTS_IN_MEMORY, _LEAST_POINTS = 200_000, 1000  # of all models, and as each counts at least


@dataclass(frozen=True, eq=False)
class Given:
    """An entry in `mosaic`'s list of sheets."""

    image: RasterName | Sheet
    model: Model | PathLike | None
    mask: Any = None
    shares_scan: bool = False  # with another entry, that has a model of its own
    file: PathLike | None = None  # that `model` was loaded from


def given_sheets(sheets: Any, masks: Mapping[Any, Any] | None = None) -> list[Given]:
    """Each pair of an image and a model once. See `sheets` and `masks` in `mosaic`."""
    if isinstance(sheets, (str, os.PathLike)):
        raise RbncError(f"A mosaic takes a list of images, not the one name {sheets}.")
    pairs: dict[Any, None] = {}
    for sheet in sheets.items() if isinstance(sheets, Mapping) else sheets:
        image, model = sheet if isinstance(sheet, (tuple, list)) else (sheet, None)
        if not isinstance(model, (Model, str, os.PathLike, type(None))):
            raise RbncError(f"{image} needs a model or its file, not {type(model).__name__}.")
        pairs[image if isinstance(image, Sheet) else raster_name(image), model] = None
    uses = Counter(image for image, _model in pairs)
    own = {raster_name(image): mask for image, mask in (masks or {}).items()}
    for image in (image for image in own if uses[image] != 1):
        fault = "is listed with several models" if uses[image] else "is not among the sheets"
        raise RbncError(f"There is a mask for {image}, which {fault}.")
    return [Given(image, model, own.get(image), uses[image] > 1) for image, model in pairs]


def fits_in_memory(model: Model, count: int) -> bool:
    """Whether `count` such models do. A thousand, or those with a DEM, wait in files."""
    return not model.terrain and count * max(len(model.points), _LEAST_POINTS) <= _POINTS_IN_MEMORY


def naming(name: str, feedback: Feedback) -> Feedback:
    """Feedback that names the sheet in warnings, and drops the rest of its log."""
    return replace(feedback.muted(), warn=lambda text: feedback.warn(f"Sheet {name}: {text}"))


@dataclass(frozen=True)
class ModelSource:
    """Finds, opens and fits models. The options are those of `mosaic`."""

    dem: Any
    models: PathLike | Mapping[str, Model] | None = None
    gcp_crs: str | None = None
    settings: Settings | None = None
    _users: dict[Any, Sheet] = field(default_factory=dict)  # of each model that was found

    def opened(self, model: Model | PathLike) -> Model:
        return model if isinstance(model, Model) else load(model, self.dem)

    def maps_of(self, given: Given, scan: Sheet, feedback: Feedback) -> list[Given]:
        """Each with its `Sheet` and its `Model`. An image with no model stands for all its maps."""
        if given.model is not None:
            model = self.opened(given.model)
            file = given.file if isinstance(given.model, Model) else given.model
            return [
                replace(given, image=scan.holding(model.points) or scan, model=model, file=file)
            ]
        found, bare = list[Given](), list[str]()
        for sheet in scan.with_pages():
            with about_sheet(sheet.label(str(sheet.path))):
                own, file = self._model_of(sheet, naming(sheet.name, feedback))
            if own is None:
                bare.append(sheet.name)
            else:
                mask = given.mask if sheet.name == scan.name else None
                found.append(Given(sheet, own, mask, file=file))
        if not found:
            raise RbncError(f"It has neither a model ({scan.stem}{MODEL}) nor control points.")
        if bare:
            feedback.warn(f"Left out, for want of control points: {', '.join(bare)}.")
        return found

    def shelved(self, given: Given, count: int, scratch: Path | None) -> Model | PathLike:
        """The model of one of `count` sheets, or a file in which it waits to be drawn."""
        model = self.opened(given.model or "")
        if scratch is None or fits_in_memory(model, count):
            return model
        if given.file is not None:
            return given.file
        with together():  # a caller's outputs are held back, but this file is needed now
            model.save(file := scratch / f"{uuid.uuid4().hex}.json")
        return file

    def _model_of(self, sheet: Sheet, feedback: Feedback) -> tuple[Model | None, Path | None]:
        points = sheet.read_points(self.gcp_crs, feedback)
        by_sensor = sheet.frame.rpcs is not None and self.dem is not None
        for found in self._candidates(sheet):
            if accepts(sheet, points, found, feedback):
                self._claim(found.name, sheet)
                return found.model, found.file
        if len(points) or by_sensor:
            settings = sheet.settings(self.settings)
            return fit(points, dem=self.dem, settings=settings, feedback=feedback), None
        in_place = sheet.frame.geotransform and not sheet.title
        return left_in_place(points.frame, feedback) if in_place else None, None

    def _candidates(self, sheet: Sheet) -> Iterator[FoundModel]:
        """The likeliest first. The folder tool repeats the images' subfolders in its output."""
        names, beside = (sheet.name, sheet.stem), Path(os.path.abspath(sheet.path)).parent
        named = self.models if isinstance(self.models, Mapping) else {}
        yield from (FoundModel(name, named[name], None, True) for name in names if name in named)
        places = [(beside, Path())]
        if isinstance(self.models, (str, os.PathLike)):
            folder, parts = Path(os.path.abspath(self.models)), beside.parts[1:]
            places[:0] = [(folder, Path(*parts[start:])) for start in range(len(parts) + 1)]
        for folder, inside in places:
            for record in (Record(folder, (inside / name).as_posix()) for name in names):
                if os.path.isfile(file := record.files[1]) and not record.is_of_other_pixels(sheet):
                    in_its_place = folder == beside or bool(inside.parts)
                    yield FoundModel(str(file), load(file, self.dem), file, in_its_place)

    def _claim(self, model: str, sheet: Sheet) -> None:
        if (first := self._users.setdefault(model, sheet)) is not sheet:
            one, other = sorted(map(os.fspath, (first, sheet)))
            raise RbncError(
                f"The model {model} could belong to {one} or to {other}. Put each model beside "
                f"its image, named as in {sheet.name}{MODEL}."
            )
