"""The stretches of reference that CALM encodes. One starts at each row of a library."""

import torch
from torch import Tensor

from mocaptk.character.labels import unmirrored
from mocaptk.character.reference import FPS
from mocaptk.envs.library import Library
from mocaptk.envs.senses import on_floor

NEAR = FPS // 2
"""Frames. Windows that start at most this far apart should have like latents."""

_PACE = 3.5  # m/s or rad/s that an anchor of 1 stands for
_LONGEST_ANCHOR = 0.8


class Windows:
    def __init__(self, library: Library, seconds: float, weights: Tensor) -> None:
        """A window goes round a loop a whole number of times, and stays within any other clip.

        `weights` (clips,) is how often each clip is drawn.
        """
        clip, lengths = library.clip, library.lengths
        wanted = round(seconds * FPS)
        cycles = (wanted / lengths).round()
        frames = torch.where(
            library.loops & (cycles > 0), cycles * lengths, lengths.clamp(max=wanted)
        )
        self._frames, self._length = frames.long()[clip], lengths[clip]
        self._first, self._loops = library.first[clip], library.loops[clip]
        self._last_start = torch.where(self._loops, self._length - 1, self._length - self._frames)
        self._start = (torch.arange(len(clip)) - self._first).minimum(self._last_start)
        self.odds = (weights / lengths)[clip]
        """(windows,) in proportion to which they are drawn."""

        everything = torch.arange(len(clip))
        self.rows = self._row(everything[:, None], torch.arange(int(frames.max())))
        """(windows, frames) of the library. A short window repeats itself."""
        self.shares = (torch.arange(self.rows.shape[1]) < self._frames[:, None]) / self._frames[
            :, None
        ]
        """(windows, frames): what each row counts in a mean over its window."""
        features = library.sensed.features
        self.frames = torch.cat([features, library.turn[:, None]], dim=1)
        """(rows, features): what an encoder is given of each."""
        velocity = on_floor(features[:, library.senses.part["root_velocity"]])
        self.velocity = (velocity[self.rows] * self.shares).sum(1)
        """(windows,) the root's mean in its own heading, as complex m/s."""
        self.turning = FPS * (library.turn[self.rows] * self.shares).sum(1)
        """(windows,) mean rad/s."""
        paces = torch.cat([torch.view_as_real(self.velocity), self.turning[:, None]], dim=1) / _PACE
        self.anchors = paces / (paces.norm(dim=1).max() / _LONGEST_ANCHOR).clamp(min=1)
        self.latents = torch.zeros(len(clip), 0)
        names = [unmirrored(each.name) for each in library.clips]
        self._recording = torch.tensor([names.index(name) for name in names])[clip]

    def draw(self, count: int, generator: torch.Generator) -> Tensor:
        return torch.multinomial(self.odds, count, replacement=True, generator=generator)

    def inside(self, windows: Tensor, generator: torch.Generator, margin: int = 0) -> Tensor:
        """A random row of each, with `margin` frames of the window before it if there are any."""
        frames = self._frames[windows]
        skipped = (frames - 1).clamp(max=margin) * ~self._loops[windows]
        share = torch.rand(len(windows), generator=generator)
        return self._row(windows, skipped + (share * (frames - skipped)).long())

    def near(self, windows: Tensor, generator: torch.Generator) -> Tensor:
        """For each, a random one that overlaps it."""
        start = self._start[windows] + torch.randint(
            -NEAR, NEAR + 1, windows.shape, generator=generator
        )
        kept = start.clamp(min=0).minimum(self._last_start[windows])
        return self._first[windows] + kept.where(
            ~self._loops[windows], start % self._length[windows]
        )

    def overlaps(self, windows: Tensor) -> Tensor:
        """(windows, windows): which share a moment of a recording, be it mirrored or bent."""
        recording, start = self._recording[windows], self._start[windows]
        close = (start[:, None] - start).abs() < self._frames[windows]
        return (recording[:, None] == recording) & close

    def _row(self, windows: Tensor, frames: Tensor) -> Tensor:
        place = self._start[windows] + frames % self._frames[windows]
        return self._first[windows] + place % self._length[windows]
