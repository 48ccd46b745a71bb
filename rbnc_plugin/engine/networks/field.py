"""A radial-basis network for any number of points, patch by patch."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from ...base.threads import in_threads
from .collocation import Collocation, HypothesisGrid, collocate
from .kriging import Kriging
from .patches import Patchwork, divide, shares
from .residuals import Residuals

FEWEST = 5  # points
SCOUTS = 4  # patches that try every kernel; the others try the few that served those
SERVED = 3


@dataclass(frozen=True, eq=False)
class Field:
    network: Patchwork
    krigings: tuple[Kriging, ...]  # a patch each
    held_out: Array  # (n, 2): each point's residual, as predicted without it
    variances: Array  # (n,): of that prediction's error, noise included

    def variances_at(self, source: Array, noise: Array) -> Array:
        """The same as `variances`, for other points of the given relative noise."""
        total = np.zeros(len(source))
        for patch, rows, weights in shares(self.network.tree, source):
            kriging = self.krigings[patch]
            errors = kriging.predict(source[rows], kriging.centres)[1][:, 0, 0]
            total[rows] += weights * (np.maximum(errors, 0) + kriging.noise[0, 0] * noise[rows])
        return total


def learn_field(residuals: Residuals, search: HypothesisGrid, feedback: Feedback) -> Field:
    tree, patches = divide(residuals.source)
    scouts = np.unique(np.linspace(0, len(patches) - 1, SCOUTS).astype(int)).tolist()

    def learn(some: list[int], search: HypothesisGrid, part: Feedback) -> dict[int, Collocation]:
        subsets = [residuals.take(patches[patch]) for patch in some]
        return dict(
            zip(some, in_threads(lambda one, told: collocate(one, search, told), subsets, part))
        )

    share = len(scouts) / len(patches)
    learned = learn(scouts, search, feedback.part(0, share))
    votes = Counter(name for one in learned.values() for name in one.kernels)
    narrowed = replace(search, kernels=tuple(name for name, _ in votes.most_common(SERVED)))
    others = [patch for patch in range(len(patches)) if patch not in learned]
    learned.update(learn(others, narrowed, feedback.part(share, 1)))

    held_out, variances = np.zeros(residuals.values.shape), np.zeros(len(residuals.values))
    for patch, rows, weights in shares(tree, residuals.source):
        one, members = learned[patch], patches[patch]
        places = np.searchsorted(members, rows).clip(max=len(members) - 1)
        outside = members[places] != rows  # level with the patch's last point, but left out
        predicted = one.held_out[places]
        predicted[outside] = one.network(residuals.source[rows[outside]])
        held_out[rows] += weights[:, None] * predicted
        variances[rows] += weights * one.variances[places]
    ordered = [learned[patch] for patch in range(len(patches))]
    network = Patchwork(tree, tuple(one.network for one in ordered))
    return Field(network, tuple(one.kriging for one in ordered), held_out, variances)
