"""`adjust`: the sheets of a series, fitted together so that they meet along their seams."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping
from dataclasses import fields, replace
from typing import Any

import numpy as np

from ..base.arrays import Array, lengths
from ..base.errors import RbncError, SheetError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback, listed
from ..base.units import distance, rounded
from ..coordinates.crs import reprojection
from ..engine.accuracy import Accuracy
from ..engine.block import adjustment
from ..engine.settings import Settings
from ..model.model import Model
from ..model.points import ControlPoints
from ..runtime.blas import single_threaded_blas
from .adjusted_model import Entry
from .first_models import SheetFits, first_models, radius_of
from .seams import CLICK, EDGE, found_by, wrong_seams
from .ties import TIE_PREFIX, SheetTies, Ties, given_ties, ties_by_sheet

MAX_SHEETS = 10_000
TELLING, WORSE = 6, 3.0  # so many control points, missed by so many times more, are no chance


def adjust(
    sheets: Mapping[Any, ControlPoints],
    ties: Ties,
    *,
    dem: Any = None,
    skip_loose: bool = False,
    settings: Settings | None = None,
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> dict[Any, Model]:
    """Fit many sheets together, and return each one's model by its name.

    A model's points are the sheet's own, followed by its ties. Wrong ties, and seams whose
    ties are wrong as a whole, are set aside and named.

    sheets: Each sheet's control points, by its name. Targets in other CRSs are taken into that of
        the first sheet.
    ties: `{id: {name: (x, y)}}`: the same place on two or more sheets, in their source
        coordinates. A sheet may appear here alone, and is then placed by its neighbours.
    dem: A raster of heights, for aerial, drone or satellite frames: see `fit`.
    skip_loose: A sheet that neither its points nor its ties hold is an error. With True it is
        left out of the result, with a warning, and so is one whose points cannot be fitted.
    settings: As for `fit`. Of them, `exact` and `find_blunders` apply to the sheets that are
        joined; the log names any other.
    feedback: Receives the progress and the log, and can cancel.
    """
    ties, fits = given_ties(ties, feedback), SheetFits(dem, settings)

    def attempt(sheets: Mapping[Any, ControlPoints], ties: Ties) -> dict[Any, Model]:
        return adjusted_models(sheets, ties, fits, skip_loose, feedback)

    models = past_failures(attempt, sheets, ties, feedback) if skip_loose else attempt(sheets, ties)
    tell_warnings(models, feedback)
    return models


def past_failures(
    attempt: Callable[[Mapping[Any, ControlPoints], Ties], dict[Any, Model]],
    sheets: Mapping[Any, ControlPoints],
    ties: Ties,
    feedback: Feedback,
) -> dict[Any, Model]:
    """Repeat an adjustment without each sheet that cannot be fitted, while others have points."""
    while True:
        try:
            return attempt(sheets, ties)
        except SheetError as error:
            others = _without(sheets, error.sheet)
            placed = (len(one) or one.frame.rpcs is not None for one in others.values())
            if error.sheet not in sheets or not any(placed):
                raise
            feedback.warn(f"{error} It was left out.")
            sheets = others
            ties = {tie: _without(marks, error.sheet) for tie, marks in ties.items()}


def _without(by_name: Mapping[Any, Any], sheet: object) -> dict[Any, Any]:
    return {name: value for name, value in by_name.items() if name != sheet}


def tell_warnings(models: Mapping[Any, Model], feedback: Feedback) -> None:
    for name, model in models.items():
        for warning in model.findings.warnings:
            feedback.warn(f"Sheet {name}: {warning}")


@single_threaded_blas()
def adjusted_models(
    sheets: Mapping[Any, ControlPoints],
    ties: Ties,
    fits: SheetFits,
    skip_loose: bool,
    feedback: Feedback,
) -> dict[Any, Model]:
    """`adjust`, but a sheet's own warnings are only in its model."""
    names, points, own_ties = _gathered(sheets, ties)
    by_hand, part = _by_hand(ties), feedback.part(0, 0.4)
    firsts, ground = first_models(names, points, own_ties, by_hand, fits, part)
    while fits.settings.find_blunders and (wrong := wrong_seams(names, firsts, own_ties, [*ties])):
        for seam, reason in wrong:
            feedback.warn(reason)
            others = ~np.isin(np.arange(len(ties)), seam.numbers)
            for index in seam.sheets:
                own_ties[index] = own_ties[index].among(others)
        skip_loose = skip_loose or all(firsts)  # a wrong seam must not stop the other sheets
        firsts, ground = first_models(names, points, own_ties, by_hand, fits, part.part(1, 1))
    if loose := [str(name) for name, first in zip(names, firsts) if first is None]:
        _tell_of_loose_sheets(loose, skip_loose and len(loose) < len(names), feedback)

    sightings = [own.numbers for own, first in zip(own_ties, firsts) if first]
    shared = np.bincount(np.concatenate(sightings), minlength=len(ties)) > 1
    for own, first in zip(own_ties, firsts):
        if first and first.terrain:  # a tie needs a height
            ground[own.numbers[np.isnan(first.terrain.heights(ground[own.numbers]))]] = np.nan
    shared &= np.isfinite(ground[:, 0])
    entries = {
        name: Entry(replace(given, crs=first.crs), own.among(shared), first, fits.settings)
        for name, given, own, first in zip(names, points, own_ties, firsts)
        if first
    }
    models = {name: entry.first for name, entry in entries.items()}
    if tied := {name: entry for name, entry in entries.items() if len(entry.ties.numbers)}:
        tell_of_unused_settings(fits.settings, fits.dem is not None, feedback)
        models.update(_adjusted(tied, ground, ties, feedback.part(0.4, 1)))
    if fits.settings != fits.for_first_models:
        for name in entries.keys() - tied.keys():
            models[name] = fits.as_set(name, entries[name].points, feedback)
    if untied := [str(name) for name in entries if name not in tied]:
        feedback.info(f"Fitted alone, since no tie joins them to others: {listed(untied)}.")
    return models


