"""A character's sense of its own state. References and simulations go through the same function."""

from dataclasses import dataclass

import torch
from torch import Tensor

from mocaptk.arrays import spans
from mocaptk.character.character import Character
from mocaptk.envs.base import Layout
from mocaptk.sim.base import State


@dataclass(frozen=True)
class Proprioception:
    heading: Tensor
    """(count,) radians about the vertical. The other fields are in this heading's frame."""
    bodies: Tensor
    """(count, 3, bodies) metres from the root."""
    features: Tensor
    """(count, features), laid out as `Sensors.layout`."""

    def copy_rows(self, rows: Tensor, source: "Proprioception", source_rows: Tensor) -> None:
        for name, tensor in vars(self).items():
            tensor.index_copy_(0, rows, getattr(source, name).index_select(0, source_rows))


class Sensors:
    """Computes one character's proprioception from its state."""

    def __init__(self, character: Character) -> None:
        hinges = len(character.driven)
        self._driven = torch.as_tensor(character.driven) if character.muscle_names else None
        self.key_bodies = torch.tensor(character.hands + character.feet)
        self.layout: Layout = {
            "root_height": 1,
            "up_in_root": 3,
            "joint_angles": hinges,
            "hands_and_feet": 3 * len(self.key_bodies),
            "root_velocity": 3,
            "root_spin": 3,
            "joint_velocities": hinges,
        }
        self.span = spans(self.layout)

    def __call__(self, state: State, heading: Tensor | None = None) -> Proprioception:
        """`heading` is by default the root's twist about the vertical."""
        qpos, qvel = state.qpos, state.qvel
        if heading is None:
            heading = 2 * torch.atan2(qpos[:, 6], qpos[:, 3])
        vectors = rotate_z(torch.cat([state.positions, qvel[:, :3, None]], dim=2), -heading)
        keys = vectors.index_select(2, self.key_bodies).flatten(1)
        parts = [qpos[:, 2:3], state.root[:, 2], self.driven(qpos[:, 7:]), keys, vectors[..., -1]]
        parts += [qvel[:, 3:6], self.driven(qvel[:, 6:])]
        return Proprioception(heading, vectors[..., :-1], torch.cat(parts, dim=1))

    def driven(self, hinges: Tensor) -> Tensor:
        """(count, hinges) without those that follow others."""
        return hinges if self._driven is None else hinges.index_select(1, self._driven)

    def velocity(self, features: Tensor) -> Tensor:
        """The root's velocity along the floor in its own heading, as complex m/s."""
        return on_floor(features[:, self.span["root_velocity"]])


def rotate_z(vectors: Tensor, angle: Tensor) -> Tensor:
    """Rotate (count, 3, n) about the vertical by (count,) radians."""
    cos, sin = angle.cos()[:, None], angle.sin()[:, None]
    x, y, z = vectors.unbind(1)
    return torch.stack([(cos * x).addcmul_(sin, y, value=-1), (sin * x).addcmul_(cos, y), z], dim=1)


def rotate_quaternions_z(quaternions: Tensor, angle: Tensor) -> Tensor:
    """Rotate (count, 4) about the vertical by (count,) radians."""
    half = angle[:, None] / 2
    return half.cos() * quaternions + half.sin() * half_turn_z(quaternions)


def half_turn_z(quaternions: Tensor) -> Tensor:
    return quaternions.flip(1) * quaternions.new_tensor([-1, -1, 1, 1])


def on_floor(vectors: Tensor) -> Tensor:
    """The first two columns of (count, n) as complex numbers."""
    return torch.complex(vectors[:, 0].float(), vectors[:, 1].float())


def wrap_angle(angle: Tensor) -> Tensor:
    """The same angle, in [-pi, pi]."""
    return (angle + torch.pi) % (2 * torch.pi) - torch.pi
