"""Windows's rule for files, on Linux: one that is open cannot be renamed, replaced or deleted."""

import errno
import os
from pathlib import Path

import pytest

_DESCRIPTORS = Path("/proc/self/fd")


def lock_open_files(monkeypatch):
    if os.name == "nt":
        return
    if not _DESCRIPTORS.is_dir():
        pytest.skip("this system does not list a process's open files")

    def guard(call):
        def guarded(*paths, **options):
            folder = options.get("dir_fd")
            start = Path() if folder is None else _DESCRIPTORS / str(folder)
            held = {os.path.realpath(descriptor) for descriptor in _DESCRIPTORS.iterdir()}
            for path in paths:
                if (start / path).is_file() and os.path.realpath(start / path) in held:
                    raise PermissionError(errno.EACCES, "The file is in use", str(path))
            return call(*paths, **options)

        return guarded

    for name in ("replace", "rename", "unlink", "remove"):
        monkeypatch.setattr(os, name, guard(getattr(os, name)))
