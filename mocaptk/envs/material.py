"""What a task is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mocaptk.arrays import Floats
from mocaptk.character.bending import bent
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.library import Library
from mocaptk.matching.database import STANDING, Database
from mocaptk.matching.features import Weights

_BENDS = (-1, -0.5, 0.5, 1)


@dataclass(frozen=True, eq=False)
class Material:
    """A character's clips. The tables that are made from them are shared by all of their tasks."""

    character: Character
    clips: Sequence[Clip]
    phase_basis: Floats
    weights: Weights
    _libraries: dict[tuple[bool, float], Library] = field(default_factory=dict, init=False)
    _databases: dict[str, Database] = field(default_factory=dict, init=False)

    def library(self, loop: bool, turning: float = 0) -> Library:
        """With `loop` false it has every frame, in the same rows as the database.

        Bent copies of the clips that travel follow them, up to `turning` rad/s each way.
        """
        if (loop, turning) not in self._libraries:
            clips = [clip if loop else replace(clip, loop=None) for clip in self.clips]
            clips += [
                bent(self.character, clip, share, turning)
                for clip in clips
                if turning and clip.speed > STANDING
                for share in _BENDS
            ]
            self._libraries[loop, turning] = Library(self.character, clips)
        return self._libraries[loop, turning]

    def database(self, features: str) -> Database:
        if features not in self._databases:
            self._databases[features] = Database(self.character, self.clips, self.weights, features)
        return self._databases[features]
