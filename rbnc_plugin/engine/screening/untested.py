"""A lone point beside a line of others, which alone says how the image stretches across it."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array, Mapping, lengths
from ..evidence.priors import SLIP_SIZE
from ..geometric import Affine, Similarity
from ..geometric.choice import UNTESTABLE, fitted
from ..geometric.polynomial import affine_leverages
from ..sample import Sample
from ..scaling import Scaling
from ..uncertainty.covariance import Covariance, Uncertainty
from ..uncertainty.posterior import Posterior
from .mistakes import CLEAR

LONE = 0.99  # leverage: an affine fit passes through such a point wherever it lies


@dataclass(frozen=True, eq=False)
class Untested:
    """A point that the fit follows, though it lies far from where the others put it."""

    sample: Sample
    row: int
    miss: Array  # (2,), in the plane

    def allowed_for(self, uncertainty: Covariance) -> Covariance:
        """The `uncertainty`, if the point may be wrong by all of its miss."""
        if isinstance(uncertainty, Posterior):
            size = lengths(self.miss) * uncertainty.geometry.source_per_target
            noises = uncertainty.noises.copy()
            noises[self.row] += (size / uncertainty.scaling.scale[0]) ** 2 * np.eye(2)
            return replace(uncertainty, noises=noises)
        if isinstance(uncertainty, Uncertainty):
            design = uncertainty.geometry.design(self.sample.source)
            inverse = np.linalg.pinv(design.reshape(2 * len(design), -1))
            change = inverse[:, 2 * self.row : 2 * self.row + 2] * lengths(self.miss) / 2**0.5
            return replace(uncertainty, coefficients=uncertainty.coefficients + change @ change.T)
        return uncertainty


def find_untested(sample: Sample, transform: Mapping) -> Untested | None:
    """The lone point, unless the others bear it out or the `transform` ignores it.

    Among four points or fewer, none is tested, and the verdict says so.
    """
    if len(sample) <= UNTESTABLE:
        return None
    leverages = affine_leverages(sample.source)
    row = int(leverages.argmax())
    if leverages[row] < LONE or sample.trusted[row]:
        return None
    others = sample.take(np.arange(len(sample)) != row)
    fits, source, target = (
        fitted(others, Similarity, Affine),
        sample.source[[row]],
        sample.target[row],
    )
    if not fits:
        return None
    miss = target - fits[0](source)[0]
    for affine in fits[1:]:
        # The others may show that stretch too, unless their noise alone could reach as far.
        noise = lengths(others.target - affine(others.source)).max()
        reach = noise / np.sqrt(max(1 - leverages[row], 1e-12))
        if max(lengths(target - affine(source)[0]), reach) < lengths(miss) / 2:
            return None
    usual = lengths(others.target - fits[0](others.source)).mean()
    least = max(CLEAR * usual, SLIP_SIZE * Scaling.round(sample.target).scale[0])
    followed = lengths(target - transform(source)[0]) < 0.9 * lengths(miss)
    return Untested(sample, row, miss) if followed and lengths(miss) > least else None
