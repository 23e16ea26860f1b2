"""A named reference, with its loop and phase from the store's index."""

from dataclasses import dataclass

from mocaptk.arrays import Floats
from mocaptk.character.reference import Reference, unroll
from mocaptk.motion.loops import Loop


@dataclass(frozen=True, eq=False)
class Clip:
    name: str
    reference: Reference
    loop: Loop | None
    phase: Floats
    """(frames, channels, 3): A cos t, A sin t, Hz."""

    @property
    def frames(self) -> int:
        """The number of frames that are imitated: one cycle if it loops, or else all."""
        return self.loop.frames if self.loop else self.reference.frames

    @property
    def speed(self) -> float:
        """The speed in m/s, along a straight line from the first imitated frame to the last."""
        ground = self.play(0, self.frames).qpos[:, :2] @ (1, 1j)
        return float(abs(ground[-1] - ground[0]) * self.reference.fps / (len(ground) - 1))

    def describe(self) -> str:
        if not self.loop:
            return f"{self.name} from start to end"
        start, stop = self.loop.start / self.reference.fps, self.loop.stop / self.reference.fps
        return f"the cycle of {self.name} that lies {start:.2f} to {stop:.2f} s into it"

    def play(self, first: int, count: int) -> Reference:
        """Return `count` frames from `first` on. A loop repeats, and any other clip ends early."""
        if self.loop:
            return unroll(self.reference, self.loop, first, count)
        return self.reference.take(slice(first, first + count))
