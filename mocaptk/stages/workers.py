"""Runs jobs in other processes, which end when this one does."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import TypeVar

from mocaptk.errors import MocaptkError

_Job = TypeVar("_Job")
_Result = TypeVar("_Result")


def in_order(
    function: Callable[[_Job], _Result], jobs: Iterable[_Job], workers: int
) -> Iterator[_Result]:
    """Like `map`. Jobs are taken only as workers need them, so ending `jobs` early stops soon."""
    if workers == 1:
        yield from map(function, jobs)
        return
    running: deque[Future[_Result]] = deque()
    try:
        with ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _start) as pool:
            for job in jobs:
                with _interrupts_held():
                    running.append(pool.submit(function, job))
                if len(running) > workers:
                    yield running.popleft().result()
            while running:
                yield running.popleft().result()
    except BrokenProcessPool:
        raise MocaptkError(
            "A worker process died, perhaps for lack of memory. What was saved before is intact. "
            "Run the same command again, with fewer --workers."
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
