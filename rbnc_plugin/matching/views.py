"""Two vector layers drawn as images, and the starts from which those may match.

One town can hold most of a layer and a speck of its extent. So several views are tried, which are
chosen by where the ink is.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
from osgeo import gdal, gdal_array
from scipy.spatial import cKDTree
from scipy.spatial.distance import cdist

from ..base.arrays import Array, Mapping, closest_affine, determinants
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.feedback import Feedback
from .alignment import Alignment
from .chance import ChanceTest
from .feature_guides import BUDGETS
from .guide import FEWEST
from .linework import Linework
from .picture import Picture
from .raster import Raster
from .starts import BlindStarts, Start

# The share of the ink in a square, the margin around that, and the pixels of the drawing.
_MOST, _CORE, _WHOLE, _FINE = (0.6, 0.5, 3e5), (0.25, 0.25, 3e5), (1, 0, 3e5), (0.6, 0.5, 1e6)
_ASTRAY = 0.2  # of a view's size: how far off a rough start may be
_SEARCHED = "a search of every turn and scale"
_LEAST_SIDE = 64  # pixels


@dataclass(frozen=True, eq=False)
class View:
    image: Raster
    reference: Raster
    start: Start


def rough_views(
    layer: Linework, other: Linework, to_other: Mapping, origin: str, feedback: Feedback
) -> Iterator[View]:
    """Around a rough start, where both layers have something."""
    landed = to_other(layer.sample)
    places, landed = (xy[np.isfinite(landed).all(axis=1)] for xy in (layer.sample, landed))
    if len(places) < FEWEST:
        return
    room = 0.1 * np.sqrt(landed.var(axis=0).sum())
    theirs = other.within(bounds_of(landed).widened(room))
    if len(theirs) < FEWEST:
        return
    common = cKDTree(theirs).query(landed)[0] < room
    for share, margin, pixels in (_MOST, _CORE, _WHOLE, _FINE) if common.sum() >= FEWEST else ():
        image = drawn(layer, busiest(places[common], share, margin), pixels, feedback)
        probes = grid_over(image.bounds, 5, 5)
        landed = to_other(image.to_map(probes))
        if not np.isfinite(landed).all():
            continue
        box = bounds_of(landed)
        box = box.widened(_ASTRAY * box.size.mean())
        area = abs(determinants(closest_affine(probes, landed)[1]))  # of one of the image's pixels
        if not area or (wanted := box.size.prod() / area) > 50 * pixels:
            continue
        reference = drawn(other, box, wanted, feedback)
        pictures = Picture(image, feedback), Picture(reference, feedback)
        alignment = Alignment(*pictures, _in_pixels(to_other, image, reference))
        yield View(image, reference, Start(origin, alignment, ChanceTest(framed=False), rough=True))


def _in_pixels(mapping: Mapping, image: Raster, reference: Raster) -> Mapping:
    return lambda xy: reference.frame.to_pixels(mapping(image.to_map(xy)))


def searched_views(layer: Linework, other: Linework, feedback: Feedback) -> Iterator[View]:
    """At any place, turn and scale. Few drawings are mirrored, so that search comes last."""
    most, whole = (busiest(layer.sample, *one[:2]).size.prod() for one in (_MOST, _WHOLE))
    order = (_WHOLE, _CORE, _FINE) if most > whole / 2 else (_CORE, _WHOLE, _FINE)
    later = []
    for share, margin, pixels in order:
        image, reference = (
            drawn(one, busiest(one.sample, share, margin), pixels, feedback)
            for one in (layer, other)
        )
        pictures = Picture(image, feedback), Picture(reference, feedback)
        blind = BlindStarts(*pictures, None, ChanceTest(framed=False), feedback)
        by_features = (blind.from_features(some) for some in (BUDGETS[:1], BUDGETS[1:]))
        for start in chain(*by_features, blind.from_search(mirrored=False)):
            yield View(image, reference, replace(start, origin=_SEARCHED))
        later.append((image, reference, blind))
    for image, reference, blind in later:
        for start in blind.from_search(mirrored=True):
            yield View(image, reference, replace(start, origin=_SEARCHED))


def busiest(places: Array, share: float, margin: float) -> Bounds:
    """The smallest square that holds a share of the places, with a margin, cut to their box."""
    middles, whole = places[:: len(places) // 200 + 1], bounds_of(places)
    radii = np.quantile(cdist(middles, places, "chebyshev"), share, axis=1)
    whole = whole.widened(0.03 * (whole.size.max() or 1))
    middle, radius = middles[radii.argmin()], radii.min() * (1 + 2 * margin) or np.inf
    return Bounds.between(*np.clip([middle - radius, middle + radius], *whole.corners))


def drawn(layer: Linework, box: Bounds, pixels: float, feedback: Feedback) -> Raster:
    """Its map coordinates are those of the layer's plane."""
    pixel = np.sqrt(box.size.prod() / pixels)
    size = np.maximum(np.ceil(box.size / pixel).astype(int), _LEAST_SIDE)
    box = Bounds.between(box.low, box.low + size * pixel)
    grey = gdal_array.OpenArray(layer.draw(box, size, feedback))
    dataset = gdal.GetDriverByName("MEM").CreateCopy("", grey)
    dataset.SetGeoTransform((box.left, pixel, 0, box.top, 0, -pixel))
    return Raster.of(dataset, layer.name)
