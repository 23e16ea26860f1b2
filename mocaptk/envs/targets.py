"""Reference targets: all that a tracker needs of one reference frame, packed into one row.

The errors here are pure functions of a state and its targets.
"""

from typing import NamedTuple

import torch
from torch import Tensor

from mocaptk.character.character import Character
from mocaptk.envs.base import Layout
from mocaptk.envs.proprioception import (
    Proprioception,
    Sensors,
    half_turn_z,
    rotate_quaternions_z,
    rotate_z,
)

_COMPARED = ("root_height", "up_in_root", "joint_angles", "hands_and_feet", "root_velocity")


class TrackingErrors(NamedTuple):
    """Squared errors, (count,) each."""

    joints: Tensor
    """The sum over joint angles."""
    bodies: Tensor
    """The mean over body positions around the root."""
    worst_body: Tensor
    root_height: Tensor
    root_velocity: Tensor


class TargetFormat:
    """Packs and reads one character's targets, (count, size)."""

    def __init__(self, character: Character, sensors: Sensors) -> None:
        self.compared: Layout = {name: sensors.layout[name] for name in _COMPARED}
        """The features that are compared with the reference's. They come first in both."""
        self._lag, self._sensors = torch.as_tensor(character.servo_lag), sensors
        self._features = slice(sum(self.compared.values()))
        self._pd = slice(self._features.stop, self._features.stop + len(character.driven))
        self._attitude = slice(self._pd.stop, self._pd.stop + 8)

    def pack(self, reference: Proprioception, qpos: Tensor, qvel: Tensor) -> Tensor:
        attitude = rotate_quaternions_z(qpos[:, 3:7].float(), -reference.heading)
        parts = [reference.features[:, self._features], self.lead(qpos, qvel), attitude]
        return torch.cat([*parts, half_turn_z(attitude), reference.bodies.flatten(1)], dim=1)

    def lead(self, qpos: Tensor, qvel: Tensor) -> Tensor:
        """The PD targets that lead a pose by just enough to cancel its joints' damping."""
        return self._sensors.driven(qpos[:, 7:] + self._lag * qvel[:, 6:]).float()

    def pd_targets(self, targets: Tensor) -> Tensor:
        return targets[:, self._pd]

    def differences(self, targets: Tensor, own: Proprioception) -> Tensor:
        """The reference's compared features less the character's."""
        return targets[:, self._features] - own.features[:, self._features]

    def errors(self, targets: Tensor, heading: Tensor, own: Proprioception) -> TrackingErrors:
        """`heading` is the reference's, in the world."""
        span, squares = self._sensors.span, self.differences(targets, own).square()
        wanted = targets[:, self._attitude.stop :].view(len(targets), 3, -1)
        bodies = (rotate_z(wanted, heading - own.heading) - own.bodies).square().sum(1)
        joints, height, velocity = (
            squares[:, span[name]].sum(1)
            for name in ("joint_angles", "root_height", "root_velocity")
        )
        return TrackingErrors(joints, bodies.mean(1), bodies.amax(1), height, velocity)

    def heading(self, targets: Tensor, qpos: Tensor) -> Tensor:
        """The heading that would bring the reference's root nearest to the character's.

        Unlike the character's own twist, this is as well defined in mid-backflip as standing.
        """
        along, across = (targets[:, self._attitude].view(-1, 2, 4) * qpos[:, None, 3:7]).sum(2).T
        return 2 * torch.atan2(across, along)
