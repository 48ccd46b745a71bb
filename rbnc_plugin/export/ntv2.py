"""A model between two CRSs as an NTv2 grid: shifts of longitude and latitude at regular nodes."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from datetime import date

import numpy as np

from ..base.arrays import Array, Mapping, lengths
from ..base.bounds import Bounds, bounds_of, grid_over
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..base.units import rounded
from ..coordinates.axes import pipeline
from ..coordinates.crs import crs_name, globe_of, reprojection, spatial_reference, to_wkt
from ..engine.geometric.planes import Globe
from ..engine.lattice import grown
from ..model.model import Model

MAX_NODES = 4_500_000  # 72 MB
_AIM = 0.7  # of the tolerance, since a cell is tested at its middle and its edges' middles only
_SETTLED = 0.1  # of the tolerance: a part of the grid that strays less is not tested again
_FIRST_CELLS = 16  # along the longer side
_NEARBY = 5000  # metres: sources that are closer than this to their targets share their CRS
_DATUM_WORDS = ("+datum=", "+towgs84=", "+nadgrids=", "+geoid", "+vunits=", "+type=", "+no_defs")


@dataclass(frozen=True)
class GridEnd:
    """A CRS, and the way to arc seconds on its datum, east of Greenwich and north."""

    crs: str
    globe: Globe
    meridian: float  # its own prime one, in degrees
    unproject: Mapping
    project: Mapping

    @classmethod
    def of(cls, crs: str) -> GridEnd:
        reference = spatial_reference(crs)
        on_globe = reference.IsProjected() or reference.IsGeographic()
        base = to_wkt(reference.CloneGeogCS()) if on_globe else None
        if base is None or (globe := globe_of(base)) is None:
            raise RbncError(f"An NTv2 grid needs longitudes, and {crs_name(crs)} has none.")
        meridian = float(reference.GetAttrValue("PRIMEM", 1) or 0)
        return cls(crs, globe, meridian, reprojection(crs, base), reprojection(base, crs))

    def to_seconds(self, xy: Array) -> Array:
        return (self.unproject(xy) * 360 / self.globe.turn + (self.meridian, 0)) * 3600

    def from_seconds(self, seconds: Array) -> Array:
        return self.project((seconds / 3600 - (self.meridian, 0)) * self.globe.turn / 360)

    def steps(self) -> list[str]:
        """PROJ's, from radians on the datum to the CRS, without a datum shift of their own."""
        reference = spatial_reference(self.crs)
        words = reference.ExportToProj4().split()
        if not words:
            raise RbncError(f"PROJ has no formula for {crs_name(self.crs)}.")
        if any(word.startswith("+datum=") for word in words):
            words += [f"+a={self.globe.major!r}", f"+b={self.globe.minor!r}"]
        own = " ".join(word for word in words if not word.startswith(_DATUM_WORDS))
        if reference.IsProjected():
            return [own]
        unit = {360: "deg", 400: "grad"}.get(round(self.globe.turn), repr(self.globe.radians))
        convert = f"+proj=unitconvert +xy_in=rad +xy_out={unit}"
        return [own, convert] if self.meridian else [convert]


