"""Collective operations among the processes of a data-parallel run, which torchrun starts."""

import atexit
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import torch
from torch import Tensor, distributed

from mocaptk.arrays import StateDict
from mocaptk.errors import MocaptkError


@dataclass(frozen=True)
class ProcessGroup:
    """Every rank must make the same calls in the same order, so all-reduce any loop count.

    A group of one exchanges nothing. Whatever one rank does by itself, such as an evaluation, is
    given `SINGLE`.
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def join(cls) -> "ProcessGroup":
        """The group that torchrun started this process in, or else `SINGLE`."""
        if not (distributed.is_available() and distributed.is_initialized()):
            if int(os.environ.get("WORLD_SIZE", 1)) < 2 or "MASTER_ADDR" not in os.environ:
                return SINGLE
            backend = "cpu:gloo,cuda:nccl" if torch.cuda.is_available() else "gloo"
            distributed.init_process_group(backend)
            atexit.register(
                lambda: distributed.is_initialized() and distributed.destroy_process_group()
            )
        return cls(distributed.get_rank(), distributed.get_world_size())

    def shard(self, whole: int) -> int:
        """This rank's share of `whole` things."""
        return len(range(self.rank, whole, self.size))

    def shard_fraction(self, fraction: float, local: int) -> int:
        """How many of this rank's `local` things make up its part of a fraction of everyone's."""
        return min(self.shard(int(fraction * local * self.size)), local)

    def sum(self, tensor: Tensor) -> Tensor:
        """The sum over ranks, which is the same in each to the last bit."""
        if self.size > 1:
            tensor = tensor.detach().clone()
            with _exchange():
                distributed.all_reduce(tensor)
        return tensor

    def mean(self, tensor: Tensor) -> Tensor:
        return self.sum(tensor) / self.size if self.size > 1 else tensor

    def means(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """The mean of each tensor, in one exchange."""
        if self.size == 1:
            return tensors
        flat = self.mean(torch.cat([each.flatten() for each in tensors]))
        parts = torch.split(flat, [each.numel() for each in tensors])
        return [part.view_as(each) for part, each in zip(parts, tensors, strict=True)]

    def sum_counts(self, *counts: int) -> list[int]:
        return self.sum(torch.tensor(counts).long()).tolist() if self.size > 1 else list(counts)

    def all_gather(self, tensor: Tensor) -> Tensor:
        """Every rank's tensor, which must be finite, as (ranks, ...)."""
        return self.sum(torch.stack([tensor * (n == self.rank) for n in range(self.size)]))

    def all_counts(self, count: int) -> list[int]:
        """Every rank's count, in the order of the ranks."""
        return self.sum_counts(*(count * (n == self.rank) for n in range(self.size)))

    def agree(self, leader: bool, anyone: bool = False) -> bool:
        """One decision for all ranks: whether `leader` is true in rank 0, or `anyone` in any."""
        return any(self.sum_counts(anyone or (leader and not self.rank)))

    def broadcast(self, text: str) -> str:
        """Rank 0's text."""
        content = b"" if self.rank else text.encode(errors="replace")
        size = self.sum_counts(len(content))[0]
        return bytes(self.sum_counts(*content.ljust(size, b"\0"))).decode() if size else ""

    def gather(self, state: StateDict) -> list[StateDict]:
        """In rank 0, the states of all the other ranks. The others get an empty list."""
        if self.size == 1:
            return []
        content = io.BytesIO()
        torch.save(state, content)
        sizes = self.all_counts(content.tell())
        if self.rank:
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


SINGLE = ProcessGroup()


@contextmanager
def _exchange() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise MocaptkError(
            f"Another process of this run has ended or cannot be reached ({str(error)[:120]}). "
            "What was saved before is intact. Run the same command to go on."
        ) from None
