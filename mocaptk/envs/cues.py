"""A cue is all that a tracker needs of one reference frame, packed into one row."""

import torch
from torch import Tensor

from mocaptk.character.character import Character
from mocaptk.envs.protocol import Layout
from mocaptk.envs.senses import Sensed, Senses, half_turned, twisted

_COMPARED = ("root_height", "up_in_root", "joint_angles", "hands_and_feet", "root_velocity")


class Cues:
    """Makes and reads cues (count, size)."""

    def __init__(self, character: Character, senses: Senses) -> None:
        self.compared: Layout = {name: senses.layout[name] for name in _COMPARED}
        """The senses that are compared with the reference's. They come first in both."""
        self._lag, self._driven = torch.as_tensor(character.servo_lag), senses.driven
        self._features = slice(sum(self.compared.values()))
        self._targets = slice(self._features.stop, self._features.stop + len(character.driven))
        self._attitude = slice(self._targets.stop, self._targets.stop + 8)

    def of(self, sensed: Sensed, qpos: Tensor, qvel: Tensor) -> Tensor:
        # Leading the pose by this much makes a servo's pull cancel its joint's damping.
        targets = self._driven(qpos[:, 7:] + self._lag * qvel[:, 6:])
        attitude = twisted(qpos[:, 3:7].float(), -sensed.heading)
        parts = [sensed.features[:, self._features], targets.float(), attitude]
        return torch.cat([*parts, half_turned(attitude), sensed.bodies.flatten(1)], dim=1)

    def errors(self, cues: Tensor, sensed: Sensed) -> Tensor:
        """The reference's senses less the character's."""
        return cues[:, self._features] - sensed.features[:, self._features]

    def targets(self, cues: Tensor) -> Tensor:
        """(count, hinges) for the servos."""
        return cues[:, self._targets]

    def bodies(self, cues: Tensor) -> Tensor:
        """(count, 3, bodies) from the root, in the reference's heading."""
        return cues[:, self._attitude.stop :].view(len(cues), 3, -1)

    def heading(self, cues: Tensor, qpos: Tensor) -> Tensor:
        """The heading that would bring the reference's root nearest to the character's.

        Unlike the character's own twist, this is as well defined in mid-backflip as standing.
        """
        along, across = (cues[:, self._attitude].view(-1, 2, 4) * qpos[:, None, 3:7]).sum(2).T
        return 2 * torch.atan2(across, along)
