"""DDPG, with the behaviour cloning loss and Q-filter of Nair et al. (2018)."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from mocaptk.envs.goal_env import Projection
from mocaptk.learn.modules.backprop import Backprop
from mocaptk.learn.modules.networks import STD_FLOOR, Actor, Normaliser, mlp
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.replay import Transitions
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.settings import within

_AVERAGING = 0.05
"""How far the target networks move at each update of the actor."""
_ACTOR_EVERY = 2
_Q_FILTER_MARGIN = 0.25
"""A demonstrated action's advantage in the Q-filter, as a share of the range of the reward. The
actor climbs the critic's errors too, so without it the filter would pass almost nothing."""


@dataclass(frozen=True)
class DdpgSettings:
    hidden: tuple[int, ...] = within((128, 128), 1, 4096)
    """Layer sizes of the actor, and of the critic."""
    discount: float = within(0.95, 0, 0.9999)
    """The discount factor, for each step."""
    learning_rate: float = within(1e-3, 0, 0.1)
    """Of the actor and of the critic."""
    action_penalty: float = within(0.3, 0, 100)
    """On the mean square of the action, which keeps it away from its limits."""
    cloning: float = within(10.0, 0, 1000)
    """The weight of the cloning loss."""
    tether: float = within(0.0, 0, 1000)
    """The weight of a penalty, in every state, on departing from the warm-started actor."""
    critic_samples: int = within(0, 0, 1e12)
    """The samples over which the actor's learning rate, and its use of the critic, grow from 0."""
    q_filter: bool = True
    """Clone only the actions that the critic prefers to the actor's own."""


class _ProjectingNormaliser(Normaliser):
    projection: Tensor

    def __init__(self, projection: Projection) -> None:
        super().__init__(len(projection.matrix))
        self.register_buffer("projection", projection.matrix.clone())
        self._is_scaled = projection.is_scaled

    def forward(self, inputs: Tensor) -> Tensor:
        return super().forward(linear(inputs, self.projection, None))

    def update(self, inputs: Tensor, group: ProcessGroup = SINGLE, floor: float = 1e-3) -> None:
        if self._is_scaled:
            self.count += group.sum_counts(len(inputs))[0]
        else:
            super().update(linear(inputs, self.projection), group, floor)


def bounded_actor(
    sizes: Sequence[int], generator: torch.Generator, projection: Projection | None
) -> Actor:
    """`sizes` are those of the observations, the hidden layers and the actions."""
    inputs = sizes[0] if projection is None else len(projection.matrix)
    actor = Actor(inputs, sizes[1:-1], torch.ones(sizes[-1]), generator, bounded=True)
    if projection is not None:
        actor.normaliser = _ProjectingNormaliser(projection)
    return actor


