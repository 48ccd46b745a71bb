"""A map of Europe from the Natural Earth data inside QGIS, photographed as a creased page."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from osgeo import gdal
from qgis.core import (
    QgsApplication,
    QgsCoordinateReferenceSystem,
    QgsFeature,
    QgsFillSymbol,
    QgsGeometry,
    QgsLineSymbol,
    QgsMapRendererSequentialJob,
    QgsMapSettings,
    QgsPalLayerSettings,
    QgsPointXY,
    QgsProperty,
    QgsRectangle,
    QgsSymbolLayer,
    QgsVectorLayer,
    QgsVectorLayerSimpleLabeling,
)
from qgis.PyQt.QtCore import QSize
from qgis.PyQt.QtGui import QColor

from ..rbnc_plugin.base.arrays import Array
from ..rbnc_plugin.base.bounds import grid_over
from ..rbnc_plugin.model.points import ControlPoints

CRS = "EPSG:3035"
CENTRE, HALF_WIDTH = np.array([4.35e6, 2.75e6]), 1.7e6  # of the sheet, in metres
_HALVES = np.array([1, 0.75])
SHEET = QgsRectangle(*(CENTRE - HALF_WIDTH * _HALVES), *(CENTRE + HALF_WIDTH * _HALVES))
_TINTS = "array('#f3e3b5', '#e9c9a8', '#cfdcae', '#f0cfc4', '#d9cde0', '#f6eecb', '#c4dcc8')"


def countries(**symbol: str) -> Any:
    path = Path(QgsApplication.pkgDataPath(), "resources/data/world_map.gpkg")
    layer = QgsVectorLayer(f"{path}|layername=countries", "countries")
    layer.renderer().setSymbol(QgsFillSymbol.createSimple(symbol))
    return layer


def draw(layers: list[Any], extent: Any, width: int, background: str, dpi: float = 96) -> Any:
    """A QImage of the layers, the first on top."""
    settings = QgsMapSettings()
    settings.setLayers(layers)
    settings.setDestinationCrs(QgsCoordinateReferenceSystem(CRS))
    settings.setOutputSize(QSize(width, round(width * extent.height() / extent.width())))
    settings.setOutputDpi(dpi)
    settings.setExtent(extent)
    settings.setBackgroundColor(QColor(background))
    job = QgsMapRendererSequentialJob(settings)
    job.start()
    job.waitForFinished()
    return job.renderedImage()


def draw_sheet(path: Path, width: int) -> None:
    """The flat sheet, as a GeoTIFF."""
    land = countries(outline_color="#6b5b45", outline_width="0.2")
    tint = QgsProperty.fromExpression(f"{_TINTS}[$id % 7]")
    fill = land.renderer().symbol().symbolLayer(0)
    fill.setDataDefinedProperty(QgsSymbolLayer.Property.PropertyFillColor, tint)
    names = QgsPalLayerSettings()
    names.fieldName, names.fitInPolygonOnly = "NAME", True
    land.setLabeling(QgsVectorLayerSimpleLabeling(names))
    land.setLabelsEnabled(True)
    drawn = path.with_suffix(".png")
    draw([_graticule(), land], SHEET, width, "#d3e4ea", dpi=width / 12).save(str(drawn))
    corners = SHEET.xMinimum(), SHEET.yMaximum(), SHEET.xMaximum(), SHEET.yMinimum()
    gdal.Translate(str(path), str(drawn), bandList=[1, 2, 3], outputSRS=CRS, outputBounds=corners)
    drawn.unlink()


def _graticule() -> Any:
    layer = QgsVectorLayer("LineString?crs=EPSG:4326", "graticule", "memory")
    meridians = [[QgsPointXY(x, y) for y in range(25, 71)] for x in range(-30, 51, 5)]
    parallels = [[QgsPointXY(x, y) for x in range(-30, 51)] for y in range(25, 71, 5)]
    for line in meridians + parallels:
        feature = QgsFeature()
        feature.setGeometry(QgsGeometry.fromPolylineXY(line))
        layer.dataProvider().addFeature(feature)
    layer.renderer().setSymbol(QgsLineSymbol.createSimple({"color": "#57707c", "width": "0.15"}))
    return layer


@dataclass(frozen=True)
class Photo:
    """The camera and the creases: the truth against which a model is measured."""

    width: int

    @property
    def height(self) -> int:
        return self.width * 3 // 4

    def _page(self, source: Array) -> tuple[Array, Array]:
        """Where a pixel looks on the page, in half widths from its centre; and the light there."""
        x, y = ((source - [self.width / 2, -self.height / 2]) / (self.width / 2)).T
        lens = 1 + 0.07 * (x * x + y * y)
        depth = 1 + 0.06 * x * lens - 0.16 * y * lens
        u, v = (1.2 * x - 0.1 * y) * lens / depth, (0.08 * x + 1.25 * y) * lens / depth - 0.08
        # Each crease is a ridge with a rounded crest; seen at a slant, height becomes a shift.
        across, along = u + 0.04 * v - 0.05, v - 0.03 * u
        relief = 0.1 * np.hypot(across, 0.1) - 0.08 * np.hypot(along, 0.1)
        relief += 0.012 * np.sin(4 * u + 1) * np.cos(3 * v)
        light = 0.92 - 0.05 * np.tanh(across / 0.02) + 0.03 * np.tanh(along / 0.02)
        return np.column_stack([u + 0.35 * relief, v + 0.8 * relief]), light

    def truth(self, source: Array) -> Array:
        """The true map position of (column, -row)."""
        return CENTRE + HALF_WIDTH * self._page(source)[0]

    def on_page(self, source: Array) -> Array:
        return np.all(np.abs(self._page(source)[0]) < _HALVES, axis=1)

    def positions(self, columns: int) -> Array:
        """A grid of source positions over the page."""
        grid = grid_over((0, -self.height, self.width, 0), columns, columns * 3 // 4)
        return grid[self.on_page(grid)]

    def pick_points(self, columns: int, noise: float, seed: int = 0) -> ControlPoints:
        """Points spread roughly evenly, each clicked `noise` pixels off in x and in y."""
        random = np.random.default_rng(seed)
        source = self.positions(columns)
        source = source + random.uniform(-0.4, 0.4, source.shape) * self.width / columns
        source = source[self.on_page(source)]
        clicked = source + random.normal(0, noise, source.shape)
        return ControlPoints.of(clicked, self.truth(source), CRS)

    def shoot(self, sheet: Path, path: Path) -> None:
        """Save the photo of the sheet as a JPEG."""
        flat = gdal.Open(str(sheet)).ReadAsArray()
        centres = grid_over(
            (0.5, -0.5, self.width - 0.5, 0.5 - self.height), self.width, self.height
        )
        page, light = self._page(centres)
        at = (page * (1, -1) + _HALVES) * flat.shape[2] / 2 - 0.5
        at = np.clip(at, 0, np.array(flat.shape[:0:-1]) - 1.001)
        (column, row), (right, down) = at.astype(int).T, (at % 1).T
        colours = sum(
            flat[:, row + j, column + i] * np.abs(1 - i - right) * np.abs(1 - j - down)
            for i in (0, 1)
            for j in (0, 1)
        )
        colours = np.where(self.on_page(centres), colours * light, [[74], [62], [54]])
        photo = gdal.GetDriverByName("MEM").Create("", self.width, self.height, 3)
        photo.WriteRaster(0, 0, self.width, self.height, colours.astype(np.uint8).tobytes())
        gdal.Translate(str(path), photo, creationOptions=["QUALITY=90"])
