"""The off-policy loop. HER is this with DDPG, and a buffer that relabels goals."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from mocaptk.envs.protocol import GoalTask
from mocaptk.learn.actions import Gaussian
from mocaptk.learn.cloning import clone
from mocaptk.learn.ddpg import Ddpg
from mocaptk.learn.networks import Actor
from mocaptk.learn.replay import STRATEGIES, Replay, Steps
from mocaptk.learn.threads import one_thread
from mocaptk.settings import one_of, within

_DRAWN = 1 << 16
"""The most rows that are drawn at once."""


@dataclass(frozen=True)
class OffPolicySettings:
    simulations: int = within(4, 1, 1024)
    """Episodes between updates."""
    updates: float = within(0.25, 1e-3, 100)
    """For each sample."""
    minibatch: int = within(256, 8, _DRAWN)
    replay: int = within(1_000_000, 1000, 1e8)
    """How many steps are kept."""
    strategy: str = one_of(*STRATEGIES)
    relabel: float = within(0.8, 0, 1)
    """The share of steps that get another goal."""
    demo_share: float = within(0.25, 0, 0.9)
    """Of each minibatch, if there are demonstrations."""
    warm_start: int = within(2000, 0, 1e6)
    """Steps of cloning them, before any simulation."""
    noise: float = within(0.2, 0, 2)
    """The deviation of exploration, as a share of half the action's range."""
    random_actions: float = within(0.3, 0, 1)
    """The share that are drawn uniformly instead."""


class OffPolicy:
    def __init__(
        self, task: GoalTask, settings: OffPolicySettings, agent: Ddpg, generator: torch.Generator
    ) -> None:
        self.task, self.settings, self.agent, self.generator = task, settings, agent, generator
        self.samples = 0
        self.networks = nn.ModuleDict({"ddpg": agent})
        self.replay = Replay(task, settings.replay)
        self._demos = Replay(task, sum(len(demo.observations) for demo in task.demos))
        for demo in task.demos:
            self._demos.add(demo)

    def policy_for(self, env: object) -> Actor:
        return self.agent.policy

    def warm_up(self) -> None:
        if self.task.demos and self.settings.warm_start:
            agent, steps = self.agent, self.settings.warm_start
            clone(agent.actor, self.task.lessons, Gaussian(), steps, self.generator)
            agent.start_over()

    def take_over(self, networks: dict[str, Any]) -> None:
        self.networks.load_state_dict(networks)
        self.agent.start_over()

    @one_thread()
    def iterate(self) -> dict[str, float]:
        """Play some episodes, and learn from all that are kept."""
        episodes, samples = self.task.play(self._explore)
        self.samples += samples
        for episode in episodes:
            self.replay.add(episode)
        figures: dict[str, float] = {"diverged": self.task.count - len(episodes)}
        updates = max(round(self.settings.updates * samples), 1) if self.replay else 0
        at_once = _DRAWN // self.settings.minibatch
        for done in range(0, updates, at_once):
            figures |= self._update(min(at_once, updates - done))
        return figures

    def _explore(self, observations: Tensor) -> Tensor:
        settings, means, random = self.settings, self.agent.actor(observations), self.generator
        noisy = means + settings.noise * torch.randn(means.shape, generator=random)
        uniform = 2 * torch.rand(means.shape, generator=random) - 1
        at_random = torch.rand(len(means), 1, generator=random) < settings.random_actions
        return uniform.where(at_random, noisy.clamp(-1, 1))

    def _update(self, updates: int) -> dict[str, float]:
        settings = self.settings
        demonstrated = int(settings.demo_share * settings.minibatch) if self._demos else 0
        # A demonstration keeps its goal: its actions would be wrong to clone for a nearer one.
        own = self.replay, settings.minibatch - demonstrated, settings.relabel
        parts = []
        for source, rows, relabel in [own] + [(self._demos, demonstrated, 0.0)] * bool(
            demonstrated
        ):
            drawn = source.draw(updates * rows, relabel, settings.strategy, self.generator)
            parts.append([column.unflatten(0, (updates, rows)) for column in vars(drawn).values()])
        steps = Steps(*(torch.cat(columns, dim=1) for columns in zip(*parts, strict=True)))
        return self.agent.update(steps, demonstrated)

    def state_dict(self) -> dict[str, Any]:
        """All that the next iteration depends on."""
        return {
            "samples": self.samples,
            "networks": self.networks.state_dict(),
            "optimisers": {name: each.state_dict() for name, each in self.agent.optimisers.items()},
            "generators": [each.get_state() for each in (self.generator, self.task.generator)],
            "replay": self.replay.state_dict(),
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.samples = state["samples"]
        self.networks.load_state_dict(state["networks"])
        for name, optimiser in self.agent.optimisers.items():
            optimiser.load_state_dict(state["optimisers"][name])
        self.generator.set_state(state["generators"][0])
        self.task.generator.set_state(state["generators"][1])
        self.replay.load_state_dict(state["replay"])
