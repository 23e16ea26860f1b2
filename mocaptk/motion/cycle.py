"""The record of a loop, apart from the search for one, which needs libraries that load slowly."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Loop:
    """Frame `stop` is frame `start` again, one cycle on."""

    start: int
    stop: int
    forward: float
    """Metres a cycle, along the heading at `start`."""
    leftward: float
    turn: float
    """Radians a cycle."""

    @property
    def frames(self) -> int:
        return self.stop - self.start
