"""The control points' heights: their own where they have them, brought into line with the DEM's."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..base.arrays import Array
from ..base.units import rounded
from ..coordinates.dem import FOOT

_OTHER_DATUM = 120  # metres: the geoid lies no farther from the ellipsoid


@dataclass(frozen=True, eq=False)
class Heights:
    """Metres, on the DEM's datum."""

    values: Array  # (n,); NaN where neither the point nor the DEM has one
    from_dem: Array  # (n,) bool
    unit: float  # the metres in one of the DEM's units
    unit_known: bool
    dem_error: float | None = None  # as the points' own heights show it
    notes: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    def take(self, which: Array) -> Heights:
        """Those of the points that a mask picks."""
        return replace(self, values=self.values[which], from_dem=self.from_dem[which])

    def times(self, factor: float) -> Heights:
        """The same numbers, read in another unit, as the image shows them to be."""
        unit = self.unit * factor
        note = f"The DEM's heights fit the image only as {'metres' if unit > 0.5 else 'feet'}."
        return replace(
            self,
            values=self.values * factor,
            unit=unit,
            unit_known=True,
            dem_error=self.dem_error and self.dem_error * factor,
            notes=(*self.notes, note),
        )


def reconcile(own: Array | None, dem: Array, unit: float, stated: bool, cell: float) -> Heights:
    """Compare the points' `own` heights, in any unit, with the DEM's at the same places.

    `unit` is the metres in one of the DEM's units, `stated` tells whether its file says so, and
    `cell` is its cell's size in metres.
    """
    from_dem = Heights(dem * unit, np.ones(len(dem), bool), unit, stated)
    if own is None or not (both := np.isfinite(own + dem)).any():
        return from_dem
    if not own[both].any() or (both.sum() > 1 and not np.ptp(own[both])):  # a stand-in for none
        return from_dem

    def mismatch(units: tuple[float, float]) -> float:
        """Heights differ by a constant on another datum, but hardly by more than the geoid does."""
        offset, scatter = _offset_and_scatter(own[both] * units[0] - dem[both] * units[1])
        return scatter + 0.02 * abs(offset) + 0.01 * cell * (units != options[0])

    other = 1.0 if unit != 1 else FOOT
    options = [(unit, unit), (other, unit), *([] if stated else [(unit, other)])]
    best = min(options, key=lambda units: mismatch(units) * (1 if units == options[0] else 2))
    own_unit, dem_unit = best
    offset, scatter = _offset_and_scatter(own[both] * own_unit - dem[both] * dem_unit)
    relief = 1.48 * np.median(np.abs(dem[both] - np.median(dem[both]))) * dem_unit
    if scatter > max(0.7 * relief, 2 * cell, 15):
        warning = (
            f"The points' heights differ from the DEM's by {rounded(scatter)} m, in no pattern "
            "that feet or another datum would explain. The DEM's heights are used instead."
        )
        return Heights(from_dem.values, from_dem.from_dem, unit, stated, warnings=(warning,))

    notes = []
    if own_unit != dem_unit:
        first, second = ("feet", "metres") if own_unit < dem_unit else ("metres", "feet")
        notes.append(f"The points' heights are in {first} and the DEM's in {second}.")
    if abs(offset) > max(2.5 * scatter / np.sqrt(both.sum()), 0.02 * cell):
        reason = "as on another datum" if abs(offset) < _OTHER_DATUM else "which is a great deal"
        side = "above" if offset > 0 else "below"
        notes.append(
            f"The points' heights lie {rounded(abs(offset))} m {side} the DEM's, {reason}. That "
            "offset is taken out."
        )
    missing = np.isnan(own)
    values = np.where(missing, dem * dem_unit, own * own_unit - offset)
    known, error = stated or own_unit != dem_unit, scatter if both.sum() >= 4 else None
    return Heights(values, missing, dem_unit, known, error, tuple(notes))


def _offset_and_scatter(differences: Array) -> tuple[float, float]:
    """The median, and a deviation about it that a few roofs or typing errors do not change."""
    offset = float(np.median(differences))
    return offset, float(np.quantile(np.abs(differences - offset), 0.68))
