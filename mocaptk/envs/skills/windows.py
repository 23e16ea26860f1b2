"""The windows of reference that CALM encodes. There is one for each row of a library."""

import torch
from torch import Tensor

from mocaptk.character.labels import unmirrored
from mocaptk.envs.motion_lib import MotionLib

_NEAR_SECONDS = 0.5
"""Windows that start at most this far apart should have like latents."""
_PACE = 3.5  # m/s or rad/s that an anchor of 1 stands for
_LONGEST_ANCHOR = 0.8


class Windows:
    def __init__(self, motions: MotionLib, seconds: float, weights: Tensor, centred: bool) -> None:
        """A window goes round a loop a whole number of times, and stays within any other clip.

        `weights` (clips,) is how often each clip is drawn. A window is `centred` on its row, or
        else starts there, which gives a clip's last window all the rows that it covers.
        """
        clip, lengths, fps = motions.clip, motions.lengths, motions.character.fps
        self._near = round(_NEAR_SECONDS * fps)
        wanted = round(seconds * fps)
        cycles = (wanted / lengths).round()
        frames = torch.where(
            motions.loops & (cycles > 0), cycles * lengths, lengths.clamp(max=wanted)
        )
        self._frames, self._length = frames.long()[clip], lengths[clip]
        self._first, self._loops = motions.first[clip], motions.loops[clip]
        self._last_start = torch.where(self._loops, self._length - 1, self._length - self._frames)
        self._lead = self._frames // 2 * ~self._loops * centred
        start = torch.arange(len(clip)) - self._first - self._lead
        self._start = start.clamp(min=0).minimum(self._last_start)
        self.odds = (weights / lengths)[clip]
        """(windows,) in proportion to which they are drawn."""

        everything = torch.arange(len(clip))
        self.rows = self._row(everything[:, None], torch.arange(int(frames.max())))
        """(windows, frames) of the motions. A short window repeats itself."""
        self.shares = (torch.arange(self.rows.shape[1]) < self._frames[:, None]) / self._frames[
            :, None
        ]
        """(windows, frames): what each row counts in a mean over its window."""
        features = motions.proprioception.features
        self.frames = torch.cat([features, motions.turn[:, None]], dim=1)
        """(rows, features): what an encoder is given of each."""
        velocity = motions.sensors.velocity(features)
        self.velocity = (velocity[self.rows] * self.shares).sum(1)
        """(windows,) the root's mean in its own heading, as complex m/s."""
        self.speed = (velocity.abs()[self.rows] * self.shares).sum(1)
        """(windows,) mean m/s, whichever way it goes."""
        self.turning = fps * (motions.turn[self.rows] * self.shares).sum(1)
        """(windows,) mean rad/s."""
        paces = torch.cat([torch.view_as_real(self.velocity), self.turning[:, None]], dim=1) / _PACE
        self.anchors = paces / (paces.norm(dim=1).max() / _LONGEST_ANCHOR).clamp(min=1)
        """(windows, 3): what the first coordinates of each latent should be."""
        names = [unmirrored(each.name) for each in motions.clips]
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
            -self._near, self._near + 1, windows.shape, generator=generator
        )
        kept = start.clamp(min=0).minimum(self._last_start[windows]) + self._lead[windows]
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
