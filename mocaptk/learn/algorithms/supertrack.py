"""SuperTrack (Fussell, Bergamin and Holden, 2021): a world model learns the simulator's step, and
the policy descends the tracking cost of short rollouts of that model.

The backward passes through time are written by hand. Only the cost, which is taken of all steps at
once, goes through autograd.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from mocaptk.envs.base import Task
from mocaptk.envs.state_space import ReferenceTable, StateSpace
from mocaptk.learn.base import Weights, load_weights
from mocaptk.learn.modules.unrolled import SkipMlp, Unrolled
from mocaptk.learn.policy import ActorPolicy, any_generator
from mocaptk.learn.storage.trajectories import Steps

_PD_ERROR = 0.25
"""A typical difference in radians between a servo's target and its joint's angle."""
_ACTION = 0.3
"""A typical action, in radians."""
_ERROR_GAIN = 4.0
"""Errors vary so many times less than states do."""
_ACTION_WEIGHT = 0.25
_LAST_WEIGHT = 4.0
"""A rollout's last step counts this many times, in place of a critic."""
_LOST = 8.0
"""A rollout is cut where a step costs this much, since the model has seen nothing like it."""
LARGEST_STATE = 50.0
_HUBER = 0.05
"""The share of a typical step below which the model's error counts quadratically."""


def world_model(space: StateSpace, hidden: Sequence[int], generator: torch.Generator) -> SkipMlp:
    """From a state, its contacts and the servos' errors to the state's change in one step."""
    scale = 1 / space.spread
    scale[space.ground_position] = 0  # the floor is the same everywhere
    scales = scale, torch.ones(space.points), torch.full((space.joints,), 1 / _PD_ERROR)
    changes = space.typical_step * (space.importance > 0)  # a robot's conditions never change
    return SkipMlp(torch.cat(scales), hidden, changes, generator)


def actor(
    space: StateSpace, observations: int, hidden: Sequence[int], generator: torch.Generator
) -> SkipMlp:
    """From `ReferenceTable.observe` to offsets of the servos' targets."""
    own = torch.cat([_ERROR_GAIN * (1 / space.spread), torch.ones(space.points)])
    scale = torch.cat([own, preview_scale(space, observations - len(own))])
    return SkipMlp(scale, hidden, torch.full((space.joints,), _ACTION), generator)


