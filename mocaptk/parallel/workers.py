"""Runs a stage's jobs in this process, in local worker processes, or on a Dask cluster."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar

from mocaptk.errors import MocaptkError, UsageError, require_extra
from mocaptk.store.root import Root, editing

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class Pool:
    """Where jobs run. This one runs each in this process, when its result is asked for."""

    def depth(self) -> int:
        """How many tasks keep it busy while a result is being used."""
        return 0

    def submit(
        self, task: Callable[[], _Result], reads: Sequence[Path], stop: threading.Event
    ) -> Callable[[], _Result]:
        """Returns a function that waits for the result."""
        return task


@contextmanager
def editing_with(
    store: Path, workers: int | None, scheduler: str | None
) -> Iterator[tuple[Root, Pool]]:
    """Lock a store as `editing` does, with a pool to work on it. Only this process commits."""
    if scheduler is None:
        if workers is not None and workers < 1:
            raise UsageError(f"workers must be at least 1, not {workers}.")
        # The processes end before the lock does, so the sweep finds all that they left.
        with editing(store) as root, _local(workers or 1) as pool:
            yield root, pool
        return
    if workers is not None:
        raise UsageError("A cluster has its own workers. Give --workers or --scheduler, not both.")
    require_extra("cluster", "'dask[distributed]'", "distributed")
    from mocaptk.parallel.cluster import connected

    with connected(scheduler, store) as cluster, editing(store) as root:
        yield root, cluster


def in_order(
    function: Callable[[_Job], _Result],
    jobs: Sequence[_Job],
    pool: Pool,
    reads: Callable[[_Job], Sequence[Path]] = lambda _: (),
    stop: threading.Event | None = None,
) -> Iterator[_Result]:
    """Like `map`. A job may be run twice, and in another working directory.

    `reads` gives the files that it needs beside the store. Once `stop` is set, no more are begun.
    """
    if len(jobs) == 1 and isinstance(pool, _Processes):
        pool = Pool()
    stop = stop or threading.Event()
    running: deque[Callable[[], _Result]] = deque()
    for job in jobs:
        if stop.is_set():
            break
        running.append(pool.submit(partial(function, job), reads(job), stop))
        if len(running) > pool.depth():
            yield running.popleft()()
    while running:
        yield running.popleft()()


def grouped(
    items: Iterable[_Job], size: Callable[[_Job], int], most_size: int, most_items: int
) -> Iterator[list[_Job]]:
    """Split items into consecutive groups. A group ends with the item that reaches either limit."""
    group: list[_Job] = []
    total = 0
    for item in items:
        group.append(item)
        total += size(item)
        if total >= most_size or len(group) == most_items:
            yield group
            group, total = [], 0
    if group:
        yield group


@dataclass(frozen=True)
class _Processes(Pool):
    executor: ProcessPoolExecutor
    workers: int

    def depth(self) -> int:
        return self.workers

    def submit(
        self, task: Callable[[], _Result], reads: Sequence[Path], stop: threading.Event
    ) -> Callable[[], _Result]:
        """A worker that starts in here inherits the signal mask, and leaves Ctrl-C to us."""
        before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            return self.executor.submit(task).result
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, before)


@contextmanager
def _local(workers: int) -> Iterator[Pool]:
    if workers == 1:
        yield Pool()
        return
    context = multiprocessing.get_context("spawn")
    try:
        with ProcessPoolExecutor(workers, context, _end_with_parent) as executor:
            yield _Processes(executor, workers)
    except BrokenProcessPool:
        raise MocaptkError(
            "A worker process died, perhaps for lack of memory. What was saved before is "
            "intact. Run the same command again, with fewer --workers."
        ) from None


def _end_with_parent() -> None:
    def watch() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
