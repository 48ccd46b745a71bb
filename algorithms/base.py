"""What all our algorithms share: their place in the toolbox, and how a run begins and ends."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from qgis.core import (
    Qgis,
    QgsProcessingAlgorithm,
    QgsProcessingException,
    QgsProcessingParameterDefinition,
)
from qgis.PyQt.QtGui import QIcon

from ..rbnc_plugin.base.errors import RbncError
from ..rbnc_plugin.translation import tr
from .support.parameters import in_order, with_dem_after_model
from .support.worker_thread import fresh_crs_cache

if TYPE_CHECKING:
    from .support.job import Job

RESOURCES = Path(__file__).parents[1] / "resources"
MANUAL = Path(__file__).parents[1] / "docs" / "algorithms.md"


def plugin_icon() -> QIcon:
    return QIcon(str(RESOURCES / "icon.svg"))


GROUPS = {
    "georeference": tr("Georeference"),
    "controlpoints": tr("Control points"),
    "accuracy": tr("Accuracy"),
    "models": tr("Fit and apply models"),
}


class Algorithm(QgsProcessingAlgorithm):
    """Subclasses set the names below, and write `inputs` and `execute`."""

    ID: ClassVar[str]
    TITLE: ClassVar[str]
    GROUP: ClassVar[str]  # a key of GROUPS
    TAGS: ClassVar[str]  # separated by commas
    HELP: ClassVar[str]  # a paragraph a line; the first is the toolbox's tooltip

    reference: Any = None  # the run's own copy of REFERENCE, as `match_points` takes it

    def inputs(self) -> list[Any]:
        """The parameters, destinations included, in the order of the dialog."""
        raise NotImplementedError

    def results(self) -> list[Any]:
        """The outputs that have no parameter, such as numbers."""
        return []

    def execute(self, job: Job) -> dict[str, Any]:
        """Do the work, off the main thread, and return the outputs by name."""
        raise NotImplementedError

    def may_replace(self, file: str) -> bool:
        """Whether an output may take the place of this part of an input layer."""
        return False

    def initAlgorithm(self, configuration: Any = None) -> None:
        for parameter in in_order(with_dem_after_model(self.inputs())):
            # A parameter with a default is optional. Before 3.34, QGIS has to be told so, or it
            # calls a chain invalid that was saved before the parameter came.
            if parameter.defaultValue() is not None and Qgis.QGIS_VERSION_INT < 33400:
                optional = QgsProcessingParameterDefinition.Flag.FlagOptional
                parameter.setFlags(parameter.flags() | optional)
            self.addParameter(parameter)
        for output in self.results():
            self.addOutput(output)

    def prepareAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> bool:
        """On the main thread, where the project's layers may still be touched."""
        if self.parameterDefinition("REFERENCE") is not None:
            from .support.reference import read_reference

            try:
                self.reference = read_reference(self, parameters, context)
            except RbncError as error:
                raise QgsProcessingException(str(error)) from None
        return True

    @fresh_crs_cache()
    def processAlgorithm(self, parameters: Any, context: Any, feedback: Any) -> dict[str, Any]:
        from ..rbnc_plugin.coordinates.datum_shifts import as_qgis_chooses, choosing
        from ..rbnc_plugin.runtime.output import together
        from .support.destinations import check_destinations
        from .support.job import Job

        loading = context.layersToLoadOnCompletion()
        try:
            with choosing(as_qgis_chooses(context.transformContext())), together():
                check_destinations(job := Job(self, parameters, context, feedback))
                outputs = self.execute(job)
                job.stop_if_cancelled()
        except RbncError as error:
            message = str(error)
        except MemoryError:
            message = tr("There is not enough memory. Close other programs and try again.")
        else:
            self._outputs = {name: value for name, value in outputs.items() if value is not None}
            return self._outputs
        context.setLayersToLoadOnCompletion(loading)  # nothing half made, and no older file
        # Raised out here so that it chains no cause, and keeps no frames or open files alive.
        raise QgsProcessingException(message)

    def postProcessAlgorithm(self, context: Any, feedback: Any) -> dict[str, Any]:
        from .support.loaded import refresh_loaded

        refresh_loaded(self._outputs.values(), context)
        return self._outputs

    def createInstance(self) -> Algorithm:
        return type(self)()

    def name(self) -> str:
        return self.ID

    def displayName(self) -> str:
        return self.TITLE

    def groupId(self) -> str:
        return self.GROUP

    def group(self) -> str:
        return GROUPS[self.GROUP]

    def tags(self) -> list[str]:
        return [tag.strip() for tag in f"{tr('georeference,gcp')},{self.TAGS}".split(",")]

    def shortDescription(self) -> str:
        return self.HELP.partition("\n")[0]

    def shortHelpString(self) -> str:
        return self.HELP

    def helpUrl(self) -> str:
        return f"{MANUAL.absolute().as_uri()}#{self.TITLE.lower().replace(' ', '-')}"

    def createCustomParametersWidget(self, parent: Any = None) -> Any:
        """Our plainer dialog rests on private classes of QGIS 3. For None, QGIS shows its own."""
        try:
            from .dialogs.dialog import Dialog

            return Dialog(self.create(), parent)
        except (ImportError, AttributeError, TypeError):
            return None

    def icon(self) -> QIcon:
        return plugin_icon()

    def svgIconPath(self) -> str:
        return str(RESOURCES / "icon.svg")
