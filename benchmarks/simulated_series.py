"""A simulated map series: a grid of sheets, each scanned askew and with a distortion of its own."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import product

import numpy as np
import rbnc

SIDE, PIXEL, MARGIN = 2000, 2.0, 100  # a sheet's pixels, their metres, and the collar's pixels
CORNER, CRS = np.array([480_000.0, 5_400_000.0]), 32632


@dataclass(frozen=True)
class Paper:
    """Where a sheet shows each place on the ground."""

    top_left: np.ndarray
    matrix: np.ndarray
    waves: np.ndarray  # (3, 2) frequencies
    phases: np.ndarray
    amplitudes: np.ndarray  # (3, 2), in pixels

    def source(self, ground: np.ndarray) -> np.ndarray:
        flat = (ground - self.top_left) / PIXEL
        waves = np.sin(flat @ self.waves.T + self.phases) @ self.amplitudes
        return flat @ self.matrix + waves + [MARGIN, -MARGIN]

    def ground(self, shares: np.ndarray) -> np.ndarray:
        """The places at these shares of the sheet's width and height."""
        return self.top_left + shares * [1, -1] * SIDE * PIXEL


def _spread(count: int, rng: np.random.Generator) -> np.ndarray:
    """Shares of a sheet, as a person picks them: each the furthest from the rest of a few."""
    picked = rng.uniform(0.03, 0.97, (min(count, 1), 2))
    while len(picked) < count:
        some = rng.uniform(0.03, 0.97, (4, 2))
        gaps = np.linalg.norm(some[:, None] - picked, axis=2).min(axis=1)
        picked = np.vstack([picked, some[gaps.argmax()]])
    return picked


class Series:
    """`sheets` and `ties` are as `adjust` takes them; the sheets are named (column, row)."""

    def __init__(
        self,
        columns: int = 3,
        rows: int = 3,
        *,
        points: int = 8,
        ties: int = 9,
        noise: float = 0.5,
        tie_noise: float = 0.0,
        distortion: float = 3.0,
        seed: int = 0,
    ) -> None:
        rng = np.random.default_rng(seed)
        self.papers, self.sheets, self.ties = {}, {}, {}
        for name in product(range(columns), range(rows)):
            turn = rng.normal(0, 0.015)
            self.papers[name] = paper = Paper(
                CORNER + np.multiply(name, [1, -1]) * SIDE * PIXEL,
                np.array([[1, turn], [-turn, 1]]) + rng.normal(0, 0.003, (2, 2)),
                rng.normal(0, 3 / SIDE, (3, 2)),
                rng.uniform(0, 2 * np.pi, 3),
                rng.normal(0, distortion, (3, 2)),
            )
            ground = paper.ground(_spread(points, rng))
            source = paper.source(ground) + rng.normal(0, noise, ground.shape)
            self.sheets[name] = rbnc.ControlPoints.of(source, ground, CRS)
        for pair, ground in self.seams(ties):
            marks = [self.papers[name].source(ground) for name in pair]
            marks += rng.normal(0, tie_noise, (2, ties, 2))
            for both in zip(*marks):
                self.ties[len(self.ties) + 1] = dict(zip(pair, both))

    def seams(self, count: int):
        """Each pair of neighbours, with so many places along their seam, its ends included."""
        along = np.linspace(0, 1, count)
        edges = {(1, 0): [np.ones(count), along], (0, 1): [along, np.ones(count)]}
        for (name, paper), (step, shares) in product(self.papers.items(), edges.items()):
            if (other := (name[0] + step[0], name[1] + step[1])) in self.papers:
                yield (name, other), paper.ground(np.column_stack(shares))

    def gaps(self, models: dict) -> np.ndarray:
        """How many pixels apart the neighbours put each of many places along the seams."""
        gaps = []
        for pair, ground in self.seams(65):
            first, second = (models[n].forward(self.papers[n].source(ground)) for n in pair)
            gaps.append(np.linalg.norm(first - second, axis=1) / PIXEL)
        return np.concatenate(gaps)

    def errors(self, name: tuple[int, int], model: rbnc.Model) -> tuple[np.ndarray, np.ndarray]:
        """A grid of source positions over a sheet, and the model's true errors there."""
        shares = np.array(list(product(np.linspace(0, 1, 12), repeat=2)))
        ground = self.papers[name].ground(shares)
        source = self.papers[name].source(ground)
        return source, model.residuals_at(source, ground)
