"""What a task is made from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.library import Library
from mocaptk.matching.database import Database
from mocaptk.matching.features import Weights


@dataclass(frozen=True, eq=False)
class Material:
    """A character's clips. The tables that are made from them are shared by all of their tasks."""

    character: Character
    clips: Sequence[Clip]
    phase_basis: Floats
    weights: Weights
    _libraries: dict[bool, Library] = field(default_factory=dict, init=False)
    _databases: dict[str, Database] = field(default_factory=dict, init=False)

    def library(self, loop: bool) -> Library:
        """With `loop` false it has every frame, in the same rows as the database."""
        if loop not in self._libraries:
            clips = self.clips if loop else [replace(clip, loop=None) for clip in self.clips]
            self._libraries[loop] = Library(self.character, clips)
        return self._libraries[loop]

    def database(self, features: str) -> Database:
        if features not in self._databases:
            self._databases[features] = Database(self.character, self.clips, self.weights, features)
        return self._databases[features]
