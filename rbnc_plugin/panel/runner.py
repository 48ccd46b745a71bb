"""Running our Processing algorithms in the background, as their dialogs would."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

from qgis.core import (
    QgsApplication,
    QgsProcessingAlgRunnerTask,
    QgsProcessingContext,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsProject,
)
from qgis.gui import QgsGui
from qgis.PyQt.QtCore import QObject, pyqtSignal

Then = Callable[[dict[str, Any]], object]


class _Log(QgsProcessingFeedback):
    def __init__(self) -> None:
        super().__init__()
        self.errors: list[str] = []
        self.warnings: list[str] = []

    def reportError(self, error: str, fatalError: bool = False) -> None:  # noqa: N803
        self.errors.append(error)

    def pushWarning(self, warning: str) -> None:
        self.warnings.append(warning)


class Runner(QObject):
    """One algorithm at a time."""

    changed = pyqtSignal()
    progressed = pyqtSignal(float)  # per cent
    failed = pyqtSignal(str)

    def __init__(self, parent: QObject) -> None:
        super().__init__(parent)
        self.title = ""  # of what is running; empty if nothing is
        self.warnings: list[str] = []  # of the last run
        self._task: Any = None
        self._cancelled = False
        self._needed: Any = None  # by the task, which does not own them

    def run(self, title: str, name: str, parameters: dict[str, Any], then: Then) -> None:
        """Run rbnc:`name`, load the layers that are asked for, and call `then` with the outputs."""
        algorithm = QgsApplication.processingRegistry().createAlgorithmById(f"rbnc:{name}")
        context, log = QgsProcessingContext(), _Log()
        context.setProject(QgsProject.instance())
        _add_to_history(algorithm, parameters, context)
        log.progressChanged.connect(self.progressed)
        self.title, self._needed, self._cancelled = title, (algorithm, context, log), False
        self._task = QgsProcessingAlgRunnerTask(algorithm, parameters, context, log)
        self._task.executed.connect(partial(self._finish, then))
        QgsApplication.taskManager().addTask(self._task)
        self.changed.emit()

    def cancel(self) -> None:
        if self._task is not None:
            self._cancelled = True
            self._task.cancel()

    def stop(self) -> None:
        """Cancel, wait until the algorithm has let go of its layers, and hear no more of it."""
        self.cancel()
        task, needed, self._task, self.title = self._task, self._needed, None, ""
        if task is not None:
            needed[2].progressChanged.disconnect(self.progressed)
            task.executed.disconnect()
            task.executed.connect(lambda *_: needed)  # QGIS uses them until then
            task.waitForFinished(0)

    def _finish(self, then: Then, succeeded: bool, outputs: dict[str, Any]) -> None:
        _algorithm, context, log = self._needed
        self.title, self._task, self.warnings = "", None, log.warnings
        if succeeded:
            _load_results(context, log)
            then(outputs)
        elif not self._cancelled:
            self.failed.emit(" ".join(log.errors))
        self.changed.emit()


def _load_results(context: Any, log: Any) -> None:
    for source, details in context.layersToLoadOnCompletion().items():
        layer = QgsProcessingUtils.mapLayerFromString(source, context, True, details.layerTypeHint)
        if layer is not None:
            details.setOutputLayerName(layer)
            details.project.addMapLayer(context.takeResultLayer(layer.id()) or layer)
            if details.postProcessor() is not None:
                details.postProcessor().postProcessLayer(layer, context, log)


def _add_to_history(algorithm: Any, parameters: dict[str, Any], context: Any) -> None:
    command = algorithm.asPythonCommand(parameters, context)
    if not hasattr(QgsGui, "historyProviderRegistry"):  # before QGIS 3.24
        import_module("processing.core.ProcessingLog").ProcessingLog.addToLog(command)
        return
    entry = {
        "algorithm_id": algorithm.id(),
        "parameters": algorithm.asMap(parameters, context),
        "python_command": command,
    }
    QgsGui.historyProviderRegistry().addEntry("processing", entry)
