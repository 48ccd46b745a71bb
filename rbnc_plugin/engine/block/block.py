"""The equations of all sheets together, about the present geometries and ties."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from ...base.arrays import Array
from ...base.feedback import Feedback
from .distortion import Distortion, most_probable
from .elimination import Dissection
from .equations import Equations, TiedSheet
from .estimate import Estimate

SAMPLED_SHEETS = 12  # these neighbours tell the distortion of the whole series
HELD_WITHIN = 0.01
SAMPLED_TIES = 50  # about so many on one of them, since the time grows with the cube


class Block:
    def __init__(
        self, sheets: list[TiedSheet], ground: Array, steps: Array, feedback: Feedback
    ) -> None:
        """`ground` holds the ties' targets, and `steps` are small lengths along its two axes."""
        self.sheets, self.ground, self.steps, self.feedback = sheets, ground, steps, feedback
        self.dissection = Dissection([sheet.unknowns for sheet in sheets])
        self._equations = []
        for sheet in sheets:
            feedback.step(0)
            self._equations.append(Equations.of(sheet, ground, steps))

    def with_sheets(self, sheets: list[TiedSheet]) -> Block:
        return Block(sheets, self.ground, self.steps, self.feedback)

    def distortion(self) -> Distortion:
        """That of the highest evidence, around the sheet with the most points and neighbours."""
        sheets, neighbours = self.sheets, self.dissection.neighbours
        indices = range(len(sheets))
        first = max(indices, key=lambda i: len(neighbours[i]) * (1 + len(sheets[i].control)))
        sampled = [sheets[i] for i in self.dissection.outwards(first, indices)[:SAMPLED_SHEETS]]
        stride = -(-max(len(sheet.used_ties) for sheet in sampled) // SAMPLED_TIES) or 1
        sampled = [_thinned(sheet, stride) for sheet in sampled]
        among = Dissection([sheet.unknowns for sheet in sampled])
        some = [Equations.of(sheet, self.ground, self.steps) for sheet in sampled]

        def cost(distortion: Distortion) -> float:
            self.feedback.step(0)
            normals, costs = zip(*(one.normals(one.whitening(distortion)) for one in some))
            return sum(costs) - among.solve(normals, covariances=False).gain

        return most_probable(cost)

    def solve(self, distortion: Distortion) -> tuple[list[Estimate], Array]:
        """Each sheet's estimate, and the ties' new targets."""
        sheets, equations = self.sheets, self._equations
        distortions = [distortion.times(sheet.roughness) for sheet in sheets]
        whitenings = list(map(Equations.whitening, equations, distortions))
        self.feedback.step(0)
        solution = self.dissection.solve(
            [one.normals(w)[0] for one, w in zip(equations, whitenings)]
        )
        self.feedback.step(0)
        moves = np.zeros(self.ground.size)
        for sheet, mean in zip(sheets, solution.means):
            moves[sheet.unknowns] = mean
        parts = sheets, equations, distortions, whitenings, solution.means, solution.covariances
        return list(map(Estimate, *parts)), self.ground + moves.reshape(-1, 2) * self.steps


def _thinned(sheet: TiedSheet, stride: int) -> TiedSheet:
    """With only the ties whose numbers are multiples of `stride`, as on its neighbours.

    Its geometry is held near the present one. A sample with few control points could otherwise
    shrink to a point, where all ties agree.
    """
    controls = int(sheet.used[: len(sheet.control)].sum())
    thinned = sheet.without(controls + np.flatnonzero(sheet.used_ties % stride))
    return replace(thinned, freedom=np.clip(sheet.freedom, -HELD_WITHIN, HELD_WITHIN))
