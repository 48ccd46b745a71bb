"""The one way out: an output is written as a draft, which takes its place whole or not at all."""

from __future__ import annotations

import errno
import filecmp
import os
import shutil
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import Union

from ..base.errors import Cancelled, RbncError
from ..base.feedback import DEFAULT_FEEDBACK, Feedback
from . import container
from .destination import MANIFEST, Destination, Kind, is_locked
from .scratch import OLDER, clear_abandoned, lack_of_room, scratch_folder
from .sidecars import claimed_by_others
from .tile_table import copy_raster

PathLike = Union[str, "os.PathLike[str]"]


def check_output(
    path: PathLike, inputs: Iterable[PathLike | None] = (), kind: Kind = "file"
) -> Destination:
    """Raise now what `staged` would raise later. Call it before work that takes time."""
    destination = Destination.of(path, inputs, kind)
    with _os_errors(path):
        destination.check()
    return destination


@contextmanager
def staged(
    path: PathLike,
    inputs: Iterable[PathLike | None] = (),
    kind: Kind = "file",
    feedback: Feedback = DEFAULT_FEEDBACK,
) -> Iterator[Path]:
    """Yield the path of a draft. Close what you write there before the block ends.

    If the block ends well, the draft and the files beside it take the place of `path`. If not,
    an older output is still whole. None of `inputs` is ever replaced. `kind` tells what goes:

    - "file": the file of that name.
    - "raster" or "vector": that file and its sidecars or, in a container, the tables that the
      draft has too. "a.gpkg|layername=b" names the table; the writer must give it that name.
    - "folder": the files that an earlier output put in that folder. The draft is a folder.

    The draft's `parent.parent` takes scratch files. `feedback` can cancel up to the last moment.
    """
    destination = check_output(path, inputs, kind)
    with joined() as delivery, _os_errors(path):
        draft = _Draft(destination, delivery.new_folder(destination), feedback)
        draft.path.parent.mkdir()
        if kind == "folder":
            draft.path.mkdir()
        try:
            yield draft.path
        except (OSError, RbncError) as error:
            if not isinstance(error, Cancelled) and (reason := lack_of_room(draft.folder, error)):
                raise RbncError(f"{reason}, so {path} cannot be written.") from error
            raise
        if feedback.cancelled():
            raise Cancelled("Cancelled.")
        delivery.drafts.append(draft)


@contextmanager
def together() -> Iterator[None]:
    """Hold back the outputs that this thread stages, and put them in place when the block ends.

    So an error or a cancel in a job's last output leaves its first as it was. A block inside
    another delivers its own outputs at its own end.
    """
    delivery = _Delivery()
    token = _delivery.set(delivery)
    with delivery.cleanup:
        try:
            yield
            delivery.deliver()
        except BaseException as error:
            _close_files_of(error)
            raise
        finally:
            _delivery.reset(token)


@contextmanager
def staged_table(commit: Callable[[], object], discard: Callable[[], object]) -> Iterator[None]:
    """`staged`, for a database's table. The block writes a draft, and `commit` puts it in place.

    `discard` removes what is left of the draft, whether it was committed or not.
    """
    with joined() as delivery:
        delivery.cleanup.callback(discard)
        yield
        delivery.commits.append(commit)


def readable(path: PathLike) -> Path:
    """Where an output can be read now: its draft, while `together` holds it back."""
    final, delivery = Path(os.path.realpath(path)), _delivery.get()
    drafts = delivery.drafts if delivery else []
    return next((draft.path for draft in drafts if draft.destination.path == final), final)


