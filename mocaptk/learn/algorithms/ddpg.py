"""DDPG, with the behaviour cloning loss and Q-filter of Nair et al. (2018)."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.learn.modules.networks import STD_FLOOR, Actor, mlp, soft_update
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
    learning_rate: float = within(1e-3, 0, 0.1)
    action_penalty: float = within(0.3, 0, 100)
    """On the mean square of the action, which keeps it away from its limits."""
    cloning: float = within(10.0, 0, 1000)
    """The weight of the cloning loss."""
    tether: float = within(0.0, 0, 1000)
    """The weight of a penalty, in every state, on departing from the warm-started actor."""
    q_filter: bool = True
    """Clone only the actions that the critic prefers to the actor's own."""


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
    ) -> None:
        super().__init__()
        self.settings, self.group, unit = settings, group, torch.ones(actions)
        self.actor = Actor(observations, settings.hidden, unit, generator, bounded=True)
        self.critic = mlp([observations + actions, *settings.hidden, 1], generator)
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

    def update(self, steps: Transitions, demonstrated: int) -> dict[str, float]:
        """`steps` start (updates, rows). The last `demonstrated` rows come from demonstrations."""
        normaliser, discount = self.actor.normaliser, self.settings.discount
        normaliser.update(steps.observations[0], self.group, STD_FLOOR)
        self.limits[0] = self.limits[0].minimum(steps.rewards.nan_to_num(neginf=0).min())
        self.limits[1] = self.limits[1].maximum(steps.rewards.max())
        lows, highs = self.group.all_gather(self.limits).T
        self.limits[0], self.limits[1] = lows.min(), highs.max()
        least, most = (self.limits / (1 - discount)).tolist()
        logs: dict[str, float] = {}
        for observations, actions, rewards, next_observations, not_done in zip(
            *vars(steps).values(), strict=True
        ):
            inputs, next_inputs = normaliser(observations), normaliser(next_observations)
            next_values = _value(self.target, next_inputs, self.policy.network(next_inputs))
            returns = (rewards + discount * not_done * next_values).clamp(least, most)
            values = _value(self.critic, inputs, actions)
            loss = (values - returns).square().mean()
            self.optimisers["critic"].minimise(loss)
            if not self.optimisers["critic"].param_groups[0]["step"] % _ACTOR_EVERY:
                logs |= self._update_actor(observations, actions, values.detach(), demonstrated)
        return logs | {"value": values.mean().item(), "value_loss": loss.item()}

    def _update_actor(
        self, observations: Tensor, taken: Tensor, taken_values: Tensor, demonstrated: int
    ) -> dict[str, float]:
        settings, inputs, logs = self.settings, self.actor.normaliser(observations), {}
        actions = self.actor.network(inputs)
        values = _value(self.critic, inputs, actions)
        loss = settings.action_penalty * actions.square().mean() - values.mean()
        if settings.tether and self.first.normaliser.count:
            drift = (actions - self.first(observations)).square().sum(1).mean()
            loss = loss + settings.tether * drift
        if demonstrated:
            rows = slice(-demonstrated, None)
            margin = _Q_FILTER_MARGIN * (self.limits[1] - self.limits[0])
            better = (taken_values[rows] + margin > values[rows]) | (not settings.q_filter)
            errors = (actions[rows] - taken[rows]).square().sum(1)
            loss = loss + settings.cloning * (errors * better).mean()
            logs["cloned"] = float(better.float().mean())
        self.optimisers["actor"].minimise(loss)
        soft_update(self.policy, self.actor, _AVERAGING)
        soft_update(self.target, self.critic, _AVERAGING)
        return logs


def _value(critic: nn.Module, inputs: Tensor, actions: Tensor) -> Tensor:
    values: Tensor = critic(torch.cat([inputs, actions], dim=1))[:, 0]
    return values
