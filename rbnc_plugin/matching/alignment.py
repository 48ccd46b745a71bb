"""Improving and testing a guide by the direction of edges, which unlike rasters share."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from ..engine.arrays import Mapping
from ..engine.feedback import Feedback
from .cells import Cells
from .chance import Evidence
from .consensus import consensus
from .overlap import Overlap
from .overlay import Overlay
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