@dataclass(frozen=True)
class _Draft:
    destination: Destination
    folder: Path
    feedback: Feedback

    @property
    def path(self) -> Path:
        return self.folder / "new" / self.destination.path.name

    def joins_container(self) -> bool:
        """Whether replacing the whole file would lose a table, or pull it from under a program."""
        final = self.destination.path
        if not (older := container.tables(final)):
            return False
        if not (newer := container.tables(self.path)):
            raise RbncError(f"{final} holds layers, which would be lost. Choose another name.")
        self.destination.refuse_other_kind(older, newer)
        others = older.keys() - (newer.keys() - {container.STYLES, container.PROJECTS})
        return bool(others) or final.is_dir() or Path(f"{final}-wal").exists() or is_locked(final)

    def copy_tables(self) -> None:
        final = self.destination.path
        if self.destination.kind == "raster":
            copy_raster(self.path, final, self.destination.table, self.feedback)
        else:
            from .layer_copy import copy_layers  # needs GDAL, which saving a model does not

            copy_layers(self.path, final, self.feedback)

    def moves(self) -> list[tuple[Path, Path]]:
        """The renames that take the older output away, and then bring the new one."""
        final, older = self.destination.path, self.destination.older_files()
        if self.destination.kind == "folder":
            files = (file for file in self.path.rglob("*") if file.is_file())
            names = sorted(file.relative_to(self.path).as_posix() for file in files)
            (self.path / MANIFEST).write_text("\n".join(names), "utf-8")
            if not final.exists():
                return [(self.path, final)]
            arrivals = [(entry, final / entry.name) for entry in self.path.iterdir()]
        else:
            written = sorted(self.path.parent.iterdir(), key=lambda file: file == self.path)
            arrivals = [(file, final.with_name(file.name)) for file in written]
        for new, place in arrivals:
            if place.exists():
                if place not in older:
                    self._refuse_anothers_file(new, place)
                    older.append(place)
                with suppress(OSError):  # some network drives have no permissions
                    shutil.copymode(place, new)
        (self.folder / OLDER).mkdir()
        return [(file, self.folder / OLDER / file.name) for file in older] + arrivals

    def _refuse_anothers_file(self, new: Path, place: Path) -> None:
        """A format may write a file whose name is taken, as a.asc does with a.shp's a.prj."""
        if new.is_file() and filecmp.cmp(new, place, shallow=False):
            return
        self.destination.refuse_input(place)
        final = self.destination.path
        if not final.is_file() or claimed_by_others(final, [place]):
            raise RbncError(
                f"Writing {final} would replace {place}, which is no part of an older output. "
                "Choose another name."
            )


@dataclass
class _Delivery:
    """Finished drafts that wait to take their places."""

    drafts: list[_Draft] = field(default_factory=list)
    commits: list[Callable[[], object]] = field(default_factory=list)
    cleanup: ExitStack = field(default_factory=ExitStack)

    def new_folder(self, destination: Destination) -> Path:
        """On the destination's disk."""
        inside = destination.kind == "folder" and destination.path.exists()
        parent = destination.path if inside else destination.path.parent
        if destination.kind != "file":  # looking for them would take longer than writing one
            clear_abandoned(parent)
        return self.cleanup.enter_context(scratch_folder(parent))

    def deliver(self) -> None:
        """Files go first, since a rename can be undone and a committed transaction cannot."""
        moved: list[tuple[Path, Path]] = []
        copies: list[Callable[[], object]] = []
        try:
            for draft in self.drafts:
                with _os_errors(draft.destination.path):
                    if draft.joins_container():
                        copies.append(draft.copy_tables)
                        continue
                    for start, end in draft.moves():
                        if os.path.lexists(start):  # a.PGW is gone if case does not count
                            os.replace(start, end)
                            moved.append((start, end))
            for commit in (*copies, *self.commits):
                commit()
        except BaseException:
            self._undo(moved)
            raise
        for draft in self.drafts:
            shutil.rmtree(draft.folder / OLDER, ignore_errors=True)

    def _undo(self, moved: list[tuple[Path, Path]]) -> None:
        try:
            for start, end in reversed(moved):
                os.replace(end, start)
        except OSError as error:
            folders = ", ".join(str(draft.folder / OLDER) for draft in self.drafts)
            raise RbncError(
                f"The output could not be put in place ({error.strerror}), nor the older one be "
                f"put back. Its files are in {folders}."
            ) from error


_delivery: ContextVar[_Delivery | None] = ContextVar("delivery", default=None)


@contextmanager
def joined() -> Iterator[_Delivery]:
    """The delivery that is under way, or else one that ends with the block."""
    if delivery := _delivery.get():
        yield delivery
    else:
        with together(), joined() as delivery:
            yield delivery


@contextmanager
def _os_errors(path: PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise RbncError(f"The disk is full, so {path} cannot be written.") from error
        raise RbncError(f"Cannot write {path}: {error.strerror or error}.") from error


def _close_files_of(error: BaseException | None) -> None:
    """An error keeps its frames' variables alive, and Windows deletes no file that is open."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error = error.__context__
