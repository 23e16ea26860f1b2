"""The interface between whatever draws a video's frames and the file writers."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Protocol

import numpy as np

from mocaptk.arrays import Bytes
from mocaptk.render.scene.camera import Size

_THREADS = 2
_AHEAD = 16  # frames that are drawn ahead of the writer


class FrameSource(Protocol):
    @property
    def fps(self) -> float: ...

    @property
    def fingerprint(self) -> bytes:
        """A hash that changes whenever the images or the frame rate would."""

    def __len__(self) -> int: ...

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        """Yield an image (height, width, 3) for each of these frames.

        `size` is that of one view. More views and overlays add to it, in even numbers of pixels.
        """


def digest(*parts: object) -> bytes:
    """Hash arrays, nested lists and tuples, and anything that its `repr` describes in full."""
    total = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            total.update(f"{part.dtype}{part.shape}".encode() + part.tobytes())
        elif isinstance(part, list | tuple):
            total.update(digest(*part))
        else:
            total.update(f"{part!r},".encode())
    return total.digest()


def in_parallel(draw: Callable[[int], Bytes], frames: Sequence[int]) -> Iterator[Bytes]:
    with ThreadPoolExecutor(_THREADS) as pool:
        for first in range(0, len(frames), _AHEAD):
            yield from pool.map(draw, frames[first : first + _AHEAD])
