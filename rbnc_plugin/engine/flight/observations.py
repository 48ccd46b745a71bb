"""What is known of a flight beforehand: each photo's tags, and the marks on the photos."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, Mapping


@dataclass(frozen=True, eq=False)
class Shots:
    """A row for each photo. Angles are radians, and what its tags do not tell is NaN."""

    lens: Array  # (n,): its number; photos from one camera share it
    corner: Array  # (n, 2): the image's top right
    focal_length: Array
    gps: Array  # (n, 3)
    heading: Array
    dip: Array
    height: Array  # above the ground, roughly
    pixel: Array  # the size of one
    datum: tuple[float, float]  # by how much the GPS's heights exceed the ground's, and how surely
    level: Mapping  # the ground's heights by the DEM, or else those of a level
    has_dem: bool

    def __len__(self) -> int:
        return len(self.lens)


@dataclass(frozen=True, eq=False)
class Marks:
    """A tie is one place on two photos. A control point has its one photo twice, and a target."""

    photos: Array  # (m, 2)
    image: Array  # (m, 2, 2): the position on each
    target: Array  # (m, 2); NaN for a tie
    deviation: Array  # (m,): of the target, as far as it is stated
    by_hand: Array  # (m,) bool: a person's, which is less exact than a match
    kept: Array  # (m,) bool: it never loses its say

    @classmethod
    def ties(cls, photos: Array, image: Array, *, by_hand: bool = False) -> Marks:
        count = len(photos)
        nowhere, flags = np.full((count, 2), np.nan), np.zeros(count, bool)
        return cls(photos, image, nowhere, np.zeros(count), flags | by_hand, flags)

    @classmethod
    def control(cls, photo: Array, image: Array, target: Array) -> Marks:
        twice = np.column_stack([photo, photo]), np.stack([image, image], axis=1)
        return replace(cls.ties(*twice, by_hand=True), target=target)

    @classmethod
    def joined(cls, *parts: Marks) -> Marks:
        return cls(*map(np.concatenate, zip(*(vars(part).values() for part in parts))))

    def __len__(self) -> int:
        return len(self.photos)

    @property
    def is_tie(self) -> Array:
        return self.photos[:, 0] != self.photos[:, 1]

    def take(self, which: Array) -> Marks:
        return replace(self, **{name: rows[which] for name, rows in vars(self).items()})
