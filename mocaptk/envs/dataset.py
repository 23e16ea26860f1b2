"""The clips that a run learns from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mocaptk.arrays import Floats
from mocaptk.character.character import Character
from mocaptk.character.clip import Clip
from mocaptk.envs.motion_lib import MotionLib
from mocaptk.matching.database import STANDING, Database
from mocaptk.matching.features import Weights
from mocaptk.retarget.edit.bend import bent

_BENDS = (-1, -0.5, 0.5, 1)


@dataclass(frozen=True, eq=False)
class MotionDataset:
    character: Character
    clips: Sequence[Clip]
    phase_basis: Floats
    weights: Weights
    """The weights of the motion-matching features."""

    def motion_lib(self, loop: bool, turning: float = 0) -> MotionLib:
        """With `loop` false it has every frame, in the same rows as the matching database.

        With `turning`, bent copies of the clips that travel follow, up to so many rad/s each way.
        """
        clips = [clip if loop else replace(clip, loop=None) for clip in self.clips]
        clips += [
            bent(self.character, clip, share, turning)
            for clip in clips
            if turning and clip.speed > STANDING
            for share in _BENDS
        ]
        return MotionLib(self.character, clips)

    def database(self, features: str) -> Database:
        return Database(self.character, self.clips, self.weights, features)