@dataclass(frozen=True)
class ShiftGrid:
    """Rows run from the south, and columns from the west. All angles are in arc seconds."""

    source: GridEnd
    target: GridEnd
    corner: Array  # the south-western node
    step: Array
    shifts: Array  # (rows, columns, 2) float32, east and north
    deviations: Array  # the same in metres; -1 where unknown
    stray: float  # the furthest that it was seen from the model, in metres

    def pipeline(self, quoted_path: str) -> str:
        inverse = [f"+inv {step}" for step in reversed(self.source.steps())]
        steps = [*inverse, f"+proj=hgridshift +grids={quoted_path}", *self.target.steps()]
        return pipeline(steps, self.source.crs, self.target.crs)

    def content(self) -> bytes:
        """The .gsb file, whose longitudes are positive to the west and whose rows start east."""
        rows, columns = self.shifts.shape[:2]
        (west, south), (east, north) = (
            self.corner,
            self.corner + self.step * (columns - 1, rows - 1),
        )
        today = date.today().strftime("%Y%m%d")
        header = {
            "NUM_OREC": 11,
            "NUM_SREC": 11,
            "NUM_FILE": 1,
            "GS_TYPE": "SECONDS",
            "VERSION": "NTv2.0",
            "SYSTEM_F": _code(self.source),
            "SYSTEM_T": _code(self.target),
            "MAJOR_F": self.source.globe.major,
            "MINOR_F": self.source.globe.minor,
            "MAJOR_T": self.target.globe.major,
            "MINOR_T": self.target.globe.minor,
            "SUB_NAME": "RBNC",
            "PARENT": "NONE",
            "CREATED": today,
            "UPDATED": today,
            "S_LAT": south,
            "N_LAT": north,
            "E_LONG": -east,
            "W_LONG": -west,
            "LAT_INC": self.step[1],
            "LONG_INC": self.step[0],
            "GS_COUNT": rows * columns,
        }
        nodes = np.dstack([self.shifts[..., 1], -self.shifts[..., 0], self.deviations[..., ::-1]])
        records = b"".join(_record(name, value) for name, value in header.items())
        return records + nodes[:, ::-1].astype("<f4").tobytes() + _record("END", 0)


