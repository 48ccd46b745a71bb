"""Keeping numpy's linear algebra on one thread while a job runs."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import Any

_lock = threading.Lock()
_jobs: list[None] = []  # one entry for each that is running
_restore = ExitStack()


@cache
def _controller() -> Any:
    try:
        from threadpoolctl import ThreadpoolController  # comes with scikit-learn
    except ImportError:
        return None
    return ThreadpoolController()


@contextmanager
def single_threaded_blas() -> Iterator[None]:
    """Our matrices are too small to gain from BLAS threads, and when another task has a core those
    wait on each other at a hundred times the cost. The last job to end restores the setting."""
    with _lock:
        if not _jobs and _controller():
            _restore.enter_context(_controller().limit(limits=1, user_api="blas"))
        _jobs.append(None)
    try:
        yield
    finally:
        with _lock:
            _jobs.pop()
            if not _jobs:
                _restore.close()
