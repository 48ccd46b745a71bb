"""`adjust_images`: from the images of a series and their points to models that meet."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..base.errors import RbncError, about_sheet
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from ..coordinates.crs import to_wkt
from ..engine.settings import Settings
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.optional import require
from ..runtime.raster_names import raster_name
from ..sheet.sheet import Sheet, labelled
from .adjust import adjusted_models, past_failures, tell_of_unused_settings, tell_warnings
from .first_models import SheetFits
from .flight.members import FlightOptions, Placed, did_fly, may_have_flown
from .tie_search import TieSearch
from .ties import Ties, given_ties, on_their_images, with_own_names, without_stand_ins


def adjust_images(
    images: Iterable[Any] | Mapping[str, Any],
    *,
    points: Mapping[str, ControlPoints] | None = None,
    ties: Any = None,
    overlaps: bool = True,
    corners: bool = True,
    crs: Any = None,
    dem: Any = None,
    settings: Settings | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> dict[str, Model]:
    """Find ties between images, adjust them together, and return each one's model by its name.

    An image that nothing holds, or whose points cannot be fitted, is left out, with a warning.
    Photos with GPS tags are adjusted as a flight, and need no points.

    images: Paths or raster layers, which are then named by their files without the ending; or a
        dictionary of them by name. Further maps on a scan take part too, as in "atlas (inset)".
    points: Control points by name. An image that is not in it has those saved beside it, if any.
    ties: Your own, as `adjust` takes them, or a CSV file with the columns tie, sheet, x and y.
    overlaps: Whether to find ties by matching where images overlap. This needs SciPy.
    corners: Whether to take ties from the corners and edges that the images' masks share.
    crs: The control points', where their files name none.
    dem: A raster of heights, for aerial, drone or satellite frames.
    settings: As for `adjust`.
    feedback: Receives the progress and the log, and can cancel.
    """
    sheets, own = sheets_by_name(images, feedback), dict[str, ControlPoints]()
    warnings = replace(feedback.muted(), warn=feedback.warn)
    for name, sheet in sheets.items():
        feedback.step(0.05 * len(own) / len(sheets))
        with about_sheet(name):
            if (given := (points or {}).get(name)) is None:
                own[name] = sheet.read_points(to_wkt(crs), warnings)
            else:
                mask = given.frame.mask or sheet.read_mask()
                own[name] = replace(given, frame=replace(sheet.frame, mask=mask))
    paths = {name: sheet.path for name, sheet in sheets.items()}
    marks = with_own_names(given_ties(ties, feedback), paths)
    fits = SheetFits(dem, settings)

    def attempt(left: Mapping[str, ControlPoints], ties: Ties) -> dict[str, Model]:
        some = {name: sheets[name] for name in left}
        return tied_together(some, dict(left), ties, fits, feedback, overlaps, corners)

    photos = {name: own[name] for name in may_have_flown(sheets) if overlaps}
    models, reasons = flown(
        sheets, photos, marks, FlightOptions(dem, None, None, fits.settings), feedback
    )
    rest = {name: each for name, each in own.items() if name not in models}
    if not (models or reasons) or any(map(len, rest.values())):
        models.update(past_failures(attempt, rest, marks, feedback))
    elif not models:
        raise RbncError(f"No photo could be placed. {next(iter(reasons.values()))}")
    else:
        for name in rest:
            feedback.warn(f"{name} was left out. {reasons.get(name, 'Nothing holds it.')}")
    tell_warnings(models, feedback)
    return models


def flown(
    sheets: Mapping[str, Sheet],
    points: Mapping[str, ControlPoints],
    ties: Ties,
    options: FlightOptions,
    feedback: Feedback,
) -> Placed:
    """The photos that have `points`, perhaps none, if they are a flight. Else nothing."""
    if not did_fly(points):
        return Placed({}, {})
    require("scipy", "Placing a flight")
    from .flight.job import place_flights

    tell_of_unused_settings(options.settings, True, feedback)
    points, ties = without_stand_ins(points, ties)
    return place_flights(sheets, points, on_their_images(ties, sheets), options, feedback)


def tied_together(
    sheets: dict[str, Sheet],
    points: dict[str, ControlPoints],
    ties: Ties,
    fits: SheetFits,
    feedback: Feedback,
    overlaps: bool = True,
    corners: bool = True,
) -> dict[str, Model]:
    """The adjusted models of the sheets that are held, through `ties` and those that are found."""
    points, ties = without_stand_ins(points, on_their_images(ties, sheets))
    if overlaps or corners:
        search = TieSearch(sheets, points, ties, fits, feedback.part(0.05, 0.7))
        ties = {**search.find(overlaps, corners), **ties}
    return adjusted_models(points, ties, fits, True, feedback.part(0.7, 1))


def sheets_by_name(
    images: Iterable[Any] | Mapping[str, Any], feedback: Feedback
) -> dict[str, Sheet]:
    """Every map on the images. One that is a `Sheet` already stands for itself alone."""
    sheets = {}
    for name, image in (images if isinstance(images, Mapping) else named_images(images)).items():
        feedback.step(0)
        if isinstance(image, Sheet):
            sheets[name] = image
            continue
        with about_sheet(name):
            first, *others = Sheet.of(image).with_pages()
        sheets.update({name: first, **{sheet.label(name): sheet for sheet in others}})
    return sheets


def named_images(images: Iterable[Any]) -> dict[str, Any]:
    """Each image by its file's name, without the ending unless two would then be alike."""
    images = list(images)
    pages = [(Path(file), number) for file, number in (raster_name(each).page for each in images)]
    for shorten in (lambda path: path.stem, lambda path: path.name):
        names = [labelled(shorten(path), number) for path, number in pages]
        if len({name.casefold() for name in names}) == len(images):
            return dict(zip(names, images))
    twice = Counter(name.casefold() for name in names).most_common(1)[0][0]
    raise RbncError(f"Two of the images are named {twice}, so their results would mix.")
