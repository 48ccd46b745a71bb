"""The parts that move positions: planes, geometric models, networks and the transform's stages.

Tags and keys are the file format. When an attribute is renamed, its key stays: see `Attribute`.
"""

from __future__ import annotations

from typing import Any

from ...coordinates.map_plane import MapPlane
from ...engine.geometric import Affine, Lens, Projective, Rigid, Similarity
from ...engine.geometric.planes import Degrees, Flat, Globe, Mercator, Tangent
from ...engine.geometric.polynomial import Cubic, Quadratic
from ...engine.methods.direct import Remainder
from ...engine.methods.exactness import Exactness
from ...engine.methods.rubber_sheet import Hold
from ...engine.networks.bumps import Bumps
from ...engine.networks.patches import Border, Branch, Patchwork, Tree
from ...engine.networks.radial import Kernel, RadialNetwork
from ...engine.networks.restraint import Ensemble, Hull
from ...engine.networks.tanh import TanhNetworks
from ...engine.scaling import Scaling
from ...engine.transform import Correction, Transform
from .values import ANY, NUMBER, TEXT, WHOLE, Attribute, Maybe, OneOf, Part, Several, Table

POSITION, POSITIONS, MATRIX = Table(2), Table(ANY, 2), Table(2, 2)
SCALING = Part("scaling", Scaling, origin=POSITION, scale=Table(2))

GLOBE = Part("globe", Globe, major=NUMBER, minor=NUMBER, radians=NUMBER)
FLAT = Part("flat", Flat)
DEGREES = Part(
    "degrees", Degrees, globe=GLOBE, origin=POSITION, wrap_beyond=NUMBER, stretch=Maybe(NUMBER)
)
PLANE = OneOf(
    FLAT,
    DEGREES,
    Part("mercator", Mercator, degrees=DEGREES),
    Part(
        "map-plane",
        MapPlane,
        crs=TEXT,
        map_crs=TEXT,
        grid=OneOf(FLAT, DEGREES),
        middle=Maybe(NUMBER),
    ),
    Part("tangent", Tangent, globe=GLOBE, origin=POSITION),
)


def _geometry(tag: str, model: type, coefficients: int) -> Part:
    return Part(
        tag, model, source_scaling=SCALING, target_scaling=SCALING, coefficients=Table(coefficients)
    )


GEOMETRY = OneOf(
    _geometry("rigid", Rigid, 3),
    _geometry("similarity", Similarity, 4),
    _geometry("affine", Affine, 6),
    _geometry("projective", Projective, 8),
    _geometry("lens", Lens, 12),
    _geometry("polynomial2", Quadratic, 12),
    _geometry("polynomial3", Cubic, 20),
)


class _PatchTree:
    """A branch, or a leaf, which is a patch's number."""

    def write(self, value: Tree) -> Any:
        return (BRANCH if isinstance(value, Branch) else WHOLE).write(value)

    def read(self, written: Any) -> Tree:
        return (BRANCH if isinstance(written, dict) else WHOLE).read(written)


TREE = _PatchTree()
SEAM = Part("seam", Border, origin=POSITION, axes=MATRIX, stations=Table(ANY), spacings=Table(ANY))
BRANCH = Part(
    "branch", Branch, seam=Attribute("border", SEAM), start=NUMBER, end=NUMBER, low=TREE, high=TREE
)
KERNEL = Part("kernel", Kernel, shape=TEXT, width=NUMBER, rounding=NUMBER)
HULL = Part("hull", Hull, centre=POSITION, normals=Table(2, ANY), power=WHOLE)

MAPPING = OneOf()  # some mappings hold others
MAPPING.parts += [
    Part(
        "radial-network",
        RadialNetwork,
        scaling=SCALING,
        centres=POSITIONS,
        kernels=Several(KERNEL),
        weights=Table(ANY, ANY, 2),
        trend=Table(6, 2),
    ),
    Part(
        "tanh-networks",
        TanhNetworks,
        inputs=SCALING,
        outputs=SCALING,
        weights=Table(ANY, ANY),
        average=TEXT,
    ),
    Part("patchwork", Patchwork, tree=TREE, patches=Attribute("parts", Several(MAPPING))),
    Part(
        "ensemble",
        Ensemble,
        members=Several(MAPPING),
        weights=Table(ANY),
        hull=HULL,
        reach=NUMBER,
        handover=NUMBER,
    ),
    Part("remainder", Remainder, mapping=MAPPING, geometry=GEOMETRY),
]

STAGE = OneOf(*GEOMETRY.parts, Part("correction", Correction, shift=MAPPING))
BUMPS = Part("bumps", Bumps, centres=POSITIONS, radii=Table(ANY), shifts=POSITIONS)
STAGE.parts += [
    Part("exactness", Exactness, rounds=Several(BUMPS)),
    Part("hold", Hold, plane=PLANE, centres=POSITIONS, radii=Table(ANY), plateau=NUMBER),
]
TRANSFORM = Part("transform", Transform, stages=Several(STAGE), anchors=POSITIONS)
