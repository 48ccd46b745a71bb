"""Which mask a warp takes, and which pixels of the output lie within it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..base.arrays import Array
from ..base.feedback import Feedback
from ..coordinates.crs import reprojection, same_crs
from ..coordinates.frame import SourceFrame
from ..coordinates.mask import Mask
from ..coordinates.mask_input import as_mask
from ..coordinates.source_view import SourceView
from ..model.model import Model
from ..sheet.sheet import Sheet
from .grid import Grid
from .patches import Patch
from .placement import Placement


def masked_frame(sheet: Sheet, model: Model, mask: Any, feedback: Feedback) -> SourceFrame:
    """The sheet's frame with the mask that serves; see `mask` in `warp_raster`."""
    if mask is False:
        return sheet.frame
    if mask is not None:
        placed = SourceView(model.crs, model.inverse, model.forward)
        return replace(sheet.frame, mask=as_mask(mask, sheet.frame, placed, feedback))
    points, fitted = model.points, model.frame
    if fitted.mask and fitted.geotransform and sheet.frame.geotransform:  # it may be another crop
        own = fitted.mask
        if fitted.crs and sheet.frame.crs and not same_crs(fitted.crs, sheet.frame.crs):
            own = own.mapped(reprojection(fitted.crs, sheet.frame.crs))
        points = replace(points, frame=replace(sheet.frame, mask=own))
    if mask := sheet.mask_for(points):
        origins = {model.frame.mask: "the model was fitted with", sheet.outline: "its file states"}
        feedback.info(
            f"The image is cut to the mask that {origins.get(mask, 'is saved beside it')}."
        )
    return replace(sheet.frame, mask=mask)


@dataclass(frozen=True, eq=False)
class Cutline:
    """A pixel is kept if its centre comes from within the mask, so neighbours leave no gap."""

    mask: Mask  # in the source's pixels
    outline: Array  # (n, 2) output positions along it, which find a hole between a patch's nodes

    @classmethod
    def of(cls, placement: Placement, grid: Grid) -> Cutline | None:
        if placement.mask is None:
            return None
        landed = grid.to_pixels(placement.forward(placement.mask_outline()))
        return cls(placement.mask, landed[np.isfinite(landed).all(axis=1)])

    def keeps(self, patch: Patch) -> Array:
        """(rows, columns) bool. Only in the cells that the outline crosses is each pixel tested."""
        window, step, nodes = patch.window, patch.step, patch.nodes[1:, 1:]
        inside = self.mask.contains(nodes.reshape(-1, 2)).reshape(nodes.shape[:2])
        first = inside[:-1, :-1]
        crossed = (
            (first != inside[1:, :-1]) | (first != inside[:-1, 1:]) | (first != inside[1:, 1:])
        )
        cells = np.floor((self.outline - window[:2] - 0.5) / step)
        across, down = cells[((cells >= 0) & (cells < crossed.shape[::-1])).all(axis=1)].T
        crossed[down.astype(int), across.astype(int)] = step > 1
        kept = first.repeat(step, axis=0).repeat(step, axis=1)
        if step > 1 and crossed.any():
            rows, columns = np.nonzero(crossed)
            positions = _within_cells(nodes, rows, columns, step).reshape(-1, 2)
            by_cell = kept.reshape(len(first), step, -1, step)
            by_cell[rows, :, columns] = self.mask.contains(positions).reshape(-1, step, step)
        return kept[: window.rows, : window.columns]


def _within_cells(nodes: Array, rows: Array, columns: Array, step: int) -> Array:
    """(cells, step, step, 2): source positions between the nodes, as GDAL interpolates them."""
    share = (np.arange(step) / step)[:, None]
    top, bottom = (
        nodes[row, columns, None] * (1 - share) + nodes[row, columns + 1, None] * share
        for row in (rows, rows + 1)
    )
    return top[:, None] + (bottom - top)[:, None] * share[:, None]
