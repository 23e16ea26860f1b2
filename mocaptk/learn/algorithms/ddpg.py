"""DDPG, with a cloning loss on the demonstrated steps that its critic prefers."""

import copy
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from mocaptk.arrays import StateDict
from mocaptk.learn.modules.networks import Actor, mlp
from mocaptk.learn.optim import Soap
from mocaptk.learn.storage.replay import Transitions
from mocaptk.parallel.distributed import SINGLE, ProcessGroup
from mocaptk.settings import within

_AVERAGING = 0.05
"""Of the targets, at each step of the actor."""
_ACTOR_EVERY = 2
_DOUBT = 0.25
"""Of the range of one reward: the benefit of the doubt that a demonstrated action gets. The actor
climbs the critic's errors too, so without it the filter would pass almost nothing."""
_LEAST_DEVIATION = 0.01
"""An input that hardly varies, such as the height of a block on a table, is not magnified more."""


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
    """The weight, in every state, of keeping near the actor that was cloned or inherited."""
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
        self.policy = copy.deepcopy(self.actor).requires_grad_(False)
        self.target = copy.deepcopy(self.critic).requires_grad_(False)
        """Running averages of the two. The first is the result of training."""
        self.policy.normaliser = self.actor.normaliser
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

    def optimiser_states(self) -> StateDict:
        return {name: each.state_dict() for name, each in self.optimisers.items()}

    def load_optimisers(self, states: StateDict) -> None:
        for name, each in self.optimisers.items():
            each.load_state_dict(states[name])

    def update(self, steps: Transitions, demonstrated: int) -> dict[str, float]:
        """`steps` start (updates, rows). The last so many rows of each are demonstrations'."""
        normaliser, discount = self.actor.normaliser, self.settings.discount
        normaliser.update(steps.observations[0], self.group, _LEAST_DEVIATION)
        self.limits[0] = self.limits[0].minimum(steps.rewards.nan_to_num(neginf=0).min())
        self.limits[1] = self.limits[1].maximum(steps.rewards.max())
        lows, highs = self.group.all_gather(self.limits).T
        self.limits[0], self.limits[1] = lows.min(), highs.max()
        least, most = (self.limits / (1 - discount)).tolist()
        logs: dict[str, float] = {}
        for observations, actions, rewards, next_observations, not_done in zip(
            *vars(steps).values(), strict=True
        ):
            inputs, later = normaliser(observations), normaliser(next_observations)
            ahead = _value(self.target, later, self.policy.network(later))
            returns = (rewards + discount * not_done * ahead).clamp(least, most)
            values = _value(self.critic, inputs, actions)
            loss = (values - returns).square().mean()
            self.optimisers["critic"].minimise(loss)
            if not self.optimisers["critic"].param_groups[0]["step"] % _ACTOR_EVERY:
                logs |= self._fit_actor(observations, actions, values.detach(), demonstrated)
        return logs | {"value": values.mean().item(), "value_loss": loss.item()}

    def _fit_actor(
        self, observations: Tensor, taken: Tensor, worth: Tensor, demonstrated: int
    ) -> dict[str, float]:
        settings, inputs, logs = self.settings, self.actor.normaliser(observations), {}
        actions = self.actor.network(inputs)
        values = _value(self.critic, inputs, actions)
        loss = settings.action_penalty * actions.square().mean() - values.mean()
        if settings.tether and self.first.normaliser.count:
            loss = (
                loss + settings.tether * (actions - self.first(observations)).square().sum(1).mean()
            )
        if demonstrated:
            rows = slice(-demonstrated, None)
            doubt = _DOUBT * (self.limits[1] - self.limits[0])
            better = (worth[rows] + doubt > values[rows]) | (not settings.q_filter)
            errors = (actions[rows] - taken[rows]).square().sum(1)
            loss = loss + settings.cloning * (errors * better).mean()
            logs["cloned"] = float(better.float().mean())
        self.optimisers["actor"].minimise(loss)
        for average, latest in ((self.policy, self.actor), (self.target, self.critic)):
            for kept, new in zip(average.parameters(), latest.parameters(), strict=True):
                kept.lerp_(new.detach(), _AVERAGING)
        return logs


def _value(critic: nn.Module, inputs: Tensor, actions: Tensor) -> Tensor:
    values: Tensor = critic(torch.cat([inputs, actions], dim=1))[:, 0]
    return values