def preview_scale(space: StateSpace, size: int) -> Tensor:
    """That of a `ReferenceTable.preview` of this size, as a network's input."""
    scale = 1 / space.spread
    return torch.cat([scale, scale[space.pose].repeat((size - space.size) // len(space.pose))])


def tracking_policy(
    task: Task, space: StateSpace, hidden: Sequence[int], weights: Weights
) -> ActorPolicy:
    network = actor(space, sum(task.observation_layout.values()), hidden, any_generator())
    load_weights(network, weights, "policy")
    return ActorPolicy(network, task.observation_layout, task.action_layout)


class Dynamics:
    """Steps of the world model, forwards and backwards."""

    def __init__(
        self, space: StateSpace, model: SkipMlp, steps: int, batch: int, dtype: torch.dtype
    ) -> None:
        self._space, self._sizes = space, [space.size, space.points, space.joints]
        self.network = Unrolled(model, steps, batch, sum(self._sizes), dtype)
        self._inputs = [each.split_with_sizes(self._sizes, dim=1) for each in self.network.inputs]
        self._pd_errors: dict[int, Tensor] = {}

    def forward(self, step: int, states: Tensor, contacts: Tensor, pd_targets: Tensor) -> Tensor:
        """The next states, in the same frames."""
        self._pd_errors[step] = self._space.pd_errors(states, pd_targets)
        values = states, contacts, self._pd_errors[step]
        for buffer, value in zip(self._inputs[step], values, strict=True):
            buffer.copy_(value)
        return self.network.forward(step).add_(states)

    def backward(self, step: int, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Turns the next states' `gradient` into the states'. Returns those of the other two."""
        states, contacts, pd_errors = self.network.backward(step, gradient).split_with_sizes(
            self._sizes, dim=1
        )
        pd_targets = pd_errors * self._space.pd_error_slopes(self._pd_errors[step])
        gradient.add_(states)[:, self._space.angles].sub_(pd_targets)
        return contacts, pd_targets


class ModelLoss:
    """The error of predicting a few real steps in a row, in units of a typical step."""

    def __init__(
        self, table: ReferenceTable, model: SkipMlp, steps: int, batch: int, dtype: torch.dtype
    ) -> None:
        self._table, self._dynamics = table, Dynamics(table.space, model, steps, batch, dtype)

    @torch.no_grad()
    def __call__(self, real: Steps) -> tuple[Tensor, list[Tensor]]:
        """The mean error and the model's gradients. The runs have one more state than steps."""
        space, dynamics, moves = self._table.space, self._dynamics, self._table.moves[real.rows]
        dynamics.network.begin()
        states, contacts = [real.states[0]], []
        for step, targets in enumerate(real.pd_targets[:-1]):
            contacts.append(space.contacts(states[-1]))
            after = dynamics.forward(step, states[-1], contacts[-1], targets)
            states.append(space.move_(after, moves[step]))
        counts = real.continues[:-1].cumprod(0)[..., None]
        errors = torch.stack(states[1:]).sub_(real.states[1:]).div_(space.typical_step).mul_(counts)
        weights = space.importance / (space.typical_step * counts.numel())
        direct = (errors / _HUBER).clamp_(-1, 1).mul_(weights)
        gradient = torch.zeros_like(states[0])
        for step in reversed(range(len(contacts))):
            space.move_back_(gradient.add_(direct[step]), moves[step])
            by_contacts, _ = dynamics.backward(step, gradient)
            gradient[:, space.heights].addcmul_(by_contacts, space.contact_slopes(contacts[step]))
        return errors.abs_().mean(), dynamics.network.gradients()


class PolicyLoss:
    """The cost of the policy's rollouts in the world model, which start from real states."""

    def __init__(
        self,
        table: ReferenceTable,
        model: SkipMlp,
        policy: SkipMlp,
        steps: int,
        batch: int,
        dtype: torch.dtype,
        clip: float = 1,
    ) -> None:
        """Each state's gradient is limited to `clip`, so that no chaotic rollout rules a batch."""
        self._table, self._steps, self._clip = table, steps, clip
        self._sizes = [table.space.size, table.space.points]
        self._dynamics = Dynamics(table.space, model, steps, batch, dtype)
        self._policy = Unrolled(policy, steps, batch, sum(self._sizes), dtype)
        self._inputs = [
            x[:, : sum(self._sizes)].split_with_sizes(self._sizes, 1) for x in self._policy.inputs
        ]

    @torch.no_grad()
    def __call__(self, states: Tensor, rows: Tensor) -> tuple[Tensor, list[Tensor]]:
        """The mean cost, and the policy's gradients of the sum over the batch."""
        table, space, dynamics, policy = (
            self._table,
            self._table.space,
            self._dynamics,
            self._policy,
        )
        last, rows = table.last[rows], rows + torch.arange(self._steps)[:, None]
        in_clip, rows = rows <= last, rows.minimum(last)
        references, moves, targets = table.states[rows], table.moves[rows], table.pd_targets[rows]
        dynamics.network.begin()
        policy.begin()
        policy.inputs[..., sum(self._sizes) :] = table.preview(rows)
        reached, actions, contacts = [], [], []
        for step, (errors, touches) in enumerate(self._inputs):
            contacts.append(space.contacts(states))
            errors.copy_(states - references[step])
            touches.copy_(contacts[-1])
            actions.append(policy.forward(step))
            after = dynamics.forward(step, states, contacts[-1], targets[step] + actions[-1])
            reached.append(after.clamp_(-LARGEST_STATE, LARGEST_STATE))
            states = space.move_(after.clone(), moves[step])

        with torch.enable_grad():
            path = [torch.stack(each).requires_grad_() for each in (reached, actions)]
            cost = rollout_cost(space, path[0], path[1], references, in_clip)
            by_states, by_actions = torch.autograd.grad(cost.sum(), path)

        gradient, slopes = torch.zeros_like(states), space.contact_slopes(torch.stack(contacts))
        for step in reversed(range(self._steps)):
            space.move_back_(gradient, moves[step]).add_(by_states[step])
            by_contacts, by_targets = dynamics.backward(
                step, gradient.clamp_(-self._clip, self._clip)
            )
            seen = policy.backward(step, by_targets + by_actions[step])
            by_errors, by_touches = seen.split_with_sizes(self._sizes, dim=1)
            gradient.add_(by_errors)[:, space.heights].addcmul_(
                by_contacts + by_touches, slopes[step]
            )
        return cost.detach().mean(), policy.gradients()


def rollout_cost(
    space: StateSpace, states: Tensor, actions: Tensor, references: Tensor, in_clip: Tensor
) -> Tensor:
    effort = _ACTION_WEIGHT / space.boldness * (actions / _ACTION).square().mean(-1)
    return weighted_cost(space, states, effort, references, in_clip)


def weighted_cost(
    space: StateSpace, states: Tensor, effort: Tensor, references: Tensor, in_clip: Tensor
) -> Tensor:
    """From (steps, batch, ...) to (batch,). The square gives weight to the few that go wrong."""
    costs = space.cost(states, references)
    weights = (in_clip & (costs < _LOST * space.boldness)).cumprod(0) / len(states)
    weights[-1] *= _LAST_WEIGHT
    return (weights * (costs + costs.square() / 2 + effort)).sum(0)
