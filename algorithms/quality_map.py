"""rbnc:qualitymap, and the styles of its two layers."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any

from qgis.core import (
    QgsBilinearRasterResampler,
    QgsColorRampShader,
    QgsGradientColorRamp,
    QgsGradientStop,
    QgsLineSymbol,
    QgsProcessingParameterFeatureSink,
    QgsProcessingParameterRasterDestination,
    QgsRasterShader,
    QgsSingleBandPseudoColorRenderer,
    QgsSingleSymbolRenderer,
)
from qgis.PyQt.QtGui import QColor

from ..rbnc_plugin.translation import tr
from .base import Algorithm
from .support.parameters import LINES, advanced, hinted, model_input, positive_number, whole_number

if TYPE_CHECKING:
    from ..rbnc_plugin.model.model import Model
    from .support.job import Job


class QualityMap(Algorithm):
    ID = "qualitymap"
    TITLE = tr("Map uncertainty and distortion")
    GROUP = "accuracy"
    TAGS = tr("quality,uncertainty,error,distortion,scale,rotation,fold,grid")
    HELP = tr(
        "Maps how far a model can be trusted, and how it distorts the source.\n"
        "The raster has six bands: the radius that holds the true position 95 times in 100; the "
        "size of the learnt correction; the local scale; the rotation, anticlockwise; the largest "
        "change of any angle; and 1 where the model folds over itself. The first is shown.\n"
        "The distortion grid is a square grid on the source, as the model bends it."
    )

    def inputs(self) -> list[Any]:
        grid = QgsProcessingParameterFeatureSink(
            "GRID", tr("Distortion grid"), LINES, optional=True, createByDefault=False
        )
        return [
            model_input(),
            advanced(
                whole_number("SIZE", tr("Size in pixels"), 400, 16, 4000),
                tr("Along the map's longer side."),
            ),
            advanced(
                positive_number("GRID_SPACING", tr("Grid spacing")),
                tr("In the source's pixels or map units. If not set, a round number."),
            ),
            QgsProcessingParameterRasterDestination("OUTPUT", tr("Quality map")),
            hinted(grid, tr("A square grid on the source, as the model bends it.")),
        ]

    def execute(self, job: Job) -> dict[str, Any]:
        from ..rbnc_plugin.assess.quality import distortion_grid, quality_map
        from .support.destinations import output_layer, raster_format
        from .support.layers import present, write_layer

        model, output, grid = job.model(), output_layer(job, "OUTPUT"), None
        wanted = job.destination("GRID") is not None
        lines = distortion_grid(model, job.number("GRID_SPACING") or None) if wanted else []
        size, driver = job.integer("SIZE") or 400, raster_format(job, "OUTPUT").driver
        path = job.output_path("OUTPUT")
        quality_map(model, path, size=size, driver=driver, inputs=job.inputs, feedback=job.feedback)
        present(job, output, tr("quality"), partial(_style_map, model=model))
        if wanted:
            columns = {key: [getattr(line, key) for line in lines] for key in ("axis", "value")}
            grid = write_layer(job, "GRID", columns, [line.vertices for line in lines], model.crs)
            present(job, grid, tr("distortion grid"), _style_grid)
        return {"OUTPUT": output, "GRID": grid}


def _style_map(layer: Any, model: Model) -> None:
    """Classes of the error radius or, if that is unknown, of the angular distortion."""
    from ..rbnc_plugin.base.units import class_limits
    from ..rbnc_plugin.runtime.raster_file import open_raster

    band, unit = (1, f" {model.unit}") if model.has_covariance else (5, "°")
    values = open_raster(layer.source()).ReadAsArray()[band - 1]
    values = values[values >= 0].clip(min=1e-9)
    limits = class_limits(values.astype(float)).tolist()
    ramp = QgsGradientColorRamp(QColor("#ffffcc"), QColor("#b10026"))
    ramp.setStops(
        [QgsGradientStop(0.35, QColor("#fec965")), QgsGradientStop(0.7, QColor("#fc5b2e"))]
    )
    items = []
    for index, (low, high) in enumerate(zip(limits, [*limits[1:], math.inf])):
        label = f"{low:g} – {high:g}{unit}" if high < math.inf else f"≥ {low:g}{unit}"
        colour = ramp.color(index / max(len(limits) - 1, 1))
        items.append(QgsColorRampShader.ColorRampItem(high, colour, label))
    classes = QgsColorRampShader(limits[0], limits[-1], ramp, QgsColorRampShader.Type.Discrete)
    classes.setColorRampItemList(items)
    shader = QgsRasterShader()
    shader.setRasterShaderFunction(classes)
    renderer = QgsSingleBandPseudoColorRenderer(layer.dataProvider(), band, shader)
    renderer.setClassificationMin(limits[0])
    renderer.setClassificationMax(limits[-1])
    renderer.setOpacity(0.7)  # the map below stays legible
    layer.setRenderer(renderer)
    layer.resampleFilter().setZoomedInResampler(QgsBilinearRasterResampler())


def _style_grid(layer: Any) -> None:
    symbol = QgsLineSymbol.createSimple({"color": "40,40,40,200", "width": "0.2"})
    layer.setRenderer(QgsSingleSymbolRenderer(symbol))
