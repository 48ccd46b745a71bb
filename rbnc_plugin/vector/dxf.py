"""From DXF to DXF. Only the entities' numbers are rewritten, so all else in the file is kept.

GDAL would break up blocks, turn circles into polylines, and lose the tables of layers and styles.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from struct import pack

import numpy as np

from ..base.arrays import as_complex, as_pairs
from ..base.bounds import Bounds, bounds_of
from ..base.errors import RbncError
from ..base.feedback import Feedback
from ..coordinates.crs import spatial_reference
from ..model.model import Model
from ..runtime.output import PathLike, staged
from .dxf_entities import Entity, Record
from .mover import Batch, Moving, in_batches
from .route import output_crs
from .wkb import Packed, read_wkb

_BYTES = "latin-1"  # which gives every byte back as it was, whatever the file's encoding
_METRES = 6  # as $INSUNITS has it; 0 is no unit


def can_rewrite(model: Model, source: PathLike, output: PathLike, options: Moving) -> bool:
    """Not for a binary DXF, fields of errors, or a model that mirrors."""
    if not all(Path(path).suffix.lower() == ".dxf" for path in (source, output)):
        return False
    if model.mirrored or options.errors or options.ellipses or not os.path.isfile(source):
        return False
    with open(source, "rb") as file:
        return not file.read(20).startswith(b"AutoCAD Binary")


@contextmanager
def rewritten(
    model: Model,
    source: PathLike,
    output: PathLike,
    options: Moving,
    inputs: Sequence[PathLike],
    feedback: Feedback,
) -> Iterator[DxfCopy]:
    """The drawing as a layer to move. It is written when the block ends."""
    with staged(output, inputs, "vector", feedback) as draft:
        try:
            drawing = DxfCopy(_read(Path(source)))
        except (ValueError, LookupError) as error:
            raise RbncError(f"The drawing {source} is damaged: {error}.") from error
        yield drawing
        drawing.finish(output_crs(model, options.inverse), feedback)
        with draft.open("w", encoding=_BYTES, newline="\r\n") as file:
            for record in drawing.records:
                file.writelines(f"{code:3}\n{value}\n" for code, value in record.tags)


def _read(path: Path) -> list[Record]:
    records = [Record([])]  # for any comments at the top
    with path.open(encoding=_BYTES) as lines:
        for code, value in zip(lines, lines):
            tag = int(code.lstrip("\xef\xbb\xbf")), value.rstrip("\n")
            if tag[0] == 0:
                records.append(Record([]))
            records[-1].tags.append(tag)
            if tag[0] == 0 and records[-1].kind == "EOF":
                return [record for record in records if record.tags]
    raise ValueError("it ends too early")


def _in_model_space(records: list[Record]) -> Iterator[Record]:
    """With the lines and texts of its dimensions, which stand in blocks at their true places."""
    drawn = {one.text(2) for one in records if one.kind == "DIMENSION" and not one.number(67)}
    inside = False
    for record in records:
        if record.kind in ("SECTION", "ENDSEC", "BLOCK", "ENDBLK"):
            inside = record.text(2) in (drawn if record.kind == "BLOCK" else {"ENTITIES"})
        elif inside and not record.number(67) and record.kind != "SEQEND":
            yield record


class DxfCopy:
    crs = None  # a DXF names none

    def __init__(self, records: list[Record]) -> None:
        self.records, self._entities = records, list[Entity]()
        self._left, self._corners = Counter[str](), list[Bounds]()
        polyline = None
        for record in _in_model_space(records):
            owner = polyline if polyline and record.kind == "VERTEX" else record
            polyline = owner if owner.kind == "POLYLINE" else None
            if Entity.knows(record, owner):
                self._entities.append(Entity(record, owner))
            elif owner is record:
                self._left[record.kind] += 1
        for entity, following in zip(self._entities, self._entities[1:]):
            if entity.record.kind == "POLYLINE":  # its widths scale as at its first vertex
                entity.places = following.places[:1]

    def read(self, factor: int) -> Iterator[tuple[list[Entity], Packed]]:
        return in_batches(((each, _wkb(each)) for each in self._entities if each.places), factor)

    def write(self, batch: Batch) -> None:
        shapes = read_wkb(batch.geometries)
        counts = np.bincount(shapes.owners, shapes.counts, len(shapes)).astype(int)
        if not counts.all():
            raise RbncError("Part of the drawing has no place under the model. Write a GeoPackage.")
        places = np.split(as_complex(shapes.vertices), np.cumsum(counts)[:-1])
        for entity, own, slopes in zip(batch.features, places, batch.slopes()):
            entity.move(own.tolist(), slopes)
        self._corners.append(bounds_of(shapes.vertices))

    def finish(self, crs: str | None, feedback: Feedback) -> None:
        """Say what was not moved, and let the drawing open at its new place, in its new unit."""
        if self._left:
            kinds = ", ".join(f"{count:,} {kind}" for kind, count in self._left.items())
            feedback.warn(f"These entities cannot be moved, and stay where they were: {kinds}.")
        if not self._corners:
            return
        box = bounds_of(np.reshape(self._corners, (-1, 2)))
        system = spatial_reference(crs) if crs else None
        metres = system is not None and system.IsProjected() and system.GetLinearUnits() == 1
        for record in self.records:
            for at, tag in enumerate(record.tags if record.kind == "SECTION" else ()):
                if tag in ((9, "$EXTMIN"), (9, "$EXTMAX")):
                    record.put(at + 1, *(box.low if tag[1] == "$EXTMIN" else box.high))
                elif tag == (9, "$INSUNITS"):
                    record.tags[at + 1] = 70, str(_METRES if metres else 0)
            if record.kind == "VPORT" and record.text(2).upper() == "*ACTIVE":
                record.put(record.find(12), *box.middle)
                record.put(record.find(17), 0, 0)
                record.put(record.find(40), 1.1 * box.size.max())


def _wkb(entity: Entity) -> bytes:
    """A line if it can bend, and else its places as points."""
    xy = as_pairs(np.array(entity.places))
    if entity.bends:
        return pack("<BII", 1, 2, len(xy)) + xy.astype("<f8").tobytes()
    return pack("<BII", 1, 4, len(xy)) + b"".join(pack("<BIdd", 1, 1, *each) for each in xy)
