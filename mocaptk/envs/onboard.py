"""What a robot can measure and command, as pure torch functions that a world model can use.

The observations and the actions are those of BeyondMimic (Liao et al., 2025), so that programs
which deploy its policies can deploy ours. docs/robot-policies.md lists them.
"""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Generator, Tensor

from mocaptk.arrays import spans
from mocaptk.envs.base import Layout
from mocaptk.envs.state_space import ReferenceTable

_NOISE = {"motion_anchor_ori_b": 0.05, "base_ang_vel": 0.2, "joint_pos": 0.01, "joint_vel": 0.5}
"""The readings, in order, and the half-width of each one's uniform noise."""
_ZERO_ERROR = 0.01  # radians
_LONGEST_DELAY = 0.02  # seconds
_DELAY_ENDS = 0.4
"""The share of the delays that are none, and the share that are the longest."""
_TURN = 6
"""An orientation is the first two columns of its matrix, row by row."""


class Cues(NamedTuple):
    """All that a policy looks up in its clip at one frame."""

    readings: Tensor
    """What perfect tracking would read, with angles measured from the default pose."""
    last_targets: Tensor
    """The servos' targets for no offset, in the last step and in this one, from that pose too."""
    targets: Tensor
    preview: Tensor


class Onboard:
    """In here, a row is the frame that the robot should be in now. It aims for the next."""

    def __init__(self, table: ReferenceTable, default_pose: Tensor, action_scale: Tensor) -> None:
        """A servo's target is the `default_pose`, plus the action times `action_scale`."""
        self.table, self.default_pose, self.action_scale = table, default_pose, action_scale
        joints = len(default_pose)
        sizes = dict(zip(_NOISE, (_TURN, 3, joints, joints), strict=True))
        self.readings: Layout = sizes
        self.layout: Layout = {"command": 2 * joints, **sizes, "actions": joints}
        self.span, self.angles = spans(self.layout), spans(sizes)["joint_pos"]
        self._noise = torch.cat([torch.full((sizes[k],), half) for k, half in _NOISE.items()])
        self._direct = slice(table.space.span["gyroscope"].start, None)
        """The columns of a state that are read as they are."""

    def present(self, rows: Tensor) -> Tensor:
        """The reference's states, in the frames of the rows that come next."""
        return self.table.space.move_(self.table.states[rows].clone(), self.table.moves[rows])

    def anchors(self, states: Tensor) -> Tensor:
        """(..., 3, 3) the orientation of the anchor body, as a view."""
        return self.table.space.vectors_of(states, "anchor_axes")

    def read(self, states: Tensor, wanted: Tensor) -> Tensor:
        """Noiseless readings. `wanted` has the first two columns of the reference's `anchors`."""
        turn = self.anchors(states).mT @ wanted
        return torch.cat([turn.flatten(-2), states[..., self._direct]], dim=-1)

    def read_back_(self, gradient: Tensor, by_readings: Tensor, wanted: Tensor) -> None:
        """The backward pass of `read`, added to the states' `gradient`."""
        self.anchors(gradient).add_(wanted @ by_readings[:, :_TURN].reshape(-1, 3, 2).mT)
        gradient[:, self._direct].add_(by_readings[:, _TURN:])

    def noise(self, shape: tuple[int, ...], generator: Generator) -> Tensor:
        return self._noise * symmetric((*shape, len(self._noise)), generator)

    def zero_errors(self, count: int, generator: Generator) -> Tensor:
        """The angles at which a robot's encoders read zero."""
        return _ZERO_ERROR * symmetric((count, len(self.default_pose)), generator)

    def delays(self, count: int, generator: Generator) -> Tensor:
        """Shares of a control step. Both ends of the range are the hardest, and the likeliest."""
        shares = 0.5 + symmetric((count,), generator) / (2 - 4 * _DELAY_ENDS)
        return shares.clamp(0, 1) * min(_LONGEST_DELAY * self.table.fps, 1)

    def cues(self, rows: Tensor) -> Cues:
        table, present = self.table, self.present(rows)
        readings = self.read(present, self.anchors(present)[..., :2])
        readings[..., self.angles] -= self.default_pose
        aims = (rows + 1).minimum(table.last[rows])
        last, now = (table.pd_targets[each] - self.default_pose for each in (rows, aims))
        return Cues(readings, last, now, table.preview(aims))

    def last_offsets(self, observations: Tensor, cues: Cues) -> Tensor:
        """Radians. A last action of all zeros stands for none, as it does at a robot's start."""
        actions = observations[..., self.span["actions"]]
        has_acted = (actions.abs().sum(-1, keepdim=True) * 1e6).clamp(max=1)
        return (actions * self.action_scale - cues.last_targets) * has_acted

    def act(self, network: Callable[[Tensor], Tensor], observations: Tensor, cues: Cues) -> Tensor:
        """The `network` takes the readings' errors, its last offsets and the preview.

        It gives offsets from the servos' targets for the reference, which are made into actions.
        """
        readings = observations[..., self.span["command"].stop : self.span["actions"].start]
        inputs = readings - cues.readings, self.last_offsets(observations, cues), cues.preview
        return (network(torch.cat(inputs, dim=-1)) + cues.targets) / self.action_scale

    def rows_of(self, observations: Tensor) -> Tensor:
        """From an environment's observations, which have the row after the `layout`."""
        return observations[..., -1].long().clamp(0, len(self.table.states) - 1)


def symmetric(shape: tuple[int, ...], generator: Generator) -> Tensor:
    """Uniform from -1 to 1."""
    return torch.rand(shape, generator=generator) * 2 - 1
