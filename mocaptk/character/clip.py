"""A reference together with what the index knows about it."""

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
        """How many are imitated: the cycle's, or else all."""
        return self.loop.frames if self.loop else self.reference.frames

    @property
    def speed(self) -> float:
        """m/s in a straight line from the first imitated frame to the last."""
        ground = self.play(0, self.frames).qpos[:, :2] @ (1, 1j)
        return float(abs(ground[-1] - ground[0]) * self.reference.fps / (len(ground) - 1))

    def describe(self) -> str:
        if not self.loop:
            return f"{self.name} from start to end"
        start, stop = self.loop.start / self.reference.fps, self.loop.stop / self.reference.fps
        return f"the cycle of {self.name} that lies {start:.2f} to {stop:.2f} s into it"

    def play(self, first: int, count: int) -> Reference:
        """Imitated frames from `first` on: round and round, or else up to the end."""
        if self.loop:
            return unroll(self.reference, self.loop, first, count)
        return self.reference.take(slice(first, first + count))
