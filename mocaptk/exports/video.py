"""Writes a video file, with the values that may be plotted beside it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from mocaptk import files, progress
from mocaptk.arrays import Floats
from mocaptk.character.animation import Animation
from mocaptk.errors import InputError, UsageError
from mocaptk.render.scene.figures import animation_figure, character_figure
from mocaptk.render.video.character_video import CharacterVideo
from mocaptk.render.video.frame_source import FrameSource
from mocaptk.render.video.overlays import Overlaid
from mocaptk.render.video.writers import WRITERS
from mocaptk.settings import refuse_unknown

MAX_PLOTS, MAX_LINES = 6, 32
_PART = re.compile(r"(?P<name>.+)\[(?P<start>\d*)(?P<range>:(?P<stop>\d*))?\]")


@dataclass(frozen=True)
class Video:
    source: FrameSource
    signals: Mapping[str, Floats] = field(default_factory=dict)
    """The parts of the observation, `action` and `reward`: a row for each frame or step."""
    metrics: dict[str, Any] = field(default_factory=dict)

    def overlaid(self, reward: bool, plots: Sequence[str]) -> FrameSource:
        """Each plot is `NAME`, `NAME[2]` or `NAME[0:3]`."""
        if len(plots) > MAX_PLOTS:
            raise UsageError(f"There is room for {MAX_PLOTS} plots, not {len(plots)}.")
        if (reward and "reward" not in self.signals) or (plots and not self.signals):
            what, flag = ("reward", "--reward") if reward else ("values", "--plot")
            raise InputError(f"This video has no {what} to show. Leave out {flag}.")
        traces = {plot: self._trace(plot) for plot in plots}
        return Overlaid(self.source, self.signals["reward"] if reward else None, traces)

    def _trace(self, plot: str) -> Floats:
        part = None if plot in self.signals else _PART.fullmatch(plot)
        name = part["name"] if part else plot
        refuse_unknown([name], self.signals, "value to plot")
        values = np.asarray(self.signals[name], float).reshape(len(self.signals[name]), -1)
        start, stop = int(part["start"] or 0) if part else 0, values.shape[1]
        if part:
            stop = int(part["stop"] or stop) if part["range"] else start + 1
        if not (start < stop <= values.shape[1] and stop - start <= MAX_LINES):
            raise InputError(
                f"{plot} cannot be plotted: {name} has {values.shape[1]} values. Choose up to "
                f"{MAX_LINES} of them, counting from 0, as {name}[0] or {name}[0:2]."
            )
        return values[:, start:stop]


def write_video(source: FrameSource, out: Path) -> bool:
    """Returns True, and writes nothing, if the file is an undamaged copy of this same video."""
    writer = WRITERS[out.suffix.lower()]
    signature = f"mocaptk {version('mocaptk')} {source.fingerprint.hex()[:24]}"
    if out.is_file() and writer.wrote(out.read_bytes(), signature):
        return True
    frames, fps = writer.choose(len(source), source.fps)
    shown = progress.counted("video", source.pictures(frames, writer.size), len(frames), "frames")
    with files.replacing(out) as partial:
        writer.write(partial, shown, fps, signature)
    return False


def video_of(animation: Animation, cameras: Sequence[str] = ()) -> CharacterVideo:
    character, reference = animation.character, animation.reference
    lead = animation_figure(animation)
    other = None if reference is None else character_figure(character, reference, "reference", True)
    failed_at = animation.metrics.get("failed_at")
    return CharacterVideo(lead, other, character.fps, animation.marks, cameras, failed_at)