def first_placements(
    sheets: Mapping[Any, ControlPoints], ties: Ties, fits: SheetFits, feedback: Feedback
) -> dict[Any, Model]:
    """A model for each sheet that is held, before any adjustment: enough to look for more ties."""
    names, points, own_ties = _gathered(sheets, ties)
    firsts = first_models(names, points, own_ties, _by_hand(ties), fits, feedback)[0]
    return {name: first for name, first in zip(names, firsts) if first}


def _by_hand(ties: Ties) -> Array:
    return np.array([found_by(tie) is None for tie in ties], bool)


def _gathered(
    sheets: Mapping[Any, ControlPoints], ties: Ties
) -> tuple[list[Hashable], list[ControlPoints], list[SheetTies]]:
    """Every sheet's name, points and ties."""
    marked = ties_by_sheet(ties)
    names = list(dict.fromkeys([*sheets, *marked]))
    if not 0 < len(names) <= MAX_SHEETS:
        raise RbncError(f"An adjustment takes 1 to {MAX_SHEETS:,} sheets, not {len(names):,}.")
    return names, _in_one_crs(sheets, names), [marked.get(name, SheetTies.none()) for name in names]


def _in_one_crs(sheets: Mapping[Any, ControlPoints], names: list[Hashable]) -> list[ControlPoints]:
    for name, points in sheets.items():
        if not isinstance(points, ControlPoints):
            raise RbncError(f"Sheet {name} needs ControlPoints, not {type(points).__name__}.")
    crs = next((points.crs for points in sheets.values() if points.crs), None)
    result = []
    for name in names:
        points = sheets[name] if name in sheets else ControlPoints.of([], [])
        if len(points) and points.crs != crs and crs:
            if points.crs is None:
                raise SheetError(name, "Its control points have no CRS, but those of others do.")
            points = replace(points, target=reprojection(points.crs, crs)(points.target))
        result.append(replace(points, crs=crs))
    return result


