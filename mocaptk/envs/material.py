"""What a task is made from."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, fields, replace

from mocaptk.arrays import Floats
from mocaptk.character.bending import bent
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.carrying import BoxSettings, Job
from mocaptk.envs.library import Library
from mocaptk.errors import InputError
from mocaptk.matching.database import STANDING, Database
from mocaptk.matching.features import Weights
from mocaptk.retarget.variation import varied

_BENDS = (-1, -0.5, 0.5, 1)


@dataclass(frozen=True, eq=False)
class Material:
    """A character's clips. The tables that are made from them are shared by all of their tasks."""

    character: Character
    clips: Sequence[Clip]
    phase_basis: Floats
    weights: Weights
    _libraries: dict[Hashable, Library] = field(default_factory=dict, init=False)
    _jobs: dict[Hashable, Job] = field(default_factory=dict, init=False)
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

    def variations(self, gaits: tuple[tuple[float, ...], ...]) -> Library:
        """Of its only clip, a gait for each stride, speed and crouch."""
        if len(self.clips) != 1 or not self.clips[0].loop or self.clips[0].speed <= STANDING:
            raise InputError(
                "stride, speed and crouch vary one walk or run that loops. Choose one with --clips."
            )
        if gaits not in self._libraries:
            clips = [varied(self.character, self.clips[0], *gait) for gait in gaits]
            self._libraries[gaits] = Library(self.character, clips)
        return self._libraries[gaits]

    def job(self, settings: BoxSettings) -> Job:
        key = tuple(getattr(settings, each.name) for each in fields(BoxSettings))
        if key not in self._jobs:
            self._jobs[key] = Job(self.character, self.clips, settings)
        return self._jobs[key]

    def database(self, features: str) -> Database:
        if features not in self._databases:
            self._databases[features] = Database(self.character, self.clips, self.weights, features)
        return self._databases[features]
