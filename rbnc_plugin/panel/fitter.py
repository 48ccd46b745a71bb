"""Keeps a model fitted to the session's points."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import partial

from qgis.core import QgsRectangle
from qgis.PyQt.QtCore import QObject, QTimer, pyqtSignal

from ..assess.suggest import detail_test, suggest_points
from ..base.arrays import Array
from ..base.errors import Cancelled, RbncError
from ..base.feedback import Feedback
from ..engine.settings import Settings
from ..model.fitting import are_enough, fit, goes_by_tags
from ..model.model import Model
from ..model.points import ControlPoints
from ..translation import tr
from .background import Background, Drawing, Rendering
from .source import Source

_THUMBNAIL = 360  # pixels along the layer's longer side
_PATIENCE = 700  # ms, after which a fit shows that it is running


@dataclass(frozen=True, eq=False)
class Outcome:
    """With too few points there is neither a model nor a problem."""

    model: Model | None = None
    problem: str = ""  # why the fit failed
    rows: dict[str, int] = field(default_factory=dict)  # the model's row for each id
    suspects: dict[int, str] = field(default_factory=dict)  # the status of these of its rows

    def row(self, points: ControlPoints, row: int) -> int | None:
        """The model's row for one of `points`, which may have changed since the fit."""
        if self.model is not None and points.ids is self.model.points.ids:
            return row
        return self.rows.get(points.ids[row])

    def status(self, points: ControlPoints, row: int) -> str:
        """One of "used", "kept", "check", "blunder", "doubtful" and "disabled"."""
        if not points.enabled[row]:
            return "disabled"
        if points.check[row] or points.keep[row]:
            return "check" if points.check[row] else "kept"
        fitted = self.row(points, row)
        return self.suspects.get(-1 if fitted is None else fitted, "used")


class Fitter(QObject):
    fitted = pyqtSignal()
    suggested = pyqtSignal()
    dragging_on = pyqtSignal()

    def __init__(self, source: Source) -> None:
        super().__init__()
        self._source, self._drawing = source, Drawing(source.layer)
        self._thumbnail: Rendering | None = None
        self.outcome = Outcome()
        self.suggestion: Array | None = None  # the source position where a point would help most
        self._fits, self._suggestions = Background(), Background()
        self._to_suggest_for: Model | None = None
        self._patience = QTimer(self, singleShot=True)
        self._patience.timeout.connect(self.dragging_on)

    @property
    def fitting(self) -> bool:
        return self._fits.busy

    @property
    def is_slow(self) -> bool:
        return self.fitting and not self._patience.isActive()

    @property
    def busy(self) -> bool:
        return self._fits.busy or self._suggestions.busy or self._drawing.busy

    def refit(self, points: ControlPoints, settings: Settings, dem: str | None) -> None:
        self._suggestions.cancel()
        self.suggestion = self._to_suggest_for = None
        needs_none = dem is not None and points.frame.rpcs is not None
        if not (needs_none or goes_by_tags(points, settings, dem) or are_enough(points, settings)):
            self._fits.cancel()
            self._accept(Outcome())
        else:
            self._fits.start(partial(outcome_of, points, settings, dem), self._accept)
            self._patience.start(_PATIENCE)

    def suggest(self) -> None:
        """Find the best place for a further point, once for each model. It can wait till last."""
        if self._to_suggest_for is None or self._drawing.busy:
            return
        if self._thumbnail is None:
            box = QgsRectangle(*self._source.bounds)
            pixel = max(box.width(), box.height()) / _THUMBNAIL
            self._drawing.start(box, pixel, 96, self._accept_thumbnail)
            return
        work = partial(_suggest, self._to_suggest_for, self._source, self._thumbnail)
        self._to_suggest_for = None
        self._suggestions.start(work, self._accept_suggestion)

    def cancel(self) -> None:
        if self.fitting:
            self._fits.cancel()
            self._accept(Outcome(problem=tr("You cancelled the fit. Any change starts it again.")))

    def close(self) -> None:
        self._patience.stop()
        self._drawing.close()
        self._fits.close()
        self._suggestions.close()

    def _accept(self, outcome: Outcome) -> None:
        self._patience.stop()
        self.outcome, self._to_suggest_for = outcome, outcome.model
        self.fitted.emit()

    def _accept_thumbnail(self, thumbnail: Rendering) -> None:
        self._thumbnail = thumbnail
        self.suggest()

    def _accept_suggestion(self, suggestion: Array | None) -> None:
        self.suggestion = suggestion
        self.suggested.emit()


def outcome_of(
    points: ControlPoints, settings: Settings, dem: str | None, feedback: Feedback
) -> Outcome:
    try:
        model = fit(points, settings=settings, dem=dem, feedback=feedback)
    except Cancelled:
        raise
    except RbncError as error:
        return Outcome(problem=str(error))
    rows = {name: row for row, name in enumerate(model.points.ids)}
    suspects = dict.fromkeys(model.to_recheck, "doubtful") | dict.fromkeys(
        model.outliers, "blunder"
    )
    return Outcome(model, "", rows, suspects)


def _suggest(
    model: Model, source: Source, thumbnail: Rendering, feedback: Feedback
) -> Array | None:
    """Only where the layer shows something to pick."""
    shows_detail = detail_test(thumbnail.grey(), thumbnail.frame)
    if not source.is_raster:  # or the search would end at the outermost points
        model = replace(model, points=replace(model.points, frame=thumbnail.frame))

    def allowed(target: Array) -> Array:
        return shows_detail(source.view.from_source(model.inverse(target)))

    try:
        return suggest_points(model, 1, within=allowed, feedback=feedback).source[0]
    except RbncError:
        return None
