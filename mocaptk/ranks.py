"""The processes of a data-parallel run. For one that is alone, nothing here does anything.

While they are `together`, all must make the same calls in the same order, whatever their own data.
At other times each works by itself, as the first does when it checks a policy.
"""

import io
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor, distributed

from mocaptk.errors import MocaptkError

_together = False


def count() -> int:
    return distributed.get_world_size() if _is_joined() else 1


def rank() -> int:
    return distributed.get_rank() if _is_joined() else 0


def share(whole: int) -> int:
    """This process's part of so many things."""
    return len(range(rank(), whole, count()))


@contextmanager
def joined() -> Iterator[None]:
    """Meet the other processes, if torchrun started this one and no script has done so already."""
    if int(os.environ.get("WORLD_SIZE", 1)) == 1 or "MASTER_ADDR" not in os.environ or _is_joined():
        yield
        return
    distributed.init_process_group("cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo")
    try:
        yield
    finally:
        distributed.destroy_process_group()


@contextmanager
def together() -> Iterator[None]:
    global _together
    before, _together = _together, count() > 1
    try:
        yield
    finally:
        _together = before


def are_together() -> bool:
    return _together


def total(tensor: Tensor) -> Tensor:
    """The sum of every process's, the same in each to the last bit."""
    if _together:
        tensor = tensor.detach().clone()
        try:
            distributed.all_reduce(tensor)
        except RuntimeError:
            raise MocaptkError(
                "Another process of this run has ended. What was saved before is intact. "
                "Run the same command to go on."
            ) from None
    return tensor


def mean(tensor: Tensor) -> Tensor:
    return total(tensor) / count() if _together else tensor


def means(tensors: tuple[Tensor, ...]) -> tuple[Tensor, ...]:
    """`mean` of each, in one exchange."""
    if not _together:
        return tensors
    flat = mean(torch.cat([each.flatten() for each in tensors]))
    parts = torch.split(flat, [each.numel() for each in tensors])
    return tuple(part.view_as(each) for part, each in zip(parts, tensors, strict=True))


def tally(*numbers: int) -> list[int]:
    """`total` of each."""
    return total(torch.tensor(numbers).long()).tolist() if _together else list(numbers)


def every(number: int) -> list[int]:
    """Each process's, in their order."""
    return tally(*(number * (n == rank()) for n in range(count()))) if _together else [number]


def gathered(state: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of the processes after the first, which alone is given them."""
    if not _together:
        return []
    content = io.BytesIO()
    torch.save(state, content)
    sizes = every(content.tell())
    if rank():
        distributed.send(torch.frombuffer(content.getbuffer(), dtype=torch.uint8), 0)
        return []
    states = []
    for sender, size in enumerate(sizes[1:], 1):
        received = torch.empty(size, dtype=torch.uint8, device="cpu")
        distributed.recv(received, sender)
        states.append(torch.load(io.BytesIO(received.numpy().data), "cpu", weights_only=True))
    return states


def _is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()
