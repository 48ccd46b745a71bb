"""The parts of a model that was fitted with a DEM. Tags and keys are the file format."""

from __future__ import annotations

from typing import Any

from ...base.bounds import Bounds
from ...engine.terrain.camera import Camera
from ...engine.terrain.chart import Chart
from ...engine.terrain.covariance import TerrainUncertainty
from ...engine.terrain.dlt import Dlt
from ...engine.terrain.noise import Noise
from ...engine.terrain.rpc import Rpc
from ...engine.terrain.sensor import Units
from ...engine.terrain.tied_ground import TiedGround
from ...engine.terrain.view import DemRecord, TerrainTransform, View
from .transform_parts import MATRIX, POSITION, POSITIONS, SCALING, STAGE
from .uncertainty_parts import UNCERTAINTY
from .values import ANY, NUMBER, WHOLE, Attribute, Maybe, OneOf, Part, Several, Table


class _Box(Several):
    def read(self, written: Any) -> Bounds:
        return Bounds(*super().read(written))


CHART = Part("chart", Chart, scaling=SCALING, order=WHOLE, coefficients=POSITIONS)
UNITS = Part("sensor-units", Units, image=SCALING, origin=Table(3), size=NUMBER)
SENSOR = OneOf(
    Part("dlt", Dlt, units=UNITS, coefficients=Table(11)),
    Part("camera", Camera, units=UNITS, coefficients=Table(15)),
    Part(
        "rpc",
        Rpc,
        units=UNITS,
        coefficients=Table(6),
        rpcs=Table(90),
        to_degrees=CHART,
        earth_radius=NUMBER,
        geoid=NUMBER,
        to_source=Table(2, 3),
    ),
)
DEM = Part(
    "dem",
    DemRecord,
    origin=POSITION,
    bounds=_Box(NUMBER),
    unit=NUMBER,
    cell=NUMBER,
    probes=Table(ANY, 3),
    tolerance=NUMBER,
)
TIED_GROUND = Part(
    "tied-ground", TiedGround, bounds=_Box(NUMBER), heights=Table(ANY, ANY), earth_radius=NUMBER
)
VIEW = Part(
    "view",
    View,
    source_scaling=SCALING,
    target_scaling=SCALING,
    coefficients=Table(ANY),
    sensor=Attribute("start_sensor", SENSOR),
    to_ground=CHART,
    dem=OneOf(DEM, TIED_GROUND),
)
TERRAIN_TRANSFORM = Part(
    "terrain-transform",
    TerrainTransform,
    stages=Several(OneOf(*STAGE.parts, VIEW)),
    anchors=POSITIONS,
)
TERRAIN_UNCERTAINTY = Part(
    "terrain-uncertainty",
    TerrainUncertainty,
    coefficients=Table(ANY, ANY),
    dem_error=NUMBER,
    dem_reach=NUMBER,
    noise=Part("noise", Noise, source=MATRIX, ground=Table(3, 3)),
    correction=Maybe(UNCERTAINTY),
    rim=NUMBER,
)
