"""SuperTrack for a robot. The world model sees the whole state, and the policy only its sensors.

Noise, encoders' errors and delay lie between the two, so they are drawn anew for every rollout.
"""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn.functional import softplus

from mocaptk.envs.onboard import Onboard
from mocaptk.learn.algorithms.supertrack import (
    LARGEST_STATE,
    Dynamics,
    preview_scale,
    weighted_cost,
)
from mocaptk.learn.modules.unrolled import SkipMlp, Unrolled

_TYPICAL = {"motion_anchor_ori_b": 0.1, "base_ang_vel": 0.5, "joint_pos": 0.125, "joint_vel": 1.5}
"""A typical error of each reading."""
_OFFSETS = (0.1, 0.5)
"""Radians. A typical offset is the action's scale, within these."""
_OFFSET_WEIGHT, _RATE_WEIGHT = 0.1, 0.5
"""The costs of a typical offset, and of changing a servo's target by as much in one step."""
_CROWDING_WEIGHT, _CROWDING_SOFTNESS = 4.0, 0.01
"""The cost of each metre by which the legs are too close, and the metres over which it sets in.
The world model cannot foresee a foot catching on the other leg, so the policy must keep clear."""
_MOST_GRADIENT = 1.5
"""A rollout's gradient is limited to so many times the median, or those that fall would rule."""


def typical_offsets(onboard: Onboard) -> Tensor:
    return onboard.action_scale.clamp(*_OFFSETS)


def onboard_actor(onboard: Onboard, hidden: Sequence[int], generator: torch.Generator) -> SkipMlp:
    """The network of `Onboard.act`."""
    errors = [torch.full((size,), 1 / _TYPICAL[name]) for name, size in onboard.readings.items()]
    offsets, table = typical_offsets(onboard), onboard.table
    preview = preview_scale(table.space, table.space.size + table.ahead.shape[1])
    return SkipMlp(torch.cat([*errors, 1 / offsets, preview]), hidden, offsets, generator)


class OnboardLoss:
    """The cost of the policy's rollouts in the world model, as in `PolicyLoss`."""

    def __init__(
        self,
        onboard: Onboard,
        leg_gaps: tuple[Tensor, Tensor],
        model: SkipMlp,
        policy: SkipMlp,
        shape: tuple[int, int],
        dtype: torch.dtype,
        generator: torch.Generator,
        clip: float = 1,
    ) -> None:
        """`shape` is the steps of a rollout, and the batch. `clip` scales the gradients' limits."""
        self._onboard, self._shape, self._generator, self._clip = onboard, shape, generator, clip
        self._leg_gaps = leg_gaps
        self._sizes = [sum(onboard.readings.values()), len(onboard.default_pose)]
        self._dynamics = Dynamics(onboard.table.space, model, *shape, dtype)
        self._policy = Unrolled(policy, *shape, sum(self._sizes), dtype)

    @torch.no_grad()
    def __call__(self, starts: Tensor, rows: Tensor) -> tuple[Tensor, list[Tensor]]:
        """A start is a state and then the policy's last offsets. `rows` are those it aims for."""
        onboard, dynamics, policy = self._onboard, self._dynamics, self._policy
        table, space, (steps, batch) = onboard.table, onboard.table.space, self._shape
        last, rows = table.last[rows], rows + torch.arange(-1, steps)[:, None]
        in_clip, rows = rows[1:] <= last, rows.minimum(last)
        present, moves = onboard.present(rows[:-1]), table.moves[rows[1:]]
        wanted, unaided = onboard.anchors(present)[..., :2].contiguous(), table.pd_targets[rows]

        delays = onboard.delays(batch, self._generator)[:, None]
        zeros = onboard.zero_errors(batch, self._generator)
        biases = onboard.noise(self._shape, self._generator) - onboard.read(present, wanted)
        biases[..., onboard.angles] -= zeros
        targets = unaided[1:].lerp(unaided[:-1], delays) + zeros

        dynamics.network.begin()
        policy.begin()
        policy.inputs[..., sum(self._sizes) :] = table.preview(rows[1:])
        states, offsets = starts[:, : space.size], [starts[:, space.size :]]
        reached, contacts = [], []
        for step, inputs in enumerate(policy.inputs[..., : sum(self._sizes)]):
            errors = onboard.read(states, wanted[step]).add_(biases[step])
            inputs.copy_(torch.cat([errors, offsets[-1]], dim=1))
            offsets.append(policy.forward(step))
            contacts.append(space.contacts(states))
            late = offsets[-1].lerp(offsets[-2], delays).add_(targets[step])
            after = dynamics.forward(step, states, contacts[-1], late)
            reached.append(after.clamp_(-LARGEST_STATE, LARGEST_STATE))
            states = space.move_(after.clone(), moves[step])

        with torch.enable_grad():
            path = [torch.stack(each).requires_grad_() for each in (reached, offsets)]
            cost = self.cost(path[0], path[1], rows, in_clip)
            by_states, by_offsets = torch.autograd.grad(cost.sum(), path)

        gradient, slopes = torch.zeros_like(reached[0]), space.contact_slopes(torch.stack(contacts))
        for step in reversed(range(steps)):
            space.move_back_(gradient, moves[step]).add_(by_states[step])
            by_contacts, by_late = dynamics.backward(step, gradient.clamp_(-self._clip, self._clip))
            seen = policy.backward(step, by_offsets[step + 1].addcmul(by_late, 1 - delays))
            by_errors, by_last = seen.split_with_sizes(self._sizes, dim=1)
            by_offsets[step].addcmul_(by_late, delays).add_(by_last.clamp(-self._clip, self._clip))
            onboard.read_back_(gradient, by_errors, wanted[step])
            gradient[:, space.heights].addcmul_(by_contacts, slopes[step])
        policy.limit_rows(_MOST_GRADIENT * self._clip)
        return cost.detach().mean(), policy.gradients()

    def cost(self, states: Tensor, offsets: Tensor, rows: Tensor, in_clip: Tensor) -> Tensor:
        """As `rollout_cost`. The `offsets` and the `rows` start with the step before the first."""
        table, typical = self._onboard.table, typical_offsets(self._onboard)
        space, references = table.space, table.states[rows[1:]]
        size, rate = offsets[1:] / typical, (offsets + table.pd_targets[rows]).diff(dim=0) / typical
        effort = (_OFFSET_WEIGHT * size.square() + _RATE_WEIGHT * rate.square()).mean(-1)
        spare, slopes = (each[rows[1:]] for each in self._leg_gaps)
        errors = states[..., None, space.angles] - references[..., None, space.angles]
        crowding = softplus(-(spare + (slopes * errors).sum(-1)).amin(-1), 1 / _CROWDING_SOFTNESS)
        more = effort / space.boldness + _CROWDING_WEIGHT * crowding
        return weighted_cost(space, states, more, references, in_clip)
