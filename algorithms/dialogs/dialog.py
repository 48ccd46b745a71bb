"""Processing's own dialog for an algorithm, showing only the parameters that apply."""

from __future__ import annotations

from typing import Any

from processing.gui.AlgorithmDialog import AlgorithmDialog
from qgis.PyQt.QtCore import Qt
from qgis.PyQt.QtWidgets import QCheckBox, QLabel, QLineEdit, QScrollArea, QVBoxLayout, QWidget

from ...rbnc_plugin.translation import tr
from ..support.parameters import is_advanced, section_of
from .format_list import add_driver, name_formats, tie_to_output
from .relevance import applies

_FEW = 8  # so many advanced parameters need no titles


class Dialog(AlgorithmDialog):
    def __init__(self, algorithm: Any, parent: QWidget | None) -> None:
        super().__init__(algorithm, parent=parent)
        self._wrappers = self.mainWidget().wrappers
        self._parameters = list(algorithm.parameterDefinitions())
        self._titles: dict[str | None, QLabel] = {}
        self._show_all = QCheckBox(tr("Show all parameters"), objectName="rbncShowAll")
        self._show_all.setToolTip(tr("Also those for other methods and other kinds of input."))
        self._arrange_advanced()
        if "FORMAT" in self._wrappers:
            formats, output = (self._wrappers[n].wrappedWidget() for n in ("FORMAT", "OUTPUT"))
            name_formats(formats)
            tie_to_output(formats, output.findChild(QLineEdit))
        for wrapper in self._wrappers.values():
            wrapper.widgetValueHasChanged.connect(self._show_what_applies)
        self._show_all.toggled.connect(self._show_what_applies)
        self.algorithmFinished.connect(self._show_all_after_failure)
        self._show_what_applies()
        self._fit_height()

    def setParameters(self, parameters: dict[str, Any]) -> None:
        super().setParameters(parameters)
        if "FORMAT" in self._wrappers and (driver := parameters.get("FORMAT")):
            add_driver(self._wrappers["FORMAT"].wrappedWidget(), driver)
            self._wrappers["FORMAT"].setParameterValue(driver, self.mainWidget().processing_context)
        self._show_what_applies()

    def _row(self, parameter: Any) -> list[QWidget]:
        wrapper = self._wrappers[parameter.name()]
        parts = wrapper.wrappedLabel(), wrapper.wrappedWidget()
        return [part for part in parts if part is not None]

    def _arrange_advanced(self) -> None:
        """Put the rows under titles, in one widget: the box shows all its children as it opens."""
        advanced = [*filter(is_advanced, self._parameters)]
        if not advanced:
            return
        box = self._row(advanced[0])[0].parentWidget()
        rows = QVBoxLayout(body := QWidget())
        rows.setContentsMargins(0, 0, 0, 0)
        for parameter in advanced:
            title = section_of(parameter.name())
            if title and title not in self._titles and len(advanced) > _FEW:
                self._titles[title] = QLabel(f"<b>{title}</b>")
                self._titles[title].setContentsMargins(0, 10 if rows.count() else 0, 0, 0)
                rows.addWidget(self._titles[title])
            for part in self._row(parameter):
                rows.addWidget(part)
        rows.addSpacing(10)
        rows.addWidget(self._show_all, alignment=Qt.AlignmentFlag.AlignLeft)
        box.layout().addWidget(body)

    def _show_what_applies(self, *_: Any) -> None:
        values = {name: _value(wrapper) for name, wrapper in self._wrappers.items()}
        everything, sections, any_idle = self._show_all.isChecked(), set(), False
        for parameter in self._parameters:
            idle = not applies(parameter, values)
            any_idle |= idle
            for part in self._row(parameter):
                part.setHidden(idle and not everything)
            if is_advanced(parameter) and (everything or not idle):
                sections.add(section_of(parameter.name()))
        for title, label in self._titles.items():
            label.setVisible(title in sections)
        self._show_all.setVisible(any_idle and self._show_all.parent() is not None)

    def _show_all_after_failure(self, succeeded: bool, _results: Any) -> None:
        """The message may name any parameter."""
        if not succeeded:
            self._show_all.setChecked(True)

    def _fit_height(self) -> None:
        """Open with the outputs in view, until the user chooses a size."""
        self.setObjectName(f"rbnc_{self.algorithm().name()}")  # under which QGIS keeps that size
        plain = [p for p in self.algorithm().parameterDefinitions() if not is_advanced(p)]
        parts = [part for parameter in plain for part in self._row(parameter)]
        spacing = self.mainWidget().findChild(QScrollArea).widget().layout().spacing()
        rows = sum(part.sizeHint().height() + spacing for part in parts)
        frame = 14 * self.fontMetrics().height()  # tabs, the closed box, a spacer and buttons
        room = round(0.9 * self.screen().availableGeometry().height())
        self.resize(self.width(), max(self.height(), min(rows + frame, room)))


def _value(wrapper: Any) -> Any:
    value = wrapper.parameterValue()
    if hasattr(value, "isValid"):  # a CRS, or Qt's NULL
        return value if value.isValid() else None
    return None if value == "" else value