def _tell_of_loose_sheets(names: list[str], skip: bool, feedback: Feedback) -> None:
    message = (
        f"Nothing holds sheet{'s' if len(names) > 1 else ''} {listed(names)}. A sheet needs two "
        "places that are control points, or ties to sheets that are held."
    )
    if not skip:
        raise RbncError(message)
    feedback.warn(f"{message} {'They were' if len(names) > 1 else 'It was'} left out.")


def tell_of_unused_settings(settings: Settings, by_camera: bool, feedback: Feedback) -> None:
    applied = ("find_blunders", "seed") if by_camera else ("find_blunders", "seed", "exact")
    for field in fields(settings):
        if field.name not in applied and getattr(settings, field.name) != field.default:
            feedback.info(
                f"The setting '{field.name}' does not apply to sheets that are adjusted together."
            )


def _adjusted(
    entries: dict[Hashable, Entry], ground: Array, ties: Ties, feedback: Feedback
) -> dict[Hashable, Model]:
    some = next(iter(entries.values())).first
    steps = 1e-4 * some.source_radius * np.nanmedian(lengths(some.jacobian(some.anchors)), axis=0)
    sheets = [entry.as_sheet(ground) for entry in entries.values()]
    screening = some.settings.find_blunders
    result = adjustment.adjust(sheets, ground, steps, screening, feedback.part(0, 0.8))
    # Ties along masks are evenly spaced on both sheets, so each makes its neighbours come true.
    untestable = np.array([found_by(tie) == EDGE for tie in ties])

    ids = [f"{TIE_PREFIX}{tie}" for tie in ties]
    models: dict[Hashable, Model] = {}
    for (name, entry), estimate in zip(entries.items(), result.estimates):
        feedback.step(0.8 + 0.2 * len(models) / len(entries))
        model = entry.as_model(estimate, result.ground, ids, result.factor)
        tie_rows = np.flatnonzero(model.ties)[untestable[entry.ties.numbers]]
        model.residuals[tie_rows[model.used[tie_rows]]] = np.nan
        models[name] = _no_worse(_with_wrong_ties_named(model, name, entry, ties), entry)
    _tell_of_seams(models, feedback)
    return models


def _no_worse(model: Model, entry: Entry) -> Model:
    """The adjusted `model`, or the sheet's own fit if its control points show that to be better."""
    alone = entry.first
    if alone.tie_count or alone.accuracy.count < TELLING:
        return model
    limit = max(WORSE * alone.accuracy.mean_error, CLICK * radius_of(alone))
    if not model.accuracy.mean_error > limit:
        return model
    warning = (
        f"Its ties contradict its control points, which would be missed by "
        f"{distance(model.accuracy.mean_error, model.unit)}. So it keeps its own fit, and may not "
        "meet its neighbours. Check the ties."
    )
    warnings = (*alone.findings.warnings, warning)
    return replace(alone, findings=replace(alone.findings, warnings=warnings))


def _with_wrong_ties_named(model: Model, name: Hashable, entry: Entry, ties: Ties) -> Model:
    warnings, count = [], len(entry.points)
    for row in (row for row in model.outliers if row >= count):
        tie, sightings = list(ties.items())[entry.ties.numbers[row - count]]
        if found_by(tie):  # nobody made it, so there is nothing to check
            continue
        others = listed([str(other) for other in sightings if other != name])
        warnings.append(
            f"Tie {tie} lies {distance(lengths(model.residuals[row]).item(), model.unit)} "
            f"from its place on sheet {others}, and was set aside. Check its marks."
        )
    findings = replace(model.findings, warnings=(*model.findings.warnings, *warnings))
    return replace(model, findings=findings)


def _tell_of_seams(models: dict[Hashable, Model], feedback: Feedback) -> None:
    misses = [model.residuals[model.ties & model.used] for model in models.values()]
    seams = Accuracy.of(np.vstack(misses))
    unit = next(iter(models.values())).unit
    feedback.info(f"Adjusted {len(models)} sheets together.")
    if seams.known:
        feedback.info(
            f"At a tie that is left out, the sheets miss each other by {rounded(seams.mean_error)} "
            f"{unit} on average, and by {rounded(seams.maximum)} {unit} at most."
        )
    else:
        feedback.info("No tie can test the seams. Mark a few places on both sheets to do that.")
