"""Tracking's state, observation and cost, as pure torch functions that a world model can use.

A state is measured in the frame of the reference pose that it is aiming for. That frame lies on the
floor under the reference's root, and faces its way. It does not depend on the character, so an
error is a plain difference, and moving on to the next pose's frame is a linear map.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus

from mocaptk.arrays import spans
from mocaptk.envs.base import Layout


class _Part(NamedTuple):
    kind: Literal["vector", "axes", "frame", "points", "joints", "reading", "conditions"]
    """One vector, two, three, or one for each key point. The others are numbers, which no change of
    frame turns: one for each joint, three from a sensor, or those that describe a robot."""
    spread: float
    """How widely it varies, which scales a network's input."""
    rate: float
    """A typical change in a second, which scales the world model's output and its loss."""
    weight: float
    """The cost of a unit of error along one axis, as a mean over the part's points or joints."""
    importance: float = 1
    """Its weight in the world model's loss. No servo undoes an error in the body's flight, so a
    policy would learn to count on it."""
    is_velocity: bool = False


_NUMBERS = ("joints", "reading", "conditions")
_BODY = {
    "root": _Part("vector", 0.2, 0.3, 0.2, importance=3),
    "points": _Part("points", 0.25, 0.45, 1.8),
    "centre_of_mass": _Part("vector", 0.1, 0.15, 0, importance=2),
    "root_axes": _Part("axes", 0.4, 0.6, 0.32),
    "root_velocity": _Part("vector", 1, 3, 0.18, is_velocity=True),
    "point_velocities": _Part("points", 1.5, 9, 0.06, is_velocity=True),
    "centre_of_mass_velocity": _Part("vector", 1, 2.1, 0, importance=8, is_velocity=True),
    "root_spin": _Part("vector", 2, 12, 0, is_velocity=True),
}
_ROBOT = {
    "anchor_axes": _Part("frame", 0.4, 0.6, 0.2),
    "conditions": _Part("conditions", 1, 1, 0, importance=0),
    "gyroscope": _Part("reading", 2, 12, 0, is_velocity=True),
}
_JOINTS = {
    "joint_angles": _Part("joints", 0.5, 0.9, 1),
    "joint_velocities": _Part("joints", 3, 21, 0.02, is_velocity=True),
}
_PARTS = _BODY | _ROBOT | _JOINTS
_HEIGHT_WEIGHT, _CAPTURE_WEIGHT, _SLIP_WEIGHT = 2.0, 0.4, 0.4
_RISE_WEIGHT, _JUMPING = 4.0, 0.5
"""A capture point that is too low has a cost of its own, while the reference rises at over so many
m/s. Nothing in the air can make up for a weak take-off."""
_TRAVEL = 0.3
"""Radians that a joint may turn within a step, which takes its servo out of saturation."""
_FALL_SECONDS = 0.3
"""The time constant of a standing body's fall. Its capture point lies this far ahead of it."""
_SMOOTHING = 0.02
"""Errors below this share of a spread cost quadratically, and larger ones linearly."""
_CONTACT_SHARPNESS = 12.0
"""Per metre. The networks are told of contact by the tanh of each key point's height times this."""
_PLANTED = 0.006
"""Metres. The cost of a foot's speed fades over this height, which also teaches it not to scuff."""


