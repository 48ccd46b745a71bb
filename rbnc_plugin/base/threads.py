"""Sharing work between cores. numpy's linear algebra and GDAL run outside Python's lock."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from contextvars import copy_context
from typing import TypeVar

from .feedback import Feedback

MAX_THREADS = 4  # the steps between numpy's calls do hold the lock, so more would only queue

Item = TypeVar("Item")
Result = TypeVar("Result")


def in_order(
    work: Callable[[Item], Result], items: Iterable[Item], most_threads: int | None = MAX_THREADS
) -> Generator[Result, None, None]:
    """Yield the results in order, working only a few items ahead, so that memory stays bounded.

    With `most_threads` None there is a thread for each core. Close the generator to stop early.
    The work sees the caller's context variables, such as the job's datum transformations.
    """
    cores = os.cpu_count() or 1
    threads = min(cores, most_threads or cores)
    pending: deque[Future[Result]] = deque()
    pool = ThreadPoolExecutor(threads)
    try:
        for item in items:
            pending.append(pool.submit(copy_context().run, work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def meanwhile(work: Callable[[], object]) -> Iterator[None]:
    """Do `work` in another thread while the block runs, and wait for it at the block's end."""
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(copy_context().run, work)
        yield
        done.result()


def on_executor(
    work: Callable[[Item], Result],
    items: Sequence[Item],
    executor: Executor | None,
    feedback: Feedback,
    most_threads: int | None = MAX_THREADS,
) -> list[Result]:
    """The results in order: from the user's executor, or else from threads of our own."""
    if executor is None:
        return in_threads(lambda item, _: work(item), items, feedback, most_threads)
    futures: list[Future[Result]] = []
    try:
        futures.extend(executor.submit(work, item) for item in items)
        for done, future in enumerate(futures):
            while wait([future], 0.2).not_done:
                feedback.step(done / len(futures))
            feedback.step(done / len(futures))
        return [future.result() for future in futures]
    finally:
        for future in futures:
            future.cancel()


def in_threads(
    work: Callable[[Item, Feedback], Result],
    items: Sequence[Item],
    feedback: Feedback,
    most_threads: int | None = MAX_THREADS,
) -> list[Result]:
    """The results in order. Work in another thread hears of cancelling, but reports no progress."""
    if len(items) == 1:
        return [work(items[0], feedback)]
    quiet, results = feedback.without_progress(), []
    with closing(in_order(lambda item: work(item, quiet), items, most_threads)) as finished:
        for result in finished:
            results.append(result)
            feedback.step(len(results) / len(items))
    return results
