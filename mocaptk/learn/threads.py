"""How training uses the cores.

Torch's own threads gain little on networks this small, and spin on the cores that physics needs.
So torch gets one, and independent work runs side by side instead. That also makes results the same
on any number of cores.
"""

import os
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch

from mocaptk.parallel.distributed import SINGLE, ProcessGroup

_First = TypeVar("_First")
_Second = TypeVar("_Second")


@contextmanager
def one_thread() -> Iterator[None]:
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def side_by_side(
    first: Callable[[], _First], second: Callable[[], _Second], group: ProcessGroup = SINGLE
) -> tuple[_First, _Second]:
    """Run two functions that share no mutable state, not even a random generator."""
    if group.size > 1 or torch.get_default_device().type != "cpu":
        return first(), second()  # all-reduces must keep their order; a thread has no GPU set
    pending = _helper(os.getpid()).submit(second)
    try:
        return first(), pending.result()
    finally:
        wait([pending])


@cache
def _helper(process: int) -> ThreadPoolExecutor:
    """One for each process, since a forked one has none of its parent's threads."""
    return ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,))