class StateSpace:
    """A state is the x of each vector, then each y, each z, the joint angles and their velocities.

    The key points and the centre of mass are measured from the root, except that a key point's z is
    its height above the floor. The root's axes are its forward and its up.

    A robot's also has its anchor body's axes and, before the angles, the conditions in which its
    simulation differs from the others, and its gyroscope's reading.
    """

    def __init__(
        self,
        points: int,
        on_feet: int,
        saturation: Tensor,
        fps: int,
        boldness: float = 1,
        insistence: float = 1,
        conditions: int = 0,
    ) -> None:
        """The first `on_feet` of the key `points` are those of the soles. Each servo is at its
        torque limit when its target is `saturation` radians from its joint's angle.

        Two factors shift the cost from how the body moves to where it gets. `boldness` divides the
        costs of velocities and actions. `insistence` multiplies those of a weak take-off and of the
        root's x and y. Only a robot has `conditions`.
        """
        joints, self._reach = len(saturation), saturation.clamp(max=torch.pi) + _TRAVEL
        self.points, self.joints, self.boldness = points, joints, boldness
        sizes = {"vector": 1, "axes": 2, "points": points, "joints": joints}
        sizes |= {"frame": 3, "reading": 3, "conditions": conditions}
        counts = {
            name: sizes[_PARTS[name].kind] for name in (_PARTS if conditions else _BODY | _JOINTS)
        }
        vectors = {name: n for name, n in counts.items() if _PARTS[name].kind not in _NUMBERS}
        scalars = {name: n for name, n in counts.items() if name not in vectors}
        self._vectors, self._count = spans(vectors), sum(vectors.values())
        self.layout: Layout = {f"{k}_{axis}": n for axis in "xyz" for k, n in vectors.items()}
        self.layout |= scalars
        parts = [*vectors] * 3 + [*scalars]
        self.span, self.size = spans(self.layout), sum(self.layout.values())
        self.heights, self.angles = self.span["points_z"], self.span["joint_angles"]
        self.soles, self._slip_weight = slice(on_feet), _SLIP_WEIGHT / boldness / max(on_feet, 1)

        def spread_over(values: list[float]) -> Tensor:
            return torch.tensor(values).repeat_interleave(torch.tensor([*self.layout.values()]))

        self.spread = spread_over([_PARTS[name].spread for name in parts])
        self.typical_step = spread_over([_PARTS[name].rate / fps for name in parts])
        self.importance = spread_over([_PARTS[name].importance for name in parts])
        self._weights = spread_over([_PARTS[name].weight / counts[name] for name in parts])
        self._weights /= spread_over([boldness if _PARTS[n].is_velocity else 1.0 for n in parts])
        self._weights[self.span["root_z"]] = _HEIGHT_WEIGHT
        self.ground_position = slice(0, self._count + 1, self._count)
        """The root's x and y."""
        self._weights[self.ground_position] *= insistence
        self._rise_weight = _RISE_WEIGHT * insistence
        columns = torch.arange(3 * self._count).view(3, -1)
        self.pose = columns[:, : self._vectors["root_axes"].stop].flatten()
        """The columns that say where the root and the key points are."""

    def contacts(self, states: Tensor) -> Tensor:
        return (states[..., self.heights] * _CONTACT_SHARPNESS).tanh()

    def contact_slopes(self, contacts: Tensor) -> Tensor:
        """The derivative of each contact by its height."""
        return _CONTACT_SHARPNESS * (1 - contacts.square())

    def pd_errors(self, states: Tensor, pd_targets: Tensor) -> Tensor:
        """How far the servos' targets are from their joints. It levels off, as their torques do.

        Otherwise a world model promises ever more torque for ever larger actions.
        """
        return (pd_targets - states[..., self.angles]).div(self._reach).tanh() * self._reach

    def pd_error_slopes(self, pd_errors: Tensor) -> Tensor:
        """The derivative of each error by its target."""
        return 1 - (pd_errors / self._reach).square()

    def move_(self, states: Tensor, moves: Tensor) -> Tensor:
        """Put states into other frames, in place. A move is a frame's x, y, cosine and sine."""
        states[..., self.ground_position].sub_(moves[..., :2])
        return self._turn_(states, moves, 1)

    def move_back_(self, gradients: Tensor, moves: Tensor) -> Tensor:
        """The backward pass of `move_`, in place."""
        return self._turn_(gradients, moves, -1)

    def _turn_(self, states: Tensor, moves: Tensor, sign: int) -> Tensor:
        x, y = states[..., : self._count], states[..., self._count : 2 * self._count]
        cos, sin = moves[..., 2:3], moves[..., 3:]
        across = x * sin
        x.mul_(cos).addcmul_(y, sin, value=sign)
        y.mul_(cos).sub_(across, alpha=sign)
        return states

    def cost(self, states: Tensor, references: Tensor) -> Tensor:
        """How far each state is from its reference, with a cost for feet that slide.

        The capture point's error stands for what lies beyond a rollout: it says where the body is
        about to fall to. Its height says whether a take-off is strong enough.
        """
        errors = states - references
        cost = (errors.square() + (_SMOOTHING * self.spread).square()).sqrt() @ self._weights
        root, centre, velocity = (
            self.vectors_of(errors, name)
            for name in ("root", "centre_of_mass", "centre_of_mass_velocity")
        )
        capture = root + centre + _FALL_SECONDS * velocity
        cost = cost + _CAPTURE_WEIGHT * _length(capture[..., :2, :], 0.01)[..., 0]
        rising = self.vectors_of(references, "centre_of_mass_velocity")[..., 2, 0] - _JUMPING
        shortfall = softplus(-capture[..., 2, 0], beta=50)
        cost = cost + self._rise_weight * rising.clamp(0, 1) * shortfall
        speeds = _length(self.vectors_of(states, "point_velocities")[..., :2, self.soles], 0.02)
        planted = torch.sigmoid(1 - states[..., self.heights][..., self.soles] / _PLANTED)
        return cost + self._slip_weight * (planted * speeds).sum(-1)

    def vectors_of(self, states: Tensor, name: str) -> Tensor:
        """(..., 3, vectors)."""
        vectors = torch.unflatten(states[..., : 3 * self._count], -1, (3, -1))
        return vectors[..., self._vectors[name]]


def _length(vectors: Tensor, least: float) -> Tensor:
    """From (..., axes, vectors). It is smooth at zero, where it is `least`."""
    return (vectors.square().sum(-2) + least**2).sqrt()


@dataclass(frozen=True, kw_only=True)
class ReferenceTable:
    """Clips laid end to end, with a row for each pose that a step may aim for."""

    space: StateSpace
    fps: int
    states: Tensor
    """Each in its own frame."""
    standing: Tensor
    """The state of the rest pose."""
    ahead: Tensor
    """How the `pose` columns of a few later rows differ from this row's, in this row's frame."""
    pd_targets: Tensor
    """What an action of zero gives the servos."""
    moves: Tensor
    """From this row's frame to the next row's."""
    last: Tensor
    """The last row of its clip."""

    def observe(self, states: Tensor, rows: Tensor) -> Tensor:
        """The errors and the contacts, which depend on the state, and then the `preview`."""
        parts = states - self.states[rows], self.space.contacts(states), self.preview(rows)
        return torch.cat(parts, dim=-1)

    def preview(self, rows: Tensor) -> Tensor:
        return torch.cat([self.states[rows] - self.standing, self.ahead[rows]], dim=-1)

    def rise_ahead(self, rows: Tensor, seconds: float) -> Tensor:
        """The m/s at which the reference's centre of mass will be rising, so much later."""
        later = (rows + round(seconds * self.fps)).minimum(self.last[rows])
        return self.states[later, self.space.span["centre_of_mass_velocity_z"].start]

    def state_of(self, observations: Tensor, rows: Tensor) -> Tensor:
        return observations[..., : self.space.size] + self.states[rows]
