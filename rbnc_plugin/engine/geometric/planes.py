"""The planes in which a fit can work, and the way between each and the target's coordinates."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np

from ...base.arrays import Array


@dataclass(frozen=True)
class Globe:
    """The ellipsoid of a longitude/latitude system."""

    major: float
    minor: float
    radians: float  # in one unit of longitude or latitude

    @property
    def turn(self) -> float:
        """360, for degrees."""
        return round(2 * np.pi / self.radians, 6)

    def near(self, lonlat: Array, longitude: Array | float) -> Array:
        """The same places, written within half a turn of `longitude`."""
        turns = np.round((lonlat[:, 0] - longitude) / self.turn)
        return np.column_stack([lonlat[:, 0] - turns * self.turn, lonlat[:, 1]])

    def up(self, lonlat: Array) -> Array:
        """(n, 3): the ellipsoid's geocentric unit normal."""
        lon, lat = (lonlat * self.radians).T
        return np.stack(
            [np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)], axis=-1
        )

    def axes(self, lonlat: Array) -> Array:
        """(n, 3, 3): the geocentric unit vectors east, north and up."""
        lon, up = lonlat[:, 0] * self.radians, self.up(lonlat)
        east = np.stack([-np.sin(lon), np.cos(lon), 0 * lon], axis=-1)
        return np.stack([east, np.cross(up, east), up], axis=1)

    def geocentric(self, lonlat: Array) -> Array:
        up = self.up(lonlat)
        stretched = up * np.array([self.major, self.major, self.minor]) ** 2
        return stretched / np.sqrt((stretched * up).sum(axis=1, keepdims=True))

    def offsets(self, start: Array, end: Array) -> Array:
        """Metres east and north from each start to a nearby end."""
        chords = self.geocentric(end) - self.geocentric(start)
        return np.einsum("nij,nj->ni", self.axes(start)[:, :2], chords)

    def ground_jacobian(self, lonlat: Array) -> Array:
        """(n, 2, 2): metres east and north a unit, from the two radii of curvature."""
        lat = lonlat[:, 1] * self.radians
        root = np.hypot(self.major * np.cos(lat), self.minor * np.sin(lat))
        radii = self.major**2 * np.cos(lat) / root, (self.major * self.minor) ** 2 / root**3
        return np.stack(radii, axis=-1)[:, :, None] * np.eye(2) * self.radians


class Plane(Protocol):
    def from_target(self, target: Array) -> Array:
        """(n, 2) positions in the plane."""

    def to_target(self, plane: Array) -> Array:
        """The way back."""


@dataclass(frozen=True)
class Flat:
    """The target's own coordinates."""

    def from_target(self, target: Array) -> Array:
        return target

    def to_target(self, plane: Array) -> Array:
        return plane


@dataclass(frozen=True, eq=False)
class Degrees:
    """Longitude and latitude as a plain grid, each stretched to metres at the origin."""

    globe: Globe
    origin: Array
    # A world map may overshoot both of its edges, which must not swap sides. Only longitudes
    # further than this from the origin, in turns, are wrapped.
    wrap_beyond: float = 0.6
    stretch: float | None = None  # a further factor for longitudes

    @cached_property
    def _metres(self) -> Array:
        metres = np.diagonal(self.globe.ground_jacobian(self.origin[None])[0])
        return metres * (self.stretch or 1, 1)

    def wrapped(self, target: Array) -> Array:
        astray = np.abs(target[:, :1] - self.origin[0]) > self.wrap_beyond * self.globe.turn
        return np.where(astray, self.globe.near(target, self.origin[0]), target)

    def from_target(self, target: Array) -> Array:
        return (self.wrapped(target) - self.origin) * self._metres

    def to_target(self, plane: Array) -> Array:
        return plane / self._metres + self.origin


@dataclass(frozen=True, eq=False)
class Mercator:
    """The Mercator projection of web maps, in metres at the origin of a grid of `degrees`."""

    degrees: Degrees

    @cached_property
    def _view(self) -> tuple[Array, float, float]:
        globe, (longitude, latitude) = self.degrees.globe, self.degrees.origin
        east, north = longitude * globe.radians, latitude * globe.radians
        return (
            np.array([east, np.arcsinh(np.tan(north))]),
            globe.major * np.cos(north),
            globe.radians,
        )

    def from_target(self, target: Array) -> Array:
        origin, metres, radians = self._view
        east, north = (self.degrees.wrapped(target) * radians).T
        north = np.arcsinh(np.tan(np.clip(north, -1.57, 1.57)))  # the poles lie infinitely far
        return (np.column_stack([east, north]) - origin) * metres

    def to_target(self, plane: Array) -> Array:
        origin, metres, radians = self._view
        east, north = (plane / metres + origin).T
        return np.column_stack([east, 2 * np.arctan(np.tanh(north / 2))]) / radians


@dataclass(frozen=True, eq=False)
class Tangent:
    """Metres on the plane that touches the globe at the origin, seen from a diameter below it."""

    globe: Globe
    origin: Array

    @cached_property
    def _view(self) -> tuple[Array, Array, float]:
        axes, depth = self.globe.axes(self.origin[None])[0], 2 * self.globe.major
        return axes, self.globe.geocentric(self.origin[None])[0], depth

    def from_target(self, target: Array) -> Array:
        axes, touch, depth = self._view
        local = (self.globe.geocentric(target) - touch) @ axes.T
        return local[:, :2] * depth / (depth + local[:, 2:])

    def to_target(self, plane: Array) -> Array:
        axes, touch, depth = self._view
        radii = np.array([self.globe.major, self.globe.major, self.globe.minor])
        offset = plane @ axes[:2]
        start, ray = (touch + offset) / radii, -(offset + depth * axes[2]) / radii
        # The nearer root of |start + t ray|² = 1, in the form that is exact for small t.
        a, b = (ray * ray).sum(axis=1), (start * ray).sum(axis=1)
        c = ((offset / radii) ** 2).sum(axis=1)
        with np.errstate(invalid="ignore"):
            x, y, z = ((start + ray * (c / (np.sqrt(b * b - a * c) - b))[:, None]) / radii).T
        lonlat = np.column_stack([np.arctan2(y, x), np.arctan2(z, np.hypot(x, y))])
        return self.globe.near(lonlat / self.globe.radians, self.origin[0])
