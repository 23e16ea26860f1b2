"""The processes of a data-parallel run. For one that is alone, nothing here does anything.

While they are `together`, all must make the same calls in the same order, whatever their own data.
At other times each works by itself, as the first does when it checks a policy.
"""

import atexit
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


def portion(fraction: float, own: int) -> int:
    """How many of this process's `own` things make up its part of a fraction of everyone's."""
    return min(share(int(fraction * own * count())), own)


def join() -> None:
    """Meet the other processes for good, if torchrun started this one and it has not met them."""
    if (
        int(os.environ.get("WORLD_SIZE", 1)) > 1
        and "MASTER_ADDR" in os.environ
        and not _is_joined()
    ):
        distributed.init_process_group(
            "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
        )
        atexit.register(lambda: _is_joined() and distributed.destroy_process_group())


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
        with _exchange():
            distributed.all_reduce(tensor)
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
    return stacked(torch.tensor(int(number))).tolist() if _together else [number]


def stacked(tensor: Tensor) -> Tensor:
    """(processes, ...) of each one's, which must be finite."""
    if not _together:
        return tensor[None]
    return total(torch.stack([tensor * (n == rank()) for n in range(count())]))


def gathered(state: dict[str, Any]) -> list[dict[str, Any]]:
    """Those of the processes after the first, which alone is given them."""
    if not _together:
        return []
    content = io.BytesIO()
    torch.save(state, content)
    sizes = every(content.tell())
    if rank():
        with _exchange():
            distributed.send(torch.frombuffer(content.getbuffer(), dtype=torch.uint8), 0)
        return []
    states = []
    for sender, size in enumerate(sizes[1:], 1):
        received = torch.empty(size, dtype=torch.uint8, device="cpu")
        with _exchange():
            distributed.recv(received, sender)
        states.append(torch.load(io.BytesIO(received.numpy().data), "cpu", weights_only=True))
    return states


@contextmanager
def _exchange() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise MocaptkError(
            f"Another process of this run has ended or cannot be reached ({str(error)[:120]}). "
            "What was saved before is intact. Run the same command to go on."
        ) from None


def _is_joined() -> bool:
    return distributed.is_available() and distributed.is_initialized()
