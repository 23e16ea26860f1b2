"""Rewards under any film, and named values beside it."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mocaptk.arrays import Bytes, Floats
from mocaptk.render.scene.camera import Size
from mocaptk.render.video.frame_source import FrameSource, digest
from mocaptk.render.video.live_plot import Plot, number
from mocaptk.render.video.text import PAPER, text_height

# In heights of the text.
_STRIP_HEIGHT = 6
_PLOT_WIDTH = 23
_PLOT_HEIGHTS = (5, 12)


class Overlaid:
    def __init__(
        self, film: FrameSource, rewards: Floats | None, traces: Mapping[str, Floats]
    ) -> None:
        """`rewards` are (frames,), and each trace (frames,) or (frames, n).

        With one fewer, rewards belong to the steps that end at frames, and a trace's values, like
        actions, to the steps that start at them.
        """
        self.fps, self._film = film.fps, film
        self._rewards = None if rewards is None else _series("rewards", rewards, len(film), (1, 0))
        self._traces = {
            name: _series(name, values, len(film), (0, 1)) for name, values in traces.items()
        }

    def __len__(self) -> int:
        return len(self._film)

    @property
    def fingerprint(self) -> bytes:
        if self._rewards is None and not self._traces:
            return self._film.fingerprint
        return digest(self._film.fingerprint, self._rewards, *self._traces, *self._traces.values())

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        pictures, line = self._film.pictures(frames, size), max(text_height(size[1]), 12)
        if self._rewards is not None:
            pictures = _with_strip(pictures, frames, self._rewards, line)
        if self._traces:
            pictures = _with_traces(pictures, frames, self._traces, line)
        return pictures


def _with_strip(
    pictures: Iterator[Bytes], frames: Sequence[int], rewards: Floats, line: int
) -> Iterator[Bytes]:
    returns, strip = np.where(np.isfinite(rewards), rewards, 0).cumsum(), None
    for frame, picture in zip(frames, pictures, strict=True):
        strip = strip or Plot(
            "reward", rewards, (picture.shape[1], _STRIP_HEIGHT * line), line, True
        )
        yield np.vstack([picture, strip.picture(frame, f"return {number(returns[frame])}")])


def _with_traces(
    pictures: Iterator[Bytes], frames: Sequence[int], traces: Mapping[str, Floats], line: int
) -> Iterator[Bytes]:
    """In as many columns as leave each plot legible."""
    (least, most), width = _PLOT_HEIGHTS, 2 * (_PLOT_WIDTH * line // 2)
    plots: list[Plot] = []
    for frame, picture in zip(frames, pictures, strict=True):
        columns = math.ceil(len(traces) / max(len(picture) // (least * line), 1))
        rows = math.ceil(len(traces) / columns)
        height = min(len(picture) // rows, most * line)
        plots = plots or [Plot(*trace, (width, height), line, False) for trace in traces.items()]
        panel = np.tile(np.array(PAPER, np.uint8), (len(picture), columns * width, 1))
        for n, plot in enumerate(plots):
            top, left = n % rows * height, n // rows * width
            panel[top : top + height, left : left + width] = plot.picture(frame)
        yield np.hstack([picture, panel])


def _series(name: str, values: Floats, frames: int, padding: tuple[int, int]) -> Floats:
    """(frames, n)."""
    values = np.asarray(values, float)
    values = values.reshape(len(values), math.prod(values.shape[1:]))
    if len(values) == frames - 1:
        return np.pad(values, (padding, (0, 0)), constant_values=np.nan)
    if len(values) != frames:
        raise ValueError(f"{name} has {len(values)} values, for {frames} frames")
    return values
