"""The geometric models, by their names in the settings."""

from .base import Geometry, Undetermined
from .lens import Lens
from .polynomial import Affine, Cubic, Quadratic
from .projective import Projective
from .rigid import Rigid
from .similarity import Similarity

MODELS: dict[str, type[Geometry]] = {
    "similarity": Similarity,
    "affine": Affine,
    "projective": Projective,
    "polynomial2": Quadratic,
    "polynomial3": Cubic,
    "rigid": Rigid,
}

__all__ = [
    "MODELS",
    "Affine",
    "Geometry",
    "Lens",
    "Projective",
    "Rigid",
    "Similarity",
    "Undetermined",
]
