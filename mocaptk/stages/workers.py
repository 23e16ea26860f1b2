"""Runs jobs in other processes, which end when this one does."""

import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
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


def _start() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_follow_parent, daemon=True).start()


def _follow_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
