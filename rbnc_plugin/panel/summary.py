"""The fit in a few lines, above the table."""

from __future__ import annotations

import math
from html import escape

import numpy as np
from qgis.core import QgsApplication
from qgis.PyQt.QtCore import Qt, pyqtSignal
from qgis.PyQt.QtWidgets import QGridLayout, QLabel, QSizePolicy, QWidget

from ..base.arrays import lengths
from ..base.units import distance
from ..engine.settings import FITTED_GEOMETRIES
from ..engine.terrain.choice import FEWEST
from ..model.model import Model
from ..translation import tr
from .editing import Editing

_MOST_LETTERS = 260  # of the warnings; the tooltip has them all


class Summary(QWidget):
    show_wanted = pyqtSignal(int)  # the row of a point to look at

    def __init__(self) -> None:
        super().__init__()
        self.headline, self.detail, self.warning = (QLabel(wordWrap=True) for _ in range(3))
        font = self.headline.font()
        font.setBold(True)
        font.setPointSizeF(1.15 * font.pointSizeF())
        self.headline.setFont(font)
        self.detail.setTextFormat(Qt.TextFormat.PlainText)
        self.warning.setTextFormat(Qt.TextFormat.RichText)
        self.warning.linkActivated.connect(lambda row: self.show_wanted.emit(int(row)))
        self._sign = QLabel(alignment=Qt.AlignmentFlag.AlignTop)
        side = self.fontMetrics().height()
        self._sign.setPixmap(QgsApplication.getThemeIcon("/mIconWarning.svg").pixmap(side, side))
        layout = QGridLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.setVerticalSpacing(2)
        layout.addWidget(self.headline, 0, 0, 1, 2)
        layout.addWidget(self.detail, 1, 0, 1, 2)
        layout.addWidget(self._sign, 2, 0)
        layout.addWidget(self.warning, 2, 1)
        layout.setColumnStretch(1, 1)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def refresh(self, editing: Editing | None) -> None:
        outcome = editing.fitter.outcome if editing else None
        model, warnings, link = outcome and outcome.model, [], ""
        if model:
            headline, detail = _expected_error(model), _basis(model)
            warnings = list(model.findings.warnings)
            if (row := worst_suspect(model)) is not None:
                label = tr("Show point {}").format(model.points.ids[row])
                link = f' <a href="{row}">{escape(label).replace(" ", "&nbsp;")}</a>'
        elif outcome and outcome.problem:
            headline, detail, warnings = tr("These points cannot be fitted"), "", [outcome.problem]
        elif editing and editing.fitter.fitting:
            headline, detail = tr("Fitting…"), ""
        else:
            headline = tr("Not placed yet")
            detail = tr("Two points place it. With more, spread to the corners, it gets better.")
        self.headline.setText(headline)
        self.detail.setText(detail)
        self.setToolTip(f"<p>{escape(model.verdict())}</p>" if model else "")
        text = " ".join(warnings)
        short = (
            text if len(text) <= _MOST_LETTERS else text[:_MOST_LETTERS].rpartition(" ")[0] + "…"
        )
        self.warning.setText(escape(short) + link)
        self.warning.setToolTip("".join(f"<p>{escape(each)}</p>" for each in warnings))
        for widget in self._sign, self.warning:
            widget.setVisible(bool(warnings))


def worst_suspect(model: Model) -> int | None:
    """The row of the blunder that is farthest off, or else of such a point in doubt."""
    rows = list(model.outliers or model.to_recheck)
    return rows[int(np.nan_to_num(lengths(model.residuals[rows])).argmax())] if rows else None


def _expected_error(model: Model) -> str:
    """Over the whole image, and not only among the points."""
    error, pixel = model.image_error, model.frame.pixel_size
    if math.isnan(error):
        return tr("Placed, with an unknown error")
    text = tr("Expected error {}").format(_distance(error, model))
    if not pixel:
        return text
    pixels = error / model.ground_scale / pixel
    return f"{text} ({pixels:,.{0 if pixels >= 10 else 1 if pixels >= 0.5 else 2}f} px)"


def _distance(value: float, model: Model) -> str:
    return distance(round(value, 4), model.unit)


def _basis(model: Model) -> str:
    used, total = int(model.used.sum()), len(model.points)
    count = (
        (tr("1 point") if total == 1 else tr("{} points")).format(total)
        if used == total
        else tr("{} of {} points").format(used, total)
    )
    geometry = FITTED_GEOMETRIES[model.findings.geometry]
    if model.frame.tags and model.terrain and used < FEWEST:
        count = tr("Its tags and {}").format(count) if total else tr("Its tags alone")
    parts = [
        count,
        tr("{}, corrected").format(geometry) if model.corrected else geometry,
    ]
    if model.accuracy.known:
        parts.append(tr("cross-validated {}").format(_distance(model.accuracy.mean_error, model)))
    else:
        parts.append(tr("too few to test the estimate"))
    checks = lengths(model.residuals[model.status == "check"])
    if len(checks):
        parts.append(tr("{} at check points").format(_distance(float(checks.mean()), model)))
    return " · ".join(parts)