def shift_grid(model: Model, bounds: Bounds, tolerance: float, feedback: Feedback) -> ShiftGrid:
    """A grid over `bounds` in the source, made ever finer until it is within `tolerance` metres."""
    source, target = (GridEnd.of(crs) for crs in _systems(model, feedback))
    middle = source.to_seconds(bounds.middle[None])[0]
    reach = middle + _wrapped(source.to_seconds(grid_over(bounds, 33, 33)) - middle)
    if not np.isfinite(reach).all():
        raise RbncError(f"The grid would reach outside {crs_name(source.crs)}. Lessen the margin.")
    box = bounds_of(reach)
    metres = box.size * (np.cos(np.radians(middle[1] / 3600)), 1)
    cells = np.ceil(_FIRST_CELLS * metres / metres.max()).astype(int)
    # GeoTools counts nodes by rounding a quotient down, so edges and steps are binary fractions.
    grain = 2.0 ** np.floor(np.log2(box.size / cells / 64))
    corner = np.floor(box.low / grain) * grain
    size = np.ceil((box.high - corner) / cells / grain) * grain * cells
    box = Bounds.between(corner, corner + size)
    under = bounds_of(source.from_seconds(grid_over(box, 33, 33)))
    rough = 0.02 * tolerance / model.ground_scale
    measured = model.points.source[model.used]
    quick = model.interpolated(under, rough, probes=measured, feedback=feedback.part(0, 0))

    def shifts_at(seconds: Array) -> Array:
        parts = []
        for part in np.array_split(seconds, len(seconds) // 50_000 + 1):
            feedback.step(0.5)
            parts.append(target.to_seconds(quick.forward(source.from_seconds(part))) - part)
        if not np.isfinite(shifts := _wrapped(np.concatenate(parts))).all():
            raise RbncError("The model has no answer in a part of the grid. Lessen the margin.")
        return shifts

    # Narrow detail lies at the control points, which may all fall between the tested positions.
    probes = middle + _wrapped(source.to_seconds(measured) - middle)
    at_probes = shifts_at(probes)
    shifts = shifts_at(grid_over(box, *(cells + 1))).reshape(*(cells[::-1] + 1), 2)
    rough_nodes = np.ones(shifts.shape[:2], bool)
    while True:
        # Where the grid already follows the model closely, the finer one is only interpolated.
        finer, stored = _halved(shifts), shifts.astype(np.float32)
        rows, columns = np.nonzero(_halved(grown(rough_nodes, 2).astype(np.float32)))
        nodes = corner + size * np.column_stack([columns, rows]) / (2 * cells)
        finer[rows, columns] = wanted = shifts_at(nodes)
        tested = np.vstack([nodes, probes])
        shares = (tested - corner) / size
        misses = _bilinear(stored, shares) - np.vstack([wanted, at_probes])
        misses[:, 0] *= np.cos(np.radians(tested[:, 1] / 3600))
        strays = lengths(misses) * np.radians(1 / 3600) * target.globe.major
        stray = float(strays.max())
        if stray <= _AIM * tolerance or np.prod(4 * cells + 1) > MAX_NODES:
            break
        cells, shifts, rough_nodes = 2 * cells, finer, np.zeros(finer.shape[:2], bool)
        strays[len(nodes) :] = np.inf
        columns, rows = np.rint(shares[strays > _SETTLED * tolerance].clip(0, 1) * cells).T
        rough_nodes[rows.astype(int), columns.astype(int)] = True
    if stray > _AIM * tolerance:  # the last nodes are at hand, though too many to test
        cells, stored = 2 * cells, finer.astype(np.float32)
    deviations = _deviations(model, source, box, cells)
    return ShiftGrid(source, target, corner, size / cells, stored, deviations, stray)


def _systems(model: Model, feedback: Feedback) -> tuple[str, str]:
    """The source's CRS and the target's."""
    complaint = "An NTv2 grid leads from one CRS to another, but"
    if model.crs is None:
        raise RbncError(f"{complaint} the control points' targets have none.")
    if model.frame.crs:
        return model.frame.crs, model.crs
    source, target = (xy[model.used] for xy in (model.points.source, model.points.target))
    shift = lengths((model.ground_jacobian(target) @ (target - source)[..., None])[..., 0]).max()
    if model.frame.kind == "pixel" or not shift < _NEARBY:
        raise RbncError(
            f"{complaint} this model's source has none. Fit it again with the layer that the "
            "points were picked on as the source, or export it as .json."
        )
    feedback.info(
        f"The source names no CRS. It lies within {rounded(shift)} m of the targets, so the grid "
        f"is for {crs_name(model.crs)} on both sides."
    )
    return model.crs, model.crs


def _wrapped(seconds: Array) -> Array:
    """With longitudes within half a turn of zero."""
    turn = 360 * 3600
    return seconds - np.round(seconds / turn) * (turn, 0)


def _halved(values: Array) -> Array:
    """(rows, columns, ...) node values, with the mean of each two neighbours between them."""
    for _axis in range(2):
        finer = np.repeat(values, 2, axis=0)[:-1]
        finer[1::2] = (values[:-1] + values[1:]) / 2
        values = finer.swapaxes(0, 1)
    return values


def _bilinear(values: Array, shares: Array) -> Array:
    """(rows, columns, 2) node values at (n, 2) positions, which run from 0 to 1 over the grid."""
    cells = np.array(values.shape[1::-1]) - 1
    first = np.clip(np.floor(shares * cells), 0, cells - 1).astype(int)
    (column, row), (east, north) = first.T, (shares * cells - first).T[..., None]
    below, above = (
        values[line, column] * (1 - east) + values[line, column + 1] * east
        for line in (row, row + 1)
    )
    return below * (1 - north) + above * north


def _deviations(model: Model, source: GridEnd, box: Bounds, cells: Array) -> Array:
    """The model's standard deviations at the nodes, interpolated from fewer."""
    columns, rows = np.minimum(cells, 64) + 1
    covariance = model.covariance(source.from_seconds(grid_over(box, columns, rows)), noise=False)
    coarse = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)).reshape(rows, columns, 2)
    fine = _bilinear(coarse, grid_over((0, 0, 1, 1), *(cells + 1)))
    return np.nan_to_num(fine, nan=-1).reshape(*(cells[::-1] + 1), 2)


def _code(side: GridEnd) -> str:
    return str(spatial_reference(side.crs).GetAttrValue("GEOGCS") or "UNKNOWN")


def _record(name: str, value: str | float) -> bytes:
    """Eight bytes for each."""
    if isinstance(value, str):
        return f"{name:8}{value[:8]:8}".encode("ascii", "replace")
    return f"{name:8}".encode() + struct.pack("<i4x" if isinstance(value, int) else "<d", value)
