"""What a run leaves in its output folder, so that a later one knows its own files from others."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..base.errors import RbncError
from ..runtime.output import check_output, readable, staged
from ..runtime.raster_file import open_raster, reading
from ..sheet.sheet import MODEL, Sheet

# Folders in the output, with a small file for each sheet. Users delete the first to redo all
# sheets, so the second holds a copy, which still tells whose the outputs are.
DONE, WRITTEN = ".rbnc_done", ".rbnc_written"
PLACED, REPORT = (".tif", MODEL), (".html",)  # the endings of a record's files


@dataclass(frozen=True)
class Record:
    """Of one sheet: its image, a fingerprint of its inputs, its outputs and its summary's row."""

    output: Path
    stem: str  # of the sheet's outputs, relative to `output`
    endings: tuple[str, ...] = PLACED

    @property
    def files(self) -> list[Path]:
        """The GeoTIFF and the model, or else the report."""
        return [self.output / f"{self.stem}{ending}" for ending in self.endings]

    @property
    def fingerprint(self) -> str:
        """Of the inputs that it was last finished with; empty if it was not."""
        return str(self._read(DONE)["state"][0])

    @property
    def image(self) -> str | None:
        """The path of the image that it was written for. Release 0.2.0 did not note it."""
        return self._read(WRITTEN).get("image")

    def result(self, fingerprint: str) -> dict[str, Any] | None:
        """The row, if the sheet was finished with these inputs and its outputs are still there."""
        saved = self._read(DONE)
        finished = saved["state"][0] == fingerprint and all(
            self._is_as(saved, f) for f in self.files
        )
        return saved["result"] if finished else None

    def wrote(self, file: Path) -> bool:
        """Whether the file is still the one that the recorded run wrote."""
        return any(self._is_as(self._read(folder), file) for folder in (DONE, WRITTEN))

    def is_of_other_pixels(self, sheet: Sheet) -> bool:
        """Whether it was written for an image elsewhere, of which the sheet's is no copy."""
        elsewhere = self.image not in (None, os.path.realpath(sheet.path))
        return elsewhere and self._read(WRITTEN).get("sample") != sheet.sample

    def check(self, sheet: Sheet, inputs: list[str]) -> None:
        """Raise unless the outputs can be written, and would replace only the sheet's own."""
        for file in self.files:
            destination = check_output(file, inputs, "raster" if file.suffix == ".tif" else "file")
            older = destination.older_files()  # sidecars may have outlived a run's raster
            known = self._path(DONE).exists() or self._path(WRITTEN).exists()
            if older and not (self.wrote(file) if file.exists() else known):
                raise in_the_way(older[-1], "no earlier run wrote it, or it has changed since")
        image = self.image or ""
        original = os.path.exists(image) and not os.path.samefile(image, sheet.path)
        if self.files[0].exists() and (original or self.is_of_other_pixels(sheet)):
            raise in_the_way(self.files[0], f"it is the result of another image, {image}")

    def write(self, sheet: Sheet, fingerprint: str, result: dict[str, Any]) -> None:
        drafts = [readable(file) for file in self.files]
        saved = {
            "state": [fingerprint, *map(_size, drafts)],
            "blocks": blocks_of(drafts[0]),
            "image": os.path.realpath(sheet.path),
            "sample": sheet.sample,
            "result": result,
        }
        for folder in (DONE, WRITTEN):
            with staged(self._path(folder)) as draft:
                draft.write_text(json.dumps(saved), "ascii")

    def _is_as(self, saved: dict[str, Any], file: Path) -> bool:
        if not file.is_file() or not saved["result"]:
            return False
        if (file, _size(file)) in zip(self.files, saved["state"][1:]):
            return True
        return bool(saved.get("blocks")) and saved["blocks"] == blocks_of(file)

    def _path(self, folder: str) -> Path:
        return self.output / folder / f"{self.stem}{'.report' * (self.endings == REPORT)}.json"

    def _read(self, folder: str) -> dict[str, Any]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads(self._path(folder).read_bytes())
            return {**saved, "state": list(saved["state"]) or [""], "result": dict(saved["result"])}
        return {"state": [""], "result": None}


def in_the_way(file: Path, reason: str) -> RbncError:
    return RbncError(
        f"{file} is in the way. It is kept, since {reason}. Move it, or choose another output "
        "folder."
    )


def digest(*parts: str) -> str:
    """A fingerprint of the texts."""
    return hashlib.sha256("".join(parts).encode("utf-8", "replace")).hexdigest()


def blocks_of(raster: Path) -> str:
    """A GeoTIFF's fingerprint that overviews leave as it is. Empty for any other file."""
    if raster.suffix.lower() in (".tif", ".tiff"):
        with suppress(RbncError), reading(str(raster)):
            dataset = open_raster(raster)
            band = dataset.GetRasterBand(1)
            across, down = np.ceil(np.divide((band.XSize, band.YSize), band.GetBlockSize()))
            blocks = np.ndindex(int(across), int(down))
            sizes = [band.GetMetadataItem(f"BLOCK_SIZE_{x}_{y}", "TIFF") for x, y in blocks]
            return digest(repr((dataset.GetGeoTransform(), band.XSize, band.YSize, sizes)))
    return ""


def written_by_a_run(file: Path) -> bool:
    """Whether the file is a GeoTIFF that a run wrote, to whichever folder."""
    file = Path(os.path.realpath(file))
    return file.suffix == PLACED[0] and any(
        Record(folder, file.relative_to(folder).with_suffix("").as_posix()).wrote(file)
        for folder in file.parents
    )


def _size(file: Path) -> int | None:
    return file.stat().st_size if file.is_file() else None
