"""What a run leaves in its output folder, so that a later one knows its own files from others."""

from __future__ import annotations

import hashlib
import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ...base.errors import RbncError
from ...runtime.output import check_output, readable, staged

# Folders in the output, with a small file for each sheet. Users delete the first to redo all
# sheets, so the second holds a copy, which still tells whose the outputs are.
_DONE, _WRITTEN = ".rbnc_done", ".rbnc_written"
PLACED, REPORT = (".tif", ".rbnc.json"), (".html",)  # the endings of a record's files


@dataclass(frozen=True)
class Record:
    """Of one sheet: a fingerprint of its inputs, its outputs' sizes and its row of the summary."""

    output: Path
    stem: str  # of the sheet's outputs, relative to `output`
    endings: tuple[str, ...] = PLACED

    @property
    def files(self) -> list[Path]:
        """The GeoTIFF and the model, or else the report."""
        return [self.output / f"{self.stem}{ending}" for ending in self.endings]

    def result(self, fingerprint: str) -> dict[str, Any] | None:
        """The row, if the sheet was finished with these inputs and its outputs are still there."""
        saved = self._read(_DONE)
        finished = saved["state"] == [fingerprint, *map(_size, self.files)]
        return saved["result"] if finished else None

    def wrote(self, file: Path) -> bool:
        """Whether the file is still the one that the recorded run wrote."""
        return any(
            (file, _size(file)) in zip(self.files, self._read(folder)["state"][1:])
            for folder in (_DONE, _WRITTEN)
        )

    def check(self, inputs: list[str]) -> None:
        """Raise unless the outputs can be written, and would replace only a run's own files."""
        for file in self.files:
            destination = check_output(file, inputs, "raster" if file.suffix == ".tif" else "file")
            older = destination.older_files()  # sidecars may have outlived a run's raster
            known = self._path(_DONE).exists() or self._path(_WRITTEN).exists()
            if older and not (self.wrote(file) if file.exists() else known):
                raise RbncError(
                    f"{older[-1]} is in the way. It is kept, since no earlier run wrote it, or it "
                    "has changed since. Move it, or choose another output folder."
                )

    def write(self, fingerprint: str, result: dict[str, Any]) -> None:
        state = [fingerprint, *(_size(readable(file)) for file in self.files)]
        for folder in (_DONE, _WRITTEN):
            with staged(self._path(folder)) as draft:
                draft.write_text(json.dumps({"state": state, "result": result}), "ascii")

    def _path(self, folder: str) -> Path:
        return self.output / folder / f"{self.stem}{'.report' * (self.endings == REPORT)}.json"

    def _read(self, folder: str) -> dict[str, Any]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            saved = json.loads(self._path(folder).read_bytes())
            return {"state": list(saved["state"]), "result": dict(saved["result"])}
        return {"state": [], "result": None}


def digest(*parts: str) -> str:
    """A fingerprint of the texts."""
    return hashlib.sha256("".join(parts).encode("utf-8", "replace")).hexdigest()


def written_by_a_run(file: Path) -> bool:
    """Whether the file is a GeoTIFF that a run wrote, to whichever folder."""
    file = Path(os.path.realpath(file))
    return file.suffix == PLACED[0] and any(
        Record(folder, file.relative_to(folder).with_suffix("").as_posix()).wrote(file)
        for folder in file.parents
    )


def _size(file: Path) -> int | None:
    return file.stat().st_size if file.is_file() else None
