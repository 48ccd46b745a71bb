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

_MOST_LETTERS = 160  # of the warnings; the tooltip has them all


class Summary(QWidget):
    show_wanted = pyqtSignal(int)  # the row of a point to look at

    def __init__(self, corner: QWidget) -> None:
        """`corner` goes beside the headline."""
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
        layout.addWidget(corner, 0, 2)
        layout.addWidget(self.detail, 1, 0, 1, 3)
        layout.addWidget(self._sign, 2, 0)
        layout.addWidget(self.warning, 2, 1, 1, 2)
        layout.setColumnStretch(1, 1)
        self.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Maximum)

    def refresh(self, editing: Editing | None) -> None:
        outcome = editing.fitter.outcome if editing else None
        model, warnings, link = outcome and outcome.model, [], ""
        if model:
            error = expected_error(model)
            headline = (
                tr("Expected error {}").format(error)
                if error
                else tr("Placed, with an unknown error")
            )
            detail = _basis(model)
            warnings = list(model.findings.warnings)
            if (row := worst_suspect(model)) is not None:
                label = tr("Show point {}").format(model.points.ids[row])
                link = f' <a href="{row}">{escape(label).replace(" ", "&nbsp;")}</a>'
        elif outcome and outcome.problem:
            headline, detail, warnings = tr("These points cannot be fitted"), "", [outcome.problem]
        elif editing and editing.fitter.fitting:
            headline, detail = tr("Fitting…"), ""
        elif editing and editing.source.is_placed:
            headline = tr("Placed by its own georeferencing")
            detail = tr("One point shifts it. More correct it, from where it lies.")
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


def expected_error(model: Model) -> str:
    """Over the whole image, and not only among the points. Empty if it is unknown."""
    error, pixel = model.image_error, model.frame.pixel_size
    if math.isnan(error):
        return ""
    text = _distance(error, model)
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
    return " · ".join([*parts, *_scale_and_rotation(model)])


def _scale_and_rotation(model: Model) -> list[str]:
    """Amid the points. The rotation is anticlockwise, from the axes of the points' CRS."""
    if not len(model.anchors):
        return []
    middle = model.anchors.mean(axis=0, keepdims=True)
    (a, b), (c, d) = (model.ground_jacobian(model.forward(middle)) @ model.jacobian(middle))[0]
    scale, angle = abs(a * d - b * c) ** 0.5, math.degrees(math.atan2(c - b, a + d))
    if not math.isfinite(scale):
        return []
    pixel = model.frame.pixel_size
    size = (
        f"{distance(scale * pixel, model.unit)}/px" if pixel else tr("scale {:.5g}").format(scale)
    )
    turn = tr("mirrored") if model.mirrored else tr("turned {:.1f}°").format(round(angle, 1) + 0.0)
    return [f"{size}, {turn}"]
