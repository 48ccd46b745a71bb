"""Where an output goes, what it would replace there, and whether it may."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ..base.errors import RbncError
from . import container
from .sidecars import sidecars

Kind = Literal["file", "raster", "vector", "folder"]

MANIFEST = ".rbnc-files"  # in a folder output: the files that we wrote there, one a line
_TABLE_ADDRESSES = (
    re.compile(r"(?P<path>[^|]*)(\|.*)?\|(layername|option:TABLE)=(?P<table>[^|]*)"),
    re.compile(r'GPKG:"?(?P<path>.*?)"?:(?P<table>[^:\\/]*)$'),
)


def split_address(address: str | os.PathLike[str]) -> tuple[str, str | None]:
    """The file and the table in "a.gpkg|layername=b" or "GPKG:a.gpkg:b". A path has no table."""
    for pattern in _TABLE_ADDRESSES:
        if found := pattern.match(os.fspath(address)):
            return found["path"], found["table"]
    return os.fspath(address), None


@dataclass(frozen=True)
class Destination:
    """A file with its sidecars, a table in a container such as a GeoPackage, or a folder."""

    path: Path  # with links resolved
    kind: Kind
    named_table: str | None
    inputs: tuple[tuple[str, str | None], ...]  # files, each with a table if only that is read

    @classmethod
    def of(
        cls,
        address: str | os.PathLike[str],
        inputs: Iterable[str | os.PathLike[str] | None] = (),
        kind: Kind = "file",
    ) -> Destination:
        """`address` and each of `inputs` is a path, or a table as `split_address` reads it."""
        path, table = split_address(address)
        if not path or path.startswith("/vsi"):
            raise RbncError(f"Cannot write '{path}': an output must be an ordinary file.")
        read = tuple(split_address(name) for name in inputs if name)
        return cls(Path(os.path.realpath(path)), kind, table, read)

    @property
    def table(self) -> str:
        """As in QGIS and GDAL, a table is named after its file unless it is given a name."""
        return self.named_table or self.path.stem

    def check(self) -> None:
        """Raise if the output may not be written, or cannot be. This changes nothing."""
        self.refuse_input(self.path)
        folder = next(parent for parent in self.path.parents if parent.exists())
        if self.kind == "folder" and self.path.exists():
            folder = self.path
        if not folder.is_dir():
            raise RbncError(f"Cannot write {self.path}: {folder} is a file, not a folder.")
        if not os.access(folder, os.W_OK):
            raise RbncError(f"Cannot write {self.path}: the folder {folder} is read-only.")
        if self.path.exists() and not os.access(self.path, os.W_OK):
            raise RbncError(f"Cannot write {self.path}: it is read-only.")
        if held := container.tables(self.path):
            self.refuse_other_kind(held, [self.table])
            container.refuse_busy(self.path)
        elif self.kind != "folder" and self.path.exists() and not self.path.is_file():
            raise RbncError(f"Cannot write {self.path}: it is a folder or a device, not a file.")
        elif locked := next(filter(is_locked, self.older_files()), None):
            raise RbncError(
                f"Cannot replace {locked}: it is locked, as a file is while a program has it "
                "open. Close it there, or remove its layer from QGIS, or choose another name."
            )

    def older_files(self) -> list[Path]:
        """What an earlier output has left here, and goes when the new one comes."""
        if self.kind == "folder":
            return self._older_entries()
        found = [] if self.kind == "file" else sidecars(self.path, raster=self.kind == "raster")
        found = [file for file in found if not self._is_input(file)]
        return [*found, self.path] if self.path.exists() else found

    def refuse_input(self, file: Path) -> None:
        """Raise if writing `file` would replace an input, also through a link."""
        if self._is_input(file):
            raise RbncError(f"The output {file} would replace an input. Choose another name.")

    def refuse_other_kind(self, held: dict[str, str], names: Iterable[str]) -> None:
        """Raise unless the tables `names` may go in a container that has the tables `held`."""
        if self.kind not in ("raster", "vector"):
            raise RbncError(f"{self.path} holds layers, which would be lost. Choose another name.")
        for name in names:
            if (older := held.get(name.lower(), self.kind)) != self.kind:
                raise RbncError(
                    f"{self.path} has a {older} layer named '{name}', which a {self.kind} layer "
                    "may not replace. Choose another name."
                )

    def _is_input(self, file: Path) -> bool:
        """A table may join the container of an input table, but not take that table's place."""
        joins = self.named_table is not None or self.kind == "raster"
        return file.exists() and any(
            os.path.exists(name)
            and os.path.samefile(name, file)
            and not (joins and table and table.lower() != self.table.lower())
            for name, table in self.inputs
        )

    def _older_entries(self) -> list[Path]:
        """The entries of a folder that hold only files which its manifest lists."""
        if not (manifest := self.path / MANIFEST).exists():
            return []
        written = listed_in_manifest(self.path)
        names = {name.partition("/")[0] for name in written}
        entries = [entry for entry in self.path.iterdir() if entry.name in names]
        for file in (file for entry in entries for file in (entry, *entry.rglob("*"))):
            self.refuse_input(file)
            litter = file.name.startswith(".") or file.name.endswith((".aux.xml", "Thumbs.db"))
            if not (file.is_dir() or litter or file.relative_to(self.path).as_posix() in written):
                raise RbncError(f"Replacing {self.path} would delete {file}. Move that away first.")
        return [*entries, manifest]


def listed_in_manifest(folder: Path) -> set[str]:
    """The files that we wrote into a folder output, by their paths within it."""
    manifest = folder / MANIFEST
    return set(manifest.read_text("utf-8", "replace").splitlines()) if manifest.exists() else set()


def is_locked(file: Path) -> bool:
    """Windows refuses to rename a file that is open, even to the name that it has."""
    try:
        os.replace(file, file)
    except OSError:
        return True
    return False
