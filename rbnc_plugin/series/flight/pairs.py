"""Which photos of a flight to match, and which belong together."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence

import numpy as np
from scipy.sparse import coo_matrix
from scipy.sparse.csgraph import connected_components
from scipy.spatial import Delaunay, cKDTree

from ...base.arrays import Array, lengths
from ...engine.flight.bundle import probes_of
from ...engine.flight.flight import Flight
from ...engine.flight.observations import Shots
from ...engine.terrain.camera import Camera

Pair = tuple[int, int]  # the lower number first

_APART = 2000.0  # metres between two flights
_NEAREST = 8  # that are tried for a photo which is not yet joined to the rest
_LOOKED_AT, _FURTHER = 30, 3  # of a photo's neighbours, once the cameras are known
_LEAST_OVERLAP, _BEST_OVERLAP = 0.1, 0.4  # a wide baseline tells most, while enough is shared


def groups_of(count: int, pairs: Iterable[Pair]) -> Array:
    """For each photo, the number of the group that the pairs join it to."""
    ends = np.array(list(pairs), int).reshape(-1, 2).T
    return connected_components(coo_matrix((np.ones(ends.shape[1]), ends), (count, count)))[1]


def flights_among(positions: Array) -> Array:
    """The groups of (n, 3) places in space that lie far apart."""
    cells, cell = np.unique(np.floor(positions / _APART), axis=0, return_inverse=True)
    return groups_of(len(cells), cKDTree(cells).query_pairs(1.8))[cell.ravel()]


def first_pairs(xy: Array) -> set[Pair]:
    """Photos that follow each other, and neighbours by GPS, also across the strips."""
    pairs = {(photo, photo + 1) for photo in range(len(xy) - 1)}
    if len(xy) < 4:
        return pairs | ({(0, 2)} if len(xy) == 3 else set())
    sides = Delaunay(xy - xy.mean(axis=0), qhull_options="QJ").simplices[:, [0, 1, 1, 2, 2, 0]]
    sides = np.sort(sides.reshape(-1, 2))
    # Along the flight's rim, a triangle may join photos that are far apart.
    spans = lengths(xy[sides[:, 0]] - xy[sides[:, 1]])
    return pairs | {(a, b) for a, b in sides[spans <= 3 * np.median(spans)].tolist()}


def bridging_pairs(xy: Array, groups: Array) -> set[Pair]:
    """From each photo outside the largest group to its nearest neighbours in other groups."""
    loose = np.flatnonzero(groups != np.bincount(groups).argmax())
    nearest = cKDTree(xy).query(xy[loose], np.arange(min(_NEAREST + 1, len(xy))) + 1)[1]
    return {
        (min(photo, other), max(photo, other))
        for photo, others in zip(loose.tolist(), nearest.tolist())
        for other in others
        if groups[other] != groups[photo]
    }


def further_pairs(
    shots: Shots, flight: Flight, cameras: Sequence[Camera], tried: Collection[Pair]
) -> set[Pair]:
    """A few more for each photo, of those that now prove to overlap it."""
    ground = flight.landed(*probes_of(shots)).reshape(len(shots), -1, 3)
    middles = np.array([camera.units.origin[:2] for camera in cameras])
    nearest = cKDTree(middles).query(middles, np.arange(min(_LOOKED_AT, len(shots))) + 1)[1]
    pairs: set[Pair] = set()
    for photo, (camera, others) in enumerate(zip(cameras, nearest)):
        image = camera.units.image.apply(camera(ground[others].reshape(-1, 3)))
        shown = (np.abs(image) < shots.corner[photo]).all(axis=1)
        new = [
            (abs(share - _BEST_OVERLAP), pair)
            for other, share in zip(others.tolist(), shown.reshape(len(others), -1).mean(axis=1))
            if (pair := (min(photo, other), max(photo, other))) not in tried
            and other != photo
            and share >= _LEAST_OVERLAP
        ]
        pairs.update(pair for _, pair in sorted(new)[:_FURTHER])
    return pairs
