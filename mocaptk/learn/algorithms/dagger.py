"""DAgger (Ross, Gordon and Bagnell, 2011): clone a teacher in the states that the pupil reaches."""

import torch
from torch import Tensor
from torch.nn.functional import smooth_l1_loss

from mocaptk.arrays import StateDict
from mocaptk.learn.algorithms.actor_critic import ActorCritic
from mocaptk.learn.optim import Soap

_RATE, _LAST_RATE, _WEIGHT_DECAY = 3e-3, 1e-4, 0.05
_MINIBATCH, _REUSE = 512, 7
"""A gradient step has so many rows, and each sample is drawn so many times on average."""
_KEPT = 1 << 17
_HUBER = 0.1
"""Radians. A larger error counts linearly: where the teacher has two ways on, it picks one."""


class Dagger:
    def __init__(self, agent: ActorCritic) -> None:
        self._agent, self._rows = agent, torch.empty(0, dtype=torch.half)
        """The latest observations, each followed by the teacher's action."""
        self.optimiser = Soap(agent.actor.parameters(), _RATE, agent.group)

    def add(self, observations: Tensor, labels: Tensor) -> None:
        added = torch.cat([observations, labels], dim=1).half()
        room = max(self._agent.group.shard(_KEPT) - len(added), 0)
        self._rows = torch.cat([added, self._rows[:room]])

    def update(self, samples: int, progress: float) -> dict[str, float]:
        """Take the steps that so many new samples are worth. The rate falls with the `progress`."""
        actor, group = self._agent.actor, self._agent.group
        if not len(self._rows):
            return {}
        size, rate = len(actor.normaliser.mean), _LAST_RATE + 1.5 * _RATE * (1 - progress)
        self.optimiser.param_groups[0]["lr"] = rate = min(rate, _RATE)
        steps = max(_REUSE * group.sum_counts(samples)[0] // _MINIBATCH, 1)
        for _ in range(steps):
            shape = (group.shard(_MINIBATCH),)
            drawn = torch.randint(len(self._rows), shape, generator=self._agent.generator)
            rows = self._rows.index_select(0, drawn).float()
            loss = smooth_l1_loss(actor(rows[:, :size]), rows[:, size:], beta=_HUBER)
            self.optimiser.minimise(loss)
        for weight in actor.parameters():
            weight.detach().mul_(1 - steps * rate * _WEIGHT_DECAY)
        return {"cloning_loss": loss.item()}

    def forget(self) -> None:
        self._rows = torch.empty(0, dtype=torch.half)

    def state_dict(self) -> StateDict:
        return {"rows": self._rows}

    def load_state_dict(self, state: StateDict) -> None:
        self._rows = state["rows"]
