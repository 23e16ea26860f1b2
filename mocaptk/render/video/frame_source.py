"""What all films have in common."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from mocaptk.arrays import Bytes

Size = tuple[int, int]
"""Pixels: width, height."""

_THREADS = 2
_BURST = 16
"""Pictures drawn ahead of the writer."""


class FrameSource(Protocol):
    @property
    def fps(self) -> float: ...

    @property
    def fingerprint(self) -> bytes:
        """Changes whenever the pictures or their rate would."""

    def __len__(self) -> int: ...

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        """(height, width, 3) for each frame asked for.

        `size` is that of one view. More views and overlays add to it, and keep it even if it was.
        """


def digest(*parts: object) -> bytes:
    """A hash of arrays, and of anything else that its `repr` describes in full."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        else:
            total.update(f"{part!r},".encode())
    return total.digest()


def in_parallel(draw: Callable[[int], Bytes], frames: Sequence[int]) -> Iterator[Bytes]:
    with ThreadPoolExecutor(_THREADS) as pool:
        for first in range(0, len(frames), _BURST):
            yield from pool.map(draw, frames[first : first + _BURST])
