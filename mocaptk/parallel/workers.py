"""Runs a stage's jobs here, in other processes that end when this one does, or on a cluster."""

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
from typing import Protocol, TypeVar

from mocaptk.errors import MocaptkError, UsageError, require_extra
from mocaptk.progress import say
from mocaptk.store.root import Root, editing

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


class Pool(Protocol):
    @property
    def depth(self) -> int:
        """How many tasks keep it busy while a result is being used."""

    def submit(
        self, task: Callable[[], _Result], reads: Sequence[Path], stop: threading.Event
    ) -> Callable[[], _Result]:
        """Returns a function that waits for the result."""


@contextmanager
def editing_with(
    store: Path, workers: int | None, scheduler: str | None
) -> Iterator[tuple[Root, Pool]]:
    """Lock a store as `editing` does, with a pool to work on it. Only this process commits."""
    if scheduler is None:
        with _local(1 if workers is None else workers, store) as edited:
            yield edited
        return
    if workers is not None:
        raise UsageError("A cluster has its own workers. Give --workers or --scheduler, not both.")
    require_extra("cluster", "'dask[distributed]'", "distributed")
    from mocaptk.parallel.cluster import connected

    with connected(scheduler, store) as cluster, editing(store, say) as root:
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
        pool = _Here()
    stop = stop or threading.Event()
    running: deque[Callable[[], _Result]] = deque()
    for job in jobs:
        if stop.is_set():
            break
        running.append(pool.submit(partial(function, job), reads(job), stop))
        if len(running) > pool.depth:
            yield running.popleft()()
    while running:
        yield running.popleft()()


def grouped(
    items: Iterable[_Job], size: Callable[[_Job], int], most_size: int, most_items: int
) -> Iterator[list[_Job]]:
    """Runs of neighbours, each ended by the item that reaches either limit."""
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


class _Here:
    depth = 0

    def submit(
        self, task: Callable[[], _Result], reads: Sequence[Path], stop: threading.Event
    ) -> Callable[[], _Result]:
        return task


@dataclass(frozen=True)
class _Processes:
    executor: ProcessPoolExecutor
    depth: int

    def submit(
        self, task: Callable[[], _Result], reads: Sequence[Path], stop: threading.Event
    ) -> Callable[[], _Result]:
        with _interrupts_held():
            return self.executor.submit(task).result


@contextmanager
def _local(workers: int, store: Path) -> Iterator[tuple[Root, Pool]]:
    """The processes end before the lock does, so the sweep finds all that they left."""
    if workers < 1:
        raise UsageError(f"workers must be at least 1, not {workers}.")
    with editing(store, say) as root:
        if workers == 1:
            yield root, _Here()
            return
        try:
            with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start) as pool:
                yield root, _Processes(pool, workers)
        except BrokenProcessPool:
            raise MocaptkError(
                "A worker process died, perhaps for lack of memory. What was saved before is "
                "intact. Run the same command again, with fewer --workers."
            ) from None


@contextmanager
def _interrupts_held() -> Iterator[None]:
    """A worker that starts in here keeps the mask, and so leaves Ctrl-C to its parent."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _start() -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
