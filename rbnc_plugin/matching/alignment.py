"""Improving and testing a guide by the direction of edges, which unlike rasters share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.feedback import Feedback
from .cells import Cells
from .chance import Evidence
from .overlay import Overlap, Overlay
from .picture import Picture

_GLANCE, _GLANCE_CELL = 128, 16  # pixels across a thumbnail, and across its cells
_CELL = 24
_NARROWEST, _WIDEST = 7 * _CELL, 1600  # pixels across an overlay
_FEWEST_CELLS = 6


@dataclass(frozen=True, eq=False)
class Alignment:
    """A guide from the image's (pixel, line) to the reference's, with what speaks for it."""

    image: Picture
    reference: Picture
    guide: Mapping
    evidence: Evidence = Evidence()  # noqa: RUF009
    step: float = 0  # the image's pixels to one of the finest overlay that bears the guide out

    @cached_property
    def overlap(self) -> Overlap | None:
        return Overlap.of(self.image, self.reference, self.guide)

    def cells(self, step: float, size: int = _CELL) -> Cells | None:
        """None if too few have detail in both rasters."""
        if self.overlap is None:
            return None
        cells = Cells.of(Overlay.of(self.overlap, self.reference, self.guide, step), size)
        return cells if len(cells) >= _FEWEST_CELLS else None

    def glanced(self) -> tuple[float, Alignment]:
        """Corrected on a thumbnail, and a score by which to rank many placements quickly."""
        cells = self.overlap and self.cells(self.overlap.side / _GLANCE, _GLANCE_CELL)
        if not cells:
            return 0, self
        shifts = consensus(cells)
        score = cells.heights(shifts(cells.centres)).sum() / np.sqrt(len(cells))
        return float(score), self._moved(shifts, cells.step)

    def sharpened(self, feedback: Feedback) -> Alignment:
        """Corrected from coarse to fine, by fields too stiff to follow the hits of chance."""
        alignment, steps = replace(self, evidence=Evidence()), self.steps()
        for done, step in enumerate(steps[:1] + steps):
            feedback.step(done / (len(steps) + 1))
            cells = alignment.cells(step)
            if not cells:
                continue
            shifts = consensus(cells)
            evidence = Evidence.of(cells, shifts(cells.centres))
            if evidence.whole < alignment.evidence.whole / 2:
                break  # the finer detail differs, as two drawings of a coast do
            evidence = evidence.joined(alignment.evidence)
            alignment = replace(alignment._moved(shifts, step), evidence=evidence, step=step)
        return alignment

    def tested(self) -> Iterator[Alignment]:
        """With the growing evidence for the guide as it is, from coarse to fine."""
        evidence = Evidence()
        for step in self.steps():
            if cells := self.cells(step):
                evidence = evidence.joined(Evidence.of(cells))
                yield replace(self, evidence=evidence, step=step)

    def steps(self) -> list[float]:
        """Those of the overlays, from coarse to fine."""
        if self.overlap is None:
            return []
        finest = max(1, 1 / self.overlap.scale, self.overlap.side / _WIDEST)
        halvings = max(int(np.log2(self.overlap.side / finest / _NARROWEST)), 0)
        return [finest * 2**power for power in range(halvings, -1, -1)]

    def _moved(self, shifts: Mapping, step: float) -> Alignment:
        guide = self.guide
        return replace(self, guide=lambda xy: guide(xy + step * shifts(xy)))


_TRIALS = 240
_JURY = 400  # cells that score each trial, at most
# 1 / the variance expected of a shift, of two slopes and of three bends, in pixels of the overlay.
_PRIORS = np.diag(np.array([10.0, 4, 4, 1, 1, 1]) ** -2)


def consensus(cells: Cells) -> Mapping:
    """From the image's pixels to shifts: an affine field by RANSAC, refined to a quadratic one."""
    middle, radius = cells.centres.mean(axis=0), cells.centres.std(axis=0).max() * 2

    def terms(xy: Array) -> Array:
        x, y = (xy - middle).T / radius
        u, v = x.clip(-1.5, 1.5), y.clip(-1.5, 1.5)  # a parabola must not run away outside
        return np.column_stack([np.ones(len(x)), x, y, u * u, u * v, v * v])

    design, pooled = terms(cells.centres), cells.pooled(2)
    voters = pooled if len(pooled) > 8 else cells
    trials = _trials(voters, terms(voters.centres)[:, :3])
    some = slice(None, None, len(cells) // _JURY + 1)
    jury = replace(cells, index=cells.index[some], surfaces=cells.surfaces[some])
    best = trials[jury.heights(design[some, :3] @ trials).sum(axis=1).argmax()]
    coefficients = _refined(cells, design, np.vstack([best, np.zeros((3, 2))]))
    return lambda xy: terms(xy) @ coefficients


def _trials(cells: Cells, design: Array) -> Array:
    """(trials, 3, 2) affine fields, each through the peaks of up to three cells. The first is 0."""
    peaks = cells.peaks()
    odds = cells.heights(peaks).clip(1e-3).astype(float) ** 2
    picks = np.random.default_rng(0).choice(len(peaks), (_TRIALS, 3), p=odds / odds.sum())
    picks[: _TRIALS // 8, 1:] = picks[: _TRIALS // 8, :1]
    rows = design[picks].swapaxes(1, 2)
    normal = rows @ rows.swapaxes(1, 2) + 0.2 * _PRIORS[:3, :3]
    trials = np.linalg.solve(normal, rows @ peaks[picks])
    trials[0] = 0
    return trials


def _refined(cells: Cells, design: Array, start: Array) -> Array:
    """Reweighted least squares on the tops nearest to the field, from (6, 2) coefficients."""
    coefficients, highest = start, cells.heights(cells.peaks()).clip(1e-3)
    for _ in range(4):
        near = design @ coefficients
        tops, curvature = cells.summits(near)
        trust = (cells.heights(tops) / highest) ** 2 / (1 + (lengths(tops - near) / 2) ** 2)
        # Along an edge a cell says nothing, and its curvature gives that direction no weight.
        usual = np.quantile(np.trace(curvature, axis1=1, axis2=2), 0.75) + 1e-9
        weights = curvature * (trust / usual)[:, None, None]
        rows = (design[:, :, None, None] * np.eye(2)).reshape(-1, 12, 2)
        weighted = rows @ weights
        normal = np.tensordot(weighted, rows, ([0, 2], [0, 2])) + 0.3 * np.kron(_PRIORS, np.eye(2))
        right = np.einsum("nia,na->i", weighted, tops - design @ start)
        coefficients = start + np.linalg.solve(normal, right).reshape(6, 2)
    return coefficients
