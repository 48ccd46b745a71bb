"""One run of an algorithm: its parameters as plain Python values, and its way to the log."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessingFeatureSourceDefinition,
    QgsProcessingFeedback,
    QgsProcessingUtils,
    QgsRasterLayer,
)
from qgis.PyQt.QtCore import QVariant

from ...rbnc_plugin.base.bounds import Bounds
from ...rbnc_plugin.base.errors import Cancelled, RbncError
from ...rbnc_plugin.base.feedback import Feedback
from ...rbnc_plugin.coordinates.crs import to_wkt
from ...rbnc_plugin.coordinates.source_view import defined_crs
from ...rbnc_plugin.runtime.raster_names import RasterName, raster_name
from ...rbnc_plugin.sheet.inputs import files_of
from ...rbnc_plugin.sheet.sheet import Sheet
from ...rbnc_plugin.translation import tr
from .formats import usual_ending
from .layer_files import layer_parts, layer_title
from .parameters import ManyImages, is_file

if TYPE_CHECKING:
    from ...rbnc_plugin.model.model import Model

_LAYER_PARAMETERS = ("source", "vector", "raster", "layer")


def is_null(value: Any) -> bool:
    """Whether a parameter or an attribute is empty."""
    return value is None or (isinstance(value, QVariant) and value.isNull()) or value == ""


def crs_wkt(crs: Any) -> str | None:
    """None also for the placeholders that a GeoPackage gives to a layer without a CRS."""
    return defined_crs(to_wkt(crs)) if crs.isValid() else None


def qgis_crs(wkt: str | None) -> Any:
    return QgsCoordinateReferenceSystem.fromWkt(wkt or "")


class Job:
    """Each getter takes a parameter's name, and gives None where the user gave nothing."""

    def __init__(self, algorithm: Any, parameters: dict[str, Any], context: Any, log: Any) -> None:
        self.algorithm, self.parameters, self.context = algorithm, parameters, context
        log = log or QgsProcessingFeedback()
        self.feedback = Feedback(
            lambda fraction: log.setProgress(100 * fraction),
            log.isCanceled,
            log.pushInfo,
            log.pushWarning,
        )
        self.inputs: list[str] = []  # files and tables that no output may replace
        self.input_layers: list[Any] = []
        self._files: dict[str, str | None] = {}
        self._sheets: dict[str, Sheet] = {}
        kept: list[str] = []  # beside the rasters: their points and masks
        for definition in algorithm.parameterDefinitions():
            name = definition.name()
            if definition.type() == "file" and (path := self.file(name)):
                self.inputs.append(path)
            elif definition.type() in _LAYER_PARAMETERS and (layer := self.layer(name)) is not None:
                self.input_layers.append(layer)
                if layer.providerType() == "gdal":
                    with suppress(RbncError):  # reading it gives the reason
                        kept += files_of(self.sheet(name))
            elif isinstance(definition, ManyImages):
                self.inputs += self.rasters(name)
            elif definition.type() == "multilayer":
                self.input_layers += self.value("LayerList", name) or []
        parts = (part for layer in self.input_layers for part in layer_parts(layer))
        self.inputs += [part for part in (*parts, *kept) if not algorithm.may_replace(part)]

    def stop_if_cancelled(self) -> None:
        if self.feedback.cancelled():
            raise Cancelled(tr("Cancelled."))

    def value(self, kind: str, name: str) -> Any:
        """The result of QGIS's `parameterAs<kind>`."""
        definition = self.algorithm.parameterDefinition(name)
        if definition is None or (
            is_null(self.parameters.get(name)) and is_null(definition.defaultValue())
        ):
            return None
        return getattr(self.algorithm, f"parameterAs{kind}")(self.parameters, name, self.context)

    def text(self, name: str) -> str | None:
        return self.value("String", name) or None

    def number(self, name: str) -> float | None:
        return self.value("Double", name)

    def integer(self, name: str) -> int | None:
        return self.value("Int", name)

    def flag(self, name: str) -> bool:
        return bool(self.value("Boolean", name))

    def choice(self, name: str, keys: Iterable[str]) -> str:
        """The key at the position that was chosen."""
        return list(keys)[self.value("Enum", name)]

    def file(self, name: str) -> str | None:
        return self.value("File", name) or None

    def crs(self, name: str) -> str | None:
        crs = self.value("Crs", name)
        if crs is not None and not crs.isValid() and (text := self.text(name)):
            return to_wkt(text)  # names the fault, where QGIS would drop the CRS in silence
        return None if crs is None else crs_wkt(crs)

    def extent(self, name: str, crs: str | None) -> Bounds | None:
        """The box in `crs`, whichever CRS it was given in."""
        if is_null(self.parameters.get(name)):
            return None
        box = self.algorithm.parameterAsExtent(self.parameters, name, self.context, qgis_crs(crs))
        return Bounds(box.xMinimum(), box.yMinimum(), box.xMaximum(), box.yMaximum())

    def layer(self, name: str) -> Any:
        """The whole map layer, also behind a selection of its features."""
        value = self.parameters.get(name)
        if isinstance(value, QgsProcessingFeatureSourceDefinition):
            source, _ = value.source.valueAsString(self.context.expressionContext())
            return QgsProcessingUtils.mapLayerFromString(source, self.context)
        for_type = {"raster": "RasterLayer", "source": "VectorLayer", "vector": "VectorLayer"}
        definition = self.algorithm.parameterDefinition(name)
        return definition and self.value(for_type.get(definition.type(), "Layer"), name)

    def features(self, name: str) -> Any:
        """A QgsProcessingFeatureSource."""
        source = self.value("Source", name)
        if source is None and not is_null(self.parameters.get(name)):
            raise RbncError(self.algorithm.invalidSourceError(self.parameters, name))
        return source

    def raster(self, name: str) -> RasterName:
        """The name of a raster layer, with its open options, CRS and nodata values."""
        layer = self.layer(name)
        if layer is None:
            raise RbncError(self.algorithm.invalidRasterError(self.parameters, name))
        return raster_name(layer)

    def sheet(self, name: str) -> Sheet:
        """The first map on a raster layer."""
        if name not in self._sheets:
            self._sheets[name] = Sheet.of(self.raster(name))
        return self._sheets[name]

    def rasters(self, name: str) -> list[RasterName]:
        """Those of a `ManyImages`. A file that the project does not show stays unopened."""
        given, names = self.parameters.get(name), list[RasterName]()
        for value in given if isinstance(given, list) else [given]:
            if is_file(value):
                shown = QgsProcessingUtils.mapLayerFromString(value, self.context, False)
                layers = [shown if isinstance(shown, QgsRasterLayer) else value]
            else:
                layers = self.algorithm.parameterAsLayerList({name: value}, name, self.context)
            if not layers:
                raise RbncError(self.algorithm.invalidRasterError({name: value}, name))
            names += map(raster_name, layers)
        return names

    def dem(self) -> RasterName | None:
        return None if is_null(self.parameters.get("DEM")) else self.raster("DEM")

    def model(self, name: str = "MODEL") -> Model:
        from ...rbnc_plugin.model.model import load

        return load(self.file(name) or "", self.dem())

    @property
    def subject(self) -> str:
        """The name of the main input, for the titles of outputs."""
        for name in ("INPUT", "SOURCE", "GCPS", "GCP_FILE", "MODEL"):
            definition = self.algorithm.parameterDefinition(name)
            kind = definition.type() if definition else ""
            if kind == "file" and (path := self.file(name)):
                return Path(path).name.partition(".")[0]
            if kind in _LAYER_PARAMETERS and (layer := self.layer(name)) is not None:
                return layer_title(layer)
        return ""

    def destination(self, name: str) -> str | None:
        """An output's place as the user gave it: a path, a provider's address or a placeholder."""
        value: Any = self.parameters.get(name)
        value = getattr(value, "sink", value)
        if hasattr(value, "valueAsString"):
            value, _ = value.valueAsString(self.context.expressionContext())
        return None if is_null(value) else str(value)

    def output_file(self, name: str) -> str | None:
        """The path for a file or folder output; None if it is skipped."""
        if name not in self._files:  # QGIS names a temporary output anew whenever it is asked
            path = self.algorithm.parameterAsFileOutput(self.parameters, name, self.context)
            self._files[name] = path or None
        return self._files[name]

    def output_path(self, name: str) -> str:
        """The path for a layer's file, with the usual ending if the user typed none."""
        path = self.output_file(name) or ""
        if self.destination(name) == "TEMPORARY_OUTPUT" and (
            chosen := usual_ending(self.text("FORMAT"))
        ):
            return str(Path(path).with_suffix(chosen))
        ending = self.algorithm.parameterDefinition(name).defaultFileExtension()
        return path if Path(path).suffix else f"{path}.{ending}"
