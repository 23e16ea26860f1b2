"""Adds a plot of rewards under any video, and plots of named values beside it."""

import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from mocaptk.arrays import Bytes, Floats
from mocaptk.render.scene.camera import Size
from mocaptk.render.video.frame_source import FrameSource, digest
from mocaptk.render.video.live_plot import Plot, number
from mocaptk.render.video.text import PAPER, text_height

# These are in lines of text.
_STRIP_HEIGHT = 6
_PLOT_WIDTH = 23
_PLOT_HEIGHTS = (5, 12)


class Overlaid:
    def __init__(
        self, source: FrameSource, rewards: Floats | None, traces: Mapping[str, Floats]
    ) -> None:
        """`rewards` are (frames,), and each trace (frames,) or (frames, n).

        Either may have one row fewer. Rewards then belong to the step that ends at a frame, and
        traces, like actions, to the step that starts at it.
        """
        self.fps, self._source = source.fps, source
        self._rewards = (
            None if rewards is None else _series("rewards", rewards, len(source), (1, 0))
        )
        self._traces = {name: _series(name, v, len(source), (0, 1)) for name, v in traces.items()}
        self.fingerprint = source.fingerprint
        if rewards is not None or traces:
            self.fingerprint = digest(source.fingerprint, self._rewards, *self._traces.items())

    def __len__(self) -> int:
        return len(self._source)

    def pictures(self, frames: Sequence[int], size: Size) -> Iterator[Bytes]:
        pictures, line = self._source.pictures(frames, size), max(text_height(size[1]), 12)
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
    """Add the plots on the right, in as many columns as keep each one legible."""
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
    """Reshape to (frames, n), and pad with NaN if a row is missing."""
    values = np.asarray(values, float)
    values = values.reshape(len(values), math.prod(values.shape[1:]))
    if len(values) == frames - 1:
        return np.pad(values, (padding, (0, 0)), constant_values=np.nan)
    if len(values) != frames:
        raise ValueError(f"{name} has {len(values)} values, for {frames} frames")
    return values
