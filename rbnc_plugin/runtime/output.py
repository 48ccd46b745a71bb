"""Writing outputs so that a failure loses nothing."""

from __future__ import annotations

import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Union

from ..engine.errors import RbncError

PathLike = Union[str, "os.PathLike[str]"]


def refuse_inputs(path: PathLike, inputs: Iterable[PathLike | None]) -> None:
    """Raise if `path` is one of the input files, also through a link."""
    for name in inputs:
        if name and os.path.exists(name) and os.path.exists(path) and os.path.samefile(name, path):
            raise RbncError(f"The output {path} would replace an input. Choose another name.")


@contextmanager
def staged(path: PathLike, inputs: Iterable[PathLike | None] = ()) -> Iterator[Path]:
    """Yield a temporary path of the same name; on success, move it and its sidecars into place.

    Close what you wrote before the block ends. After an error, an older output is still whole.
    """
    if os.fspath(path).startswith("/vsi"):
        raise RbncError(f"Cannot write {path}: an output must be an ordinary file.")
    final, inputs = Path(os.path.realpath(path)), list(inputs)
    refuse_inputs(final, inputs)
    try:
        final.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".rbnc-", dir=final.parent) as folder:
            yield Path(folder, final.name)
            written = sorted(Path(folder).iterdir(), key=lambda file: file.name == final.name)
            for file in written:
                refuse_inputs(final.with_name(file.name), inputs)
            for file in written:
                os.replace(file, final.with_name(file.name))
    except OSError as error:
        raise RbncError(f"Cannot write {path}: {error.strerror or error}.") from error