class Ddpg(nn.Module):
    limits: Tensor
    """The least and the greatest reward so far. No return can lie outside what these add up to,
    and a step that failed gets the least."""

    def __init__(
        self,
        settings: DdpgSettings,
        observations: int,
        actions: int,
        generator: torch.Generator,
        group: ProcessGroup = SINGLE,
        projection: Projection | None = None,
    ) -> None:
        super().__init__()
        self.settings, self.group = settings, group
        self.actor = bounded_actor([observations, *settings.hidden, actions], generator, projection)
        inputs = len(self.actor.normaliser.mean)
        self.critic = mlp([inputs + actions, *settings.hidden, 1], generator)
        self.policy = self.actor.frozen_copy()
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        """This and `policy` are the target networks. `policy` is also the result of training."""
        self.first = copy.deepcopy(self.policy)
        """The actor as it was after its warm start, with the normaliser of that time."""
        self.register_buffer("limits", torch.zeros(2))
        self.optimisers = {
            "actor": Soap(self.actor.parameters(), settings.learning_rate, group),
            "critic": Soap(self.critic.parameters(), settings.learning_rate, group),
        }

    def reset_targets(self) -> None:
        """Call this once the actor has been fitted by other means."""
        for each in (self.policy, self.first):
            each.load_state_dict(self.actor.state_dict())

    @torch.inference_mode()
    def update(self, steps: Transitions, demonstrated: int, samples: int = 0) -> dict[str, float]:
        """`steps` start (updates, rows). The last `demonstrated` rows come from demonstrations.

        `samples` is how many the run has collected.
        """
        normaliser, discount = self.actor.normaliser, self.settings.discount
        ramp = self.settings.critic_samples
        trust = min(samples / ramp, 1) ** 2 if ramp else 1
        self.optimisers["actor"].param_groups[0]["lr"] = trust * self.settings.learning_rate
        if not (ramp and self.first.normaliser.count):  # new scales would move the actor too
            normaliser.update(steps.observations[0], self.group, STD_FLOOR)
        self.limits[0] = self.limits[0].minimum(steps.rewards.nan_to_num(neginf=0).min())
        self.limits[1] = self.limits[1].maximum(steps.rewards.max())
        lows, highs = self.group.all_gather(self.limits).T
        self.limits[0], self.limits[1] = lows.min(), highs.max()
        least, most = (self.limits / (1 - discount)).tolist()
        actor, policy = Backprop(self.actor.network), Backprop(self.policy.network)
        critic, target = Backprop(self.critic), Backprop(self.target)
        optimiser, logs = self.optimisers["critic"], dict[str, Tensor]()
        for observations, actions, rewards, next_observations, discounts in zip(
            steps.observations,
            steps.actions,
            steps.rewards[..., None],
            steps.next_observations,
            discount * steps.not_done[..., None],
            strict=True,
        ):
            inputs, next_inputs = normaliser(observations), normaliser(next_observations)
            next_values = target(torch.cat([next_inputs, policy(next_inputs).tanh_()], 1))
            values = critic(torch.cat([inputs, actions], 1))
            errors = values - rewards.addcmul(discounts, next_values).clamp_(least, most)
            optimiser.descend(critic.weight_gradients(errors * (2 / len(errors))))
            if optimiser.param_groups[0]["step"] % _ACTOR_EVERY:
                continue
            torch._foreach_lerp_(target.parameters, critic.parameters, _AVERAGING)
            own = actor(inputs).tanh_()
            own_values = critic(torch.cat([inputs, own], 1))
            gradient = self._penalty_gradient(observations, own)
            climb = torch.full_like(own_values, trust / len(own))
            gradient -= critic.input_gradient(climb, inputs.shape[1])
            if demonstrated:
                rows = slice(-demonstrated, None)
                logs["cloned"] = cloned = self._q_filter(values[rows] - own_values[rows])
                weight = 2 * self.settings.cloning / demonstrated
                gradient[rows].addcmul_(own[rows] - actions[rows], cloned, value=weight)
            self.optimisers["actor"].descend(actor.weight_gradients(gradient * (1 - own * own)))
            torch._foreach_lerp_(policy.parameters, actor.parameters, _AVERAGING)
        logs |= {"value": values, "value_loss": errors.square()}
        return {key: each.mean().item() for key, each in logs.items()}

    def _penalty_gradient(self, observations: Tensor, actions: Tensor) -> Tensor:
        """By the actions: of their mean square, and of their mean squared distance from `first`."""
        settings = self.settings
        gradient = actions * (2 * settings.action_penalty / actions.numel())
        if settings.tether and self.first.normaliser.count:
            drift = actions - self.first(observations)
            gradient.add_(drift, alpha=2 * settings.tether / len(actions))
        return gradient

    def _q_filter(self, advantages: Tensor) -> Tensor:
        """1 for each demonstrated action that is to be cloned, and 0 for the others."""
        margin = _Q_FILTER_MARGIN * (self.limits[1] - self.limits[0])
        return ((advantages > -margin) | (not self.settings.q_filter)).float()
