"""How training uses the cores.

Torch's own threads gain little on networks this small, and spin on the cores that physics needs.
So torch gets one, and independent work runs side by side instead. That also makes results the same
on any number of cores.
"""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TypeVar

import torch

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
    first: Callable[[], _First], second: Callable[[], _Second]
) -> tuple[_First, _Second]:
    """Run two functions that share nothing which they change, generators included."""
    with ThreadPoolExecutor(1, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        pending = pool.submit(second)
        return first(), pending.result()
